// Each row's scale, absmax / 127, and the row divided by it as int8. The cores take tiles of rows in turn.
#include "../common/broadcast.h"
#include "../common/convert.h"
#include "kernel_operator.h"
#include "row_quantize_tiling.h"

namespace aa::quantize {

class Quantizer {
public:
    __aicore__ inline Quantizer(GM_ADDR x, GM_ADDR y, GM_ADDR scale, const RowQuantizeTiling& tiling)
        : x_(x), y_(y), scale_(scale), tiling_(tiling) {}

    __aicore__ inline void run() {
        const int64_t step = AscendC::GetBlockNum() * tiling_.tile_rows;
        for (first_row_ = AscendC::GetBlockIdx() * tiling_.tile_rows; first_row_ < tiling_.rows; first_row_ += step) {
            rows_ = static_cast<int32_t>(smaller<int64_t>(tiling_.tile_rows, tiling_.rows - first_row_));
            find_scales();
            for (int64_t column = 0; column < tiling_.width; column += tiling_.tile_columns) quantize_tile(column);
        }
        arrivals_.drain();
        departures_.drain();
    }

private:
    static constexpr uint32_t kTileBytes = kTileElements * sizeof(float);
    static constexpr uint32_t kResultBytes = kTileElements * sizeof(int16_t);
    static constexpr uint32_t kArrivals = 0;
    static constexpr uint32_t kValues = kArrivals + 2 * kTileBytes;
    static constexpr uint32_t kLargest = kValues + kTileBytes;
    static constexpr uint32_t kDepartures = kLargest + kTileBytes;
    static constexpr uint32_t kSpread = kDepartures + 2 * kResultBytes;
    static constexpr uint32_t kScales = kSpread + kMaxTileRows * kBlockBytes;
    static_assert(kScales + kMaxTileRows * sizeof(float) <= Chip::kUbBytes);

    __aicore__ inline int32_t elements() const { return rows_ * tiling_.tile_columns; }
    __aicore__ inline Bytes next_result() {
        return ub_tensor<uint8_t>(kDepartures + departures_.begin_fill() * kResultBytes, kResultBytes);
    }

    __aicore__ inline Matrix load_tile(int64_t column) {
        const Matrix tile{ub_tensor<float>(kValues, kTileElements), rows_,
                          static_cast<int32_t>(smaller<int64_t>(tiling_.tile_columns, tiling_.width - column)),
                          tiling_.tile_columns};
        const Bytes raw = ub_tensor<uint8_t>(kArrivals + arrivals_.begin_fill() * kTileBytes, kTileBytes);
        const int32_t size = size_of(tiling_.input);
        RowCopy{size, rows_, tile.columns, tiling_.width, tiling_.tile_columns * size}.load(
            raw, x_, first_row_ * tiling_.width + column);
        arrivals_.end_fill();
        arrivals_.begin_use();
        to_float(tile.data, raw, tiling_.input, elements(), {});
        arrivals_.end_use();
        return tile;
    }

    // Stores the scales, and leaves the divisors spread over blocks.
    __aicore__ inline void find_scales() {
        const LocalTensor<float> largest = ub_tensor<float>(kLargest, kTileElements);
        const LocalTensor<float> scales = ub_tensor<float>(kScales, kMaxTileRows);
        vector_barrier();
        AscendC::Duplicate(largest, 0.0F, rows_ * kFloatLanes);
        for (int64_t column = 0; column < tiling_.width; column += tiling_.tile_columns) {
            const Matrix tile = load_tile(column);
            vector_barrier();
            AscendC::Abs(tile.data, tile.data, elements());
            const AscendC::BinaryRepeatParams strides(1, 1, 1, 8, 8, tile.row_step / kFloatsPerBlock);
            for (int32_t i = 0; i < tile.groups(); ++i) {
                vector_barrier();
                AscendC::Max(largest, largest, tile.group(i), tile.lanes(i), rows_, strides);
            }
        }
        vector_barrier();
        AscendC::WholeReduceMax(scales, largest, kFloatLanes, rows_, 1, 1, 8, AscendC::ReduceOrder::ORDER_ONLY_VALUE);
        const LocalTensor<float> result = next_result().ReinterpretCast<float>();
        AscendC::Duplicate(result, 127.0F, rows_);
        vector_barrier();
        AscendC::Div(result, scales, result, rows_);
        vector_barrier();
        AscendC::Maxs(scales, result, kSmallestNormalFloat, rows_);
        send(RowCopy{sizeof(float), 1, rows_, rows_, kMaxTileRows * sizeof(float)}, scale_, first_row_,
             result.ReinterpretCast<uint8_t>());
        spread_over_blocks(ub_tensor<float>(kSpread, kMaxTileRows * kFloatsPerBlock), scales, rows_);
    }

    // The second read of x comes from L2.
    __aicore__ inline void quantize_tile(int64_t column) {
        const Matrix tile = load_tile(column);
        tile.by_row<Op::kDiv>(ub_tensor<float>(kSpread, kMaxTileRows * kFloatsPerBlock));
        const Bytes result = next_result();
        from_float(result, tile.data, Element::kInt8, elements(), AscendC::RoundMode::CAST_RINT);
        send(RowCopy{1, rows_, tile.columns, tiling_.width, tiling_.tile_columns}, y_,
             first_row_ * tiling_.width + column, result);
    }

    __aicore__ inline void send(const RowCopy& copy, GM_ADDR tensor, int64_t first, const Bytes& result) {
        departures_.end_fill();
        departures_.begin_use();
        copy.store(tensor, first, result);
        departures_.end_use();
    }

    GM_ADDR x_;
    GM_ADDR y_;
    GM_ADDR scale_;
    const RowQuantizeTiling& tiling_;
    int64_t first_row_ = 0;
    int32_t rows_ = 0;
    IntoUb<2> arrivals_{0};
    OutOfUb<2> departures_{0};
};

}  // namespace aa::quantize

extern "C" __global__ __aicore__ void row_quantize(GM_ADDR x, GM_ADDR y, GM_ADDR scale,
                                                   [[maybe_unused]] GM_ADDR workspace, GM_ADDR tiling) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
    REGISTER_TILING_DEFAULT(RowQuantizeTiling);
    GET_TILING_DATA(tiling_data, tiling);
    AscendC::InitSocState();
    aa::quantize::Quantizer(x, y, scale, tiling_data).run();
    AscendC::PipeBarrier<PIPE_ALL>();
}
