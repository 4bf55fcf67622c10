#include "op_cpu/common/top_k.h"

#include <algorithm>
#include <utility>

namespace aa::cpu {
namespace {

Candidates take_candidates(Arena& arena, int count) {
    return {arena.take<int32_t>(count + kMaxLanes), arena.take<int32_t>(count + kMaxLanes)};
}

// Maps falling ranks to rising unsigned numbers, and back.
uint32_t reverse_order(uint32_t rank) { return rank ^ 0x7fffffffU; }

// A stable radix sort by the high word. Returns whichever array holds the result.
const uint64_t* sort_by_high_word(uint64_t* entries, uint64_t* spare, int size) {
    constexpr int kPasses = 4;
    constexpr int kBuckets = 256;
    const auto digit = [](uint64_t entry, int pass) { return (entry >> (32 + 8 * pass)) % kBuckets; };

    int starts[kPasses][kBuckets] = {};
    for (int i = 0; i < size; ++i) {
        AA_UNROLL
        for (int pass = 0; pass < kPasses; ++pass) ++starts[pass][digit(entries[i], pass)];
    }
    AA_UNROLL
    for (int pass = 0; pass < kPasses; ++pass) {
        int total = 0;
        for (int& start : starts[pass]) total += std::exchange(start, total);
        for (int i = 0; i < size; ++i) spare[starts[pass][digit(entries[i], pass)]++] = entries[i];
        std::swap(entries, spare);
    }
    return entries;
}

}  // namespace

TopK::Partial::Partial(Arena& arena, int k) : candidates(take_candidates(arena, k)) {}

float TopK::Sorted::score(int i) const {
    const auto rank = static_cast<int32_t>(reverse_order(static_cast<uint32_t>(entries[i] >> 32)));
    return bit_cast<float>(flip_if_negative(rank));
}

// A cut leaves room for at least k more, so its cost for each candidate is constant.
TopK::TopK(Arena& arena, int k, const SelectKernels& kernels)
    : kernels_(&kernels), k_(k), capacity_(2 * k + kMaxOffer), buffer_(take_candidates(arena, capacity_)) {}

void TopK::clear() {
    size_ = 0;
    bar_ = INT32_MIN;
}

void TopK::offer(const float* scores, int32_t first_position, int count) {
    if (size_ + count > capacity_) keep_best();
    size_ += kernels_->filter_scores(scores, first_position, count, bar_, end());
}

void TopK::offer(const Partial& partial) {
    if (size_ + partial.size > capacity_) keep_best();
    size_ += kernels_->filter(partial.candidates, partial.size, bar_, end());
}

void TopK::save(Partial& partial) {
    keep_best();
    std::copy_n(buffer_.ranks, size_, partial.candidates.ranks);
    std::copy_n(buffer_.positions, size_, partial.candidates.positions);
    partial.size = size_;
}

TopK::Sorted TopK::sort(uint64_t* space, bool by_score) {
    if (size_ == 0) return {space, 0};
    keep_best();
    for (int i = 0; i < size_; ++i) {
        const uint64_t order = reverse_order(static_cast<uint32_t>(buffer_.ranks[i]));
        space[i] = (order << 32) | static_cast<uint32_t>(buffer_.positions[i]);
    }
    return {by_score ? sort_by_high_word(space, space + k_, size_) : space, size_};
}

void TopK::keep_best() {
    if (size_ <= k_) return;

    // Bisection takes at most 32 branch-free passes, whatever the data. At least k ranks reach `low`; fewer, `high`.
    int64_t low = std::max(bar_, INT32_MIN + 1);
    int64_t high = int64_t{INT32_MAX} + 1;
    int reaching = size_;
    while (reaching > k_ && high - low > 1) {
        const int64_t middle = low + (high - low) / 2;
        const int count = kernels_->count_above(buffer_.ranks, size_, static_cast<int32_t>(middle - 1));
        if (count >= k_) {
            low = middle;
            reaching = count;
        } else {
            high = middle;
        }
    }
    bar_ = static_cast<int32_t>(low);
    size_ = kernels_->filter(buffer_, size_, bar_ - 1, buffer_);
    if (size_ == k_) return;

    // The surplus ties with the k-th score, and the lowest positions stay.
    int ties_wanted = k_ - kernels_->count_above(buffer_.ranks, size_, bar_);
    int kept = 0;
    for (int i = 0; kept < k_; ++i) {
        if (buffer_.ranks[i] == bar_ && ties_wanted-- <= 0) continue;
        buffer_.ranks[kept] = buffer_.ranks[i];
        buffer_.positions[kept++] = buffer_.positions[i];
    }
    size_ = k_;
}

}  // namespace aa::cpu
