// How much each piece of a split block counts, in the lines that one worker merges.
#pragma once

#include "vector_memory.h"

namespace aa::flash {

// A table of [piece][maxima, sums][line]. It lies where the probabilities did.
class PieceWeights {
public:
    __aicore__ inline PieceWeights(const CoreTiling& tiling, int32_t pieces, int32_t lines)
        : table_(ub_tensor<float>(tiling.memory.probabilities, kPieceTableFloats)),
          pieces_(pieces),
          lines_(lines),
          blocks_(static_cast<uint8_t>(ceil_div(lines, kFloatsPerBlock))) {}

    // A piece's maxima at first, and its weights after `weigh`.
    __aicore__ inline LocalTensor<float> of(int32_t piece) const { return table_[piece * step() * kFloatsPerBlock]; }

    __aicore__ inline void load(int32_t piece, const GlobalTensor<float>& statistics) const {
        AscendC::DataCopy(of(piece), statistics,
                          AscendC::DataCopyParams(2, blocks_, kMaxLines / kFloatsPerBlock - blocks_, 0));
    }

    __aicore__ inline void weigh(const Statistics& whole) const {
        // With a repeat stride of 0, the second source may be the destination.
        const AscendC::BinaryRepeatParams over_pieces(1, 1, 1, 0, step(), 0);
        const LocalTensor<float> sums = table_[blocks_ * kFloatsPerBlock];
        AscendC::Duplicate(whole.maxima, -kLargestFloat, lines_);
        AscendC::Duplicate(whole.sums, 0.0F, lines_);
        vector_barrier();
        AscendC::Max(whole.maxima, table_, whole.maxima, lines_, pieces_, over_pieces);
        apply_to_each<Op::kSub>(table_, whole.maxima, 0);
        vector_barrier();
        AscendC::Exp(table_, table_, lines_, pieces_, {1, 1, step(), step()});
        apply_to_each<Op::kMul>(sums, table_, step());
        vector_barrier();
        AscendC::Add(whole.sums, sums, whole.sums, lines_, pieces_, over_pieces);
    }

    __aicore__ inline void scale(const LocalTensor<float>& factors) const {
        apply_to_each<Op::kMul>(table_, factors, 0);
    }

private:
    __aicore__ inline uint8_t step() const { return 2 * blocks_; }

    template <Op kOp>
    __aicore__ inline void apply_to_each(const LocalTensor<float>& data, const LocalTensor<float>& operand,
                                         uint8_t operand_step) const {
        vector_barrier();
        apply<kOp>(data, operand, lines_, pieces_, {1, 1, 1, step(), step(), operand_step});
    }

    LocalTensor<float> table_;
    int32_t pieces_;
    int32_t lines_;  // At most 64, since a block has at least two pieces.
    uint8_t blocks_;
};

}  // namespace aa::flash
