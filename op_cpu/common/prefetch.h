// Fetches scattered rows a few cache lines at a time, from inside a compute loop.
#pragma once

#include <cstdint>

#include "op_cpu/simd/vector.h"

namespace aa::cpu {

// The hardware cannot guess the next page, and a burst of prefetches stalls once the fill buffers are taken.
struct Prefetcher {
    const char* const* row;
    const char* const* end;
    int64_t row_bytes;
    int64_t offset;

    template <int kLines>
    AA_INLINE void advance() {
        constexpr int64_t kLineBytes = 64;
        if (row == end) return;
        AA_UNROLL
        for (int line = 0; line < kLines; ++line) __builtin_prefetch(*row + offset + line * kLineBytes, 0, 2);
        offset += kLines * kLineBytes;
        if (offset >= row_bytes) {
            offset = 0;
            ++row;
        }
    }

    // For rows that may be shorter than kLines.
    template <int kLines>
    AA_INLINE void advance_by() {
        AA_UNROLL
        for (int line = 0; line < kLines; ++line) advance<1>();
    }
};

}  // namespace aa::cpu
