#pragma once

#include "../common/element.h"

namespace aa {
namespace row_quantize {

constexpr int32_t kTileElements = 8192;
constexpr int32_t kMaxTileColumns = 1024;  // A row's pitch must fit an instruction's 8-bit repeat stride.
constexpr int32_t kMaxTileRows = 128;

struct Types {
    Element input;
    Element output;  // kInt8 or kFp8,
    float largest;   // and the largest number that it holds.
};

}  // namespace row_quantize
}  // namespace aa

struct RowQuantizeTiling {
    int64_t rows;
    int64_t width;
    int32_t tile_rows;
    int32_t tile_columns;  // A multiple of 64.
    aa::row_quantize::Types types;
};
