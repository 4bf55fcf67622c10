#include "op_cpu/common/indexed/gather.h"

#include <algorithm>

#include "op_cpu/common/picks.h"

namespace aa::cpu {
namespace {

constexpr char kZeroRow[2 * (kLatentDim + kRopeDim)] = {};

// Of the kSliceWords keys from `first` on.
uint64_t bits_of(Range keys, int64_t first) {
    const Range within = keys.within({first, first + kSliceWords});
    return within.size() == 0 ? 0 : ~uint64_t{0} >> (kSliceWords - within.size()) << (within.begin - first);
}

}  // namespace

TaskKeys::TaskKeys(const IndexedProblem& problem, const Request& request, Range rows)
    : window(request.visible_keys(rows, problem.window)),
      own(problem.sparse_count == kNotListed ? window.size() : problem.sparse_count * problem.sparse_block_size),
      visible_entries(problem.joins == 0 ? 0
                                         : std::min(request.visible_keys(rows, problem.joined.window).size(),
                                                    problem.joined.max_entries)),
      count(own + (problem.joined.listed_entries == kNotListed ? visible_entries : problem.joined.listed_entries)) {}

uint64_t TaskKeys::hidden_from(const TaskKeys& row, int64_t first) const {
    const uint64_t seen = bits_of({row.window.begin - window.begin, row.window.end - window.begin}, first) |
                          bits_of({own, own + row.visible_entries}, first);
    return bits_of({0, count}, first) & ~seen;
}

Gather::Gather(const IndexedProblem& problem, const IndexedTensors& tensors)
    : problem_(problem),
      tensors_(tensors),
      is_packed_(problem.packed.element != Element::kAbsent),
      value_is_key_(tensors.value == tensors.key && problem.page_strides.value == problem.page_strides.key),
      key_width_(static_cast<int>(problem.head_dim + (is_packed_ ? problem.rope_dim : 0))),
      stored_width_(is_packed_ ? problem.packed.bytes : problem.head_dim),
      element_bytes_(is_packed_ ? 1 : 2),
      piece_bytes_(element_bytes_ * (ropes().width > 0 ? kRopeDim : stored_width_)) {}

void Gather::take(const Task& task, const TaskKeys& keys, Range& remaining) {
    first_ = remaining.begin;
    size_ = 0;
    take_own(task, keys, remaining);
    if (problem_.joins != 0) take_entries(task, keys, remaining);
    for (const char** rows : {keys_, ropes_, values_}) std::fill(rows + size_, rows + kSliceWords, kZeroRow);

    piece_count_ = 0;
    list_pieces(keys_, element_bytes_ * stored_width_);
    if (ropes().width > 0) list_pieces(ropes_, element_bytes_ * kRopeDim);
    if (!value_is_key_) list_pieces(values_, element_bytes_ * stored_width_);
}

void Gather::take_own(const Task& task, const TaskKeys& keys, Range& remaining) {
    const int64_t list = (task.request.first_row + task.rows.begin) * problem_.key_heads + task.key_head;
    const int64_t page_size = problem_.sequences.page_size;
    if (problem_.sparse_count != kNotListed && problem_.joins == 0) {
        const PickList picks{tensors_.sparse_indices + list * problem_.sparse_count, keys.window,
                             problem_.sparse_block_size};
        int32_t positions[kSliceWords];
        const int count = picks.take(remaining, kSliceWords, positions);
        for (int i = 0; i < count; ++i) add(task.request.place(positions[i], page_size), task.key_head);
        return;
    }
    for (const int64_t end = std::min(remaining.end, keys.own); remaining.begin < end && size_ < kSliceWords;
         ++remaining.begin) {
        if (problem_.sparse_count == kNotListed) {
            const auto position = static_cast<int32_t>(keys.window.begin + remaining.begin);
            add(task.request.place(position, page_size), task.key_head);
            continue;
        }
        const int64_t slot = tensors_.sparse_indices[list * problem_.sparse_count + remaining.begin];
        if (slot >= 0 && slot < problem_.sequences.page_count * page_size) add({slot / page_size, slot % page_size}, 0);
    }
}

void Gather::take_entries(const Task& task, const TaskKeys& keys, Range& remaining) {
    const JoinedKeys& joined = problem_.joined;
    const int64_t list = (task.request.first_row + task.rows.begin) * joined.listed_entries;
    Request request = task.request;
    request.first_key = request.index * joined.sequences.key_rows;
    if (request.pages != nullptr) request.pages = tensors_.entry_table + request.index * joined.sequences.table_width;
    for (; remaining.begin < remaining.end && size_ < kSliceWords; ++remaining.begin) {
        int64_t entry = remaining.begin - keys.own;
        if (joined.listed_entries != kNotListed) entry = tensors_.sparse_indices[list + entry];
        if (entry < 0 || entry >= keys.visible_entries) continue;
        const Place place = request.place(static_cast<int32_t>(entry), joined.sequences.page_size);
        keys_[size_++] = locate(tensors_.entries, problem_.page_strides.entries, stored_width_, place, 0);
    }
}

const char* Gather::locate(const char* cache, int64_t page_stride, int64_t width, Place place, int64_t key_head) const {
    return cache + element_bytes_ * (place.page * page_stride + (place.row * problem_.key_heads + key_head) * width);
}

void Gather::add(Place place, int64_t key_head) {
    const IndexedPageStrides& strides = problem_.page_strides;
    keys_[size_] = locate(tensors_.key, strides.key, stored_width_, place, key_head);
    values_[size_] = locate(tensors_.value, strides.value, stored_width_, place, key_head);
    if (tensors_.key_rope != nullptr)
        ropes_[size_] = locate(tensors_.key_rope, strides.key_rope, kRopeDim, place, key_head);
    ++size_;
}

void Gather::unpack(const BlockKernels& kernels, char* buffer) {
    for (int key = 0; is_packed_ && key < size_; ++key, buffer += 2 * key_width_) {
        kernels.unpack(keys_[key], problem_.packed, buffer);
        keys_[key] = buffer;
    }
}

void Gather::list_pieces(const char* const* rows, int64_t row_bytes) {
    const char** piece = pieces_ + piece_count_;
    const int64_t step = piece_bytes_;
    for (int key = 0; key < size_; ++key) {
        const char* const row = rows[key];
        // Each row is on a page of its own. Page walks overlap here; one by one, each would stall a product.
        __builtin_prefetch(row, 0, 2);
        for (int64_t at = 0; at < row_bytes; at += step) *piece++ = row + at;
    }
    piece_count_ = static_cast<int>(piece - pieces_);
}

}  // namespace aa::cpu
