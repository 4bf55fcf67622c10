// Each row's scale, and the row divided by it as int8 or fp8, for one tile of rows at a time.
#pragma once

#include "../common/broadcast.h"
#include "../common/convert.h"
#include "row_quantize_tiling.h"

namespace aa::row_quantize {

// Where the rows lie is up to a `Rows`, which has:
//   count()                          how many there are
//   load(bytes, column, columns)     and store(...), with rows `tile_columns` elements apart in UB
//   pack_scales(bytes, scales)       the vector instructions that put the scales in the form that
//   store_scales(bytes)              sends
class Quantizer {
    static constexpr uint32_t kTileBytes = kTileElements * sizeof(float);
    static constexpr uint32_t kResultBytes = kTileElements * sizeof(int16_t);
    static constexpr uint32_t kValues = 0;
    static constexpr uint32_t kLargest = kValues + kTileBytes;
    static constexpr uint32_t kArrivals = kLargest + kTileBytes;
    static constexpr uint32_t kDepartures = kArrivals + 2 * kTileBytes;
    static constexpr uint32_t kSpread = kDepartures + 2 * kResultBytes;
    static constexpr uint32_t kScales = kSpread + kMaxTileRows * kBlockBytes;

public:
    // Between tiles, other vector instructions may use this much at the start of UB.
    static constexpr uint32_t kSpareBytes = kArrivals;
    static constexpr uint32_t kEnd = kScales + kMaxTileRows * sizeof(float);
    static_assert(kEnd <= Chip::kUbBytes);

    __aicore__ inline Quantizer(const Types& types, int64_t width, int32_t tile_columns)
        : types_(types), width_(width), tile_columns_(tile_columns) {}

    template <typename Rows>
    __aicore__ inline void run(Rows& rows) {
        find_scales(rows);
        for (int64_t column = 0; column < width_; column += tile_columns_) quantize_tile(rows, column);
    }

    __aicore__ inline void drain() {
        arrivals_.drain();
        departures_.drain();
    }

private:
    __aicore__ inline Bytes next_result() {
        return ub_tensor<uint8_t>(kDepartures + departures_.begin_fill() * kResultBytes, kResultBytes);
    }

    __aicore__ inline Matrix tile_at(int32_t rows, int64_t column) const {
        return {ub_tensor<float>(kValues, kTileElements), rows,
                static_cast<int32_t>(smaller<int64_t>(tile_columns_, width_ - column)), tile_columns_};
    }

    // Returns the buffer that the tile came through, which is the caller's until it ends its use.
    template <typename Rows>
    __aicore__ inline Bytes load(Rows& rows, int64_t column, const Matrix& tile) {
        const Bytes raw = ub_tensor<uint8_t>(kArrivals + arrivals_.begin_fill() * kTileBytes, kTileBytes);
        rows.load(raw, column, tile.columns);
        arrivals_.end_fill();
        arrivals_.begin_use();
        to_float(tile.data, raw, types_.input, tile.rows * tile_columns_, {});
        return raw;
    }

    // Stores the scales, and leaves the divisors spread over blocks.
    template <typename Rows>
    __aicore__ inline void find_scales(Rows& rows) {
        const int32_t count = rows.count();
        const LocalTensor<float> largest = ub_tensor<float>(kLargest, kTileElements);
        const LocalTensor<float> scales = ub_tensor<float>(kScales, kMaxTileRows);
        const LocalTensor<float> spread = ub_tensor<float>(kSpread, kMaxTileRows * kFloatsPerBlock);
        vector_barrier();
        AscendC::Duplicate(largest, 0.0F, count * kFloatLanes);
        for (int64_t column = 0; column < width_; column += tile_columns_) {
            const Matrix tile = tile_at(count, column);
            const Bytes raw = load(rows, column, tile);
            const Matrix sizes{raw.ReinterpretCast<float>(), count, tile.columns, tile.row_step};
            vector_barrier();
            AscendC::Abs(sizes.data, tile.data, count * tile_columns_);
            const AscendC::BinaryRepeatParams strides(1, 1, 1, 8, 8, tile.row_step / kFloatsPerBlock);
            for (int32_t i = 0; i < tile.groups(); ++i) {
                vector_barrier();
                AscendC::Max(largest, largest, sizes.group(i), tile.lanes(i), count, strides);
            }
            arrivals_.end_use();
        }
        vector_barrier();
        AscendC::WholeReduceMax(scales, largest, kFloatLanes, count, 1, 1, 8, AscendC::ReduceOrder::ORDER_ONLY_VALUE);
        AscendC::Duplicate(spread, types_.largest, count);
        Matrix{scales, 1, count, kMaxTileRows}.by_column<Op::kExactDiv>(spread);
        vector_barrier();
        const Bytes result = next_result();
        rows.pack_scales(result, scales);
        departures_.end_fill();
        departures_.begin_use();
        rows.store_scales(result);
        departures_.end_use();
        vector_barrier();
        AscendC::Maxs(scales, scales, kSmallestNormalFloat, count);
        spread_over_blocks(spread, scales, count);
    }

    // Rows that fit one tile are still in UB. Longer ones are read again, from L2.
    template <typename Rows>
    __aicore__ inline void quantize_tile(Rows& rows, int64_t column) {
        const Matrix tile = tile_at(rows.count(), column);
        if (width_ > tile_columns_) {
            load(rows, column, tile);
            arrivals_.end_use();
        }
        tile.by_row<Op::kExactDiv>(ub_tensor<float>(kSpread, kMaxTileRows * kFloatsPerBlock));
        const Bytes result = next_result();
        from_float(result, tile.data, types_.output, tile.rows * tile_columns_, AscendC::RoundMode::CAST_RINT);
        departures_.end_fill();
        departures_.begin_use();
        rows.store(result, column, tile.columns);
        departures_.end_use();
    }

    Types types_;
    int64_t width_;
    int32_t tile_columns_;
    IntoUb<2> arrivals_{0};
    OutOfUb<2> departures_{0};
};

}  // namespace aa::row_quantize
