// The 950's scores: sums the products in its UB slots over the heads, one after the other, in registers.
#pragma once

#include "direct_slots.h"
#include "head_weights.h"

namespace aa::lightning_indexer {

namespace Reg = AscendC::Reg;

// Four sums at a time share each weight, and hide each other's latency.
constexpr int32_t kKeysAtOnce = 4 * kFloatLanes;

__simd_callee__ inline void add_weighted(Reg::RegTensor<float>& sum, __ubuf__ float* products,
                                         Reg::RegTensor<float>& weight, Reg::MaskReg& all) {
    Reg::RegTensor<float> product;
    Reg::LoadAlign(product, products);
    Reg::MulAddDst(sum, product, weight, all);
}

__simd_vf__ inline void add_heads(__ubuf__ float* sums, __ubuf__ float* products, __ubuf__ float* weights,
                                  uint16_t heads, uint16_t passes) {
    Reg::MaskReg all = Reg::CreateMask<float>();
    Reg::RegTensor<float> weight;
    Reg::RegTensor<float> first;
    Reg::RegTensor<float> second;
    Reg::RegTensor<float> third;
    Reg::RegTensor<float> fourth;
    for (uint16_t pass = 0; pass < passes; ++pass) {
        __ubuf__ float* totals = sums + pass * kKeysAtOnce;
        Reg::LoadAlign(first, totals);
        Reg::LoadAlign(second, totals + kFloatLanes);
        Reg::LoadAlign(third, totals + 2 * kFloatLanes);
        Reg::LoadAlign(fourth, totals + 3 * kFloatLanes);
        for (uint16_t head = 0; head < heads; ++head) {
            __ubuf__ float* line = products + head * kKeyTile + pass * kKeysAtOnce;
            Reg::LoadAlign<float, Reg::LoadDist::DIST_BRC_B32>(weight, weights + head);
            add_weighted(first, line, weight, all);
            add_weighted(second, line + kFloatLanes, weight, all);
            add_weighted(third, line + 2 * kFloatLanes, weight, all);
            add_weighted(fourth, line + 3 * kFloatLanes, weight, all);
        }
        Reg::StoreAlign(totals, first, all);
        Reg::StoreAlign(totals + kFloatLanes, second, all);
        Reg::StoreAlign(totals + 2 * kFloatLanes, third, all);
        Reg::StoreAlign(totals + 3 * kFloatLanes, fourth, all);
    }
}

// Rounds mean nothing here, as each slot has its own flags.
template <typename Weight>
class DirectScorer {
public:
    __aicore__ inline DirectScorer(const Arguments& arguments, const HeadSumMemory& memory)
        : arguments_(arguments), memory_(memory), slots_(memory, 0) {}

    __aicore__ inline void begin_round() {}
    __aicore__ inline void await_cube() {}
    __aicore__ inline void release_cube() {}
    __aicore__ inline void finish() {}

    __aicore__ inline void start_piece(const Block& block) {
        weights_ = load_head_weights<Weight>(arguments_, memory_, block);
    }
    __aicore__ inline void begin_step(const Lane& /*lane*/, int32_t width) { passes_ = ceil_div(width, kKeysAtOnce); }

    __aicore__ inline void score_row(int32_t row, const LocalTensor<float>& sums) {
        const int32_t heads = arguments_.tiling.heads_per_group;
        AscendC::Duplicate(sums, 0.0F, kKeyTile);
        for (int32_t head = 0; head < heads; head += kSlotHeads) {
            slots_.begin_use();
            asc_vf_call<add_heads>(address_of(sums), address_of(slots_.current()),
                                   address_of(weights_[row * kMaxHeadsPerGroup + head]),
                                   static_cast<uint16_t>(smaller(kSlotHeads, heads - head)), passes_);
            slots_.end_use();
        }
    }

private:
    __aicore__ inline static __ubuf__ float* address_of(const LocalTensor<float>& tensor) {
        return reinterpret_cast<__ubuf__ float*>(tensor.GetPhyAddr());
    }

    const Arguments& arguments_;
    const HeadSumMemory& memory_;
    DirectSlots slots_;
    LocalTensor<float> weights_;
    uint16_t passes_ = 0;
};

}  // namespace aa::lightning_indexer
