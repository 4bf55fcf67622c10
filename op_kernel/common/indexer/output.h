// Turns a row's picks into a row of each output.
#pragma once

#include "../candidates.h"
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

    // Each of these overwrites its list. This one must have no gaps.
    __aicore__ inline void write(const Block& block, int32_t row, const Candidates& picks) const {
        write(block.group(row, tiling_.work.key_heads), picks.scores, picks.positions(), picks.count, scratch_);
    }

    __aicore__ inline void write(const Block& block, int32_t row, const PairList& picks) const {
        const LocalTensor<float> scores = scratch_[tiling_.list_floats / kFloatsPerPair];
        if (picks.length > 0) {
            const AscendC::GatherMaskParams params(1, 1, 8, 0);
            const uint32_t count = picks.length * kFloatsPerPair;
            uint64_t kept = 0;
            vector_barrier();
            AscendC::GatherMask(scratch_, picks.data, kOddElements, true, count, params, kept);
            if (tiling_.return_values != 0) {
                AscendC::GatherMask(scores, picks.data, kEvenElements, true, count, params, kept);
            }
        }
        write(block.group(row, tiling_.work.key_heads), scores, scratch_, picks.length, picks.data);
    }

    // Writes this worker's share of the rows that get no steps. They take every key that they see, if any. `spare`
    // holds a full list.
    __aicore__ inline void write_unscored(int64_t worker, const Sieve& sieve, const LocalTensor<float>& spare) const {
        const int32_t k = tiling_.sparse_count;
        const LocalTensor<int32_t> none = scratch_.ReinterpretCast<int32_t>();
        const LocalTensor<int32_t> keys = spare.ReinterpretCast<int32_t>();
        const GlobalTensor<int32_t> indices = global_tensor<int32_t>(arguments_.indices);
        pad(none, spare, 0);
        int64_t first_key = -1;
        for (PaddingCursor rows(arguments_.requests(), worker, tiling_.unscored_keys); rows.next();) {
            const Span visible = rows.visible_keys();
            const auto count = static_cast<int32_t>(larger<int64_t>(visible.end - visible.begin, 0));
            if (count > 0 && visible.begin != first_key) {
                first_key = visible.begin;
                order_pipes<HardEvent::MTE3_V>();
                sieve.count_to(keys, k, static_cast<int32_t>(first_key));
                order_pipes<HardEvent::V_MTE3>();
            }
            store_some(indices[rows.group * k], keys, count);
            store_some(indices[rows.group * k + count], none, k - count);
            store_values(rows.group, spare);
        }
        order_pipes<HardEvent::MTE3_V>();
    }

private:
    static constexpr uint16_t kMinusInfinity = AscendC::IsSameType<T, half>::value ? 0xFC00 : 0xFF80;
    static constexpr uint8_t kEvenElements = 1;
    static constexpr uint8_t kOddElements = 2;

    // `values` is where the scores are rounded.
    __aicore__ inline void write(int64_t group, const LocalTensor<float>& scores, const LocalTensor<float>& positions,
                                 int32_t count, const LocalTensor<float>& values) const {
        const LocalTensor<int32_t> indices = positions.ReinterpretCast<int32_t>();
        if (tiling_.return_values != 0 && count > 0) {
            vector_barrier();
            AscendC::Cast(values.ReinterpretCast<T>(), scores, AscendC::RoundMode::CAST_RINT, count);
        }
        pad(indices, values, count);
        store_some(global_tensor<int32_t>(arguments_.indices)[group * tiling_.sparse_count], indices,
                   tiling_.sparse_count);
        store_values(group, values);
        order_pipes<HardEvent::MTE3_V>();
    }

    // Readies a row of `count` picks for storing.
    __aicore__ inline void pad(const LocalTensor<int32_t>& indices, const LocalTensor<float>& values,
                               int32_t count) const {
        vector_barrier();
        fill_range(indices, count, tiling_.sparse_count, -1);
        if (tiling_.return_values != 0) {
            fill_range(values.ReinterpretCast<uint16_t>(), count, tiling_.sparse_count, kMinusInfinity);
        }
        order_pipes<HardEvent::V_MTE3>();
    }

    __aicore__ inline void store_values(int64_t group, const LocalTensor<float>& values) const {
        if (tiling_.return_values == 0) return;
        const int32_t k = tiling_.sparse_count;
        store_some(global_tensor<T>(arguments_.values)[group * k], values.ReinterpretCast<T>(), k);
    }

    const Arguments& arguments_;
    const Tiling& tiling_;
    LocalTensor<float> scratch_;
};

}  // namespace aa::indexer
