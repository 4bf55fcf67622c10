// The cube core of the gradient. It scores a round's keys, and multiplies an earlier round's slopes by both factors.
#pragma once

#include "../common/gradients/key_sums.h"
#include "../common/kl/scorer.h"
#include "slots.h"

namespace aa::aa_indexer_kl_loss_grad {

template <typename T>
class CubeCore {
public:
    __aicore__ inline explicit CubeCore(const Arguments& arguments)
        : arguments_(arguments), width_(arguments.tiling.problem.index_dim), scorer_(arguments) {}

    __aicore__ inline void run() {
        Walk walk(arguments_, AscendC::GetBlockIdx(), true);
        Walk late = walk;
        for (int64_t round = 0; late.active; ++round) {
            Gathered::await();
            if (walk.active) {
                for (int32_t side = 0; side < kVectorsPerCube; ++side) scorer_.score(walk, side);
                walk.advance();
            }
            if (round >= kSlots) {
                if (!late.is_attention()) multiply_slopes(late);
                late.advance();
            }
            Multiplied::post();
        }
        scorer_.finish();
    }

private:
    __aicore__ inline void multiply_slopes(const Walk& walk) {
        for (int32_t side = 0; side < kVectorsPerCube && walk.own(side).rows > 0; ++side) {
            for (int32_t column = 0; column < width_; column += kTileSide) {
                if (walk.lines(side).rows > 0) add_to_queries(walk, side, column);
                for (int32_t first = 0; walk.ends_step() && first < walk.key_count(); first += kTileSide) {
                    make_key_terms(walk, side, first, column);
                }
            }
        }
    }

    __aicore__ inline NzTile<T> load_slopes(const Walk& walk, int32_t side, int32_t job, int32_t first) {
        const GlobalTensor<T> slopes = global_tensor<T>(slopes_of(arguments_, scorer_.worker(side), walk));
        return products_.load(slopes[first_slope(job, first)], walk.index_lines(side, job).count(),
                              smaller(kTileSide, walk.key_count() - first), kTileSide);
    }

    __aicore__ inline void add_to_queries(const Walk& walk, int32_t side, int32_t column) {
        for (int32_t first = 0; first < walk.key_count(); first += kTileSide) {
            const NzTile<T> slopes = load_slopes(walk, side, walk.index_job(), first);
            const NzTile<T> keys = scorer_.load_keys(walk, side, scorer_.index_keys(walk), first, column, column);
            products_.template multiply<Over::kColumns, Over::kRows>(slopes, keys, slopes.columns, first > 0);
            products_.release();
            products_.release();
        }
        const Lines lines = walk.lines(side);
        const GlobalTensor<float> sums = global_tensor<float>(d_queries_of(arguments_, scorer_.worker(side), walk));
        // The step before has been written: its keys' terms came between, and L0C has only two buffers.
        if (!walk.is_first_step()) AscendC::SetAtomicAdd<float>();
        products_.store(sums[lines.skipped_rows * lines.heads * width_ + column], lines.count(), width_);
        AscendC::DisableDmaAtomic();
    }

    __aicore__ inline void make_key_terms(const Walk& walk, int32_t side, int32_t first, int32_t column) {
        for (int32_t job = 0; job < walk.index_jobs(side); ++job) {
            const Lines lines = walk.index_lines(side, job);
            const NzTile<T> queries = scorer_.begin_queries(lines, smaller(kTileSide, width_ - column));
            scorer_.load_lines(queries, scorer_.index_queries(walk), lines, column);
            scorer_.use_queries();
            products_.template multiply<Over::kRows, Over::kRows>(load_slopes(walk, side, job, first), queries,
                                                                  lines.count(), job > 0);
            products_.release();
            scorer_.end_queries();
        }
        GM_ADDR parcel = gradients::parcel_of(arguments_.tiling.key_sums, arguments_.workspace, scorer_.worker(side),
                                              walk.step_number);
        products_.store(global_tensor<T>(parcel)[first * width_ + column], smaller(kTileSide, walk.key_count() - first),
                        width_);
    }

    const Arguments& arguments_;
    int32_t width_;
    Scorer<T> scorer_;
    gradients::Products<T>& products_ = scorer_.products;
};

}  // namespace aa::aa_indexer_kl_loss_grad
