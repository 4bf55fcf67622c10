// A vector core: scales half of a tile's product, adds the bias, and converts the result.
#pragma once

#include "../common/broadcast.h"
#include "../common/convert.h"
#include "tiles.h"

namespace aa::w8a8_linear {

class VectorCore {
public:
    __aicore__ inline explicit VectorCore(const Arguments& arguments)
        : arguments_(arguments), tiling_(arguments.tiling) {}

    __aicore__ inline void run() {
        CubeToVectorRing ring(kRingDepth);
        const int64_t cube = AscendC::GetBlockIdx() / kVectorsPerCube;
        const auto skipped = static_cast<int32_t>(AscendC::GetBlockIdx() % kVectorsPerCube * kRows);
        for (int64_t index = cube; index < arguments_.tile_count(); index += AscendC::GetBlockNum()) {
            Tile own = arguments_.tile(index);
            own.first_row += skipped;
            own.rows = smaller(kRows, own.rows - skipped);
            const GlobalTensor<int32_t> products = arguments_.ring_slot(cube, ring.begin_use())[skipped * kTileSide];
            if (own.rows > 0) finish(own, fetch(own, products));
            ring.end_use();
        }
        arrivals_.drain();
        departures_.drain();
    }

private:
    static constexpr int32_t kRows = kTileSide / kVectorsPerCube;
    static constexpr uint32_t kTileBytes = sizeof(float) * kRows * kTileSide;
    static constexpr uint32_t kLineBytes = kTileSide * sizeof(float);

    // Within an arrival.
    static constexpr uint32_t kAlphas = kTileBytes;
    static constexpr uint32_t kRawBias = kAlphas + kLineBytes;
    static constexpr uint32_t kRowScales = kRawBias + kLineBytes;
    static constexpr uint32_t kArrivalBytes = kRowScales + kLineBytes;

    static constexpr uint32_t kArrivals = 0;
    static constexpr uint32_t kDepartures = kArrivals + 2 * kArrivalBytes;
    static constexpr uint32_t kBias = kDepartures + 2 * kTileBytes;
    static constexpr uint32_t kHalves = kBias + kLineBytes;
    static constexpr uint32_t kSpread = kHalves + kLineBytes;
    static_assert(kSpread + kRows * kBlockBytes <= Chip::kUbBytes);

    __aicore__ inline Bytes fetch(const Tile& tile, const GlobalTensor<int32_t>& products) {
        const Bytes arrival = ub_tensor<uint8_t>(kArrivals + arrivals_.begin_fill() * kArrivalBytes, kArrivalBytes);
        AscendC::DataCopy(arrival.ReinterpretCast<int32_t>(), products, tile.rows * kTileSide);
        if (tiling_.alphas != Element::kAbsent) {
            RowCopy{sizeof(float), 1, tile.columns, 0, kLineBytes}.load(arrival[kAlphas], arguments_.alphas,
                                                                        tile.first_column);
        }
        if (tiling_.bias != Element::kAbsent) {
            RowCopy{size_of(tiling_.bias), 1, tile.columns, 0, kLineBytes}.load(arrival[kRawBias], arguments_.bias,
                                                                                tile.first_column);
        }
        if (tiling_.x_scale != Element::kAbsent) {
            RowCopy{sizeof(float), 1, tile.rows, 0, kLineBytes}.load(arrival[kRowScales], arguments_.x_scale,
                                                                     tile.first_row);
        }
        arrivals_.end_fill();
        return arrival;
    }

    __aicore__ inline void finish(const Tile& tile, const Bytes& arrival) {
        const Matrix values{arrival.ReinterpretCast<float>(), tile.rows, tile.columns, kTileSide};
        const int32_t count = tile.rows * kTileSide;
        arrivals_.begin_use();
        if (tiling_.in_features > 0) {
            AscendC::Cast(values.data, arrival.ReinterpretCast<int32_t>(), AscendC::RoundMode::CAST_RINT, count);
        } else {
            AscendC::Duplicate(values.data, 0.0F, count);
        }
        const LocalTensor<float> bias = ub_tensor<float>(kBias, kTileSide);
        if (tiling_.bias == Element::kInt32) {
            AscendC::Cast(bias, arrival[kRawBias].ReinterpretCast<int32_t>(), AscendC::RoundMode::CAST_RINT,
                          tile.columns);
            values.by_column<Op::kAdd>(bias);
        }
        if (tiling_.alphas != Element::kAbsent) {
            values.by_column<Op::kMul>(arrival[kAlphas].ReinterpretCast<float>());
        } else {
            vector_barrier();
            AscendC::Muls(values.data, values.data, tiling_.alpha, count);
        }
        if (tiling_.x_scale != Element::kAbsent) {
            const LocalTensor<float> spread = ub_tensor<float>(kSpread, kRows * kFloatsPerBlock);
            spread_over_blocks(spread, arrival[kRowScales].ReinterpretCast<float>(), tile.rows);
            values.by_row<Op::kMul>(spread);
        }
        if (tiling_.bias != Element::kAbsent && tiling_.bias != Element::kInt32) {
            to_float(bias, arrival[kRawBias], tiling_.bias, tile.columns, ub_tensor<half>(kHalves, kTileSide));
            vector_barrier();
            AscendC::Muls(bias, bias, tiling_.beta, tile.columns);
            values.by_column<Op::kAdd>(bias);
        }
        const Bytes result = ub_tensor<uint8_t>(kDepartures + departures_.begin_fill() * kTileBytes, kTileBytes);
        from_float(result, values.data, tiling_.output, count);
        arrivals_.end_use();
        departures_.end_fill();

        const int32_t size = size_of(tiling_.output);
        departures_.begin_use();
        RowCopy{size, tile.rows, tile.columns, tiling_.out_features, kTileSide * size}.store(
            arguments_.y, tile.first_row * tiling_.out_features + tile.first_column, result);
        departures_.end_use();
    }

    const Arguments& arguments_;
    const W8a8LinearTiling& tiling_;
    IntoUb<2> arrivals_{0};
    OutOfUb<2> departures_{0};
};

}  // namespace aa::w8a8_linear
