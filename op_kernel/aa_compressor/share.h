// One vector core's share of a round. Tasks are dealt out to the cores in turn.
#pragma once

#include "steps.h"

namespace aa::aa_compressor {

// Every `Share::workers`th number from `first` on.
struct Tasks {
    int64_t first;
    int64_t end;
};

// Consecutive tokens on one page of the state.
struct StateRun {
    int32_t position;
    int32_t count;
    int64_t page;
};

class Share {
public:
    __aicore__ inline explicit Share(const Arguments& arguments)
        : slices(ceil_div(arguments.tiling.problem.width, arguments.tiling.slice_width)),
          arguments_(arguments),
          problem_(arguments.tiling.problem),
          run_rows_(kTermFloats / problem_.channels),
          runs_per_page_(ceil_div(problem_.page_size, run_rows_)) {}

    // Goes on to the tokens of x before `end_token`. A large batch takes long to walk, so this lists the steps in which
    // the core has work. It can do that while it waits for the cube.
    __aicore__ inline void begin_round(int32_t end_token) {
        begin_token_ = end_token_;
        end_token_ = end_token;
        unlisted_ = walked_;  // The last step of the round before may reach into this one.
        listed_ = 0;
        do {
            if (has_work(unlisted_)) list_[listed_++] = unlisted_;
        } while (listed_ < kMostListed && advance(unlisted_));
    }

    // A walk covers the listed steps, and then any that the list had no room for.
    __aicore__ inline void begin_walk() {
        taken_ = 0;
        walked_ = unlisted_;
    }
    __aicore__ inline const Step* next_step() {
        if (taken_ < listed_) return &list_[taken_++];
        return advance(walked_) ? &walked_ : nullptr;
    }

    __aicore__ inline Tasks of(int64_t begin, int64_t end) const {
        return {begin + (worker_ + workers - begin % workers) % workers, end};
    }

    // Of the entries that the step finishes in this round, each of which is `parts` tasks.
    __aicore__ inline Tasks of_entries(const Step& step, int32_t parts) const {
        return of(row_before(step, begin_token_) * parts, row_before(step, end_token_) * parts);
    }

    // A row of the state always belongs to the same core, so of several tokens that a table sends there the last wins.
    // Returns the core's next run in this round, or an empty one.
    __aicore__ inline StateRun run_after(const Step& step, const StateRun& last = {}) const {
        const int32_t end = step.position_of(end_token_);
        int32_t position = larger(step.position_of(begin_token_), last.position + last.count);
        while (position < end) {
            const int64_t page = arguments_.page_of(step.request, position);
            const int32_t row = position % problem_.page_size;
            const int32_t end_row = smaller(row + end - position, problem_.page_size);
            const int64_t first_run = page * runs_per_page_;
            const auto own_row = static_cast<int32_t>(of(first_run + row / run_rows_, 0).first - first_run) * run_rows_;
            if (page != 0 && own_row < end_row) {
                const int32_t from = larger(row, own_row);
                return {position - row + from, smaller(end_row, own_row + run_rows_) - from, page};
            }
            position += end_row - row;
        }
        return {};
    }

    const int64_t workers = AscendC::GetBlockNum() * kVectorsPerCube;
    const int32_t slices;  // Of an entry, for pooling.

private:
    static constexpr int32_t kMostListed = 32;

    __aicore__ inline bool advance(Step& step) const { return step.end_token < end_token_ && step.advance(arguments_); }

    // The row of the step's first entry that is unfinished before this token of x.
    __aicore__ inline int64_t row_before(const Step& step, int32_t token) const {
        return smaller(step.row_at(step.position_of(token), problem_.ratio), step.end_row);
    }

    __aicore__ inline bool has_work(const Step& step) const {
        const Tasks pooled = of_entries(step, slices);
        const Tasks written = of_entries(step, 1);
        return pooled.first < pooled.end || written.first < written.end || run_after(step).count > 0;
    }

    const Arguments& arguments_;
    const CompressorProblem& problem_;
    const int64_t worker_ = AscendC::GetBlockIdx();
    const int32_t run_rows_;
    const int32_t runs_per_page_;
    int32_t begin_token_ = 0;
    int32_t end_token_ = 0;
    Step list_[kMostListed];
    Step unlisted_;  // The last step that the listing looked at.
    Step walked_;
    int32_t listed_ = 0;
    int32_t taken_ = 0;
};

}  // namespace aa::aa_compressor
