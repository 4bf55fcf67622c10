// A vector core copies a step's listed tokens from the caches to the workspace. The cube core could read them where
// they lie, but would pay a transfer for each, twice, and there are only half as many of it.
#pragma once

#include "../flash/online_softmax.h"
#include "arguments.h"

namespace aa::indexed {

// A part of a step, on its way to the workspace.
struct Haul {
    const Lane& lane;
    int64_t round;
    const Segment& segment;
    bool of_entries;
    AbsentKeys& absent;

    // Has `batch` load the present keys of these columns, and clear the places of the others: their probability is 0,
    // but 0 times a stale NaN is not.
    template <typename Batch>
    __aicore__ inline void fill(const Batch& batch, int32_t begin, int32_t end) const {
        if (segment.kind == Segment::Kind::kPositions) {
            fill_runs<true>(batch, begin, end);
        } else {
            fill_runs<false>(batch, begin, end);
        }
    }

private:
    // The scalar unit's time for a key bounds most calls, so the usual list has a loop with few branches.
    template <bool kSingleKeys, typename Batch>
    __aicore__ inline void fill_runs(const Batch& batch, int32_t begin, int32_t end) const {
        int32_t filled = begin;
        for (int32_t column = begin; column < end;) {
            const KeyRun run = kSingleKeys ? segment.key_at(column) : segment.run_at(column, end);
            if (run.present) {
                skip(batch, filled, column);
                batch.load(column, run);
                filled = column + run.count;
            }
            column += run.count;
        }
        skip(batch, filled, end);
    }

    template <typename Batch>
    __aicore__ inline void skip(const Batch& batch, int32_t begin, int32_t end) const {
        if (begin == end) return;
        batch.clear(begin, end);
        absent.mark(begin, end);
    }
};

// `Mover` copies or unpacks.
template <typename Mover, bool kJoins>
class Gather {
public:
    __aicore__ inline explicit Gather(const Arguments& arguments)
        : arguments_(arguments),
          absent_(ub_tensor<float>(arguments.tiling.memory.outgoing_bias, arguments.tiling.core.step_keys),
                  arguments.tiling.core.step_keys),
          mover_(arguments) {}

    // A team's members take a part of the step each.
    __aicore__ inline void run(const Lane& lane, int64_t round) {
        const KeySource keys = arguments_.plan.keys();
        const Segment own = keys.own(lane);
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
            const Segment segment = kJoins && cache == 1 ? keys.entries(lane) : own;
            mover_.move({lane, round, segment, cache == 1, absent_}, larger(begin, segment.begin),
                        smaller(end, segment.end));
        }
        const LocalTensor<float> bias = absent_.bias()[begin];
        order_pipes<HardEvent::V_MTE3>();
        AscendC::DataCopy(arguments_.gathered_bias(lane.worker, round)[begin], bias,
                          round_up(end - begin, kFloatLanes));
    }

    __aicore__ inline void finish() { mover_.finish(); }

private:
    const Arguments& arguments_;
    AbsentKeys absent_;
    Mover mover_;
};

}  // namespace aa::indexed
