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
            unsorted_pieces_.merge_all(unordered_output(unsorted_pieces_.sieve()));
        }
    }

    template <typename Schedule>
    __aicore__ inline void score(Schedule& rounds) {
        while (rounds.active()) {
            // All that does not need the scores is done before the wait for them.
            const Lane lane = rounds.lanes[worker_ % kVectorsPerCube];
            rounds.advance();
            scorer_.begin_round();
            Step step = {};
            if (lane.active()) {
                if (lane.starts_piece()) start_piece(lane.block());
                step = plan_step(lane);
            }
            scorer_.await_cube();
            if (step.rows > 0) select_from_step(lane, step);
            scorer_.release_cube();
            end_step(lane.block(), step);
        }
        scorer_.finish();
    }

private:
    struct Step {
        int32_t rows;
        int32_t keys;
        bool has_absent_keys;
        bool ends_piece;
        int32_t begin[kMaxBlockRows];  // The keys that each row sees.
        int32_t end[kMaxBlockRows];
    };

    __aicore__ inline bool is_ordered() const { return !kOnBounds && tiling_.ordered != 0; }
    __aicore__ inline auto unordered_output(const Sieve& sieve) const {
        if constexpr (kOnBounds) {
            return scorer_.output(sieve);
        } else {
            return output_;
        }
    }

    __aicore__ inline void start_piece(const Block& block) {
        scorer_.start_piece(block);
        keys_ = 0;
        is_split_ = shares_.pieces(block) > 1;
        // A lone row waits for its keys, so making room as it goes costs nothing and shortens the end.
        const bool is_lone = block.rows == 1 && is_split_;
        const bool is_idle = tiling_.has_idle_vectors != 0;
        const bool settles = is_ordered() && (is_lone || (is_idle && !shares_.pace.cuts_rows()));
        // Several rows would hold up the cube if they did so as often. A whole row gains only if its room is far above
        // k.
        const bool gains = is_split_ || 4 * tiling_.kept <= tiling_.scoring.row_pairs;
        const bool is_kept_short = (is_idle && !settles && gains) || (kOnBounds && is_split_);
        const Room room = is_lone ? Room::kOften : (is_kept_short ? Room::kEarly : Room::kWhenFull);
        for (int32_t row = 0; row < block.rows; ++row) top_k_[row].reset(settles, room);
    }

    __aicore__ inline Step plan_step(const Lane& lane) const {
        const Block& block = lane.block();
        Step step{block.rows, lane.key_count(), has_absent_page(lane), lane.ends_piece(), {}, {}};
        for (int32_t row = 0; row < block.rows; ++row) {
            const Span visible = block.request.visible_keys(block.first_row + row, tiling_.work.window);
            step.begin[row] = static_cast<int32_t>(larger<int64_t>(visible.begin - lane.first_key(), 0));
            step.end[row] = static_cast<int32_t>(smaller<int64_t>(visible.end - lane.first_key(), step.keys));
        }
        return step;
    }

    __aicore__ inline void select_from_step(const Lane& lane, const Step& step) {
        const int32_t width = round_up(step.keys, kFloatLanes);
        scorer_.begin_step(lane, width);
        AscendC::Adds(positions_, sieve_.ramp, static_cast<int32_t>(lane.first_key()), width);
        for (int32_t row = 0; row < step.rows; ++row) {
            LocalTensor<int32_t> positions = positions_;
            if constexpr (kOnBounds) {
                positions = scorer_.bound_row(row, scratch_, positions_);
            } else {
                scorer_.score_row(row, scratch_);
                vector_barrier();
                normalise_scores(scratch_, width, sieve_.mask);
            }
            if (step.begin[row] >= step.end[row]) continue;
            const bool hides = step.begin[row] > 0 || step.has_absent_keys;
            if (hides) hide_unseen(lane, step.begin[row]);
            top_k_[row].offer(scratch_, positions.ReinterpretCast<float>(), step.end[row], hides);
        }
        keys_ += step.keys;
    }

    // Comes after the cube has been released, as it may take long.
    __aicore__ inline void end_step(const Block& block, const Step& step) {
        for (int32_t row = 0; row < step.rows; ++row) {
            if (!step.ends_piece) {
                top_k_[row].make_room(tiling_.step_keys);
            } else if (is_ordered()) {
                end_ordered_row(block, row);
            } else {
                end_unordered_row(block, row);
            }
        }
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

    // Hides the keys before `begin`, and those of absent pages.
    __aicore__ inline void hide_unseen(const Lane& lane, int32_t begin) const {
        vector_barrier();
        fill_range(scratch_, 0, begin, kHiddenScore);
        for (int32_t at = begin; at < lane.key_count();) {
            const KeyRun run = run_at(lane, at);
            if (!run.present) fill_range(scratch_, at, at + run.count, kHiddenScore);
            at += run.count;
        }
    }

    __aicore__ inline void end_ordered_row(const Block& block, int32_t row) {
        top_k_[row].conclude();
        if (!is_split_) {
            output_.write(block, row, top_k_[row].best);
        } else {
            sorted_pieces_.save(block, row, top_k_[row].best, keys_);
        }
    }

    __aicore__ inline void end_unordered_row(const Block& block, int32_t row) {
        Candidates& candidates = top_k_[row].candidates;
        if (!is_split_) {
            candidates.keep_best(sieve_, tiling_.kept, 0);
            unordered_output(sieve_).write(block, row, candidates);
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
    bool is_split_ = false;
};

}  // namespace aa::indexer
