#include "op_cpu/indexed_flash_attention/gather.h"

#include <algorithm>

namespace aa::cpu {
namespace {

constexpr int64_t kElementBytes = 2;
constexpr char kZeroRow[kLatentDim * kElementBytes] = {};

}  // namespace

Gather::Gather(const IndexedProblem& problem, const IndexedTensors& tensors)
    : problem_(problem),
      tensors_(tensors),
      piece_bytes_(kElementBytes * (problem.rope_dim > 0 ? problem.rope_dim : problem.head_dim)) {}

void Gather::take(const Task& task, Range& remaining) {
    const int64_t list = (task.request.first_row + task.rows.begin) * problem_.key_heads + task.key_head;
    const int32_t* entries = tensors_.sparse_indices + list * problem_.sparse_count;
    const Range visible = task.request.visible_keys(task.rows, problem_.window);
    const int64_t per_entry = problem_.sparse_block_size;
    const int shift = __builtin_ctzll(per_entry);
    size_ = 0;
    for (; remaining.begin < remaining.end && size_ < kSliceWords; ++remaining.begin) {
        const int64_t position = entries[remaining.begin >> shift] * per_entry + (remaining.begin & (per_entry - 1));
        if (position >= visible.begin && position < visible.end) add(task, static_cast<int32_t>(position));
    }
    for (const char** rows : {keys_, ropes_, values_}) std::fill(rows + size_, rows + kSliceWords, kZeroRow);

    piece_count_ = 0;
    list_pieces(keys());
    list_pieces(ropes());
    if (tensors_.value != tensors_.key) list_pieces(values());
}

void Gather::add(const Task& task, int32_t position) {
    const Place place = task.request.place(position, problem_.sequences.page_size);
    const auto locate = [&](const char* cache, int64_t page_stride, int64_t width) {
        const int64_t head = place.row * problem_.key_heads + task.key_head;
        return cache + kElementBytes * (place.page * page_stride + head * width);
    };
    keys_[size_] = locate(tensors_.key, problem_.page_strides.key, problem_.head_dim);
    values_[size_] = locate(tensors_.value, problem_.page_strides.value, problem_.head_dim);
    if (problem_.rope_dim > 0) {
        ropes_[size_] = locate(tensors_.key_rope, problem_.page_strides.key_rope, problem_.rope_dim);
    }
    ++size_;
}

void Gather::list_pieces(const GatheredRows& rows) {
    const char** piece = pieces_ + piece_count_;
    const int64_t step = piece_bytes_;
    const int64_t row_bytes = kElementBytes * rows.width;
    for (int key = 0; key < rows.count; ++key) {
        const char* const row = rows.addresses[key];
        // Each row is on a page of its own. Page walks overlap here; one by one, each would stall a product.
        __builtin_prefetch(row, 0, 2);
        for (int64_t at = 0; at < row_bytes; at += step) *piece++ = row + at;
    }
    piece_count_ = static_cast<int>(piece - pieces_);
}

}  // namespace aa::cpu
