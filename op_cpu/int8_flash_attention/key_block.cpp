#include "op_cpu/int8_flash_attention/key_block.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "op_cpu/common/rounding.h"

namespace aa::cpu {

// The softmax orders weights by their bits, so a value scale of -0 must lose its sign.
KeyBlock::KeyBlock(const AttentionProblem& problem, const AttentionTensors& tensors)
    : problem_(problem), tensors_(tensors) {
    std::fill_n(key_scales_, kBlockKeys, problem.key_scale.value);
    std::fill_n(value_scales_, kBlockKeys, std::fabs(problem.value_scale.value));
}

void KeyBlock::take_range(const Request& request, int64_t first_head, Range& remaining) {
    size_ = static_cast<int>(std::min<int64_t>(remaining.size(), kBlockKeys));
    std::iota(positions_, positions_ + size_, static_cast<int32_t>(remaining.begin));
    remaining.begin += size_;
    locate(request, first_head);
}

void KeyBlock::take_listed(const Request& request, int64_t first_head, const int32_t* list, Range visible,
                           Range& remaining) {
    int size = 0;
    for (; remaining.begin < remaining.end && size < kBlockKeys; ++remaining.begin) {
        const int32_t position = list[remaining.begin];
        positions_[size] = position;
        size += static_cast<int>(position >= visible.begin && position < visible.end);
    }
    size_ = size;
    locate(request, first_head);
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

void KeyBlock::prefetch(int64_t head, int first, int count) const {
    const int64_t head_dim = problem_.head_dim;
    for (int key = first; key < std::min(first + count, size_); ++key) {
        prefetch_row(addresses_[key] + head * head_dim, head_dim);
        if (!problem_.global_probs) prefetch_row(addresses_[padded_size_ + key] + head * head_dim, head_dim);
    }
}

void KeyBlock::gather_scales(int64_t head) {
    if (problem_.key_scale.per_token) {
        const float* scales = tensors_.key_scale + head;
        for (int i = 0; i < size_; ++i) key_scales_[i] = scales[key_scale_indices_[i]];
    }
    if (problem_.value_scale.per_token) {
        const float* scales = tensors_.value_scale + head;
        for (int i = 0; i < size_; ++i) value_scales_[i] = std::fabs(scales[value_scale_indices_[i]]);
    }
}

KeyBlock::HeadPlace KeyBlock::place(const Request& request, int64_t first_head, int32_t position) const {
    const Place at = request.place(position, problem_.sequences.page_size);
    return {at.page, at.row * problem_.key_heads + first_head};
}

void KeyBlock::locate(const Request& request, int64_t first_head) {
    padded_size_ = static_cast<int>(round_up(size_, kMaxLanes));
    const PageStrides strides = problem_.page_strides;
    const int64_t head_dim = problem_.head_dim;
    const char** values = addresses_ + padded_size_;
    for (int i = 0; i < size_; ++i) {
        const HeadPlace at = place(request, first_head, positions_[i]);
        addresses_[i] = reinterpret_cast<const char*>(tensors_.key) + at.page * strides.key + at.head * head_dim;
        values[i] = reinterpret_cast<const char*>(tensors_.value) + at.page * strides.value + at.head * head_dim;
        key_scale_indices_[i] = at.page * strides.key_scale + at.head;
        value_scale_indices_[i] = at.page * strides.value_scale + at.head;
    }
    pad(addresses_);
    pad(values);
}

// A short block repeats a key, so nothing outside the request is read.
void KeyBlock::pad(const char** addresses) const {
    if (size_ > 0) std::fill(addresses + size_, addresses + round_up(size_, kMaxLanes), addresses[size_ - 1]);
}

}  // namespace aa::cpu
