// A vector core of either indexer: for each tile of keys, finish the scores, hide what a row cannot see, and keep the
// best.
#pragma once

#include "../top_k.h"
#include "sorted_pieces.h"
#include "unsorted_pieces.h"

namespace aa::indexer {

// `Scorer` turns what the cube hands over into scores. `T` is the type of the values that are returned. With
// kOnBounds the scorer gives only bounds, and itself decides what becomes of a row's best.
template <typename T, typename Scorer, bool kOnBounds = false>
class VectorCore {
public:
    __aicore__ inline VectorCore(const Arguments& arguments, const Shares& shares, Scorer& scorer)
        : arguments_(arguments),
          tiling_(arguments.tiling),
          worker_(AscendC::GetBlockIdx()),
          shares_(shares),
          scratch_(ub_tensor<float>(tiling_.scoring.scratch, tiling_.scoring.scratch_floats)),
          positions_(ub_tensor<int32_t>(tiling_.scoring.positions, kKeyTile)),
          sieve_{scratch_, ub_tensor<uint8_t>(tiling_.scoring.mask, tiling_.scoring.mask_bytes),
                 ub_tensor<int32_t>(tiling_.scoring.offsets, Sieve::kRampLength)},
          locator_(tiling_.work.sequences, arguments.block_table),
          scorer_(scorer),
          output_(arguments, scratch_),
          sorted_pieces_(arguments, shares_, worker_),
          unsorted_pieces_(arguments, shares_, worker_, sieve_) {
        const int32_t row_floats = tiling_.scoring.row_pairs * kFloatsPerPair;
        for (int32_t row = 0; row < tiling_.work.block_rows; ++row) {
            top_k_[row].place(ub_tensor<float>(tiling_.scoring.rows + sizeof(float) * row * row_floats, row_floats),
                              sieve_, tiling_.scoring.row_pairs, tiling_.kept, tiling_.slack);
        }
        count_up(sieve_.ramp, Sieve::kRampLength);
    }

    __aicore__ inline void run(Rounds rounds) {
        output_.write_unscored(worker_, sieve_, top_k_[0].best.data);
        score(rounds);
        if (is_ordered()) {
            sorted_pieces_.merge_all();
        } else {
            unsorted_pieces_.merge_all(unordered_output());
        }
    }

    template <typename Schedule>
    __aicore__ inline void score(Schedule& rounds) {
        for (; rounds.active(); rounds.advance()) {
            const Lane& lane = rounds.lanes[worker_ % kVectorsPerCube];
            scorer_.begin_round();
            if (lane.active() && lane.starts_piece()) start_piece(lane.block());
            const bool has_absent_keys = lane.active() && has_absent_page(lane);
            scorer_.await_cube();
            if (lane.active()) select_from_step(lane, has_absent_keys);
            scorer_.release_cube();
            if (lane.active()) end_step(lane);
        }
        scorer_.finish();
    }

private:
    __aicore__ inline bool is_ordered() const { return !kOnBounds && tiling_.ordered != 0; }
    __aicore__ inline auto unordered_output() const {
        if constexpr (kOnBounds) {
            return scorer_.output(sieve_);
        } else {
            return output_;
        }
    }

    __aicore__ inline void start_piece(const Block& block) {
        scorer_.start_piece(block);
        keys_ = 0;
        // A lone row waits for its keys, so making room as it goes costs nothing and shortens the end.
        const bool is_lone = block.rows == 1 && shares_.pieces(block) > 1;
        const bool has_spare_time = tiling_.prunes_whole_rows_only != 0 && !shares_.pace.cuts_rows();
        const bool settles = is_ordered() && (is_lone || has_spare_time);
        for (int32_t row = 0; row < block.rows; ++row)
            top_k_[row].reset(settles, is_lone || (kOnBounds && shares_.pieces(block) > 1));
    }

    __aicore__ inline void select_from_step(const Lane& lane, bool has_absent_keys) {
        const int32_t width = round_up(lane.key_count(), kFloatLanes);
        scorer_.begin_step(lane, width);
        AscendC::Adds(positions_, sieve_.ramp, static_cast<int32_t>(lane.first_key()), width);
        for (int32_t row = 0; row < lane.block().rows; ++row) {
            LocalTensor<int32_t> positions = positions_;
            if constexpr (kOnBounds) {
                positions = scorer_.bound_row(row, scratch_, positions_);
            } else {
                scorer_.score_row(row, scratch_);
                vector_barrier();
                normalise_scores(scratch_, width, sieve_.mask);
            }
            hide_unseen(lane, row, width);
            if (has_absent_keys) hide_absent(lane);
            top_k_[row].offer(scratch_, positions.ReinterpretCast<float>(), width);
        }
        keys_ += lane.key_count();
    }

    // Comes after the cube has been released, as it may take long.
    __aicore__ inline void end_step(const Lane& lane) {
        for (int32_t row = 0; row < lane.block().rows; ++row) {
            if (!lane.ends_piece()) {
                top_k_[row].make_room(tiling_.step_keys);
            } else if (is_ordered()) {
                end_ordered_row(lane.block(), row);
            } else {
                end_unordered_row(lane.block(), row);
            }
        }
    }

    __aicore__ inline void hide_unseen(const Lane& lane, int32_t row, int32_t width) const {
        const Block& block = lane.block();
        const Span visible = block.request.visible_keys(block.first_row + row, tiling_.work.window);
        const auto begin = static_cast<int32_t>(clamped<int64_t>(visible.begin - lane.first_key(), 0, width));
        const auto end = static_cast<int32_t>(clamped<int64_t>(visible.end - lane.first_key(), 0, width));
        hide(0, begin);
        hide(end, width);
    }

    __aicore__ inline KeyRun run_at(const Lane& lane, int32_t at) const {
        return locator_.run_at(lane.block().request, lane.first_key() + at, lane.key_count() - at);
    }

    __aicore__ inline bool has_absent_page(const Lane& lane) const {
        for (int32_t at = 0; at < lane.key_count();) {
            const KeyRun run = run_at(lane, at);
            if (!run.present) return true;
            at += run.count;
        }
        return false;
    }

    __aicore__ inline void hide_absent(const Lane& lane) const {
        for (int32_t at = 0; at < lane.key_count();) {
            const KeyRun run = run_at(lane, at);
            if (!run.present) hide(at, at + run.count);
            at += run.count;
        }
    }

    __aicore__ inline void hide(int32_t begin, int32_t end) const {
        if (begin >= end) return;
        vector_barrier();
        fill_range(scratch_, begin, end, kHiddenScore);
    }

    __aicore__ inline void end_ordered_row(const Block& block, int32_t row) {
        top_k_[row].conclude();
        if (shares_.pieces(block) == 1) {
            output_.write(block, row, top_k_[row].best);
        } else {
            sorted_pieces_.save(block, row, top_k_[row].best, keys_);
        }
    }

    __aicore__ inline void end_unordered_row(const Block& block, int32_t row) {
        Candidates& candidates = top_k_[row].candidates;
        const bool is_whole = shares_.pieces(block) == 1;
        candidates.keep_best(sieve_, tiling_.kept, is_whole ? 0 : tiling_.slack);
        if (is_whole) {
            unordered_output().write(block, row, candidates);
        } else {
            unsorted_pieces_.save(block, row, candidates);
        }
    }

    const Arguments& arguments_;
    const Tiling& tiling_;
    int64_t worker_;
    Shares shares_;
    LocalTensor<float> scratch_;
    LocalTensor<int32_t> positions_;
    Sieve sieve_;
    KeyLocator locator_;
    Scorer& scorer_;
    OutputWriter<T> output_;
    SortedPieces<T> sorted_pieces_;
    UnsortedPieces unsorted_pieces_;
    StreamingTopK top_k_[kMaxBlockRows];
    int32_t keys_ = 0;  // Of the piece so far.
};

}  // namespace aa::indexer
