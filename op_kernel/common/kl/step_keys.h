// A vector core's view of a step's keys: it gathers listed ones, and knows which of them each row cannot see.
#pragma once

#include "../gradients/key_gather.h"
#include "arithmetic.h"
#include "walk.h"

namespace aa::kl {

class StepKeys {
public:
    __aicore__ inline StepKeys(const Arguments& arguments, int32_t side)
        : arguments_(arguments),
          problem_(arguments.tiling.problem),
          side_(side),
          gather_(arguments.tiling.memory.gather, arguments.tiling.gather_bytes) {}

    __aicore__ inline void gather(const Walk& walk) {
        if (!arguments_.is_listed() || walk.own(side_).rows == 0) return;
        if (walk.job == 0) load_list(walk);
        gather_.clear_parts();
        Picks picks = picks_of(walk, walk.is_attention());
        if (walk.is_attention()) {
            gather_.add_part(arguments_.key, problem_.head_dim);
            if (problem_.rope_dim > 0) gather_.add_part(arguments_.key_rope, problem_.rope_dim);
        } else {
            gather_.add_part(arguments_.index_key, problem_.index_dim);
        }
        gather_.run(picks, walk.key_count(), arguments_.gathered(AscendC::GetBlockIdx(), walk.round), kStepKeys);
    }

    // Writes each key's row in index_key, or -1. A list must have been gathered in the last 2 * kSlots steps.
    __aicore__ inline void list_index_rows(const Walk& walk, const LocalTensor<int32_t>& rows) {
        const Picks picks = picks_of(walk, false);
        for (int32_t key = 0; key < walk.key_count(); ++key) {
            const int64_t position = arguments_.is_listed() ? picks.list.GetValue(key) : walk.first_key() + key;
            rows.SetValue(key, static_cast<int32_t>(picks.row_at(position)));
        }
    }

    // Overwrites what the rows cannot see, whatever it holds. Rows with a bit in `blind` see nothing.
    __aicore__ inline void hide(const Tile& tile, const Walk& walk, int32_t skipped_rows, int32_t chunk, float value,
                                uint32_t blind = 0) const {
        bool waits = true;
        for (int32_t row = 0; row < tile.rows; ++row) {
            const bool is_blind = (blind >> (skipped_rows + row) & 1U) != 0;
            uint64_t mask[2] = {is_blind ? ~uint64_t{0} : ~seen(walk, skipped_rows + row, chunk), 0};
            if (mask[0] == 0) continue;
            if (waits) tile.after_others();
            waits = false;
            AscendC::Duplicate(tile.row(row), value, mask, tile.heads, 1, 8);
        }
    }

    __aicore__ inline void finish() { gather_.finish(); }

private:
    static constexpr int32_t kChunks = kStepKeys / kFloatLanes;

    struct Picks {
        LocalTensor<int32_t> list;
        Span visible;
        int64_t first;
        int64_t stride;
        uint64_t* present;

        __aicore__ inline int64_t row_at(int64_t position) const {
            return position >= visible.begin && position < visible.end ? first + position * stride : -1;
        }
        __aicore__ inline int64_t row(int32_t key) const {
            const int64_t found = row_at(list.GetValue(key));
            present[key / kFloatLanes] |= static_cast<uint64_t>(found >= 0) << (key % kFloatLanes);
            return found;
        }
    };

    __aicore__ inline Span visible(const Walk& walk, int32_t row) const {
        return walk.block.request().visible_keys(walk.block.row + side_ * arguments_.tiling.rows + row,
                                                 arguments_.tiling.work.window);
    }

    __aicore__ inline LocalTensor<int32_t> list_of(const Walk& walk) const {
        const auto slot = static_cast<uint32_t>(walk.step_number % (2 * kSlots));
        return ub_tensor<int32_t>(arguments_.tiling.memory.list + slot * kStepKeys * sizeof(int32_t), kStepKeys);
    }

    __aicore__ inline Picks picks_of(const Walk& walk, bool of_attention) {
        const int64_t heads = problem_.selections * (of_attention ? problem_.key_heads : 1);
        const int64_t head = of_attention ? walk.key_head() : walk.selection;
        return {arguments_.is_listed() ? list_of(walk) : LocalTensor<int32_t>(),
                {visible(walk, 0).begin, visible(walk, walk.own(side_).rows - 1).end},
                walk.block.request().first_key * heads + head,
                heads,
                present_[walk.step_number % kSlots]};
    }

    // From global memory, the scalar unit would wait for each line of the list.
    __aicore__ inline void load_list(const Walk& walk) {
        const int64_t first = walk.slot(walk.own(side_).first_row) * problem_.sparse_count + walk.first_key();
        order_pipes<HardEvent::S_MTE2>();
        AscendC::DataCopyPad(list_of(walk), global_tensor<int32_t>(arguments_.sparse_indices)[first],
                             AscendC::DataCopyExtParams(1, walk.key_count() * sizeof(int32_t), 0, 0, 0),
                             AscendC::DataCopyPadExtParams<int32_t>());
        order_pipes<HardEvent::MTE2_S>();
        for (int32_t chunk = 0; chunk < kChunks; ++chunk) present_[walk.step_number % kSlots][chunk] = 0;
    }

    __aicore__ inline static uint64_t bits_below(int64_t count) {
        return count >= kFloatLanes ? ~uint64_t{0} : (uint64_t{1} << larger<int64_t>(count, 0)) - 1;
    }

    __aicore__ inline uint64_t seen(const Walk& walk, int32_t row, int32_t chunk) const {
        if (arguments_.is_listed()) return present_[walk.step_number % kSlots][chunk];
        const Span span = visible(walk, row);
        const int64_t first = walk.first_key() + chunk * kFloatLanes;
        return bits_below(span.end - first) & ~bits_below(span.begin - first);
    }

    const Arguments& arguments_;
    const KlProblem& problem_;
    int32_t side_;
    gradients::KeyGather gather_;
    uint64_t present_[kSlots][kChunks] = {};
};

}  // namespace aa::kl
