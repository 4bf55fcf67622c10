// The 950's scores: applies ReLU to the products in its UB slots, and sums them in registers, head after head.
#pragma once

#include "../common/ub_address.h"
#include "direct_slots.h"
#include "head_weights.h"

namespace aa::lightning_indexer {

namespace Reg = AscendC::Reg;

__simd_callee__ inline void add_weighted(Reg::RegTensor<float>& sum, __ubuf__ float* products,
                                         Reg::RegTensor<float>& weight, Reg::MaskReg& all) {
    Reg::RegTensor<float> product;
    Reg::LoadAlign(product, products);
    Reg::Relu(product, product, all);
    Reg::MulAddDst(sum, product, weight, all);
}

// Of one row and kSlotKeys keys.
__simd_vf__ inline void sum_heads(__ubuf__ float* sums, __ubuf__ float* products, __ubuf__ float* weights,
                                  uint16_t heads) {
    Reg::MaskReg all = Reg::CreateMask<float>();
    Reg::RegTensor<float> weight;
    Reg::RegTensor<float> first;
    Reg::RegTensor<float> second;
    Reg::Duplicate(first, 0.0F);
    Reg::Duplicate(second, 0.0F);
    for (uint16_t head = 0; head < heads; ++head) {
        Reg::LoadAlign<float, Reg::LoadDist::DIST_BRC_B32>(weight, weights + head);
        add_weighted(first, products + head * kSlotKeys, weight, all);
        add_weighted(second, products + head * kSlotKeys + kFloatLanes, weight, all);
    }
    Reg::StoreAlign(sums, first, all);
    Reg::StoreAlign(sums + kFloatLanes, second, all);
}

template <typename Weight>
class DirectScorer {
public:
    __aicore__ inline DirectScorer(const Arguments& arguments, const HeadSumMemory& memory)
        : arguments_(arguments),
          memory_(memory),
          shape_(arguments.tiling),
          slots_(memory, 0),
          scores_(ub_tensor<float>(arguments.tiling.scoring.scratch, kMaxBlockRows * kScorePitch)) {}

    // Each slot has its own flags.
    __aicore__ inline void await_cube() {}
    __aicore__ inline void release_cube() {}
    __aicore__ inline void finish() {}

    __aicore__ inline void begin_round() { slots_.begin_round(shape_); }
    __aicore__ inline void start_piece(const Block& block) {
        weights_ = load_head_weights<Weight>(arguments_, memory_, block);
    }

    __aicore__ inline void begin_step(const Lane& lane, int32_t width) {
        const int32_t rows = lane.block().rows;
        for (int32_t first = 0; first < width; first += shape_.keys) {
            for (int32_t group = 0; group < rows; group += shape_.rows) {
                slots_.begin_use();
                for (int32_t row = group; row < smaller(group + shape_.rows, rows); ++row) {
                    asc_vf_call<sum_heads>(address_of(scores_[row * kScorePitch + first]),
                                           address_of(slots_.current()[(row - group) * shape_.row_lines * kSlotKeys]),
                                           address_of(weights_[row * kMaxHeadsPerGroup]),
                                           static_cast<uint16_t>(arguments_.tiling.heads_per_group));
                }
                slots_.end_use();
            }
        }
    }

    // `target` is the scratch buffer, which the first row's scores begin.
    __aicore__ inline void score_row(int32_t row, const LocalTensor<float>& target) const {
        if (row > 0) AscendC::DataCopy(target, scores_[row * kScorePitch], kKeyTile);
    }

private:
    const Arguments& arguments_;
    const HeadSumMemory& memory_;
    SlotShape shape_;
    DirectSlots slots_;
    LocalTensor<float> scores_;
    LocalTensor<float> weights_;
};

}  // namespace aa::lightning_indexer
