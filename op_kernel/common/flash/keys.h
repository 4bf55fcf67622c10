// Where attention finds its keys and query heads: dense, paged, or listed by index.
#pragma once

#include "../schedule.h"
#include "core_tiling.h"

namespace aa::flash {

// The keys of a step that come from one cache. They fill its columns from `begin` to `end`.
struct Segment {
    enum class Kind : uint8_t { kDense, kPositions, kBlocks, kSlots };  // All but the first are lists.

    const SequenceShape* shape;
    Request request;
    KeyLocator locator;
    GlobalTensor<int32_t> list;
    Kind kind;
    int32_t keys_per_index;
    int64_t origin;  // What column 0 stands for: a position, or a place among all listed keys.
    Span visible;
    int32_t begin;
    int32_t end;

    __aicore__ inline bool listed() const { return kind != Kind::kDense; }

    // The run that starts at this column. A listed key that the row cannot see is absent.
    __aicore__ inline KeyRun run_at(int32_t column, int32_t last) const {
        const int64_t at = origin + column;
        if (kind == Kind::kPositions) return key_at(list.GetValue(at));
        if (kind == Kind::kDense) return locator.run_at(request, at, last - column);
        if (kind == Kind::kSlots) return slot_at(list.GetValue(at));
        const auto skipped = static_cast<int32_t>(at % keys_per_index);
        const int64_t position = int64_t{list.GetValue(at / keys_per_index)} * keys_per_index + skipped;
        const int32_t count = smaller(keys_per_index - skipped, last - column);
        if (position >= visible.end) return {false, 0, 0, 0, count};
        if (position < visible.begin) {
            return {false, 0, 0, 0, static_cast<int32_t>(smaller<int64_t>(count, visible.begin - position))};
        }
        return locator.run_at(request, position, static_cast<int32_t>(smaller<int64_t>(count, visible.end - position)));
    }

    // A position is visible if its distance is below the reach. Without a sign, one comparison covers both ends.
    __aicore__ inline uint64_t distance_of(int64_t position) const { return position - visible.begin; }
    __aicore__ inline uint64_t reach() const { return visible.end - visible.begin; }

    // The run of one entry in a list of positions.
    __aicore__ inline KeyRun key_at(int64_t position) const {
        if (distance_of(position) >= reach()) return {false, 0, 0, 0, 1};
        return locator.run_at(request, position, 1);
    }

private:
    __aicore__ inline KeyRun slot_at(int64_t slot) const {
        if (slot < 0 || slot >= shape->page_count * shape->page_size) return {false, 0, 0, 0, 1};
        return {true, slot / shape->page_size, slot % shape->page_size, 0, 1};
    }
};

// Where the call's page tables and lists are. At most one of its caches has lists.
struct KeySource {
    const CoreTiling* tiling;
    const JoinedKeys* joined;
    GM_ADDR block_table;
    GM_ADDR entry_table;
    GM_ADDR indices;

    __aicore__ inline bool listed() const { return tiling->work.listed_keys != kNotListed; }
    __aicore__ inline KeyRun run_at(const Lane& lane, int32_t done, int32_t end) const {
        return own(lane).run_at(done, end);
    }

    __aicore__ inline Segment own(const Lane& lane) const {
        using Kind = Segment::Kind;
        const WorkShape& work = tiling->work;
        const Block& block = lane.block();
        const Span visible{block.request.visible_keys(block.first_row, work.window).begin,
                           block.request.visible_keys(block.first_row + block.rows - 1, work.window).end};
        Kind kind = tiling->keys_per_index == 1 ? Kind::kPositions : Kind::kBlocks;
        int64_t origin = lane.first_key();
        if (joined != nullptr) kind = Kind::kSlots;
        if (listed()) {
            origin += list_of(block) * work.listed_keys;
        } else {
            kind = Kind::kDense;
            if (joined != nullptr) origin += visible.begin;
        }
        return {&work.sequences,
                block.request,
                {work.sequences, block_table},
                global_tensor<int32_t>(indices),
                kind,
                tiling->keys_per_index,
                origin,
                visible,
                0,
                joined == nullptr ? lane.key_count() : first_entry(lane)};
    }

    // Of joined keys.
    __aicore__ inline Segment entries(const Lane& lane) const {
        const Block& block = lane.block();
        const SequenceShape& shape = joined->sequences;
        Request request = block.request;
        request.first_key = request.index * shape.key_rows;
        const bool lists = joined->listed_entries != kNotListed;
        const int64_t origin =
            lane.first_key() - block.own_keys + (lists ? list_of(block) * joined->listed_entries : 0);
        return {&shape,
                request,
                {shape, entry_table},
                global_tensor<int32_t>(indices),
                lists ? Segment::Kind::kPositions : Segment::Kind::kDense,
                1,
                origin,
                {0, block.visible_entries(0, *joined)},
                first_entry(lane),
                lane.key_count()};
    }

private:
    __aicore__ inline int64_t list_of(const Block& block) const {
        return block.group(0, tiling->work.key_heads) / tiling->key_sharers;
    }
    __aicore__ inline static int32_t first_entry(const Lane& lane) {
        return static_cast<int32_t>(clamped<int64_t>(lane.block().own_keys - lane.first_key(), 0, lane.key_count()));
    }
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

    // How many of the lines from this one on are in its run.
    __aicore__ inline int32_t together(int32_t line, int32_t lines) const {
        return smaller(length - line % length, lines);
    }

    int32_t count;
    int32_t length;
    int64_t head_step;

private:
    int64_t first_head_;
    int64_t run_step_;
};

}  // namespace aa::flash
