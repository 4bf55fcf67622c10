// Where attention finds its keys and query heads: dense, paged, or listed by index.
#pragma once

#include "../schedule.h"
#include "core_tiling.h"

namespace aa::flash {

class KeySource {
public:
    __aicore__ inline KeySource(const CoreTiling& tiling, GM_ADDR block_table, GM_ADDR indices)
        : work_(&tiling.work),
          locator_(tiling.work.sequences, block_table),
          indices_(global_tensor<int32_t>(indices)),
          keys_per_index_(tiling.keys_per_index),
          sharers_(tiling.key_sharers) {}

    __aicore__ inline bool listed() const { return work_->listed_keys != kNotListed; }

    // The run that starts `done` keys into the lane's step. An index that the row cannot see is absent.
    __aicore__ inline KeyRun run_at(const Lane& lane, int32_t done, int32_t end) const {
        const Block& block = lane.block();
        if (!listed()) return locator_.run_at(block.request, lane.first_key() + done, end - done);
        const int64_t listed =
            block.group(0, work_->key_heads) / sharers_ * work_->listed_keys + lane.first_key() + done;
        const auto skipped = static_cast<int32_t>(listed % keys_per_index_);
        const int64_t position = int64_t{indices_.GetValue(listed / keys_per_index_)} * keys_per_index_ + skipped;
        const int32_t count = smaller(keys_per_index_ - skipped, end - done);
        const Span visible = block.request.visible_keys(block.first_row, work_->window);
        if (position >= visible.end) return {false, 0, 0, 0, count};
        if (position < visible.begin) {
            return {false, 0, 0, 0, static_cast<int32_t>(smaller<int64_t>(count, visible.begin - position))};
        }
        return locator_.run_at(block.request, position,
                               static_cast<int32_t>(smaller<int64_t>(count, visible.end - position)));
    }

private:
    const WorkShape* work_;
    KeyLocator locator_;
    GlobalTensor<int32_t> indices_;
    int32_t keys_per_index_;
    int32_t sharers_;
};

// A block's lines, row by row and head by head, as runs of evenly spaced heads of the query and the outputs.
class LineRuns {
public:
    __aicore__ inline LineRuns(const Block& block, int64_t key_heads, int64_t heads_per_group)
        : count(heads_per_group == 1 ? 1 : block.rows),
          length(heads_per_group == 1 ? block.rows : static_cast<int32_t>(heads_per_group)),
          head_step(heads_per_group == 1 ? key_heads : 1),
          first_head_(block.group(0, key_heads) * heads_per_group),
          run_step_(key_heads * heads_per_group) {}

    __aicore__ inline int64_t first_head(int32_t run) const { return first_head_ + run * run_step_; }
    __aicore__ inline int64_t head_of(int32_t line) const {
        return first_head(line / length) + line % length * head_step;
    }

    int32_t count;
    int32_t length;
    int64_t head_step;

private:
    int64_t first_head_;
    int64_t run_step_;
};

}  // namespace aa::flash
