#include "op_cpu/common/top_k.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace aa::cpu {
namespace {

Candidates take_candidates(Arena& arena, int count) {
    return {arena.take<int32_t>(count + kMaxLanes), arena.take<int32_t>(count + kMaxLanes)};
}

// Maps falling ranks to rising unsigned numbers, and back.
uint32_t reverse_order(uint32_t rank) { return rank ^ 0x7fffffffU; }

float score_of(int64_t rank) { return bit_cast<float>(flip_if_negative(static_cast<int32_t>(rank))); }

// A rank, and how many candidates have at least that one.
struct Probe {
    int64_t rank;
    int reaching;
};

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

float TopK::Sorted::score(int i) const { return score_of(candidates.ranks[i]); }

// A cut leaves room for several times k more, so its cost for each candidate is constant.
TopK::TopK(Arena& arena, int k, const SelectKernels& kernels)
    : kernels_(&kernels), k_(k), capacity_(4 * k + kMaxOffer), buffer_(take_candidates(arena, capacity_)) {}

void TopK::clear() {
    size_ = 0;
    bar_ = INT32_MIN;
    run_start_.reset();
}

void TopK::offer(const float* scores, int32_t first_position, int count) {
    if (size_ == 0) run_start_ = first_position;
    if (size_ + count > capacity_) keep_best();
    kernels_->rank(scores, count, end().ranks);
    size_ += run_start_ ? count : kernels_->filter_run(end().ranks, first_position, count, bar_, end());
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
    keep_best();
    if (!by_score || size_ == 0) return {buffer_, size_};
    const int size = size_;
    for (int i = 0; i < size; ++i) {
        const uint64_t order = reverse_order(static_cast<uint32_t>(buffer_.ranks[i]));
        space[i] = (order << 32) | static_cast<uint32_t>(buffer_.positions[i]);
    }
    const uint64_t* sorted = sort_by_high_word(space, space + k_, size);
    for (int i = 0; i < size; ++i) {
        buffer_.ranks[i] = static_cast<int32_t>(reverse_order(static_cast<uint32_t>(sorted[i] >> 32)));
        buffer_.positions[i] = static_cast<int32_t>(sorted[i] & UINT32_MAX);
    }
    return {buffer_, size};
}

// Returns a rank that exactly k candidates reach, or else the k-th best. Each probe is one branch-free pass.
int32_t TopK::find_bar() const {
    // Guesses from the scores' values usually need about ten. Halving the ranks then needs at most 32, on any data.
    constexpr int kGuesses = 16;
    const RankBounds bounds = kernels_->bounds(buffer_.ranks, size_);
    Probe low{bounds.least, size_};
    Probe high{int64_t{bounds.greatest} + 1, 0};
    for (int pass = 0; low.reaching > k_ && high.rank - low.rank > 1; ++pass) {
        // Scores are spread evenly only over a narrow range.
        const int between = low.reaching - high.reaching;
        const float share = 8 * between > size_ ? 0.5F : static_cast<float>(low.reaching - k_) / between;
        const float guess = score_of(low.rank) * (1 - share) + score_of(high.rank - 1) * share;
        int64_t rank = low.rank + (high.rank - low.rank) / 2;
        if (pass < kGuesses && std::isfinite(guess)) rank = flip_if_negative(bit_cast<int32_t>(guess));
        // ReLU leaves many keys with the least score, so that tie is tried as soon as it looks likely.
        if (pass == 3 && low.rank == bounds.least) rank = low.rank;
        rank = std::clamp(rank, low.rank + 1, high.rank - 1);
        const Probe probe{rank, kernels_->count_above(buffer_.ranks, size_, static_cast<int32_t>(rank - 1))};
        (probe.reaching >= k_ ? low : high) = probe;
    }
    return static_cast<int32_t>(low.rank);
}

void TopK::keep_best() {
    int32_t below = INT32_MIN;
    if (size_ > k_) {
        bar_ = find_bar();
        below = bar_ - 1;
    }
    size_ = run_start_ ? kernels_->filter_run(buffer_.ranks, *run_start_, size_, below, buffer_)
                       : kernels_->filter(buffer_, size_, below, buffer_);
    run_start_.reset();
    if (size_ <= k_) return;

    // The surplus ties with the k-th score, and the lowest positions stay.
    const int32_t tie = bar_;
    int ties_wanted = k_ - kernels_->count_above(buffer_.ranks, size_, tie);
    int kept = 0;
    for (; ties_wanted > 0; ++kept) ties_wanted -= static_cast<int>(buffer_.ranks[kept] == tie);
    const Candidates rest{buffer_.ranks + kept, buffer_.positions + kept};
    size_ = kept + kernels_->filter(rest, size_ - kept, tie, rest);
}

}  // namespace aa::cpu
