// What the queries of an attention task have gathered from the keys so far.
#pragma once

#include <algorithm>
#include <cmath>

#include "op_cpu/common/arena.h"
#include "op_cpu/common/online_softmax.h"

namespace aa::cpu {

// Arrays over the queries.
struct SoftmaxState {
    SoftmaxState(Arena& arena, int64_t queries, int64_t total_width)
        : width(total_width), running(arena.take<Running>(queries)), totals(arena.take<float>(queries * width)) {}

    void clear(int64_t queries) const {
        std::fill_n(running, queries, Running{-kInfinity, 0.0F});
        std::fill_n(totals, queries * width, 0.0F);
    }

    // Adds what the same query gathered from other keys.
    void absorb(const SoftmaxState& other, int64_t query) const {
        if (other.running[query].sum == 0.0F) return;
        const Decays decays = join(running[query], other.running[query]);
        for (int64_t i = query * width; i < (query + 1) * width; ++i) {
            totals[i] = totals[i] * decays.own + other.totals[i] * decays.added;
        }
    }

    // The factors that bring two sets of totals to one scale.
    struct Decays {
        float own;
        float added;
    };

    static Decays join(Running& own, Running added) {
        const float max = std::max(own.max, added.max);
        const Decays decays{std::exp(own.max - max), std::exp(added.max - max)};
        own = {max, own.sum * decays.own + added.sum * decays.added};
        return decays;
    }

    int64_t width;
    Running* running;
    float* totals;  // The weighted values, on the scale of the running sum.
};

}  // namespace aa::cpu
