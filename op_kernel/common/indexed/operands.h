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
        const Plan& plan = arguments_.plan;
        const Block& block = lane.block();
        const int32_t heads = plan.tiling.heads_per_group;
        const int32_t width = arguments_.query_rope == nullptr ? tile.columns : plan.tiling.width;
        GlobalTensor<T> query = global_tensor<T>(arguments_.query);
        if (kJoins ? arguments_.tiling.streams_queries != 0 && plan.finishes_at_once(lane) : plan.streams_rows()) {
            query.SetL2CacheHint(AscendC::CacheMode::CACHE_MODE_DISABLE);
        }
        // The lines lie together, except in a group, where each vector core takes half of every row's heads.
        const bool is_group = !kJoins && block.rows > 1;
        const int32_t lines = is_group ? heads : plan.lines(block) * plan.tiling.key_sharers;
        for (int32_t run = 0; run < (is_group ? kVectorsPerCube * block.rows : 1); ++run) {
            const int64_t first =
                (block.group(run % block.rows, plan.tiling.work.key_heads) + run / block.rows) * heads;
            tile.some_columns(0, width).load(first_row + run * lines, query[first * width], lines, width);
            if (tile.columns == width) continue;
            tile.some_columns(width, kRopeDim)
                .load(first_row + run * lines, global_tensor<T>(arguments_.query_rope)[first * kRopeDim], lines,
                      kRopeDim);
        }
    }
    __aicore__ inline void load_keys(const NzTile<T>& tile, const Chunk& chunk) const { load(tile, chunk, false); }
    __aicore__ inline void load_values(const NzTile<T>& tile, const Chunk& chunk) const { load(tile, chunk, true); }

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

    __aicore__ inline void load(const NzTile<T>& tile, const Chunk& chunk, bool of_values) const {
        const int32_t done = kJoins || !arguments_.plan.gathers ? load_dense(tile, chunk, of_values) : 0;
        if (done == chunk.count) return;
        await_keys(chunk.round);
        const int32_t first_column = of_values ? arguments_.value_column() : 0;
        const GlobalTensor<T> panel =
            arguments_.gathered_panel<T>(chunk.lane.worker, chunk.round, first_column + chunk.column);
        tile.load(done, panel[(chunk.first + done) * tile.columns], chunk.count - done, tile.columns);
    }

    // A chunk's columns of one key head.
    struct Cache {
        GlobalTensor<T> tensor;
        int64_t page_stride;
        int64_t row_stride;
    };

    __aicore__ inline Cache cache_of(const Chunk& chunk, bool of_values, bool of_entries) const {
        const IndexedProblem& problem = arguments_.tiling.problem;
        const IndexedPageStrides& strides = problem.page_strides;
        const int64_t width = problem.head_dim;
        if (of_entries) return {global_tensor<T>(arguments_.entries)[chunk.column], strides.entries, width};
        if (!kJoins && chunk.column == width)
            return {global_tensor<T>(arguments_.key_rope), strides.key_rope, kRopeDim};
        const int64_t column = chunk.lane.block().key_head / arguments_.plan.tiling.key_sharers * width + chunk.column;
        const bool is_value = !kJoins && of_values;
        return {global_tensor<T>(is_value ? arguments_.value : arguments_.key)[column],
                is_value ? strides.value : strides.key, problem.key_heads * width};
    }

    // Those that are not gathered come first. Returns how many there are.
    __aicore__ inline int32_t load_dense(const NzTile<T>& tile, const Chunk& chunk, bool of_values) const {
        const KeySource keys = arguments_.plan.keys();
        int32_t done = 0;
        while (done < chunk.count) {
            const bool is_own = !kJoins || chunk.lane.first_key() + chunk.first + done < chunk.lane.block().own_keys;
            const Segment segment = is_own ? keys.own(chunk.lane) : keys.entries(chunk.lane);
            if (arguments_.is_gathered(segment)) break;
            const Cache cache = cache_of(chunk, of_values, !is_own);
            for (const int32_t end = smaller(segment.end - chunk.first, chunk.count); done < end;) {
                const KeyRun run =
                    segment.locator.run_at(segment.request, segment.origin + chunk.first + done, end - done);
                tile.load(done, cache.tensor[run.offset(cache.page_stride, cache.row_stride)], run.count,
                          cache.row_stride);
                done += run.count;
            }
        }
        return done;
    }

    const Arguments& arguments_;
    mutable int64_t prepared_ = -1;
};

}  // namespace aa::indexed
