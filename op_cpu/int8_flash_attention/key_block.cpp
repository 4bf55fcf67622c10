#include "op_cpu/int8_flash_attention/key_block.h"

#include <algorithm>
#include <numeric>

#include "op_cpu/common/rounding.h"

namespace aa::cpu {

KeyBlock::KeyBlock(Arena& arena, const AttentionProblem& problem, const AttentionTensors& tensors, int64_t heads)
    : problem_(problem), tensors_(tensors), scales_(arena.take<float>(heads * kScaleStride)) {}

// Returns a function that notes where the block's key i lies. It holds copies, which its stores cannot alias.
auto KeyBlock::locator(int64_t first_head) {
    return [this, first_head, strides = problem_.page_strides, head_dim = problem_.head_dim, heads = problem_.key_heads,
            key = reinterpret_cast<const char*>(tensors_.key), value = reinterpret_cast<const char*>(tensors_.value),
            values = addresses_ + padded_size_](int i, Place at) {
        const int64_t head = at.row * heads + first_head;
        addresses_[i] = key + at.page * strides.key + head * head_dim;
        values[i] = value + at.page * strides.value + head * head_dim;
        key_scale_indices_[i] = at.page * strides.key_scale + head;
        value_scale_indices_[i] = at.page * strides.value_scale + head;
    };
}

void KeyBlock::take_range(const Request& request, int64_t first_head, Range& remaining) {
    size_ = static_cast<int>(std::min<int64_t>(remaining.size(), kBlockKeys));
    std::iota(positions_, positions_ + size_, static_cast<int32_t>(remaining.begin));
    remaining.begin += size_;
    padded_size_ = static_cast<int>(round_up(size_, kMaxLanes));
    const auto page_size = static_cast<int>(problem_.sequences.page_size);
    const auto locate = locator(first_head);
    for (int first = 0, count = 0; first < size_; first += count) {
        count = size_ - first;
        if (request.pages != nullptr) count = std::min(count, page_size - positions_[first] % page_size);
        const Place start = request.place(positions_[first], page_size);
        for (int i = 0; i < count; ++i) locate(first + i, {start.page, start.row + i});
    }
    pad(addresses_);
    pad(addresses_ + padded_size_);
}

void KeyBlock::take_listed(const Request& request, int64_t first_head, const PickList& list, Range& remaining) {
    size_ = list.take(remaining, kBlockKeys, positions_);
    padded_size_ = static_cast<int>(round_up(size_, kMaxLanes));
    request.for_each_place(positions_, size_, problem_.sequences.page_size, locator(first_head));
    pad(addresses_);
    pad(addresses_ + padded_size_);
}

void KeyBlock::take_values(const Request& request, int64_t first_head, const int32_t* positions, int count) {
    size_ = count;
    padded_size_ = 0;
    for (int i = 0; i < count; ++i) {
        const HeadPlace at = place(request, first_head, positions[i]);
        addresses_[i] = reinterpret_cast<const char*>(tensors_.value) + at.page * problem_.page_strides.value +
                        at.head * problem_.head_dim;
        __builtin_prefetch(addresses_[i]);
    }
    pad(addresses_);
}

Prefetcher KeyBlock::prefetcher(int first, int64_t heads) const {
    const int end = problem_.global_probs ? padded_size_ : 2 * padded_size_;
    return {addresses_ + std::min(first, padded_size_), addresses_ + end, heads * problem_.head_dim, 0};
}

void KeyBlock::prefetch(const Request& request, int64_t head, Range positions) const {
    const PageStrides strides = problem_.page_strides;
    const int64_t head_dim = problem_.head_dim;
    for (int64_t position = positions.begin; position < positions.end; ++position) {
        const HeadPlace at = place(request, head, static_cast<int32_t>(position));
        prefetch_row(tensors_.key + at.page * strides.key + at.head * head_dim, head_dim);
        if (problem_.global_probs) continue;
        prefetch_row(tensors_.value + at.page * strides.value + at.head * head_dim, head_dim);
    }
}

void KeyBlock::gather_scales(int heads, int first, int count) const {
    const auto keys_per_line = static_cast<int>(divide_up(Prefetcher::kLineBytes / sizeof(float), problem_.key_heads));
    const auto gather = [&](auto scale, const float* scales, const int64_t* indices, float* to) {
        if (!scale.per_token) {
            for (int head = 0; head < heads; ++head) std::fill_n(to + head * kScaleStride + first, count, scale.value);
            return;
        }
        const int end = first + count;
        for (int key = end; key < std::min(end + count, size_); key += keys_per_line) {
            prefetch_row(scales + indices[key], heads * int64_t{sizeof(float)});
        }
        for (int head = 0; head < heads; ++head) {
#pragma GCC unroll 4
            for (int key = first; key < end; ++key) to[head * kScaleStride + key] = scales[indices[key] + head];
        }
    };
    gather(problem_.key_scale, tensors_.key_scale, key_scale_indices_, key_scales(0));
    gather(problem_.value_scale, tensors_.value_scale, value_scale_indices_, value_scales(0));
}

KeyBlock::HeadPlace KeyBlock::place(const Request& request, int64_t first_head, int32_t position) const {
    const Place at = request.place(position, problem_.sequences.page_size);
    return {at.page, at.row * problem_.key_heads + first_head};
}

// A short block repeats a key, so nothing outside the request is read.
void KeyBlock::pad(const char** addresses) const {
    if (size_ > 0) std::fill(addresses + size_, addresses + round_up(size_, kMaxLanes), addresses[size_ - 1]);
}

}  // namespace aa::cpu
