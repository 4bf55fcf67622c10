// Turns a list of pairs into a row of each output.
#pragma once

#include "../padding.h"
#include "../sorted_pairs.h"
#include "arguments.h"

namespace aa::indexer {

template <typename T>
class OutputWriter {
public:
    // `scratch` holds a full list.
    __aicore__ inline OutputWriter(const Arguments& arguments, const LocalTensor<float>& scratch)
        : arguments_(arguments), tiling_(arguments.tiling), scratch_(scratch) {}

    // Overwrites the list.
    __aicore__ inline void write(int64_t group, const PairList& picks) const {
        stage(picks);
        copy_out(group, picks);
        order_pipes<HardEvent::MTE3_V>();
    }

    // Writes this worker's share of the rows that see no key or belong to no request. `spare` holds a full list.
    __aicore__ inline void write_padding(int64_t worker, const LocalTensor<float>& spare) const {
        const PairList none{spare, 0};
        stage(none);
        for (PaddingCursor padding(arguments_.requests(), worker); padding.next();) copy_out(padding.group, none);
        order_pipes<HardEvent::MTE3_V>();
    }

private:
    static constexpr uint16_t kMinusInfinity = AscendC::IsSameType<T, half>::value ? 0xFC00 : 0xFF80;
    static constexpr uint8_t kEvenElements = 1;
    static constexpr uint8_t kOddElements = 2;

    __aicore__ inline LocalTensor<int32_t> indices() const { return scratch_.ReinterpretCast<int32_t>(); }

    __aicore__ inline void stage(const PairList& picks) const {
        if (picks.length > 0) {
            const AscendC::GatherMaskParams params(1, 1, 8, 0);
            const uint32_t count = picks.length * kFloatsPerPair;
            const LocalTensor<float> scores = scratch_[tiling_.list_floats / kFloatsPerPair];
            uint64_t kept = 0;
            vector_barrier();
            AscendC::GatherMask(indices(), picks.data.ReinterpretCast<int32_t>(), kOddElements, true, count, params,
                                kept);
            if (tiling_.return_values != 0) {
                AscendC::GatherMask(scores, picks.data, kEvenElements, true, count, params, kept);
                vector_barrier();
                AscendC::Cast(picks.data.ReinterpretCast<T>(), scores, AscendC::RoundMode::CAST_RINT, picks.length);
            }
        }
        vector_barrier();
        fill_range(indices(), picks.length, tiling_.sparse_count, -1);
        if (tiling_.return_values != 0) {
            fill_range(picks.data.ReinterpretCast<uint16_t>(), picks.length, tiling_.sparse_count, kMinusInfinity);
        }
        order_pipes<HardEvent::V_MTE3>();
    }

    __aicore__ inline void copy_out(int64_t group, const PairList& staged) const {
        const int32_t k = tiling_.sparse_count;
        AscendC::DataCopyPad(global_tensor<int32_t>(arguments_.indices)[group * k], indices(),
                             AscendC::DataCopyExtParams(1, k * sizeof(int32_t), 0, 0, 0));
        if (tiling_.return_values == 0) return;
        AscendC::DataCopyPad(global_tensor<T>(arguments_.values)[group * k], staged.data.ReinterpretCast<T>(),
                             AscendC::DataCopyExtParams(1, k * sizeof(T), 0, 0, 0));
    }

    const Arguments& arguments_;
    const Tiling& tiling_;
    LocalTensor<float> scratch_;
};

}  // namespace aa::indexer
