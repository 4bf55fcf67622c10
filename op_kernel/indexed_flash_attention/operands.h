// The cube core reads the queries from their tensors, and keys and values as the vector cores gathered them.
#pragma once

#include "../common/flash/cube_core.h"
#include "arguments.h"

namespace aa::indexed_flash_attention {

template <typename T>
class Operands {
public:
    static constexpr bool kKeysArePrepared = true;

    __aicore__ inline explicit Operands(const Arguments& arguments) : arguments_(arguments) {}

    __aicore__ inline static void await(int64_t round) { Prepared::await(round); }
    __aicore__ inline static bool has_float_queries() { return true; }

    __aicore__ inline void load_queries(const NzTile<T>& tile, int32_t first_row, const Lane& lane) const {
        LineRuns runs = arguments_.plan.line_runs(lane.block());
        runs.length *= arguments_.plan.tiling.key_sharers;
        runs.head_step = 1;
        const int32_t width = arguments_.plan.tiling.width;
        load_lines(tile.some_columns(0, width), first_row, arguments_.query, runs);
        if (tile.columns == width) return;
        load_lines(tile.some_columns(width, tile.columns - width), first_row, arguments_.query_rope, runs);
    }
    __aicore__ inline void load_keys(const NzTile<T>& tile, const Chunk& chunk) const { load(tile, chunk, 0); }
    __aicore__ inline void load_values(const NzTile<T>& tile, const Chunk& chunk) const {
        load(tile, chunk, arguments_.value_column());
    }

private:
    __aicore__ inline void load(const NzTile<T>& tile, const Chunk& chunk, int32_t first_column) const {
        const GlobalTensor<T> panel =
            arguments_.gathered_panel<T>(chunk.lane.worker, chunk.round, first_column + chunk.column);
        tile.load(0, panel[chunk.first * tile.columns], chunk.count, tile.columns);
    }

    const Arguments& arguments_;
};

}  // namespace aa::indexed_flash_attention
