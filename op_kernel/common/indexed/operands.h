// The cube core reads the queries from their tensors, and keys and values as the vector cores gathered them.
// Dense 16-bit keys need no gathering.
#pragma once

#include "../flash/cube_core.h"
#include "arguments.h"

namespace aa::indexed {

template <typename T, bool kJoins>
class Operands {
public:
    __aicore__ inline explicit Operands(const Arguments& arguments) : arguments_(arguments) {}

    // The wait for a round's gathered keys comes as late as it can, after the queries and the dense keys.
    __aicore__ inline void begin_round(Rounds& rounds, int64_t round) const {
        for (int32_t leader = 0; kJoins && leader < kVectorsPerCube; leader += arguments_.plan.tiling.team) {
            Lane& lane = rounds.lanes[leader];
            if (!lane.active() || !arguments_.may_end_early(lane)) continue;
            await_on_every_pipe(round);
            const GlobalTensor<int32_t> unused = arguments_.unused_keys(lane.worker, round);
            AscendC::DataCacheCleanAndInvalid<int32_t, AscendC::CacheLine::SINGLE_CACHE_LINE>(unused);
            lane.drop_keys(unused.GetValue(0));
        }
    }
    __aicore__ inline void end_round(int64_t round) const {
        if (round > prepared_ && arguments_.plan.gathers) await_on_every_pipe(round);
    }
    __aicore__ inline static bool has_float_queries() { return true; }

    __aicore__ inline void load_queries(const NzTile<T>& tile, int32_t first_row, const Lane& lane) const {
        // A block has one row or one key head, so its lines lie together.
        const Plan& plan = arguments_.plan;
        const int64_t first = plan.line_runs(lane.block()).first_head(0);
        const int32_t lines = plan.lines(lane.block()) * plan.tiling.key_sharers;
        const int32_t width = arguments_.query_rope == nullptr ? tile.columns : plan.tiling.width;
        GlobalTensor<T> query = global_tensor<T>(arguments_.query);
        if (kJoins && arguments_.tiling.streams_queries != 0 && plan.finishes_at_once(lane)) {
            query.SetL2CacheHint(AscendC::CacheMode::CACHE_MODE_DISABLE);
        }
        tile.some_columns(0, width).load(first_row, query[first * width], lines, width);
        if (tile.columns == width) return;
        tile.some_columns(width, kRopeDim)
            .load(first_row, global_tensor<T>(arguments_.query_rope)[first * kRopeDim], lines, kRopeDim);
    }
    __aicore__ inline void load_keys(const NzTile<T>& tile, const Chunk& chunk) const { load(tile, chunk, 0); }
    __aicore__ inline void load_values(const NzTile<T>& tile, const Chunk& chunk) const {
        load(tile, chunk, arguments_.value_column());
    }

private:
    __aicore__ inline void await_keys(int64_t round) const {
        if (round <= prepared_ || !arguments_.plan.gathers) return;
        Prepared::await(round);
        prepared_ = round;
    }
    __aicore__ inline void await_on_every_pipe(int64_t round) const {
        await_keys(round);
        if constexpr (Chip::kWaitHoldsOnePipe) order_pipes<HardEvent::MTE2_S>();
    }

    __aicore__ inline void load(const NzTile<T>& tile, const Chunk& chunk, int32_t first_column) const {
        const int32_t done = kJoins ? load_dense(tile, chunk) : 0;
        if (done == chunk.count) return;
        await_keys(chunk.round);
        const GlobalTensor<T> panel =
            arguments_.gathered_panel<T>(chunk.lane.worker, chunk.round, first_column + chunk.column);
        tile.load(done, panel[(chunk.first + done) * tile.columns], chunk.count - done, tile.columns);
    }

    // Those that are not gathered come first. Returns how many there are.
    __aicore__ inline int32_t load_dense(const NzTile<T>& tile, const Chunk& chunk) const {
        const KeySource keys = arguments_.plan.keys();
        const IndexedProblem& problem = arguments_.tiling.problem;
        int32_t done = 0;
        while (done < chunk.count) {
            const bool is_own = chunk.lane.first_key() + chunk.first + done < chunk.lane.block().own_keys;
            const Segment segment = is_own ? keys.own(chunk.lane) : keys.entries(chunk.lane);
            if (arguments_.is_gathered(segment)) break;
            const GlobalTensor<T> cache = global_tensor<T>(is_own ? arguments_.key : arguments_.entries)[chunk.column];
            const int64_t page_stride = is_own ? problem.page_strides.key : problem.page_strides.entries;
            for (const int32_t end = smaller(segment.end - chunk.first, chunk.count); done < end;) {
                const KeyRun run =
                    segment.locator.run_at(segment.request, segment.origin + chunk.first + done, end - done);
                tile.load(done, cache[run.offset(page_stride, problem.head_dim)], run.count, problem.head_dim);
                done += run.count;
            }
        }
        return done;
    }

    const Arguments& arguments_;
    mutable int64_t prepared_ = -1;
};

}  // namespace aa::indexed
