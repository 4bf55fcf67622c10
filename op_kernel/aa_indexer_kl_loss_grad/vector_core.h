// A vector core of the gradient. It turns products into slopes, and later adds up what the cube has made of them.
#pragma once

#include "../common/gradients/key_sums.h"
#include "../common/kl/vector_core.h"
#include "slots.h"

namespace aa::aa_indexer_kl_loss_grad {

struct Tensors {
    GM_ADDR d_loss;
    GM_ADDR target_sum;
    GM_ADDR index_lse;
    GM_ADDR target;
    GM_ADDR attention_lse;
    GM_ADDR d_index_query;
    GM_ADDR d_index_key;
    GM_ADDR d_weights;
};

class GradientCore : VectorCore {
public:
    __aicore__ inline GradientCore(const Arguments& arguments, const Tensors& tensors)
        : VectorCore(arguments, true),
          tensors_(tensors),
          sums_(tiling_.key_sums, arguments.workspace, staging_),
          sum_rows_(ub_tensor<int32_t>(memory_.sum_rows, kStepKeys)) {}

    __aicore__ inline void run() {
        Walk late = walk_;
        begin();
        for (PaddingCursor padding(arguments_.requests(), worker_); padding.next();) write_padding(padding.group);
        sums_.clear();
        meet_vector_cores();
        for (int64_t round = 0; late.active; ++round) {
            gather_ahead();
            Multiplied::await();
            if (round >= kSlots) {
                if (late.ends_step()) add_terms(late);
                late.advance();
            }
            Gathered::post();
            if (!walk_.active) continue;
            if (walk_.own(side_).rows > 0) take_round();
            walk_.advance();
        }
        if (tiling_.key_sums.ordered != 0) {
            for (int64_t step = late.step_number, end = most_steps(); step < end; ++step) sums_.add(step, sum_rows_, 0);
        }
        meet_vector_cores();
        sums_.write(tensors_.d_index_key, 0, tiling_.key_sums.rows, 0, problem_.index_dim, problem_.element);
        finish();
    }

private:
    static constexpr int32_t kHalfBytes = sizeof(half);

    enum RowValue : uint8_t { kLse, kTargetFactor, kDLoss, kRowValues };

    // The values lie first, and then the same with a block for each.
    __aicore__ inline Vector row_values() const { return ub_tensor<float>(memory_.by_row, kRowValues * kMostRows); }
    __aicore__ inline Vector row_blocks(RowValue which, int32_t first_row = 0) const {
        constexpr int32_t kFloats = kRowValues * kMostRows;
        return ub_tensor<float>(memory_.by_row + kFloats * kFloatBytes,
                                kFloats * kFloatsPerBlock)[(which * kMostRows + first_row) * kFloatsPerBlock];
    }

    // In a fixed order, all cores add as often as the busiest.
    __aicore__ inline int64_t most_steps() const {
        int64_t most = 0;
        for (int64_t cube = 0; cube < AscendC::GetBlockNum(); ++cube) {
            int64_t steps = 0;
            for (Blocks blocks(arguments_, cube, AscendC::GetBlockNum()); blocks.next();) steps += blocks.steps();
            most = larger(most, steps);
        }
        return most * problem_.selections;
    }

    __aicore__ inline void write_padding(int64_t row) {
        const int64_t heads = problem_.selections * problem_.index_heads;
        const int64_t bytes = heads * problem_.index_dim * kHalfBytes;
        clear_floats(tensors_.d_weights, row * heads, heads);
        staging_.clear(tensors_.d_index_query, row * bytes, bytes);
    }

    __aicore__ inline void take_round() {
        if (walk_.begins_selection()) begin_selection();
        const Lines lines = walk_.lines(side_);
        if (walk_.is_attention()) return add_probabilities(lines);
        if (lines.rows == 0) return;
        if (arguments_.is_listed())
            load(of_step(memory_.target).data, tensors_.target, first_entry(), walk_.key_count());
        const Floats d_weights{of_job(memory_.d_weights, walk_.index_job()), lines.count()};
        if (walk_.is_first_step()) d_weights.fill(0.0F);
        spread_over_blocks(spread_, of_job(memory_.weights, walk_.index_job()), lines.count());
        for (int32_t chunk = 0; chunk < walk_.chunks(); ++chunk) make_slopes(lines, chunk, d_weights);
        if (!walk_.is_last_step()) return;
        store_lines(tensors_.d_weights, walk_.slot(lines.first_row) * lines.heads, problem_.selections * lines.heads,
                    d_weights.data, lines);
    }

    __aicore__ inline void begin_selection() {
        const Lines own = walk_.own(side_);
        if (!arguments_.is_listed()) load_lse(tensors_.attention_lse);
        order_pipes<HardEvent::V_S>();
        set_weights();
        empty_rows_ = 0;
        for (int32_t row = 0; row < own.rows; ++row) {
            const int64_t slot = walk_.slot(own.first_row + row);
            const float mass = global_tensor<float>(tensors_.target_sum).GetValue(slot);
            const float d_loss = global_tensor<float>(tensors_.d_loss).GetValue(own.first_row + row);
            empty_rows_ |= static_cast<uint32_t>(mass == 0.0F) << row;
            row_values().SetValue(kLse * kMostRows + row, global_tensor<float>(tensors_.index_lse).GetValue(slot));
            row_values().SetValue(kTargetFactor * kMostRows + row, mass == 0.0F ? 0.0F : 1.0F / mass);
            row_values().SetValue(kDLoss * kMostRows + row, d_loss * tiling_.mean_factor);
        }
        order_pipes<HardEvent::S_V>();
        spread_over_blocks(row_blocks(kLse), row_values(), kRowValues * kMostRows);
    }

    __aicore__ inline void find_d_scores(const Tile& d_scores, const Lines& lines, int32_t chunk) const {
        const Tile target = of_chunk(memory_.target, chunk, lines);
        d_scores.subtract_by_line(row_blocks(kLse, lines.skipped_rows));
        d_scores.exponentiate();
        target.assign_times_lines(target.data, row_blocks(kTargetFactor, lines.skipped_rows));
        d_scores.subtract(target.data);
        d_scores.assign_times_lines(d_scores.data, row_blocks(kDLoss, lines.skipped_rows));
        keys_.hide(d_scores, walk_, lines.skipped_rows, chunk, 0.0F, empty_rows_);
    }

    __aicore__ inline void make_slopes(const Lines& lines, int32_t chunk, const Floats& d_weights) {
        const Arrival arrival = begin_chunk(lines, chunk);
        const Tile& tile = arrival.products;
        const Tile d_scores(ub_tensor<float>(memory_.scores, lines.rows * kFloatLanes), lines.rows);
        keys_.hide(tile, walk_, lines.skipped_rows, chunk, 0.0F, empty_rows_);
        score(arrival, d_scores);
        find_d_scores(d_scores, lines, chunk);

        arrival.spare.assign_times_rows(tile, d_scores.data);
        arrival.spare.reduce<false>(by_line_, partial_);
        d_weights.add(by_line_);

        // ReLU's slope, since no product is negative any more.
        tile.scale(kLargestFloat);
        tile.cap(1.0F);
        tile.assign_times_lines(tile.data, spread_);
        tile.assign_times_rows(tile, d_scores.data);
        const Bytes slopes = arrival.spare.data.ReinterpretCast<uint8_t>();
        from_float(slopes, tile.data, problem_.element, tile.count);
        staging_.begin_store();
        RowCopy{kHalfBytes, lines.count(), kFloatLanes, kTileSide, kFloatLanes * kHalfBytes}.store(
            slopes_of(arguments_, worker_, walk_), first_slope(walk_.index_job(), chunk * kFloatLanes), slopes);
        staging_.end_store();
    }

    __aicore__ inline void add_terms(const Walk& late) {
        const Lines own = late.own(side_);
        if (own.rows > 0) keys_.list_index_rows(late, sum_rows_);
        sums_.add(late.step_number, sum_rows_, own.rows > 0 ? late.key_count() : 0);
        if (!late.is_last_step()) return;
        const int64_t width = problem_.index_dim;
        const int64_t floats = problem_.index_heads * width;
        for (int32_t row = 0; row < own.rows; ++row) {
            staging_.narrow_rows({tensors_.d_index_query, late.slot(own.first_row + row) * floats, width},
                                 {d_queries_of(arguments_, worker_, late), row * floats, width}, problem_.index_heads,
                                 problem_.index_dim, problem_.element);
        }
    }

    const Tensors& tensors_;
    gradients::KeySums sums_;
    LocalTensor<int32_t> sum_rows_;
    uint32_t empty_rows_ = 0;
};

}  // namespace aa::aa_indexer_kl_loss_grad
