// Turns weight x query scale into the fp16 operand with which the cube sums the heads.
//
// fp16 has too little range for that, but the operand has 16 lines to spare. So a row's weights go in bands by
// magnitude, each on a line and with a power of two of its own. Nearly every row needs only one.
#pragma once

#include "../common/convert.h"
#include "arguments.h"

namespace aa::int8_lightning_indexer {

// A row's score is the sum over its bands of the cube's sum times the band's unit.
struct Bands {
    int32_t count;
    float units[kMaxBands];
};

class Weights {
public:
    __aicore__ inline explicit Weights(const Arguments& arguments)
        : arguments_(arguments), tiling_(arguments.tiling), heads_(tiling_.indexer.heads_per_group) {}

    // Stores the block's operands in the workspace, and describes each row's in `bands`.
    __aicore__ inline void prepare(const Block& block, int64_t worker, int64_t piece, Bands* bands) const {
        constexpr int32_t kHeaderHalves = kWeightsHeaderBytes / sizeof(half);
        const int32_t band_halves = block.rows * kMaxHeadsPerGroup;
        const LocalTensor<half> staged =
            ub_tensor<half>(tiling_.memory.weights, kHeaderHalves + tiling_.bands * band_halves);
        const LocalTensor<float> weights = load_weights(block);
        order_pipes<HardEvent::MTE3_V>();
        int32_t most = 1;
        for (int32_t row = 0; row < block.rows; ++row) {
            split(weights[row * kMaxHeadsPerGroup], staged[kHeaderHalves + row * kMaxHeadsPerGroup], band_halves,
                  bands[row]);
            most = larger(most, bands[row].count);
        }
        AscendC::Duplicate(staged.ReinterpretCast<int32_t>(), most, kFloatsPerBlock);
        order_pipes<HardEvent::V_MTE3>();
        AscendC::DataCopy(global_tensor<half>(arguments_.piece_weights(worker, piece)), staged,
                          kHeaderHalves + most * band_halves);
    }

private:
    // A band's largest weight is scaled to this exponent, and its smallest then has that of fp16's least normal number.
    static constexpr int32_t kTopExponent = kBandBinades - 15;
    static constexpr int32_t kLeastExponent = 1 - kExponentBias;

    __aicore__ inline static float power_of_two(int32_t exponent) {
        union {
            uint32_t bits;
            float value;
        } number = {bits_of_power_of_two(exponent)};
        return number.value;
    }

    // [rows][kMaxHeadsPerGroup], times the query scales.
    __aicore__ inline LocalTensor<float> load_weights(const Block& block) const {
        const int32_t count = block.rows * kMaxHeadsPerGroup;
        const Bytes raw_weights = ub_tensor<uint8_t>(tiling_.memory.raw_factors, 2 * count * sizeof(float));
        const Bytes raw_scales = raw_weights[count * sizeof(float)];
        const LocalTensor<float> weights = ub_tensor<float>(tiling_.memory.factors, 2 * count);
        // The last block's are no longer being read: the scalar unit has waited for a result that came later.
        load_rows(raw_weights, arguments_.shared.weights, tiling_.weights, block);
        load_rows(raw_scales, arguments_.query_scale, tiling_.query_scale, block);
        order_pipes<HardEvent::MTE2_V>();
        to_float(weights, raw_weights, tiling_.weights, count, {});
        to_float(weights[count], raw_scales, tiling_.query_scale, count, {});
        vector_barrier();
        AscendC::Mul(weights, weights, weights[count], count);
        return weights;
    }

    __aicore__ inline void load_rows(const Bytes& target, GM_ADDR tensor, Element element, const Block& block) const {
        const int32_t size = size_of(element);
        const RowCopy copy{size, block.rows, heads_, tiling_.indexer.work.key_heads * heads_, kMaxHeadsPerGroup * size};
        copy.load(target, tensor, arguments_.shared.first_head(block, 0));
    }

    // Each band takes the largest weights that are left. Spoils `weights`.
    __aicore__ inline void split(const LocalTensor<float>& weights, const LocalTensor<half>& operand,
                                 int32_t band_halves, Bands& bands) const {
        const LocalTensor<float> band = ub_tensor<float>(tiling_.memory.band, 2 * kFloatLanes);
        const LocalTensor<float> scaled = band[kFloatLanes];
        const LocalTensor<uint8_t> mask = ub_tensor<uint8_t>(tiling_.memory.mask, kBlockBytes);
        for (bands.count = 0; bands.count < tiling_.bands; ++bands.count) {
            vector_barrier();
            AscendC::Abs(band, weights, kFloatLanes);
            const int32_t largest = largest_exponent(band);
            if (bands.count > 0 && largest < kLeastExponent) return;
            const int32_t top = larger(largest, kLeastExponent + kBandBinades - 1);
            bands.units[bands.count] = power_of_two(top - kTopExponent + tiling_.product_shift);

            AscendC::Compares(mask, band, power_of_two(top - kBandBinades + 1), AscendC::CMPMODE::GE, kFloatLanes);
            vector_barrier();
            AscendC::Select(band, mask, weights, 0.0F, AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE, kFloatLanes);
            vector_barrier();
            AscendC::Sub(weights, weights, band, kFloatLanes);
            AscendC::Muls(scaled, band, power_of_two(kTopExponent - top), kFloatLanes);
            vector_barrier();
            AscendC::Cast(operand[bands.count * band_halves], scaled, AscendC::RoundMode::CAST_RINT, kFloatLanes);
        }
    }

    __aicore__ inline int32_t largest_exponent(const LocalTensor<float>& magnitudes) const {
        const LocalTensor<float> peak = ub_tensor<float>(tiling_.memory.peak, kFloatsPerBlock);
        vector_barrier();
        AscendC::WholeReduceMax(peak, magnitudes, heads_, 1, 1, 1, 8, AscendC::ReduceOrder::ORDER_ONLY_VALUE);
        order_pipes<HardEvent::V_S>();
        const uint32_t bits = peak.ReinterpretCast<uint32_t>().GetValue(0);
        order_pipes<HardEvent::S_V>();
        return static_cast<int32_t>((bits >> kMantissaBits) & 0xFFU) - kExponentBias;
    }

    const Arguments& arguments_;
    const Int8LightningIndexerTiling& tiling_;
    int32_t heads_;
};

}  // namespace aa::int8_lightning_indexer
