// Where each request's query rows and keys lie, in every layout.
#pragma once

#include <algorithm>
#include <cstdint>

#include "op_kernel/common/sequence_shape.h"

namespace aa::cpu {

// The positions begin .. end - 1.
struct Range {
    int64_t begin = 0;
    int64_t end = 0;

    int64_t size() const { return std::max<int64_t>(end - begin, 0); }
    Range within(Range other) const { return {std::max(begin, other.begin), std::min(end, other.end)}; }
};

// Of a key. An unpaged tensor counts as one page.
struct Place {
    int64_t page;
    int64_t row;
};

struct Request {
    int64_t first_row = 0;  // Among all rows of the query tensor.
    int64_t rows = 0;
    int64_t first_key = 0;  // Among all rows of an unpaged key tensor.
    int64_t keys = 0;       // In tokens, however many of them a key stands for.
    const int32_t* pages = nullptr;
    int64_t index = 0;  // In the batch.

    // The keys that some row of `block` sees; rows count from the request's first. Rows align with the last keys.
    Range visible_keys(Range block, Window window) const {
        const int64_t shift = keys - rows;
        const Range seen =
            Range{block.begin + shift - window.before, block.end + shift + window.after}.within({0, keys});
        return window.ratio > 1 ? Range{0, seen.end / window.ratio} : seen;
    }

    Place place(int32_t position, int64_t page_size) const {
        if (pages == nullptr) return {0, first_key + position};
        const auto size = static_cast<int32_t>(page_size);  // A 64-bit division is far slower.
        return {pages[position / size], position % size};
    }

    // Calls `visit(i, place)` for each position. Without pages the loop has no branch, and the page is a constant.
    template <class Visit>
    void for_each_place(const int32_t* positions, int count, int64_t page_size, Visit visit) const {
        const Request own = *this;  // A copy, which the visitor's stores cannot alias.
        if (own.pages == nullptr) {
            for (int i = 0; i < count; ++i) visit(i, Place{0, own.first_key + positions[i]});
        } else {
            for (int i = 0; i < count; ++i) visit(i, own.place(positions[i], page_size));
        }
    }
};

// Lengths and used page ids must be valid.
struct Requests {
    SequenceShape shape;
    const int32_t* query_lengths;
    const int32_t* key_lengths;
    const int32_t* block_table;

    // Padding rows included.
    int64_t total_rows() const { return shape.query_rows * (shape.query_layout == Layout::kTnd ? 1 : shape.batch); }

    // With TND keys, first_key counts tokens. make_schedule turns it into keys.
    Request operator[](int64_t index) const {
        const Range rows = extent(shape.query_layout, query_lengths, shape.query_rows, index);
        const Range keys = extent(shape.key_layout, key_lengths, shape.key_rows, index);
        const int32_t* pages = shape.key_layout == Layout::kPaged ? block_table + index * shape.table_width : nullptr;
        return {rows.begin, rows.size(), keys.begin, keys.size(), pages, index};
    }

private:
    static Range extent(Layout layout, const int32_t* lengths, int64_t capacity, int64_t index) {
        if (layout == Layout::kTnd) return {index == 0 ? 0 : lengths[index - 1], lengths[index]};
        return {index * capacity, index * capacity + (lengths == nullptr ? capacity : lengths[index])};
    }
};

// One head of a key or value tensor, paged or not.
struct CacheHead {
    const char* data;
    int64_t row_bytes;   // From one position to the next.
    int64_t page_bytes;  // From one page to the next.
    int64_t page_size;

    // Writes the address of each of `positions`.
    void locate(const Request& request, Range positions, const char** rows) const {
        for (int64_t position = positions.begin; position < positions.end;) {
            int64_t run_end = positions.end;
            int64_t offset = (request.first_key + position) * row_bytes;
            if (request.pages != nullptr) {
                const int64_t page = position / page_size;
                run_end = std::min(run_end, (page + 1) * page_size);
                offset = request.pages[page] * page_bytes + (position - page * page_size) * row_bytes;
            }
            for (; position < run_end; ++position, offset += row_bytes) *rows++ = data + offset;
        }
    }
};

}  // namespace aa::cpu
