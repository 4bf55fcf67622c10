// Shares the work out from the real lengths. A block is a few rows of one request and key head; a step is a block
// against one tile of keys. All steps stand in one line, and each vector core, a worker, takes an equal stretch of it.
// A block that lies across the end of a stretch is done in pieces, which are merged at the end. Where that is dear and
// rows are many, stretches can end between a block's rows instead. Blocks that are many and alike can be dealt out.
#pragma once

#include "sequences.h"

namespace aa {

// What a whole row costs, in any unit.
struct RowCost {
    int32_t fixed;
    int32_t per_key;
    int32_t per_early_key;  // More for each of the first `early_keys`.
    int32_t early_keys;

    __aicore__ inline int64_t of(int64_t keys) const {
        return fixed + keys * per_key + smaller<int64_t>(keys, early_keys) * per_early_key;
    }
};

struct Pace {
    int32_t step_keys = kKeyTile;
    // With 2, a cube core's two workers share one stretch, each taking every other key head.
    int32_t team = 1;
    RowCost whole_rows = {};  // If given, stretches end between rows.
    bool deals = false;       // Whether stretches take whole blocks in turn, which spares each core a walk over all.
    const JoinedKeys* joined = nullptr;
    int64_t skipped_keys = 0;  // Rows that see nothing beyond so many keys get no steps.

    __aicore__ inline bool cuts_rows() const { return whole_rows.per_key > 0; }
};

struct Block {
    Request request;
    int64_t key_head;
    int64_t first_row;
    int32_t rows;
    int64_t first_tile;
    int64_t tiles;
    int64_t key_end;   // With listed keys, tiles and this end count entries of the list.
    int64_t own_keys;  // With joined keys, those before the entries.
    int64_t steps;
    int64_t step_cost;
    int64_t first_cost;  // Where its first step stands in the line.

    __aicore__ inline int64_t cost_at(int64_t step) const { return first_cost + step * step_cost; }
    __aicore__ inline int64_t row_cost() const { return steps * step_cost / rows; }
    // A whole row goes to the stretch that holds its middle.
    __aicore__ inline int64_t row_place(int64_t row) const { return first_cost + row * row_cost() + row_cost() / 2; }
    // The row's place among all [query row][key head] groups of heads.
    __aicore__ inline int64_t group(int32_t row, int64_t key_heads) const {
        return (request.first_query + first_row + row) * key_heads + key_head;
    }
    __aicore__ inline int64_t visible_entries(int32_t row, const JoinedKeys& joined) const {
        return clamped<int64_t>(request.visible_keys(first_row + row, joined.window).end, 0, joined.max_entries);
    }
};

class BlockCursor {
public:
    __aicore__ inline BlockCursor(const RequestCursor& requests, const Pace& pace, int64_t first_head)
        : work_(requests.work), requests_(requests), pace_(pace), first_head_(first_head) {
        block.key_head = work_->key_heads;
        block.first_row = -work_->block_rows;
    }

    // Moves on by this many blocks, from before the first. At the end, returns false with first_cost at the total.
    __aicore__ inline bool next(int64_t blocks = 1) {
        const Request& request = requests_.request;
        block.first_cost = block.cost_at(block.steps);
        block.steps = 0;
        block.first_row += blocks * work_->block_rows;
        while (block.first_row >= request.query_length) {
            const int64_t blocks_beyond = (block.first_row - request.query_length) / work_->block_rows;
            block.key_head += pace_.team;
            if (block.key_head >= work_->key_heads) {
                if (!requests_.next()) return false;
                block.request = request;
                block.key_head = first_head_;
            }
            block.first_row =
                request.rows_within(pace_.skipped_keys, work_->window) + blocks_beyond * work_->block_rows;
        }
        block.rows = static_cast<int32_t>(smaller<int64_t>(work_->block_rows, request.query_length - block.first_row));
        block.key_end = work_->listed_keys;
        if (work_->listed_keys == kNotListed) {
            block.first_tile = request.visible_keys(block.first_row, work_->window).begin / pace_.step_keys;
            block.key_end = request.visible_keys(block.first_row + block.rows - 1, work_->window).end;
        }
        if (pace_.joined != nullptr) join(*pace_.joined);
        block.tiles = ceil_div<int64_t>(block.key_end, pace_.step_keys) - block.first_tile;
        block.steps = block.tiles * work_->passes;
        block.step_cost = block.rows * work_->row_cost + kKeyLoadCost;
        if (pace_.cuts_rows()) {
            const int64_t keys = block.key_end - block.first_tile * pace_.step_keys;
            block.step_cost = block.rows * ceil_div(pace_.whole_rows.of(keys), block.steps);
        }
        return true;
    }

    // From a cursor of a team's first member.
    __aicore__ inline BlockCursor of_member(int64_t member) const {
        BlockCursor cursor = *this;
        cursor.block.key_head += member;
        cursor.first_head_ = member;
        return cursor;
    }

    Block block = {};

private:
    __aicore__ inline void join(const JoinedKeys& joined) {
        block.own_keys = block.key_end;
        if (work_->listed_keys == kNotListed) {
            block.own_keys -= block.request.visible_keys(block.first_row, work_->window).begin;
        }
        const int64_t visible = block.visible_entries(block.rows - 1, joined);
        const bool lists = joined.listed_entries != kNotListed && visible > 0;
        block.first_tile = 0;
        block.key_end = block.own_keys + (lists ? joined.listed_entries : visible);
    }

    const WorkShape* work_;
    RequestCursor requests_;
    Pace pace_;
    int64_t first_head_;
};

struct Shares {
    int64_t cost;        // Of each stretch.
    int64_t max_pieces;  // No block has more.
    bool splits;
    Pace pace;

    __aicore__ inline int64_t stretches() const { return AscendC::GetBlockNum() * kVectorsPerCube / pace.team; }
    __aicore__ inline int64_t stretch_of(int64_t worker) const { return worker / pace.team; }
    // In a deal, every cube core gets a block before any gets a second.
    __aicore__ inline int64_t turn_of(int64_t worker) const {
        return worker % kVectorsPerCube / pace.team * AscendC::GetBlockNum() + worker / kVectorsPerCube;
    }
    // The place in the line that decides who takes a step.
    __aicore__ inline int64_t place(const Block& block, int64_t step) const { return block.cost_at(splits ? step : 0); }
    __aicore__ inline int64_t last_place(const Block& block) const {
        return pace.cuts_rows() ? block.row_place(block.rows - 1) : place(block, block.steps - 1);
    }
    __aicore__ inline int64_t first_stretch(const Block& block) const { return block.first_cost / cost; }
    __aicore__ inline int64_t pieces(const Block& block) const {
        return pace.cuts_rows() ? 1 : last_place(block) / cost - first_stretch(block) + 1;
    }
};

__aicore__ inline Shares whole_blocks(const Pace& pace) { return {kUnbounded, 1, false, pace}; }

__aicore__ inline Shares share_out(const RequestCursor& requests, const Pace& pace = {}) {
    if (pace.deals) return whole_blocks(pace);
    Shares shares{1, 1, requests.work->splits != 0, pace};
    BlockCursor cursor(requests, pace, 0);
    int64_t longest = 0;
    while (cursor.next()) {
        longest = larger(longest, shares.last_place(cursor.block) - cursor.block.first_cost);
        // No stretch is shorter than a step, so a block's pieces fall to consecutive workers.
        shares.cost = larger(shares.cost, cursor.block.step_cost);
    }
    shares.cost = larger(shares.cost, ceil_div(cursor.block.first_cost, shares.stretches()));
    shares.max_pieces = ceil_div(longest, shares.cost) + 1;
    return shares;
}

// Shares out whole rows if a stretch holds `least_rows` of the longest, or if they have at most `short_steps` and
// divide about evenly. Otherwise it shares out steps.
__aicore__ inline Shares share_out(const RequestCursor& requests, const Pace& by_steps, const RowCost& row_cost,
                                   int32_t least_rows, int32_t short_steps) {
    const WorkShape& work = *requests.work;
    const int64_t workers = AscendC::GetBlockNum() * kVectorsPerCube;
    const int64_t groups = work.total_rows * work.key_heads;
    if (4 * groups >= 3 * workers) {
        Pace pace = by_steps;
        pace.whole_rows = row_cost;
        BlockCursor cursor(requests, pace, 0);
        int64_t longest = 1;
        int64_t steps = 1;
        // If rows are few, the first long one settles it.
        const int64_t most_steps = groups < least_rows * workers ? short_steps : kUnbounded;
        while (steps <= most_steps && cursor.next()) {
            longest = larger(longest, cursor.block.row_cost());
            steps = larger(steps, cursor.block.steps);
        }
        const int64_t cost = larger<int64_t>(ceil_div(cursor.block.first_cost, workers), 1);
        const bool divides = steps <= short_steps && 3 * round_up(cost, longest) <= 4 * cost;
        if (divides || cost >= least_rows * longest) return {cost, 1, false, pace};
    }
    return share_out(requests, by_steps);
}

// Walks one worker's steps.
class Lane {
public:
    __aicore__ inline Lane(const RequestCursor& requests, const Shares& shares, int64_t index)
        : worker(index), cursor_(requests, shares.pace, index % shares.pace.team), shares_(shares) {
        has_block_ = cursor_.next(shares.pace.deals ? shares.turn_of(worker) + 1 : 1);
        find_first_step();
    }

    // The next worker's lane, before either has moved. Along one line, its search goes on from where this one's ended.
    __aicore__ inline Lane neighbour(const RequestCursor& requests) const {
        if (shares_.pace.deals || shares_.pace.team > 1) return {requests, shares_, worker + 1};
        Lane lane = *this;
        ++lane.worker;
        lane.find_first_step();
        return lane;
    }

    // Walks this many whole blocks, from the cursor's on.
    __aicore__ inline Lane(const BlockCursor& cursor, const Shares& shares, int64_t index, int64_t blocks)
        : worker(index),
          cursor_(cursor.of_member(index % shares.pace.team)),
          block_(cursor_.block),
          shares_(shares),
          most_pieces_(blocks),
          has_block_(true) {}

    __aicore__ inline bool active() const { return has_block_ && owns(step_); }
    __aicore__ inline const Block& block() const { return block_; }
    __aicore__ inline int64_t pass() const { return step_ / block().tiles; }
    __aicore__ inline int64_t tile() const { return step_ % block().tiles; }
    __aicore__ inline int64_t first_key() const { return (block().first_tile + tile()) * shares_.pace.step_keys; }
    __aicore__ inline int32_t key_count() const {
        return static_cast<int32_t>(smaller<int64_t>(shares_.pace.step_keys, block().key_end - first_key())) - dropped_;
    }
    // Shortens this step. Every core that works on it must do the same.
    __aicore__ inline void drop_keys(int32_t count) { dropped_ = count; }
    __aicore__ inline int64_t piece() const { return piece_; }
    __aicore__ inline bool starts_piece() const { return starts_piece_; }
    __aicore__ inline bool ends_piece() const { return step_ + 1 == block().steps || !owns(step_ + 1); }

    __aicore__ inline void advance() {
        if (!active()) return;
        dropped_ = 0;
        starts_piece_ = ++step_ == block().steps;
        if (!starts_piece_) return;
        ++piece_;
        has_block_ = piece_ < most_pieces_ && cursor_.next(shares_.pace.deals ? shares_.stretches() : 1);
        take_block();
        step_ = 0;
    }

    int64_t worker;

private:
    __aicore__ inline void find_first_step() {
        const int64_t begin = shares_.pace.deals ? 0 : shares_.stretch_of(worker) * shares_.cost;
        while (has_block_ && shares_.last_place(cursor_.block) < begin) has_block_ = cursor_.next();
        take_block();
        if (has_block_) step_ = ceil_div(larger<int64_t>(begin - block().first_cost, 0), block().step_cost);
    }

    // Where stretches end between rows, the block shrinks to this worker's.
    __aicore__ inline void take_block() {
        block_ = cursor_.block;
        if (!has_block_ || !shares_.pace.cuts_rows()) return;
        const int64_t row_cost = block_.row_cost();
        const int64_t begin = shares_.stretch_of(worker) * shares_.cost - block_.row_place(0);
        const int64_t first = ceil_div(larger<int64_t>(begin, 0), row_cost);
        const int64_t end = ceil_div(larger<int64_t>(begin + shares_.cost, 0), row_cost);
        block_.first_cost = block_.row_place(first);
        block_.first_row += first;
        block_.rows = static_cast<int32_t>(smaller<int64_t>(end, block_.rows) - first);
    }

    __aicore__ inline bool owns(int64_t step) const {
        return shares_.place(block(), step) < (shares_.stretch_of(worker) + 1) * shares_.cost;
    }

    BlockCursor cursor_;
    Block block_ = {};
    Shares shares_;
    int64_t step_ = 0;
    int64_t piece_ = 0;
    int64_t most_pieces_ = kUnbounded;
    int32_t dropped_ = 0;
    bool has_block_ = false;
    bool starts_piece_ = true;
};

// A cube core and its two vector cores go round by round, a step of each lane at a time.
struct Rounds {
    __aicore__ inline Rounds(const RequestCursor& requests, const Shares& shares, int64_t cube)
        : lanes{{requests, shares, cube * kVectorsPerCube}, lanes[0].neighbour(requests)} {}
    __aicore__ inline Rounds(const BlockCursor& cursor, const Shares& shares, int64_t cube, int64_t blocks)
        : lanes{{cursor, shares, cube * kVectorsPerCube, blocks},
                {cursor, shares, cube * kVectorsPerCube + 1, blocks}} {}

    __aicore__ inline bool active() const { return lanes[0].active() || lanes[1].active(); }
    __aicore__ inline void advance() {
        for (Lane& lane : lanes) lane.advance();
    }

    Lane lanes[kVectorsPerCube];
};

}  // namespace aa
