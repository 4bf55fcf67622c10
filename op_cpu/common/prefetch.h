// Fetches scattered rows a few cache lines at a time, from inside a compute loop.
#pragma once

#include <cstdint>

#include "op_cpu/simd/vector.h"

namespace aa::cpu {

// The hardware cannot guess the next page, and a burst of prefetches stalls once the fill buffers are taken.
struct Prefetcher {
    static constexpr int64_t kLineBytes = 64;

    const char* const* row;
    const char* const* end;
    int64_t row_bytes;
    int64_t offset;

    template <int kLines>
    AA_INLINE void advance() {
        if (row == end) return;
        AA_UNROLL
        for (int line = 0; line < kLines; ++line) __builtin_prefetch(*row + offset + line * kLineBytes, 0, 2);
        offset += kLines * kLineBytes;
        if (offset >= row_bytes) {
            offset = 0;
            ++row;
        }
    }

    // The same, for rows that need not be a multiple of kLines.
    template <int kLines>
    AA_INLINE void advance_by() {
        if (row == end) return;
        if (offset + kLines * kLineBytes <= row_bytes) return advance<kLines>();
        AA_UNROLL
        for (int line = 0; line < kLines; ++line) advance<1>();
    }
};

AA_INLINE void prefetch_row(const void* row, int64_t bytes) {
    for (int64_t at = 0; at < bytes; at += Prefetcher::kLineBytes) {
        __builtin_prefetch(static_cast<const char*>(row) + at, 0, 2);
    }
}

}  // namespace aa::cpu
