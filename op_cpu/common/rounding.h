// Whole-number rounding, for cutting work into pieces.
#pragma once

#include <cstdint>

namespace aa::cpu {

constexpr int64_t divide_up(int64_t dividend, int64_t divisor) { return (dividend + divisor - 1) / divisor; }

constexpr int64_t round_up(int64_t value, int64_t multiple) { return divide_up(value, multiple) * multiple; }

// The size that cuts `total` into equal pieces, as few as pieces of at most `limit` allow. At least 1.
constexpr int64_t even_piece(int64_t total, int64_t limit) {
    return total > 0 ? divide_up(total, divide_up(total, limit)) : 1;
}

}  // namespace aa::cpu
