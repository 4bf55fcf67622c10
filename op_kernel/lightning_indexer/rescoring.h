// Scores each row's doubtful keys exactly, with the cube core and head sum that ordered rows have, and drops the
// losers.
#pragma once

#include "../common/top_k.h"
#include "open_rows.h"

namespace aa::lightning_indexer {

// Stands in for the arguments where the cube core loads keys.
struct DoubtfulKeys {
    const Estimates& estimates;

    template <typename T>
    __aicore__ inline void load_keys(const NzTile<T>& tile, const Block& block, int64_t first, int32_t count) const {
        const Arguments& arguments = estimates.arguments;
        const Tiling& tiling = arguments.tiling;
        const KeyLocator locator(tiling.work.sequences, arguments.block_table);
        const GlobalTensor<int32_t> positions = estimates.doubtful_keys(block.group(0, tiling.work.key_heads))[first];
        const GlobalTensor<T> keys = global_tensor<T>(arguments.key)[block.key_head * tiling.head_dim];
        const int64_t stride = tiling.work.key_heads * tiling.head_dim;
        const AscendC::DataCopyParams over_strips(tile.strips(), 1, 0, tile.rows - 1);
        for (int32_t i = 0; i < count; ++i) {
            const KeyRun run = locator.run_at(block.request, positions.GetValue(i), 1);
            AscendC::DataCopy(tile.data[i * tile.kStripWidth], keys[run.offset(tiling.key_page_stride, stride)],
                              over_strips);
        }
    }
};

// `exact` has the tiling of the exact passes. The contenders take the place of its first row's candidates.
template <typename Scorer>
class Rescorer {
public:
    __aicore__ inline Rescorer(const Estimates& estimates, const Tiling& exact, Scorer& scorer)
        : estimates_(estimates),
          tiling_(exact),
          scorer_(scorer),
          sieve_{ub_tensor<float>(exact.scoring.scratch, exact.scoring.scratch_floats),
                 ub_tensor<uint8_t>(exact.scoring.mask, exact.scoring.mask_bytes),
                 {}},
          contenders_(ub_tensor<int32_t>(exact.scoring.rows, 2 * exact.scoring.row_pairs)),
          picks_(contenders_[exact.scoring.row_pairs]),
          places_(ub_tensor<int32_t>(exact.scoring.positions, kMostDoubts)) {}

    __aicore__ inline void run(OpenRows& rows) {
        for (; rows.active(); rows.advance()) {
            const Lane& lane = rows.lanes[AscendC::GetBlockIdx() % kVectorsPerCube];
            const int64_t group = lane.block().group(0, tiling_.work.key_heads);
            if (lane.active()) {
                scorer_.start_piece(lane.block());
                load_contenders(group, rows.verdict(lane));
            }
            scorer_.await_cube();
            if (lane.active()) {
                scorer_.begin_step(lane, round_up(lane.key_count(), kFloatLanes));
                scorer_.score_row(0, sieve_.scratch);
            }
            scorer_.release_cube();
            if (lane.active()) drop_losers(group, rows.verdict(lane));
        }
        scorer_.finish();
    }

private:
    __aicore__ inline int32_t contenders(const Verdict& verdict) const {
        return tiling_.sparse_count - verdict.wanted() + verdict.doubtful();
    }

    // They arrive before the products do.
    __aicore__ inline void load_contenders(int64_t group, const Verdict& verdict) const {
        const int32_t first_spilled = estimates_.first_spilled();
        load_some(contenders_, estimates_.picks(group), first_spilled);
        load_some(contenders_[first_spilled], estimates_.spilled(group), contenders(verdict) - first_spilled);
        load_some(places_, estimates_.doubtful_places(group), verdict.doubtful());
    }

    // The sort is stable, so ties go to the lower position.
    __aicore__ inline void drop_losers(int64_t group, const Verdict& verdict) const {
        const LocalTensor<float> scores = sieve_.scratch;
        const int32_t padded = round_up(verdict.doubtful(), kSortGroup);
        vector_barrier();
        normalise_scores(scores, round_up(padded, kFloatLanes), sieve_.mask);
        vector_barrier();
        fill_range(scores, verdict.doubtful(), padded, kHiddenScore);
        sort_pairs(scores, scores, places_.ReinterpretCast<uint32_t>(), padded, scores[kMostDoubts * kFloatsPerPair]);
        order_pipes<HardEvent::V_S>();
        for (int32_t rank = verdict.wanted(); rank < verdict.doubtful(); ++rank) {
            contenders_.SetValue(scores.ReinterpretCast<int32_t>().GetValue(rank * kFloatsPerPair + 1), -1);
        }
        order_pipes<HardEvent::S_V>();
        // As floats, positions are tiny and -1 is NaN.
        sieve_.mark(contenders_.ReinterpretCast<float>(), AscendC::CMPMODE::GE, 0.0F, contenders(verdict));
        order_pipes<HardEvent::MTE3_V>();
        sieve_.pack(picks_.ReinterpretCast<float>(), contenders_.ReinterpretCast<float>(), contenders(verdict));
        order_pipes<HardEvent::V_MTE3>();
        store_some(estimates_.picks(group), picks_, tiling_.sparse_count);
    }

    const Estimates& estimates_;
    const Tiling& tiling_;
    Scorer& scorer_;
    Sieve sieve_;
    LocalTensor<int32_t> contenders_;
    LocalTensor<int32_t> picks_;
    LocalTensor<int32_t> places_;
};

}  // namespace aa::lightning_indexer
