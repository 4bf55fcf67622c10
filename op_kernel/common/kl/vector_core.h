// What a vector core does in both directions: it takes the cube's products, and sums attention's probabilities.
#pragma once

#include "../gradients/staging.h"
#include "../padding.h"
#include "step_keys.h"

namespace aa::kl {

class VectorCore {
protected:
    static constexpr int32_t kFloatBytes = sizeof(float);

    // A tile of products, and as much room for what is made of them.
    struct Arrival {
        Tile products;
        Tile spare;
    };

    __aicore__ inline VectorCore(const Arguments& arguments, bool is_gradient)
        : arguments_(arguments),
          tiling_(arguments.tiling),
          problem_(arguments.tiling.problem),
          memory_(arguments.tiling.memory),
          worker_(AscendC::GetBlockIdx()),
          side_(static_cast<int32_t>(worker_ % kVectorsPerCube)),
          walk_(arguments, worker_ / kVectorsPerCube, is_gradient),
          ahead_(walk_),
          keys_(arguments, side_),
          spread_(ub_tensor<float>(memory_.spread, kMostLines * kFloatsPerBlock)),
          partial_(ub_tensor<float>(memory_.partial, kMostLines * kFloatsPerBlock)),
          by_line_(ub_tensor<float>(memory_.by_line, kMostLines)) {}

    __aicore__ inline void gather_ahead() {
        if (!ahead_.active) return;
        keys_.gather(ahead_);
        ahead_.advance();
    }
    __aicore__ inline void begin() {
        for (int32_t round = 0; round < kLead; ++round) {
            gather_ahead();
            Gathered::post();
        }
    }
    __aicore__ inline void finish() {
        keys_.finish();
        staging_.finish();
    }

    __aicore__ inline Vector lse(int32_t key_head) const {
        return ub_tensor<float>(memory_.lse + key_head * tiling_.lse_pitch * kFloatBytes, tiling_.lse_pitch);
    }
    // Of an array with kMostLines floats for each product of the index heads.
    __aicore__ inline static Vector of_job(uint32_t address, int32_t job) {
        return ub_tensor<float>(address + job * kMostLines * kFloatBytes, kMostLines);
    }
    // Of an array [chunk][row][key] of a step.
    __aicore__ inline Tile of_chunk(uint32_t address, int32_t chunk, const Lines& lines) const {
        const int32_t first = (chunk * tiling_.rows + lines.skipped_rows) * kFloatLanes;
        return {ub_tensor<float>(address + first * kFloatBytes, lines.rows * kFloatLanes), lines.rows};
    }
    __aicore__ inline Floats of_step(uint32_t address) const {
        return {ub_tensor<float>(address, tiling_.rows * kStepKeys), tiling_.rows * kStepKeys};
    }

    __aicore__ inline Arrival begin_chunk(const Lines& lines, int32_t chunk) {
        const int32_t count = lines.count() * kFloatLanes;
        AscendC::DataCopy(staging_.begin_load().ReinterpretCast<float>(),
                          arguments_.products(worker_, walk_.round)[chunk * count], count);
        const gradients::Staging::Tile buffers = staging_.begin_compute();
        return {{buffers.in.ReinterpretCast<float>(), lines.rows, lines.heads},
                {buffers.out.ReinterpretCast<float>(), lines.rows, lines.heads}};
    }
    // For a chunk that leaves nothing to store.
    __aicore__ inline void end_chunk() {
        staging_.begin_store();
        staging_.end_store();
    }

    __aicore__ inline void load(const Vector& target, GM_ADDR tensor, int64_t first, int32_t count) {
        RowCopy{kFloatBytes, 1, count, count, count * kFloatBytes}.load(staging_.begin_load(), tensor, first);
        Floats{target, count}.assign(staging_.begin_compute().in.ReinterpretCast<float>());
        end_chunk();
    }
    __aicore__ inline void store(GM_ADDR tensor, int64_t first, const Vector& source, int32_t count) {
        staging_.begin_load();
        const Bytes out = staging_.begin_compute().out;
        Floats{out.ReinterpretCast<float>(), count}.assign(source);
        staging_.begin_store();
        RowCopy{kFloatBytes, 1, count, count, count * kFloatBytes}.store(tensor, first, out);
        staging_.end_store();
    }
    // One value for each line. A copy must start on a block, so each gets its own.
    __aicore__ inline void store_lines(GM_ADDR tensor, int64_t first, int64_t row_stride, const Vector& source,
                                       const Lines& lines) {
        staging_.begin_load();
        const Bytes out = staging_.begin_compute().out;
        spread_over_blocks(out.ReinterpretCast<float>(), source, lines.count());
        staging_.begin_store();
        for (int32_t row = 0; row < lines.rows; ++row) {
            RowCopy{kFloatBytes, lines.heads, 1, 1, kBlockBytes}.store(tensor, first + row * row_stride,
                                                                       out[row * lines.heads * kBlockBytes]);
        }
        staging_.end_store();
    }
    __aicore__ inline void clear_floats(GM_ADDR tensor, int64_t first, int64_t count) {
        staging_.clear(tensor, first * kFloatBytes, count * kFloatBytes);
    }

    __aicore__ inline void load_lse(GM_ADDR tensor) {
        const Lines own = walk_.own(side_);
        for (int32_t head = 0; head < problem_.key_heads; ++head) {
            load(lse(head), tensor, first_statistic(head), own.rows * problem_.heads_per_group);
        }
    }
    __aicore__ inline int64_t first_statistic(int32_t key_head) const {
        return arguments_.first_statistic(walk_.own(side_).first_row, walk_.selection * problem_.key_heads + key_head);
    }
    // In a tensor of the shape of sparse_indices.
    __aicore__ inline int64_t first_entry() const {
        return walk_.slot(walk_.own(side_).first_row) * problem_.sparse_count + walk_.first_key();
    }

    // By the scalar unit, since a row's weights need not fill whole blocks.
    __aicore__ inline void set_weights() const {
        const GlobalTensor<float> weights = global_tensor<float>(arguments_.weights);
        for (int32_t job = 0; job < walk_.index_jobs(side_); ++job) {
            const Lines lines = walk_.index_lines(side_, job);
            const Vector own = of_job(memory_.weights, job);
            for (int32_t row = 0; row < lines.rows; ++row) {
                const int64_t first = walk_.slot(lines.first_row + row) * lines.heads;
                for (int32_t head = 0; head < lines.heads; ++head) {
                    own.SetValue(row * lines.heads + head, weights.GetValue(first + head));
                }
            }
        }
    }

    // Keys that a row cannot see get anything.
    __aicore__ inline void add_probabilities(const Lines& lines) {
        if (walk_.job == 0) of_step(memory_.target).fill(0.0F);
        spread_over_blocks(spread_, lse(walk_.job), lines.count());
        for (int32_t chunk = 0; chunk < walk_.chunks(); ++chunk) {
            const Tile logits = begin_chunk(lines, chunk).products;
            logits.scale(problem_.scale);
            logits.subtract_by_line(spread_);
            logits.exponentiate();
            logits.add_heads_to(of_chunk(memory_.target, chunk, lines).data);
            end_chunk();
        }
    }

    // `spread_` holds the weights.
    __aicore__ inline void score(const Arrival& arrival, const Tile& scores) const {
        scores.fill(0.0F);
        arrival.spare.assign_times_lines(arrival.products.data, spread_);
        arrival.spare.add_heads_to(scores.data);
    }

    const Arguments& arguments_;
    const KlTiling& tiling_;
    const KlProblem& problem_;
    const Memory& memory_;
    int64_t worker_;
    int32_t side_;
    Walk walk_;
    Walk ahead_;
    StepKeys keys_;
    gradients::Staging staging_{0, kStagingBytes};
    Vector spread_;
    Vector partial_;
    Vector by_line_;
};

}  // namespace aa::kl
