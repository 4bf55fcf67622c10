// The kernel's arguments, and where gathered keys lie.
#pragma once

#include "../flash/rounds.h"
#include "tiling.h"

namespace aa::indexed {

using namespace aa::flash;

// Absent tensors are null.
struct Arguments {
    GM_ADDR query;
    GM_ADDR key;
    GM_ADDR value;
    GM_ADDR query_rope;
    GM_ADDR key_rope;
    GM_ADDR entries;
    GM_ADDR sinks;
    GM_ADDR softmax_max;
    GM_ADDR softmax_sum;
    Plan plan;
    const IndexedTiling& tiling;
    GM_ADDR masks = nullptr;  // If a group of rows shares its keys: a bit for each, kMaskBytes for each row.

    __aicore__ inline bool value_is_key() const {
        return value == key && tiling.problem.page_strides.value == tiling.problem.page_strides.key;
    }

    // The cube reads dense 16-bit keys where they lie.
    __aicore__ inline bool is_gathered(const Segment& segment) const {
        return segment.listed() || tiling.problem.packed.element != Element::kAbsent;
    }

    template <typename T>
    __aicore__ inline GlobalTensor<T> cache(GM_ADDR address) const {
        GlobalTensor<T> tensor = global_tensor<T>(address);
        if (tiling.streams_keys != 0) tensor.SetL2CacheHint(AscendC::CacheMode::CACHE_MODE_DISABLE);
        return tensor;
    }

    // A gathered token is its key, its rope and, unless that is the key, its value.
    __aicore__ inline int32_t value_column() const { return value_is_key() ? 0 : tiling.core.depth; }

    // Each panel of columns holds all of a step's tokens together, so that the cube loads it in one piece.
    template <typename T>
    __aicore__ inline GlobalTensor<T> gathered_panel(int64_t worker, int64_t round, int32_t column) const {
        return global_tensor<T>(gathered(worker, round))[(kBiasColumns + column) * tiling.core.step_keys];
    }
    // 0 for each of the step's tokens, or -inf if it is absent.
    __aicore__ inline GlobalTensor<float> gathered_bias(int64_t worker, int64_t round) const {
        return global_tensor<float>(gathered(worker, round));
    }
    // A row that sees fewer entries than its list has room for pays only for those. The gather counts the -1s that end
    // the step, and tells the cube core.
    __aicore__ inline bool may_end_early(const Lane& lane) const {
        const JoinedKeys& joined = tiling.problem.joined;
        const Block& block = lane.block();
        return block.key_end > block.own_keys && block.visible_entries(0, joined) < joined.listed_entries;
    }
    __aicore__ inline GlobalTensor<int32_t> unused_keys(int64_t worker, int64_t round) const {
        return global_tensor<int32_t>(gathered(worker, round) + tiling.gathered_bytes - kCountBytes);
    }
    __aicore__ inline GM_ADDR gathered(int64_t worker, int64_t round) const {
        const int64_t slot = worker / tiling.core.team * kGatherSlots + round % kGatherSlots;
        return plan.workspace + tiling.gathered_offset + slot * tiling.gathered_bytes;
    }
};

}  // namespace aa::indexed
