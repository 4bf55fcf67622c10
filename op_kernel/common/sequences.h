// Requests and their keys, from the lengths and the page table on the device. The host cannot check those values,
// so whatever they hold, nothing here leads outside a tensor.
#pragma once

#include "tensors.h"
#include "work_shape.h"

namespace aa {

struct Span {
    int64_t begin;
    int64_t end;
};

// The last tokens of a request may be too few to make a key.
__aicore__ inline int64_t most_tokens(int64_t keys, int64_t ratio) { return (keys + 1) * ratio - 1; }

struct Request {
    int64_t index;
    int64_t first_query;  // Rows of the query and key tensors, counted over the whole batch.
    int64_t first_key;
    int64_t query_length;
    int64_t key_length;  // In tokens, however many of them a key stands for.

    __aicore__ inline Span visible_keys(int64_t row, const Window& window) const {
        const int64_t position = key_length - query_length + row;
        const int64_t end = smaller(position + window.after + 1, key_length);
        return {larger<int64_t>(position - window.before, 0), end / window.ratio};
    }
    // How many leading rows see nothing beyond the first `keys` keys. Only such rows can see no key.
    __aicore__ inline int64_t rows_within(int64_t keys, const Window& window) const {
        const int64_t tokens = most_tokens(keys, window.ratio);
        if (key_length <= tokens) return query_length;
        return larger<int64_t>(query_length - key_length - window.after + tokens, 0);
    }
};

class RequestCursor {
public:
    __aicore__ inline RequestCursor(const WorkShape& shape, GM_ADDR query_lengths, GM_ADDR key_lengths)
        : work(&shape),
          query_lengths_(global_tensor<int32_t>(query_lengths)),
          key_lengths_(global_tensor<int32_t>(key_lengths)) {}

    // Moves to the next request, the first one at first. Returns false at the end.
    __aicore__ inline bool next() {
        const SequenceShape& shape = work->sequences;
        if (request.index + 1 >= shape.batch) return false;
        ++request.index;
        const int64_t ratio = work->window.ratio;
        queries_ = after(queries_, shape.query_layout, shape.query_rows, 1, shape.has_query_lengths, query_lengths_);
        keys_ = after(keys_, shape.key_layout, shape.key_rows, ratio, shape.has_key_lengths, key_lengths_);
        request = {request.index, queries_.first_row, keys_.first_row, queries_.tokens,
                   smaller(keys_.tokens, most_tokens(work->max_keys, ratio))};
        return true;
    }

    const WorkShape* work;
    Request request = {-1, 0, 0, 0, 0};

private:
    // A request's part of a tensor that has a row for each `ratio` tokens.
    struct Extent {
        int64_t first_row;
        int64_t tokens;
        int64_t running_total;
    };

    __aicore__ inline Extent after(const Extent& previous, Layout layout, int64_t capacity, int64_t ratio,
                                   int32_t has_lengths, const GlobalTensor<int32_t>& lengths) const {
        const int64_t given = has_lengths != 0 ? lengths.GetValue(request.index) : capacity;
        if (layout != Layout::kTnd) {
            return {request.index * capacity, clamped<int64_t>(given, 0, most_tokens(capacity, ratio)), 0};
        }
        const int64_t first = previous.first_row + previous.tokens / ratio;
        const int64_t tokens =
            clamped<int64_t>(given - previous.running_total, 0, most_tokens(capacity - first, ratio));
        return {first, tokens, previous.running_total + tokens};
    }

    GlobalTensor<int32_t> query_lengths_;
    GlobalTensor<int32_t> key_lengths_;
    Extent queries_ = {};
    Extent keys_ = {};
};

// Keys that lie one after another in memory.
struct KeyRun {
    bool present;  // If not, the run lies on page 0, so that reading it is harmless where that page exists.
    int64_t page;
    int64_t row;
    int64_t position;
    int32_t count;

    __aicore__ inline int64_t offset(int64_t page_stride, int64_t row_stride) const {
        return page * page_stride + row * row_stride;
    }
};

class KeyLocator {
public:
    __aicore__ inline KeyLocator(const SequenceShape& shape, GM_ADDR block_table)
        : shape_(&shape), block_table_(global_tensor<int32_t>(block_table)) {}

    __aicore__ inline KeyRun run_at(const Request& request, int64_t position, int32_t at_most) const {
        if (shape_->key_layout != Layout::kPaged) return {true, 0, request.first_key + position, position, at_most};
        const int64_t offset = position % shape_->page_size;
        const int64_t page = block_table_.GetValue(request.index * shape_->table_width + position / shape_->page_size);
        const bool exists = page >= 0 && page < shape_->page_count;
        return {exists, exists ? page : 0, offset, position,
                static_cast<int32_t>(smaller<int64_t>(at_most, shape_->page_size - offset))};
    }

private:
    const SequenceShape* shape_;
    GlobalTensor<int32_t> block_table_;
};

}  // namespace aa
