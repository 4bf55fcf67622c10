// How a batch of requests lies in memory. Plain data, shared by the host and the device.
#pragma once

#include <cstdint>

namespace aa {

enum class Layout : int32_t { kBsnd, kTnd, kPaged };

struct SequenceShape {
    Layout query_layout;
    Layout key_layout;
    int32_t has_query_lengths;
    int32_t has_key_lengths;
    int64_t batch;
    int64_t query_rows;  // BSND: rows of one request. TND: rows of the whole batch.
    int64_t key_rows;    // The same for keys; paged: the keys that a row of the page table can address.
    int64_t page_size;
    int64_t page_count;
    int64_t table_width;
};

// The row at position p sees the tokens p - before .. p + after that its request has.
// Both lie in 0..kUnbounded, so that this arithmetic cannot overflow.
struct Window {
    int64_t before;
    int64_t after;
    // Tokens for each key, from 1 on. Above 1, a row sees a key once it sees all its tokens, and `before` is unbounded.
    int64_t ratio;
};

constexpr int64_t kUnbounded = int64_t{1} << 40;
constexpr int64_t kMaxKeysPerRequest = int64_t{1} << 22;
constexpr int64_t kMaxRatio = 128;
constexpr int32_t kMaxHeadsPerGroup = 64;

}  // namespace aa
