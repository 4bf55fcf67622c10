// A compressor call whose arguments have passed the checks. Plain data, shared by the host and the device.
#pragma once

#include "../common/element.h"

namespace aa {

constexpr int32_t kMaxEntryWidth = 1024;
constexpr int32_t kMaxStartPosition = 1 << 30;

// A token's row of the state is `channels` values, then as many gates.
struct CompressorProblem {
    int64_t pages;
    int64_t page_stride;  // In floats.
    int64_t table_width;  // 0 without a table.
    int32_t page_size;
    int32_t batch;
    int32_t tokens;  // Of all requests, with padding.
    int32_t rows;    // Of the result, likewise.
    int32_t hidden;
    int32_t width;     // Of an entry.
    int32_t ratio;     // The tokens of a group.
    int32_t groups;    // That an entry pools: its own, and perhaps the one before.
    int32_t channels;  // groups * width.
    int32_t rope_width;
    float epsilon;
    Element element;  // Of the tokens, the two matrices and the result.
    Element norm_element;
    Element rope_element;
    bool is_packed;  // Otherwise each request has an equal share of the tokens and of the rows.
    bool has_used;
    bool has_starts;
    bool is_interleaved;  // Rope pairs neighbours, and not the two halves.
};

}  // namespace aa
