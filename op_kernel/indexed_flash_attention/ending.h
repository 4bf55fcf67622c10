// A finished row's sinks and statistics, and the factors that give its outputs.
#pragma once

#include "../common/flash/vector_memory.h"
#include "arguments.h"

namespace aa::indexed_flash_attention {

class Ending {
public:
    static constexpr bool kDequantises = false;
    static constexpr float kStatisticOfNoKeys = 0.0F;

    __aicore__ inline Ending(const Arguments& arguments, const Scratch& scratch)
        : arguments_(arguments),
          problem_(arguments.tiling.problem),
          heads_(arguments.plan.tiling.heads_per_group),
          last_factors_(scratch.last_factors),
          sinks_(ub_tensor<float>(arguments.tiling.memory.ending, kEndingFloats)),
          has_keys_(sinks_[kMaxLines]),
          key_factors_(sinks_[2 * kMaxLines]),
          sink_factors_(sinks_[3 * kMaxLines]) {}

    __aicore__ inline void write_padding(int64_t group, const LocalTensor<float>& zeros) const {
        if (problem_.return_statistics != 0) store(group, {zeros, zeros});
    }

    __aicore__ inline void finish_lines(const Block& block, const Statistics& statistics) {
        vector_barrier();
        AscendC::Mins(has_keys_, statistics.sums, 1.0F, heads_);
        if (problem_.has_sinks != 0) {
            load_sinks(block.key_head);
            statistics.merge({sinks_, has_keys_}, heads_, key_factors_, sink_factors_);
        }
        vector_barrier();
        if (problem_.return_statistics != 0) {
            AscendC::Mul(statistics.maxima, statistics.maxima, has_keys_, heads_);
            vector_barrier();
            AscendC::Adds(statistics.maxima, statistics.maxima, 0.0F, heads_);  // Turns -0 into 0.
            order_pipes<HardEvent::V_MTE3>();
            store(block.group(0, arguments_.plan.tiling.work.key_heads), statistics);
            order_pipes<HardEvent::MTE3_V>();
        }
        statistics.divide_by_sums(last_factors_, 1.0F, heads_);
        if (problem_.has_sinks == 0) return;
        vector_barrier();
        AscendC::Mul(last_factors_, last_factors_, key_factors_, heads_);
    }

private:
    __aicore__ inline void load_sinks(int64_t key_head) {
        if (key_head == head_of_sinks_) return;
        head_of_sinks_ = key_head;
        order_pipes<HardEvent::V_MTE2>();
        RowCopy{sizeof(float), 1, heads_, 0, kMaxLines * sizeof(float)}.load(sinks_.ReinterpretCast<uint8_t>(),
                                                                             arguments_.sinks, key_head * heads_);
        order_pipes<HardEvent::MTE2_V>();
    }

    // The statistics lie as [request][key head][row][head], where a TND query is one request.
    __aicore__ inline void store(int64_t group, const Statistics& statistics) const {
        const int64_t rows = problem_.sequences.query_rows;
        const int64_t sharers = arguments_.plan.tiling.key_sharers;
        const int64_t heads = problem_.key_heads;
        const int64_t row = group / sharers / heads;
        const int64_t whole_group = (row / rows * heads + group / sharers % heads) * rows + row % rows;
        const int64_t first = (whole_group * sharers + group % sharers) * heads_;
        store_flat(arguments_.softmax_max, first, statistics.maxima.ReinterpretCast<uint8_t>(), heads_, sizeof(float));
        store_flat(arguments_.softmax_sum, first, statistics.sums.ReinterpretCast<uint8_t>(), heads_, sizeof(float));
    }

    const Arguments& arguments_;
    const IndexedProblem& problem_;
    int32_t heads_;
    LocalTensor<float> last_factors_;
    LocalTensor<float> sinks_;
    LocalTensor<float> has_keys_;  // 1 or 0. A row without keys has no sink either.
    LocalTensor<float> key_factors_;
    LocalTensor<float> sink_factors_;
    int64_t head_of_sinks_ = -1;
};

}  // namespace aa::indexed_flash_attention
