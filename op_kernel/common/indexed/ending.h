// A finished row's sinks and statistics, and the factors that give its outputs.
#pragma once

#include "../flash/vector_memory.h"
#include "arguments.h"

namespace aa::indexed {

// With kLogSumExp, that is the only statistic.
template <bool kLogSumExp>
class Ending {
public:
    static constexpr bool kDequantises = false;
    static constexpr float kStatisticOfNoKeys = kLogSumExp ? -kInfinity : 0.0F;

    __aicore__ inline Ending(const Arguments& arguments, const Scratch& scratch)
        : arguments_(arguments),
          problem_(arguments.tiling.problem),
          heads_(arguments.plan.tiling.heads_per_group),
          last_factors_(scratch.last_factors),
          spread_(scratch.spread),
          sinks_(ub_tensor<float>(arguments.tiling.memory.ending, kEndingFloats)),
          has_keys_(sinks_[kMaxLines]),
          key_factors_(sinks_[2 * kMaxLines]),
          sink_factors_(sinks_[3 * kMaxLines]) {}

    __aicore__ inline void write_padding(int64_t group, const LocalTensor<float>& statistic) const {
        if (problem_.return_statistics != 0) store(group, 0, heads_, {statistic, statistic});
    }

    // The statistics and the factors start with the first of these lines.
    __aicore__ inline void finish_lines(const Block& block, int32_t first, int32_t lines,
                                        const Statistics& statistics) {
        vector_barrier();
        AscendC::Mins(has_keys_, statistics.sums, 1.0F, lines);
        if (problem_.has_sinks != 0) {
            load_sinks(block.key_head);
            statistics.merge({sinks_[first], has_keys_}, lines, key_factors_, sink_factors_);
        }
        vector_barrier();
        if (problem_.return_statistics != 0) {
            if constexpr (kLogSumExp) {
                AscendC::Ln(has_keys_, statistics.sums, lines);
                vector_barrier();
                AscendC::Add(statistics.maxima, statistics.maxima, has_keys_, lines);
            } else {
                AscendC::Mul(statistics.maxima, statistics.maxima, has_keys_, lines);
                vector_barrier();
                AscendC::Adds(statistics.maxima, statistics.maxima, 0.0F, lines);  // Turns -0 into 0.
            }
            const bool is_group = !kLogSumExp && block.rows > 1;
            if (is_group) spread(statistics, lines);
            order_pipes<HardEvent::V_MTE3>();
            if (is_group) {
                store_group(block);
            } else {
                store(block.group(0, arguments_.plan.tiling.work.key_heads), first, lines, statistics);
            }
            order_pipes<HardEvent::MTE3_V>();
        }
        statistics.divide_by_sums(last_factors_, 1.0F, lines);
        if (problem_.has_sinks == 0) return;
        vector_barrier();
        AscendC::Mul(last_factors_, last_factors_, key_factors_, lines);
    }

    // Once for each row of a block.
    __aicore__ inline void load_sinks(int64_t key_head) {
        if (problem_.has_sinks == 0 || key_head == head_of_sinks_) return;
        head_of_sinks_ = key_head;
        const int32_t lines = arguments_.plan.tiling.block_lines;
        if (!kLogSumExp && lines > heads_) {
            // A group's rows need not fill whole blocks of UB. It is the only block of its run, so nothing reads these
            // yet.
            const GlobalTensor<float> sinks = global_tensor<float>(arguments_.sinks)[key_head * heads_];
            for (int32_t line = 0; line < lines; ++line) sinks_.SetValue(line, sinks.GetValue(line % heads_));
            order_pipes<HardEvent::S_V>();
            return;
        }
        order_pipes<HardEvent::V_MTE2>();
        const RowCopy rows{sizeof(float), lines / heads_, heads_, 0,
                           round_up<int32_t>(heads_ * sizeof(float), kBlockBytes)};
        rows.load(sinks_.ReinterpretCast<uint8_t>(), arguments_.sinks, key_head * heads_);
        order_pipes<HardEvent::MTE2_V>();
    }

private:
    static constexpr int32_t kSpreadSums = kMaxLines / kVectorsPerCube * kFloatsPerBlock;

    // The statistics lie as [request][key head][row][head], where a TND query is one request.
    __aicore__ inline int64_t place_of(int64_t group) const {
        const int64_t rows = problem_.sequences.query_rows;
        const int64_t sharers = arguments_.plan.tiling.key_sharers;
        const int64_t heads = problem_.key_heads;
        const int64_t row = group / sharers / heads;
        const int64_t whole_group = (row / rows * heads + group / sharers % heads) * rows + row % rows;
        return (whole_group * sharers + group % sharers) * heads_;
    }

    __aicore__ inline void store(int64_t group, int32_t first_line, int32_t lines, const Statistics& statistics) const {
        const int64_t first = place_of(group) + first_line;
        store_flat(arguments_.softmax_max, first, statistics.maxima.ReinterpretCast<uint8_t>(), lines, sizeof(float));
        if constexpr (kLogSumExp) return;
        store_flat(arguments_.softmax_sum, first, statistics.sums.ReinterpretCast<uint8_t>(), lines, sizeof(float));
    }

    // A group's rows lie apart in the outputs, and a store starts on a block. So each line gets a block of its own.
    __aicore__ inline void spread(const Statistics& statistics, int32_t lines) const {
        spread_over_blocks(spread_, statistics.maxima, lines);
        spread_over_blocks(spread_[kSpreadSums], statistics.sums, lines);
    }
    __aicore__ inline void store_group(const Block& block) const {
        const RowCopy one_row{sizeof(float), heads_, 1, 1, kBlockBytes};
        for (int32_t row = 0; row < block.rows; ++row) {
            const int64_t first = place_of(block.group(row, arguments_.plan.tiling.work.key_heads));
            const LocalTensor<float> maxima = spread_[row * heads_ * kFloatsPerBlock];
            one_row.store(arguments_.softmax_max, first, maxima.ReinterpretCast<uint8_t>());
            one_row.store(arguments_.softmax_sum, first, maxima[kSpreadSums].ReinterpretCast<uint8_t>());
        }
    }

    const Arguments& arguments_;
    const IndexedProblem& problem_;
    int32_t heads_;
    LocalTensor<float> last_factors_;
    LocalTensor<float> spread_;
    LocalTensor<float> sinks_;
    LocalTensor<float> has_keys_;  // 1 or 0. A row without keys has no sink either.
    LocalTensor<float> key_factors_;
    LocalTensor<float> sink_factors_;
    int64_t head_of_sinks_ = -1;
};

}  // namespace aa::indexed
