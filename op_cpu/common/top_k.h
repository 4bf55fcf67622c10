// Exact streaming selection of the k best scores, equal scores by lower position.
#pragma once

#include <cstdint>
#include <optional>

#include "op_cpu/common/arena.h"
#include "op_cpu/common/select_kernels.h"

namespace aa::cpu {

// Scores that beat a bar are appended to a buffer. When it fills, it is cut to the best k and the bar rises.
// Scores must arrive in order of position, without gaps. The buffer keeps that order, which is what settles ties.
class TopK {
public:
    // The most scores that one call may offer.
    static constexpr int kMaxOffer = 256;

    // The best candidates of a part of a row, in order of position.
    struct Partial {
        Partial(Arena& arena, int k);

        Candidates candidates;
        int size = 0;
    };

    // Results. Valid until the next clear().
    struct Sorted {
        Candidates candidates;
        int size;

        float score(int i) const;
    };

    TopK(Arena& arena, int k, const SelectKernels& kernels);

    void clear();
    // Reads, but ignores, up to kMaxLanes scores past the end.
    void offer(const float* scores, int32_t first_position, int count);
    void offer(const Partial& partial);
    void save(Partial& partial);
    // Best first if `by_score`, and otherwise in order of position. `space` holds 2 k entries.
    Sorted sort(uint64_t* space, bool by_score);

private:
    Candidates end() const { return {buffer_.ranks + size_, buffer_.positions + size_}; }
    int32_t find_bar() const;
    void keep_best();

    const SelectKernels* kernels_;
    int k_;
    int capacity_;
    Candidates buffer_;
    int size_ = 0;
    int32_t bar_ = INT32_MIN;  // Below the rank of every score.
    // Until the first cut the buffer holds every score from this position on, and no positions.
    std::optional<int32_t> run_start_;
};

}  // namespace aa::cpu
