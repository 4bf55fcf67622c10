// The arguments that both indexers have, and where things lie in them.
#pragma once

#include "../cube_tiles.h"
#include "../schedule.h"
#include "tiling.h"

namespace aa::indexer {

// Copies of any length, even 0.
template <typename T>
__aicore__ inline void store_some(const GlobalTensor<T>& target, const LocalTensor<T>& source, int32_t count) {
    if (count > 0) AscendC::DataCopyPad(target, source, AscendC::DataCopyExtParams(1, count * sizeof(T), 0, 0, 0));
}
template <typename T>
__aicore__ inline void load_some(const LocalTensor<T>& target, const GlobalTensor<T>& source, int32_t count) {
    const AscendC::DataCopyExtParams params(1, count * sizeof(T), 0, 0, 0);
    if (count > 0) AscendC::DataCopyPad(target, source, params, AscendC::DataCopyPadExtParams<T>());
}

__aicore__ inline bool starts_any_piece(const Rounds& rounds) {
    for (const Lane& lane : rounds.lanes) {
        if (lane.active() && lane.starts_piece()) return true;
    }
    return false;
}

struct Arguments {
    GM_ADDR query;
    GM_ADDR key;
    GM_ADDR weights;
    GM_ADDR query_lengths;
    GM_ADDR key_lengths;
    GM_ADDR block_table;
    GM_ADDR indices;
    GM_ADDR values;
    GM_ADDR workspace;
    const Tiling& tiling;

    __aicore__ inline RequestCursor requests() const { return {tiling.work, query_lengths, key_lengths}; }
    __aicore__ inline Shares shares() const {
        // In a sixteenth of a vector core's cycle: summing the heads, then selecting and perhaps sorting.
        const RowCost cost{16 * 1024, 16 + tiling.heads_per_group, tiling.ordered != 0 ? 48 : 8,
                           tiling.kept + kLeastPending / 2};
        return share_out(requests(), {tiling.step_keys, 1, {}, false, nullptr, tiling.unscored_keys}, cost,
                         tiling.least_whole_rows, tiling.short_row_steps);
    }

    // What the cube makes of one step, in lines of kKeyTile.
    __aicore__ inline GlobalTensor<float> ring_slot(int64_t worker, int32_t slot) const {
        return global_tensor<float>(workspace)[(worker * tiling.ring_depth + slot) * tiling.slot_floats];
    }

    // Of the row's first head, in the weights.
    __aicore__ inline int64_t first_head(const Block& block, int32_t row) const {
        return block.group(row, tiling.work.key_heads) * tiling.heads_per_group;
    }

    // Fills the tile from `line` on with the row's heads.
    template <typename T>
    __aicore__ inline void load_query(const NzTile<T>& tile, int32_t line, const Block& block, int32_t row) const {
        tile.load(line, global_tensor<T>(query)[first_head(block, row) * tiling.head_dim], tiling.heads_per_group,
                  tiling.head_dim);
    }

    template <typename T>
    __aicore__ inline void load_queries(const NzTile<T>& tile, const Block& block, int32_t row_lines) const {
        for (int32_t row = 0; row < block.rows; ++row) load_query(tile, row * row_lines, block, row);
    }

    // The vector core hides the scores of absent keys.
    template <typename T>
    __aicore__ inline void load_keys(const NzTile<T>& tile, const Block& block, int64_t first, int32_t count) const {
        const KeyLocator locator(tiling.work.sequences, block_table);
        const int64_t stride = tiling.work.key_heads * tiling.head_dim;
        GlobalTensor<T> keys = global_tensor<T>(key);
        // Keys that are read once would only push the ring out of L2. Rows that lie apart pay more for bypassing it.
        if (block.rows == block.request.query_length && tiling.work.key_heads == 1) {
            keys.SetL2CacheHint(AscendC::CacheMode::CACHE_MODE_DISABLE);
        }
        for (int32_t done = 0; done < count;) {
            const KeyRun run = locator.run_at(block.request, first + done, count - done);
            if (run.present) {
                const int64_t offset = run.offset(tiling.key_page_stride, stride) + block.key_head * tiling.head_dim;
                tile.load(done, keys[offset], run.count, stride);
            }
            done += run.count;
        }
    }
};

}  // namespace aa::indexer
