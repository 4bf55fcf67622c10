// The cube core reads keys, values and int8 queries straight from their tensors, and listed tokens as they were
// gathered.
#pragma once

#include "../common/flash/cube_core.h"
#include "arguments.h"

namespace aa::int8_flash_attention {

class Operands {
public:
    __aicore__ inline explicit Operands(const Arguments& arguments)
        : arguments_(arguments), problem_(arguments.tiling.problem), keys_(arguments.plan.keys()) {}

    __aicore__ inline bool has_float_queries() const { return problem_.float_scores != 0; }
    __aicore__ inline void begin_round(const Rounds&, int64_t round) const {
        if (has_float_queries() || arguments_.plan.gathers) Prepared::await(round);
    }
    __aicore__ inline static void end_round(int64_t) {}
    __aicore__ inline GM_ADDR identity() const { return arguments_.identity(AscendC::GetBlockIdx()); }

    __aicore__ inline void load_queries(const NzTile<int8_t>& tile, int32_t first_row, const Lane& lane) const {
        const LineRuns runs = arguments_.plan.line_runs(lane.block());
        for (int32_t run = 0; run < runs.count; ++run) {
            tile.load(first_row + run * runs.length,
                      global_tensor<int8_t>(arguments_.query)[runs.first_head(run) * tile.columns], runs.length,
                      runs.head_step * tile.columns);
        }
    }
    __aicore__ inline void load_queries(const NzTile<half>& tile, int32_t first_row, const Lane& lane) const {
        tile.load(first_row, arguments_.float_queries(lane), arguments_.plan.lines(lane.block()), tile.columns);
    }
    __aicore__ inline void load_keys(const NzTile<int8_t>& tile, const Chunk& chunk) const {
        load_tokens(tile, arguments_.key, problem_.page_strides.key, 0, chunk);
    }
    __aicore__ inline void load_values(const NzTile<int8_t>& tile, const Chunk& chunk) const {
        load_tokens(tile, arguments_.value, problem_.page_strides.value, 1, chunk);
    }

private:
    // An absent token gets some other token's bytes, and then a probability of 0.
    __aicore__ inline void load_tokens(const NzTile<int8_t>& tile, GM_ADDR cache, int64_t page_stride, int32_t part,
                                       const Chunk& chunk) const {
        if (arguments_.plan.gathers) {
            const int32_t pitch = arguments_.plan.tiling.pitch;
            const auto tokens = global_tensor<int8_t>(arguments_.gathered(chunk.lane, chunk.round, part * pitch));
            tile.load(0, tokens[chunk.first * pitch + chunk.column], chunk.count, pitch);
            return;
        }
        const int64_t stride = problem_.key_heads * problem_.head_dim;
        const GlobalTensor<int8_t> head =
            global_tensor<int8_t>(cache)[chunk.lane.block().key_head * problem_.head_dim + chunk.column];
        for (int32_t done = 0; done < chunk.count;) {
            const KeyRun run = keys_.run_at(chunk.lane, chunk.first + done, chunk.first + chunk.count);
            tile.load(done, head[run.offset(page_stride, stride)], run.count, stride);
            done += run.count;
        }
    }

    const Arguments& arguments_;
    const AttentionProblem& problem_;
    KeySource keys_;
};

}  // namespace aa::int8_flash_attention
