// A vector core copies a step's listed tokens from the caches to the workspace. The cube core could read them where
// they lie, but would pay a transfer for each, twice, and there are only half as many of it.
#pragma once

#include "../flash/haul.h"
#include "arguments.h"

namespace aa::indexed {

// `Mover` copies or unpacks.
template <typename Mover, bool kJoins>
class Gather {
public:
    __aicore__ inline Gather(const Arguments& arguments, const Scratch& scratch)
        : arguments_(arguments),
          positions_(ub_tensor<int32_t>(arguments.tiling.memory.list, arguments.tiling.core.step_keys)),
          absent_(ub_tensor<float>(arguments.tiling.memory.outgoing_bias, arguments.tiling.core.step_keys),
                  arguments.tiling.core.step_keys),
          mover_(arguments, scratch) {}

    // A team's members take a part of the step each.
    __aicore__ inline void run(Lane& lane, int64_t round) {
        // The wait that freed the slot held only MTE2, and a step may store its bias without having loaded anything.
        if constexpr (kJoins && Chip::kWaitHoldsOnePipe) order_pipes<HardEvent::MTE2_MTE3>();
        const KeySource keys = arguments_.plan.keys();
        const Segment own = keys.own(lane);
        const Segment last = kJoins ? keys.entries(lane) : own;
        if (last.kind == Segment::Kind::kPositions) load_list(positions_, last);
        if (kJoins && arguments_.may_end_early(lane)) drop_unused_keys(lane, round, last);
        const int32_t team = arguments_.tiling.core.team;
        const int32_t count = lane.key_count();
        const int32_t first = arguments_.is_gathered(own) ? 0 : own.end;
        const int32_t cut = smaller(round_up(first + ceil_div(count - first, team), kFloatLanes), count);
        const int32_t begin = lane.worker % team == 0 ? 0 : cut;
        const int32_t end = lane.worker % team == 0 ? cut : count;
        if (begin == end) return;
        order_pipes<HardEvent::MTE3_V>();
        absent_.begin();
        for (int32_t cache = first > 0 ? 1 : 0; cache < (kJoins ? 2 : 1); ++cache) {
            const Segment& segment = cache == 1 ? last : own;
            mover_.move({lane, round, segment, positions_, cache == 1, arguments_.masks != nullptr, absent_},
                        larger(begin, segment.begin), smaller(end, segment.end));
        }
        const LocalTensor<float> bias = absent_.bias()[begin];
        order_pipes<HardEvent::V_MTE3>();
        AscendC::DataCopy(arguments_.gathered_bias(lane.worker, round)[begin], bias,
                          round_up(end - begin, kFloatLanes));
    }

    __aicore__ inline void finish() { mover_.finish(); }

private:
    // A step keeps its first column.
    __aicore__ inline void drop_unused_keys(Lane& lane, int64_t round, const Segment& segment) {
        int32_t used = segment.end;
        while (used > larger(segment.begin, 1) && positions_.GetValue(used - 1 - segment.begin) < 0) --used;
        lane.drop_keys(segment.end - used);
        if (lane.worker % arguments_.tiling.core.team != 0) return;
        const auto count = ub_tensor<int32_t>(arguments_.tiling.memory.outgoing_bias, kFloatsPerBlock);
        order_pipes<HardEvent::MTE3_V>();
        AscendC::Duplicate(count, segment.end - used, kFloatsPerBlock);
        order_pipes<HardEvent::V_MTE3>();
        AscendC::DataCopy(arguments_.unused_keys(lane.worker, round), count, kFloatsPerBlock);
    }

    const Arguments& arguments_;
    LocalTensor<int32_t> positions_;
    AbsentKeys absent_;
    Mover mover_;
};

}  // namespace aa::indexed
