// Where a block of keys, their values and their scales lie, for dense, paged and listed keys alike.
#pragma once

#include <cstdint>

#include "op_cpu/common/arena.h"
#include "op_cpu/common/picks.h"
#include "op_cpu/common/requests.h"
#include "op_cpu/int8_flash_attention/attention.h"
#include "op_cpu/int8_flash_attention/value_kernels.h"

namespace aa::cpu {

class KeyBlock {
public:
    KeyBlock(Arena& arena, const AttentionProblem& problem, const AttentionTensors& tensors, int64_t heads);

    // Both take keys from the front of `remaining` until the block is full. Heads then count from `first_head`.
    void take_range(const Request& request, int64_t first_head, Range& remaining);
    // `remaining` counts entries of the list.
    void take_listed(const Request& request, int64_t first_head, const PickList& list, Range& remaining);
    // Locates values alone.
    void take_values(const Request& request, int64_t first_head, const int32_t* positions, int count);

    int size() const { return size_; }
    const int32_t* positions() const { return positions_; }
    Columns keys(int64_t head, int first, int count) const { return columns(first, count, head); }
    Columns values(int64_t head, int first, int count) const { return columns(padded_size_ + first, count, head); }
    // Runs through the keys from `first` on, and then the values if they will be read.
    Prefetcher prefetcher(int first, int64_t heads) const;
    // Fetches any keys of one of the request's heads, with their values.
    void prefetch(const Request& request, int64_t head, Range positions) const;

    // A key's scales lie together, so they are read for all heads at once.
    void gather_scales(int heads, int first, int count) const;
    float* key_scales(int head) const { return scales_ + head * kScaleStride; }
    float* value_scales(int head) const { return key_scales(head) + kBlockKeys; }

private:
    // The padding spreads the heads over the sets of the cache.
    static constexpr int64_t kScaleStride = 2 * kBlockKeys + kMaxLanes;

    struct HeadPlace {
        int64_t page;
        int64_t head;  // Among all heads of all keys on the page, or of an unpaged tensor.
    };

    HeadPlace place(const Request& request, int64_t first_head, int32_t position) const;
    auto locator(int64_t first_head);
    void pad(const char** addresses) const;
    Columns columns(int first, int count, int64_t head) const {
        return {addresses_ + first, count, head * problem_.head_dim, static_cast<int>(problem_.head_dim)};
    }

    const AttentionProblem& problem_;
    const AttentionTensors& tensors_;
    float* scales_;
    int size_ = 0;
    int padded_size_ = 0;
    alignas(64) int32_t positions_[kBlockKeys] = {};
    const char* addresses_[2 * kBlockKeys];  // Of the keys, then of the values.
    int64_t key_scale_indices_[kBlockKeys];
    int64_t value_scale_indices_[kBlockKeys];
};

}  // namespace aa::cpu
