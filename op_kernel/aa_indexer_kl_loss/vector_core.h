// A vector core of the loss. Sums over keys stay in their lanes until a selection ends.
#pragma once

#include "../common/kl/vector_core.h"

namespace aa::aa_indexer_kl_loss {

using namespace aa::kl;

struct Tensors {
    GM_ADDR softmax_lse;
    GM_ADDR sinks;
    GM_ADDR loss;
    GM_ADDR target_sum;
    GM_ADDR index_lse;
    GM_ADDR target;
    GM_ADDR attention_lse;
};

class LossCore : VectorCore {
public:
    __aicore__ inline LossCore(const Arguments& arguments, const Tensors& tensors)
        : VectorCore(arguments, false), tensors_(tensors) {}

    __aicore__ inline void run() {
        begin();
        for (PaddingCursor padding(arguments_.requests(), worker_); padding.next();) write_padding(padding.group);
        for (; walk_.active; walk_.advance()) {
            gather_ahead();
            Gathered::post();
            Multiplied::await();
            if (walk_.own(side_).rows > 0) take_round();
        }
        finish();
    }

private:
    enum RowSum : uint8_t { kMaximum, kExponentials, kMass, kSurprise };
    enum RowValue : uint8_t { kLse, kSum, kTotalMass, kTotalSurprise, kLogMass, kLoss };

    __aicore__ inline Tile row_sum(RowSum which) const { return of_chunk(memory_.row_sums, which, walk_.own(side_)); }
    __aicore__ inline Floats row_value(RowValue which) const {
        return {ub_tensor<float>(memory_.by_row + which * kMostRows * kFloatBytes, kMostRows), walk_.own(side_).rows};
    }
    __aicore__ inline Floats all_lines(uint32_t address) const {
        const int32_t count = problem_.key_heads * tiling_.lse_pitch;
        return {ub_tensor<float>(address, count), count};
    }

    __aicore__ inline void write_padding(int64_t row) {
        const int64_t selections = problem_.selections;
        clear_floats(tensors_.loss, row, 1);
        if (problem_.return_statistics == 0) return;
        clear_floats(tensors_.target_sum, row * selections, selections);
        clear_floats(tensors_.index_lse, row * selections, selections);
        if (arguments_.is_listed()) {
            return clear_floats(tensors_.target, row * selections * problem_.sparse_count,
                                selections * problem_.sparse_count);
        }
        for (int64_t head = 0; head < selections * problem_.key_heads; ++head) {
            clear_floats(tensors_.attention_lse, arguments_.first_statistic(row, head), problem_.heads_per_group);
        }
    }

    __aicore__ inline void take_round() {
        if (walk_.begins_selection()) begin_selection();
        const Lines lines = walk_.lines(side_);
        if (walk_.finds_lse) {
            fold_logits(lines);
            if (walk_.ends_pass()) end_first_pass();
            return;
        }
        if (walk_.is_attention()) return add_probabilities(lines);
        if (lines.rows > 0) add_scores(lines);
        if (!walk_.ends_step()) return;
        for (int32_t chunk = 0; chunk < walk_.chunks(); ++chunk) add_loss(chunk);
        if (arguments_.is_listed() && problem_.return_statistics != 0) {
            store(tensors_.target, first_entry(), of_step(memory_.target).data, walk_.key_count());
        }
        if (walk_.ends_pass()) end_selection();
    }

    // A line starts as if it had seen one key: its sink, or else one whose share will be 0.
    __aicore__ inline void begin_selection() {
        if (problem_.has_lse != 0) {
            load_lse(tensors_.softmax_lse);
        } else {
            all_lines(memory_.lse).fill(-kLargestFloat);
            all_lines(memory_.line_sums).fill(1.0F);
        }
        row_sum(kMaximum).fill(-kLargestFloat);
        for (int32_t which = kExponentials; which <= kSurprise; ++which) row_sum(static_cast<RowSum>(which)).fill(0.0F);
        order_pipes<HardEvent::V_S>();
        set_weights();
        if (problem_.has_sinks != 0) set_sinks();
        order_pipes<HardEvent::S_V>();
    }

    __aicore__ inline void set_sinks() const {
        const int32_t group = problem_.heads_per_group;
        const int32_t heads = problem_.key_heads * group;
        for (int32_t head = 0; head < heads; ++head) {
            const float sink = global_tensor<float>(tensors_.sinks).GetValue(walk_.selection * heads + head);
            for (int32_t row = 0; row < walk_.own(side_).rows; ++row) {
                lse(head / group).SetValue(row * group + head % group, larger(-kLargestFloat, sink));
            }
        }
    }

    // Until the pass ends, `lse` holds the maxima.
    __aicore__ inline void fold_logits(const Lines& lines) {
        const Vector maxima = lse(walk_.job);
        const Floats sums{all_lines(memory_.line_sums).data[walk_.job * tiling_.lse_pitch], lines.count()};
        for (int32_t chunk = 0; chunk < walk_.chunks(); ++chunk) {
            const Tile logits = begin_chunk(lines, chunk).products;
            logits.scale(problem_.scale);
            keys_.hide(logits, walk_, 0, chunk, -kInfinity);
            logits.reduce<true>(by_line_, partial_);
            Floats{by_line_, lines.count()}.assign_larger(by_line_, maxima);
            sums.follow(maxima, by_line_);
            spread_over_blocks(spread_, maxima, lines.count());
            logits.subtract_by_line(spread_);
            logits.exponentiate();
            logits.reduce<false>(by_line_, partial_);
            end_chunk();
            sums.add(by_line_);
        }
    }

    __aicore__ inline void end_first_pass() const {
        all_lines(memory_.line_sums).take_logarithm();
        all_lines(memory_.lse).add(all_lines(memory_.line_sums).data);
    }

    __aicore__ inline void add_scores(const Lines& lines) {
        spread_over_blocks(spread_, of_job(memory_.weights, walk_.index_job()), lines.count());
        for (int32_t chunk = 0; chunk < walk_.chunks(); ++chunk) {
            score(begin_chunk(lines, chunk), of_chunk(memory_.scores, chunk, lines));
            end_chunk();
        }
    }

    __aicore__ inline void add_loss(int32_t chunk) const {
        const Lines own = walk_.own(side_);
        const Tile target = of_chunk(memory_.target, chunk, own);
        const Tile scores = of_chunk(memory_.scores, chunk, own);
        const Tile terms(partial_, own.rows);
        keys_.hide(target, walk_, 0, chunk, 0.0F);
        row_sum(kMass).add(target.data);
        terms.assign_at_least(target.data, kSmallestNormalFloat);
        terms.take_logarithm();
        terms.subtract(scores.data);
        terms.multiply(target.data);
        keys_.hide(terms, walk_, 0, chunk, 0.0F);
        row_sum(kSurprise).add(terms.data);

        keys_.hide(scores, walk_, 0, chunk, -kInfinity);
        terms.assign_larger(scores.data, row_sum(kMaximum).data);
        row_sum(kExponentials).follow(row_sum(kMaximum).data, terms.data);
        scores.subtract(terms.data);
        scores.exponentiate();
        row_sum(kExponentials).add(scores.data);
    }

    __aicore__ inline void sum_lanes() const {
        const Tile maxima = row_sum(kMaximum);
        maxima.reduce<true>(row_value(kLse).data, partial_);
        spread_over_blocks(spread_, row_value(kLse).data, maxima.rows);
        maxima.subtract_by_line(spread_);
        maxima.exponentiate();
        row_sum(kExponentials).multiply(maxima.data);
        row_sum(kExponentials).reduce<false>(row_value(kSum).data, partial_);
        row_sum(kMass).reduce<false>(row_value(kTotalMass).data, partial_);
        row_sum(kSurprise).reduce<false>(row_value(kTotalSurprise).data, partial_);
        row_value(kSum).take_logarithm();
        row_value(kLse).add(row_value(kSum).data);
        row_value(kLogMass).assign(row_value(kTotalMass).data);
        row_value(kLogMass).take_logarithm();
    }

    __aicore__ inline void end_selection() {
        const Lines own = walk_.own(side_);
        sum_lanes();
        order_pipes<HardEvent::V_S>();
        for (int32_t row = 0; row < own.rows; ++row) finish_row(row);
        order_pipes<HardEvent::S_V>();
        if (walk_.selection + 1 == problem_.selections)
            store(tensors_.loss, own.first_row, row_value(kLoss).data, own.rows);
        if (problem_.return_statistics == 0) return;
        const int64_t first = walk_.slot(own.first_row);
        store_lines(tensors_.target_sum, first, problem_.selections, row_value(kTotalMass).data, own);
        store_lines(tensors_.index_lse, first, problem_.selections, row_value(kLse).data, own);
        for (int32_t head = 0; !arguments_.is_listed() && head < problem_.key_heads; ++head) {
            store(tensors_.attention_lse, first_statistic(head), lse(head), own.rows * problem_.heads_per_group);
        }
    }

    __aicore__ inline void finish_row(int32_t row) const {
        const float mass = row_value(kTotalMass).data.GetValue(row);
        float loss = walk_.selection == 0 ? 0.0F : row_value(kLoss).data.GetValue(row);
        if (mass < kLeastTargetSum) {
            row_value(kTotalMass).data.SetValue(row, 0.0F);
            row_value(kLse).data.SetValue(row, 0.0F);
        } else {
            loss += (row_value(kTotalSurprise).data.GetValue(row) / mass + row_value(kLse).data.GetValue(row) -
                     row_value(kLogMass).data.GetValue(row)) *
                    tiling_.mean_factor;
        }
        row_value(kLoss).data.SetValue(row, loss);
    }

    const Tensors& tensors_;
};

}  // namespace aa::aa_indexer_kl_loss
