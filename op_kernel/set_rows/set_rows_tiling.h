#pragma once

#include "../row_quantize/row_quantize_tiling.h"
#include "set_rows_problem.h"

namespace aa {
namespace set_rows {

constexpr int32_t kTileElements = 4096;  // Of rows that are converted. A tile of bytes holds four times as many.
constexpr int32_t kMaxTileRows = 64;

}  // namespace set_rows
}  // namespace aa

struct SetRowsTiling {
    aa::SetRowsProblem problem;
    aa::row_quantize::Types quantised;
    int32_t tile_rows;
    int32_t tile_lines;    // Of each row.
    int32_t tile_columns;  // A multiple of 64.
};
