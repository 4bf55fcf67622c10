// The fp16 weights with which the cube estimates scores. A row has two lines: its weights, scaled by a power of two,
// and their magnitudes. The second line's sum bounds the error of the first's.
#pragma once

#include "../common/broadcast.h"
#include "../common/convert.h"
#include "../common/indexer/summing_cube.h"
#include "estimates.h"

namespace aa::lightning_indexer {

// The vector cores' part, before anything else. Each rounds an equal share of all rows.
template <typename Weight>
class WeightRounder {
public:
    __aicore__ inline explicit WeightRounder(const Estimates& estimates)
        : estimates_(estimates),
          tiling_(estimates.arguments.tiling),
          lines_(ub_tensor<float>(tiling_.scoring.scratch, kRoundingFloats)),
          halves_(lines_[kWeightLines * kBatchFloats].ReinterpretCast<half>()),
          scales_(lines_[(kWeightLines + 1) * kBatchFloats]) {}

    __aicore__ inline void run() const {
        const int64_t groups = tiling_.work.total_rows * tiling_.work.key_heads;
        const int64_t begin = AscendC::GetBlockIdx() * estimates_.plan.groups_each;
        const int64_t end = smaller(begin + estimates_.plan.groups_each, groups);
        for (int64_t first = begin; first < end; first += kRoundedAtOnce) {
            const auto rows = static_cast<int32_t>(smaller<int64_t>(kRoundedAtOnce, end - first));
            load(first, rows);
            scale(rows);
            store(first, rows);
        }
    }

private:
    static constexpr int32_t kBatchFloats = kRoundedAtOnce * kMaxHeadsPerGroup;
    static constexpr int32_t kExponentBias = 127;
    static constexpr uint32_t kMantissaBits = 23;
    // Beyond this and its inverse, exact scores could leave fp32's range. Such weights are not scaled all the way, so
    // they soon overflow or vanish in fp16, and every key is in doubt.
    static constexpr float kLargestPeak = 0x1p60F;

    __aicore__ inline void load(int64_t first, int32_t rows) const {
        const int32_t heads = tiling_.heads_per_group;
        const LocalTensor<float> target = sizeof(Weight) == sizeof(float) ? lines_ : lines_[kBatchFloats];
        const RowCopy copy{sizeof(Weight), rows, heads, heads, kMaxHeadsPerGroup * sizeof(Weight)};
        copy.load(target.ReinterpretCast<uint8_t>(), estimates_.arguments.weights, first * heads);
        order_pipes<HardEvent::MTE2_V>();
        if constexpr (sizeof(Weight) != sizeof(float)) {
            AscendC::Cast(lines_, target.ReinterpretCast<Weight>(), AscendC::RoundMode::CAST_NONE,
                          rows * kMaxHeadsPerGroup);
            vector_barrier();
        }
    }

    // Gives each row's largest weight the exponent kTopWeightExponent.
    __aicore__ inline void scale(int32_t rows) const {
        const LocalTensor<float> magnitudes = lines_[rows * kMaxHeadsPerGroup];
        const LocalTensor<uint32_t> bits = scales_.ReinterpretCast<uint32_t>();
        const LocalTensor<int32_t> exponents = scales_.ReinterpretCast<int32_t>();
        AscendC::Abs(magnitudes, lines_, rows * kMaxHeadsPerGroup);
        vector_barrier();
        AscendC::WholeReduceMax(scales_, magnitudes, tiling_.heads_per_group, rows, 1, 1, 8,
                                AscendC::ReduceOrder::ORDER_ONLY_VALUE);
        vector_barrier();
        AscendC::Maxs(scales_, scales_, 1 / kLargestPeak, rows);
        vector_barrier();
        AscendC::Mins(scales_, scales_, kLargestPeak, rows);
        vector_barrier();
        AscendC::ShiftRight(bits, bits, kMantissaBits, rows);
        vector_barrier();
        AscendC::Adds(exponents, exponents, -2 * kExponentBias - kTopWeightExponent, rows);
        vector_barrier();
        AscendC::Muls(exponents, exponents, -(int32_t{1} << kMantissaBits), rows);
        const LocalTensor<float> spread = scales_[kRoundedAtOnce];
        spread_over_blocks(spread, scales_, rows);
        Matrix{lines_, rows, kMaxHeadsPerGroup, kMaxHeadsPerGroup}.by_row<Op::kMul>(spread);
    }

    __aicore__ inline void store(int64_t first, int32_t rows) const {
        const int32_t count = rows * kMaxHeadsPerGroup;
        vector_barrier();
        AscendC::Abs(lines_[count], lines_, count);
        vector_barrier();
        AscendC::Adds(lines_[count], lines_[count], kLeastMagnitude, count);
        vector_barrier();
        AscendC::Cast(halves_, lines_, AscendC::RoundMode::CAST_RINT, kWeightLines * count);
        order_pipes<HardEvent::V_MTE3>();
        constexpr uint16_t kLineBlocks = kMaxHeadsPerGroup * sizeof(half) / kBlockBytes;
        for (int32_t line = 0; line < kWeightLines; ++line) {
            AscendC::DataCopy(estimates_.weights(first)[line * kMaxHeadsPerGroup], halves_[line * count],
                              AscendC::DataCopyParams(rows, kLineBlocks, 0, kLineBlocks));
        }
        order_pipes<HardEvent::MTE3_MTE2>();
    }

    const Estimates& estimates_;
    const Tiling& tiling_;
    LocalTensor<float> lines_;
    LocalTensor<half> halves_;
    LocalTensor<float> scales_;
};

// The cube core's part. Keys leave little of L0A, so a block's weights share 16 lines of 64 columns. The rows of a
// group stand side by side, and the groups below each other.
template <typename T>
class RoundedWeights {
public:
    // Two tiles of 128 keys would fill L0A.
    using Memory = SummingMemory<T, 112, 2, kMaxHeadsPerGroup>;

    __aicore__ inline explicit RoundedWeights(const Estimates& estimates)
        : estimates_(estimates),
          tiling_(estimates.arguments.tiling),
          group_rows_(tiling_.heads_per_group <= kHalfOfHeads ? 2 : 1) {}

    __aicore__ inline static SumFormat format() { return {0, kHalfOfHeads, kWeightLines}; }
    __aicore__ inline static int32_t columns(int32_t /*rows*/) { return kMaxHeadsPerGroup; }
    __aicore__ inline static int32_t lines(const Load& /*load*/, int32_t /*slot*/) { return kWeightLines; }
    __aicore__ inline WeightsPlace place(int32_t row) const {
        return {row / group_rows_ * kWeightLines, row % group_rows_ * kHalfOfHeads};
    }

    __aicore__ inline void fetch(const NzTile<half>& tile, const Load& load, int32_t /*slot*/) {
        take_signal();
        for (int32_t row = 0; row < load.rows; ++row) {
            const WeightsPlace at = place(row);
            tile.some_columns(at.column, tiling_.heads_per_group)
                .load(at.line, estimates_.weights(load.first_group + row * tiling_.work.key_heads), kWeightLines,
                      kMaxHeadsPerGroup);
        }
    }

    // A core without steps must do this too.
    __aicore__ inline void take_signal() {
        if (!are_stored_) StoresSignal::await();
        are_stored_ = true;
    }

private:
    static constexpr int32_t kHalfOfHeads = kMaxHeadsPerGroup / 2;

    const Estimates& estimates_;
    const Tiling& tiling_;
    int32_t group_rows_;
    bool are_stored_ = false;
};

}  // namespace aa::lightning_indexer
