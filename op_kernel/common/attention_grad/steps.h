// A cube core's work. A block is one query row and key head, and the blocks are dealt to the cube cores in turn.
#pragma once

#include "arguments.h"

namespace aa::attention_grad {

// A block's keys are numbered through its own, which are listed or a window, and on through its entries.
struct Step {
    bool active;
    int64_t block;      // Among those of this cube core.
    int64_t group;      // Among all rows and key heads.
    int64_t first_key;  // Rows of the sums, for the request's first key and entry.
    int64_t first_entry;
    Span visible;
    int32_t visible_entries;
    int32_t own_keys;
    int32_t keys;
    int32_t first;
    int32_t half;  // A multiple of 16. It may run past the block's keys.

    __aicore__ inline bool is_first() const { return first == 0; }
    __aicore__ inline bool is_last() const { return first + 2 * half >= keys; }
};

class Steps {
public:
    __aicore__ inline Steps(const Arguments& arguments, int64_t cube)
        : problem_(arguments.tiling.problem), requests_(arguments.requests()), place_(cube) {
        step_.block = -1;
    }

    // After the last one, they are not active.
    __aicore__ inline Step next() {
        if (step_.active && !step_.is_last()) {
            step_.first += 2 * step_.half;
        } else if (!begin_block()) {
            step_.active = false;
            return step_;
        }
        // Steps of nearly equal length, since a short one costs almost as much as a long one.
        const int32_t left = larger(step_.keys - step_.first, 1);
        step_.half = round_up(ceil_div(left, 2 * ceil_div(left, kStepKeys)), kFractalSide);
        return step_;
    }

private:
    __aicore__ inline bool begin_block() {
        const IndexedProblem& forward = problem_.forward;
        const Request& request = requests_.request;
        while (place_ >= blocks_) {
            if (!requests_.next()) return false;
            place_ -= blocks_;
            first_row_ = request.rows_within(0, forward.window);
            blocks_ = (request.query_length - first_row_) * forward.key_heads;
        }
        const int64_t row = first_row_ + place_ / forward.key_heads;
        const int64_t head = place_ % forward.key_heads;
        place_ += AscendC::GetBlockNum();

        const JoinedKeys& joined = forward.joined;
        const Span visible = request.visible_keys(row, forward.window);
        const int64_t own = forward.sparse_count == kNotListed ? visible.end - visible.begin
                                                               : forward.sparse_count * forward.sparse_block_size;
        const int64_t entries =
            forward.joins == 0 ? 0
                               : clamped<int64_t>(request.visible_keys(row, joined.window).end, 0, joined.max_entries);
        const bool lists_entries = entries > 0 && joined.listed_entries != kNotListed;
        step_ = {true,
                 step_.block + 1,
                 (request.first_query + row) * forward.key_heads + head,
                 request.first_key * forward.key_heads + head,
                 problem_.key_rows + request.index * joined.sequences.key_rows,
                 visible,
                 static_cast<int32_t>(entries),
                 static_cast<int32_t>(own),
                 static_cast<int32_t>(own + (lists_entries ? joined.listed_entries : entries)),
                 0,
                 0};
        return true;
    }

    const AttentionGradProblem& problem_;
    RequestCursor requests_;
    int64_t place_;       // Of the next block, among those of the request.
    int64_t blocks_ = 0;  // Of the request.
    int64_t first_row_ = 0;
    Step step_ = {};
};

}  // namespace aa::attention_grad
