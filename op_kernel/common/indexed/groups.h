// Cuts a prefill into runs of the flash-attention core. A group of neighbouring rows runs as one block if its plan says
// so. The other rows run one by one, and so do those of a group that met a NaN or an infinity.
#pragma once

#include "group_planner.h"

namespace aa::indexed {

class Groups {
public:
    __aicore__ inline Groups(const Arguments& arguments, const SparseTiling& tiling)
        : arguments_(arguments),
          most_rows_(tiling.groups.rows),
          by_group_(tiling.by_group),
          planner_(arguments, tiling.groups, tiling.by_group.core.step_keys),
          cursor_(arguments.plan.requests(), pace_of(arguments.plan.tiling), 0),
          group_(cursor_),
          waiting_(cursor_) {
        const WorkShape& work = arguments.plan.tiling.work;
        for (RequestCursor requests = arguments.plan.requests(); most_rows_ > 0 && requests.next();) {
            const Request& request = requests.request;
            rows_ += (request.query_length - request.rows_within(0, work.window)) * work.key_heads / kVectorsPerCube;
        }
        // Few rows are better split along their lists, which keeps every core busy.
        is_ordinary_ = rows_ < kLeastRowsOfACube * AscendC::GetBlockNum();
    }

    // Moves to the next run, the first one at first. Returns false at the end.
    __aicore__ inline bool next() {
        if (is_ordinary_) return ++runs_ == 1;
        if (++runs_ > 1) AscendC::PipeBarrier<PIPE_ALL>();
        const bool ran_group = plan_ != kRowByRow;
        plan_ = kRowByRow;
        if (!ran_group) {
            waiting_rows_ = 0;
        } else if (!planner_.came_out_finite(group_.block)) {
            put_off_group();
        } else if (waiting_rows_ > 0) {
            return true;
        }
        while (row_ < end_ || (waiting_rows_ == 0 && start_wave())) {
            take_group();
            plan_ = planner_.plan(group_.block);
            if (plan_ != kRowByRow) {
                shape_group();
                return true;
            }
            put_off_group();
        }
        return waiting_rows_ > 0;
    }

    __aicore__ inline bool is_first() const { return runs_ == 1; }

    __aicore__ inline Arguments arguments() const {
        const Arguments& own = arguments_;
        if (plan_ == kRowByRow) return own;
        const Plan plan{own.plan.query_lengths, own.plan.key_lengths, own.plan.block_table,
                        planner_.union_list(),  own.plan.out,         own.plan.workspace + by_group_.workspace_offset,
                        by_group_.core,         plan_ != kInPlace};
        return {own.query, own.key,         own.value,       own.query_rope, own.key_rope, own.entries,
                own.sinks, own.softmax_max, own.softmax_sum, plan,           by_group_,    planner_.masks(plan_)};
    }

    __aicore__ inline Shares shares(const Plan& plan) const {
        return is_ordinary_ ? plan.shares() : whole_blocks(pace_of(plan.tiling));
    }

    __aicore__ inline Rounds rounds(const Shares& shares) const {
        if (is_ordinary_) return {arguments_.plan.requests(), shares, cube_index()};
        return {plan_ == kRowByRow ? waiting_ : group_, shares, cube_index(), plan_ == kRowByRow ? waiting_rows_ : 1};
    }

private:
    __aicore__ inline static Pace pace_of(const CoreTiling& tiling) { return {tiling.step_keys, tiling.team}; }

    // Each wave gives every core some neighbouring rows, so all get early rows, which see few keys, and late ones.
    __aicore__ inline bool start_wave() {
        const int64_t cubes = AscendC::GetBlockNum();
        const int64_t left = rows_ - dealt_;
        if (left == 0) return false;
        const int64_t each = ceil_div(left, cubes);
        const int64_t rows = smaller(cubes * ceil_div(each, ceil_div(each, most_rows_)), left);
        row_ = dealt_ + rows * cube_index() / cubes;
        end_ = dealt_ + rows * (cube_index() + 1) / cubes;
        dealt_ += rows;
        return row_ < end_;
    }

    // A group has one request and one key head.
    __aicore__ inline void take_group() {
        cursor_.next(row_ - cursor_row_);
        cursor_row_ = row_;
        group_ = cursor_;
        Block& block = group_.block;
        block.rows = static_cast<int32_t>(smaller(end_ - row_, block.request.query_length - block.first_row));
        row_ += block.rows;
    }

    __aicore__ inline void put_off_group() {
        if (waiting_rows_ == 0) waiting_ = cursor_;
        waiting_rows_ += group_.block.rows;
    }

    __aicore__ inline void shape_group() {
        CoreTiling& core = by_group_.core;
        Block& block = group_.block;
        const Span keys = plan_ == kInPlace ? planner_.span_of(block) : Span{0, plan_};
        block.first_tile = keys.begin / core.step_keys;
        block.key_end = keys.end;
        block.steps = block.tiles = ceil_div<int64_t>(keys.end - keys.begin, core.step_keys);
        core.block_lines = block.rows * core.heads_per_group;
        // With lists of no length, every row finds the same one.
        core.work.listed_keys = plan_ == kInPlace ? kNotListed : 0;
    }

    const Arguments& arguments_;
    int64_t most_rows_;
    IndexedTiling by_group_;
    GroupPlanner planner_;
    BlockCursor cursor_;  // Each row and key head is a block of it.
    BlockCursor group_;
    BlockCursor waiting_;
    int64_t rows_ = 0;  // That see keys, counted for each key head.
    int64_t dealt_ = 0;
    int64_t row_ = 0;
    int64_t end_ = 0;
    int64_t cursor_row_ = -1;
    int64_t waiting_rows_ = 0;
    int64_t runs_ = 0;
    int32_t plan_ = kRowByRow;
    bool is_ordinary_ = true;
};

}  // namespace aa::indexed
