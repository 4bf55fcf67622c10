// Blocks of unordered rows that were done in pieces. Each piece leaves its candidates in the workspace, and one worker
// joins a row's lists and selects again.
//
// Many lists would be too much for one worker, so their owners trim them first. All estimate the same cut from the same
// samples, aiming well below the k-th score. If fewer than k candidates beat it, the whole lists are used after all.
#pragma once

#include "../candidates.h"
#include "../merge_tree.h"
#include "arguments.h"

namespace aa::indexer {

class UnsortedPieces {
public:
    __aicore__ inline UnsortedPieces(const Arguments& arguments, const Shares& shares, int64_t worker,
                                     const Sieve& sieve)
        : tiling_(arguments.tiling),
          shares_(shares),
          sieve_{ub_tensor<float>(tiling_.scoring.scratch, 2 * tiling_.scoring.joined_pairs), sieve.mask, sieve.ramp},
          tree_(shares, worker, kMostWorkers),
          lists_(global_tensor<float>(arguments.workspace + tiling_.partials_offset)),
          list_floats_(kUnsortedHeaderFloats + tiling_.list_floats),
          room_(tiling_.list_floats / 2),
          sample_stride_(ceil_div(room_, kPieceSamples)),
          trims_(is_worth_trimming()),
          joined_{ub_tensor<float>(tiling_.scoring.joined, 2 * tiling_.scoring.joined_pairs),
                  tiling_.scoring.joined_pairs} {}

    // Its scratch buffer suits a joined list.
    __aicore__ inline const Sieve& sieve() const { return sieve_; }

    // Gaps are saved too, and count as candidates from here on.
    __aicore__ inline void save(const Block& block, int32_t row, Candidates& list) {
        if (list.used > room_) list.keep_best(sieve_, tiling_.kept, tiling_.slack);
        if (list.has_gaps) list.count = list.used;
        const int64_t slot = tree_.keep(block);
        own_lengths_[slot % kPiecesPerWorker][row] = list.count;
        if (trims_) {
            sieve_.sample(sieve_.scratch[kFloatsPerBlock], kPieceSamples, list.scores, list.count / sample_stride_,
                          sample_stride_);
        }
        store(saved(slot, row, kWhole), list);
    }

    // Every worker takes part, with or without pieces.
    template <typename Output>
    __aicore__ inline void merge_all(const Output& output) {
        if (!tree_.has_level(1)) return;
        for (int32_t stage = trims_ ? 0 : 1; stage < 2; ++stage) {
            meet_vector_cores();
            for (const Block& block : tree_.blocks) {
                for (int32_t row = 0; row < block.rows; ++row) {
                    if (stage == 0) {
                        trim(block, row);
                    } else if (tree_.takes_row(block, row, 1)) {
                        join(block, row);
                        output.write(block, row, joined_);
                    }
                }
            }
        }
    }

private:
    static constexpr int32_t kWhole = 0;
    static constexpr int32_t kTrimmed = 1;
    // The k-th score stands among the first 64 samples, give or take 7. The estimate lies this far below it.
    static constexpr int32_t kRankMargin = 24;
    static constexpr int32_t kRankSlack = 12;

    // A worker trims every row of its pieces, but joins only one.
    __aicore__ inline bool is_worth_trimming() const {
        const int64_t piece_keys = shares_.cost / (tiling_.work.row_cost + kKeyLoadCost) * tiling_.step_keys;
        return shares_.max_pieces * smaller<int64_t>(piece_keys, tiling_.kept) >
               int64_t{1 + tiling_.work.block_rows} * (tiling_.kept + kMostPending);
    }

    __aicore__ inline GlobalTensor<float> saved(int64_t slot, int32_t row, int32_t version) const {
        return lists_[((slot * tiling_.work.block_rows + row) * 2 + version) * list_floats_];
    }

    // The scratch buffer holds the samples, after the first block.
    __aicore__ inline void store(const GlobalTensor<float>& target, const Candidates& list) const {
        vector_barrier();
        AscendC::Duplicate(sieve_.scratch.ReinterpretCast<int32_t>(), list.count, kFloatsPerBlock);
        order_pipes<HardEvent::V_MTE3>();
        AscendC::DataCopy(target, sieve_.scratch, kFloatsPerBlock + kPieceSamples);
        if (list.count > 0) {
            AscendC::DataCopy(target[kUnsortedHeaderFloats], list.scores,
                              Candidates::both_arrays(list.count, list.capacity, room_));
        }
        order_pipes<HardEvent::MTE3_V>();
    }

    // Starts to load the same `floats` from the header of each of the first `pieces` lists, side by side.
    __aicore__ inline void load_headers(const LocalTensor<float>& target, const Block& block, int32_t row,
                                        int32_t version, int32_t first, int32_t floats, int32_t pieces) const {
        const uint32_t bytes = floats * sizeof(float);
        const uint32_t pitch = kPiecesPerWorker * tiling_.work.block_rows * 2 * list_floats_ * sizeof(float);
        // The first piece opens its block, and so lies in its worker's other slot.
        for (int32_t piece = 0; piece < 2; ++piece) {
            AscendC::DataCopyPad(target[piece * floats], saved(tree_.input_slot(block, 1, piece), row, version)[first],
                                 AscendC::DataCopyExtParams(piece == 0 ? 1 : pieces - 1, bytes, pitch - bytes, 0, 0),
                                 AscendC::DataCopyPadExtParams<float>());
        }
    }

    // Starts to load `count` more candidates.
    __aicore__ inline void append(const GlobalTensor<float>& list, int32_t first, int32_t count) {
        AscendC::DataCopy(joined_.scores[joined_.used], list[kUnsortedHeaderFloats + first],
                          Candidates::both_arrays(count, room_, joined_.capacity));
        joined_.grow(count);
        joined_.has_gaps = true;
    }

    __aicore__ inline void trim(const Block& block, int32_t row) {
        const int64_t slot = tree_.own_slot(block);
        const int32_t length = own_lengths_[slot % kPiecesPerWorker][row];
        // The samples lie behind the list. Those of only some pieces give a lower cut, which is safe.
        const LocalTensor<float> samples = joined_.scores[room_];
        const int32_t pieces =
            smaller(tree_.inputs(block, 1), (joined_.capacity - room_ - kMostReadBeyond) / kPieceSamples);
        const int32_t rank = tiling_.kept / sample_stride_ + kRankMargin;
        joined_.clear();
        if (length > 0) {
            order_pipes<HardEvent::MTE3_MTE2>();
            load_headers(samples, block, row, kWhole, kFloatsPerBlock, kPieceSamples, pieces);
            order_pipes<HardEvent::MTE2_V>();
            append(saved(slot, row, kWhole), 0, length);
            const float cut = find_cut(sieve_, samples, pieces * kPieceSamples, rank, kRankSlack).score;
            order_pipes<HardEvent::MTE2_V>();
            joined_.keep(sieve_, {cut, 0});
        }
        store(saved(slot, row, kTrimmed), joined_);
    }

    // Returns their sum.
    __aicore__ inline int32_t read_lengths(const Block& block, int32_t row, int32_t version, int32_t* lengths) const {
        const int32_t pieces = tree_.inputs(block, 1);
        order_pipes<HardEvent::MTE3_MTE2>();
        load_headers(sieve_.scratch, block, row, version, 0, kFloatsPerBlock, pieces);
        order_pipes<HardEvent::MTE2_S>();
        int32_t total = 0;
        for (int32_t piece = 0; piece < pieces; ++piece) {
            lengths[piece] = sieve_.scratch.ReinterpretCast<int32_t>().GetValue(piece * kFloatsPerBlock);
            total += lengths[piece];
        }
        order_pipes<HardEvent::S_MTE2>();
        return total;
    }

    // Later pieces hold later positions, so the joined list is in order too.
    __aicore__ inline void join(const Block& block, int32_t row) {
        int32_t lengths[kMostWorkers];
        int32_t version = trims_ ? kTrimmed : kWhole;
        while (read_lengths(block, row, version, lengths) < tiling_.kept && version == kTrimmed) version = kWhole;
        joined_.clear();
        const int32_t pieces = tree_.inputs(block, 1);
        for (int32_t piece = 0; piece < pieces; ++piece) {
            const GlobalTensor<float> list = saved(tree_.input_slot(block, 1, piece), row, version);
            for (int32_t done = 0; done < lengths[piece];) {
                if (joined_.used == joined_.capacity) {
                    select(tiling_.slack / 2);
                    order_pipes<HardEvent::V_MTE2>();
                }
                const int32_t count = smaller(lengths[piece] - done, joined_.capacity - joined_.used);
                append(list, done, count);
                done += count;
            }
        }
        select(0);
    }

    __aicore__ inline void select(int32_t slack) {
        order_pipes<HardEvent::MTE2_V>();
        joined_.keep_best(sieve_, tiling_.kept, slack);
    }

    const Tiling& tiling_;
    const Shares& shares_;
    Sieve sieve_;     // For a row that is being saved, it uses no more scratch than the row's own.
    MergeTree tree_;  // Of one level.
    GlobalTensor<float> lists_;
    int32_t list_floats_;
    int32_t room_;  // Of a list, for scores.
    int32_t sample_stride_;
    bool trims_;
    Candidates joined_;
    int32_t own_lengths_[kPiecesPerWorker][kMaxBlockRows] = {};
};

}  // namespace aa::indexer
