// The order of the work, which a cube core and its two vector cores all follow.
//
// Blocks of rows are dealt to the cube cores in turn, and each vector core takes half of a block. For each selection
// there are one or two passes over the keys, in steps. In each round of a step the cube makes one product for each
// vector core: first that of each key head, then those of the index heads.
#pragma once

#include "arguments.h"

namespace aa::kl {

// Some rows, counted over the whole batch. A line is one head of one of them, and lines go row by row.
struct Lines {
    int64_t first_row;
    int32_t rows;
    int32_t heads;
    int32_t skipped_rows;  // Of the vector core's, before these.

    __aicore__ inline int32_t count() const { return rows * heads; }
};

class Blocks {
public:
    // Takes every `stride`-th block.
    __aicore__ inline Blocks(const Arguments& arguments, int64_t first, int64_t stride)
        : tiling_(&arguments.tiling), requests_(arguments.requests()), stride_(stride), index_(first - stride) {}

    __aicore__ inline bool next() {
        const int64_t size = int64_t{kVectorsPerCube} * tiling_->rows;
        const Window& window = tiling_->work.window;
        for (index_ += stride_; index_ >= count_;) {
            if (!requests_.next()) return false;
            index_ -= count_;
            skipped_ = smaller(request().rows_within(0, window), request().query_length);
            count_ = ceil_div(request().query_length - skipped_, size);
        }
        row = skipped_ + index_ * size;
        rows = static_cast<int32_t>(smaller(size, request().query_length - row));
        keys = {request().visible_keys(row, window).begin, request().visible_keys(row + rows - 1, window).end};
        if (tiling_->problem.sparse_count != kNotListed) keys = {0, tiling_->problem.sparse_count};
        return true;
    }

    __aicore__ inline const Request& request() const { return requests_.request; }
    __aicore__ inline int64_t steps() const { return ceil_div<int64_t>(keys.end - keys.begin, kStepKeys); }

    int64_t row = 0;  // In the request.
    int32_t rows = 0;
    Span keys = {};  // Positions, or entries of a list.

private:
    const KlTiling* tiling_;
    RequestCursor requests_;
    int64_t stride_;
    int64_t index_;
    int64_t count_ = 0;
    int64_t skipped_ = 0;
};

class Walk {
public:
    // The first pass finds attention's log-sum-exp. The gradient over picks has its target, and needs no logits.
    __aicore__ inline Walk(const Arguments& arguments, int64_t cube, bool is_gradient)
        : block(arguments, cube, AscendC::GetBlockNum()),
          tiling_(&arguments.tiling),
          has_two_passes_(!is_gradient && arguments.tiling.problem.has_lse == 0),
          attention_jobs_(is_gradient && arguments.is_listed() ? 0 : arguments.tiling.problem.key_heads) {
        active = block.next();
        finds_lse = has_two_passes_;
    }

    __aicore__ inline void advance() {
        ++round;
        if (!ends_step()) {
            ++job;
            return;
        }
        const bool was_last = ends_pass();
        job = 0;
        ++step_number;
        step_ = was_last ? 0 : step_ + 1;
        if (!was_last) return;
        finds_lse = has_two_passes_ && !finds_lse;
        if (has_two_passes_ && !finds_lse) return;
        ++selection_number;
        selection = (selection + 1) % tiling_->problem.selections;
        if (selection == 0) active = block.next();
    }

    __aicore__ inline bool is_attention() const { return job < attention_jobs_; }
    __aicore__ inline int32_t index_job() const { return job - attention_jobs_; }
    __aicore__ inline int32_t index_jobs(int32_t side) const { return ceil_div(own(side).rows, tiling_->job_rows); }
    // Over all selections.
    __aicore__ inline int64_t key_head() const { return selection * tiling_->problem.key_heads + job; }

    __aicore__ inline bool is_first_step() const { return step_ == 0; }
    __aicore__ inline bool is_last_step() const { return step_ + 1 == block.steps(); }
    __aicore__ inline bool begins_selection() const { return job == 0 && step_ == 0 && finds_lse == has_two_passes_; }
    __aicore__ inline bool ends_step() const { return job + 1 == attention_jobs_ + (finds_lse ? 0 : index_jobs(0)); }
    __aicore__ inline bool ends_pass() const { return ends_step() && is_last_step(); }

    __aicore__ inline int64_t first_key() const { return block.keys.begin + step_ * kStepKeys; }
    __aicore__ inline int32_t key_count() const {
        return static_cast<int32_t>(smaller<int64_t>(block.keys.end - first_key(), kStepKeys));
    }
    __aicore__ inline int32_t chunks() const { return ceil_div(key_count(), kFloatLanes); }

    // The second vector core may have no rows.
    __aicore__ inline Lines own(int32_t side) const {
        const int32_t skipped = side * tiling_->rows;
        return {block.request().first_query + block.row + skipped, clamped(block.rows - skipped, 0, tiling_->rows), 1,
                0};
    }
    __aicore__ inline Lines index_lines(int32_t side, int32_t number) const {
        const Lines all = own(side);
        const int32_t skipped = number * tiling_->job_rows;
        return {all.first_row + skipped, clamped(all.rows - skipped, 0, tiling_->job_rows),
                tiling_->problem.index_heads, skipped};
    }
    __aicore__ inline Lines lines(int32_t side) const {
        if (!is_attention()) return index_lines(side, index_job());
        const Lines all = own(side);
        return {all.first_row, all.rows, tiling_->problem.heads_per_group, 0};
    }
    // Among all rows and selections.
    __aicore__ inline int64_t slot(int64_t row) const { return row * tiling_->problem.selections + selection; }

    Blocks block;
    bool active = false;
    bool finds_lse = false;
    int64_t selection = 0;
    int32_t job = 0;
    // These count on through the whole walk.
    int64_t round = 0;
    int64_t step_number = 0;
    int64_t selection_number = 0;

private:
    const KlTiling* tiling_;
    bool has_two_passes_;
    int32_t attention_jobs_;
    int64_t step_ = 0;
};

}  // namespace aa::kl
