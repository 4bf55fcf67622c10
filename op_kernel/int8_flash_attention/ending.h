// A finished block's log-sum-exp, and the factors that give its outputs.
#pragma once

#include "../common/flash/vector_memory.h"
#include "arguments.h"

namespace aa::int8_flash_attention {

class Ending {
public:
    static constexpr bool kDequantises = true;
    static constexpr float kStatisticOfNoKeys = -kInfinity;

    __aicore__ inline Ending(const Arguments& arguments, const Scratch& scratch)
        : arguments_(arguments),
          problem_(arguments.tiling.problem),
          scratch_(scratch),
          channels_(ub_tensor<float>(arguments.tiling.memory.value_channels, arguments.tiling.core.width)) {}

    __aicore__ inline void write_padding(int64_t group, const LocalTensor<float>& statistics) const {
        if (problem_.return_lse == 0) return;
        const int32_t heads = arguments_.plan.tiling.heads_per_group;
        store_flat(arguments_.lse, group * heads, statistics.ReinterpretCast<uint8_t>(), heads, sizeof(float));
    }

    // The statistics and the factors start with the first of these lines.
    __aicore__ inline void finish_lines(const Block& block, int32_t first, int32_t lines,
                                        const Statistics& statistics) {
        if (problem_.value_scale.per_channel != 0) load_channels(block.key_head);
        if (problem_.return_lse != 0) write_lse(block, first, lines, statistics);
        vector_barrier();
        if (problem_.global_probs != 0) {
            AscendC::Duplicate(scratch_.last_factors, arguments_.tiling.output_factor, lines);
        } else {
            statistics.divide_by_sums(scratch_.last_factors, 1.0F / problem_.output_scale, lines);
        }
    }

    __aicore__ inline void scale_channels(const Matrix& outputs) const {
        if (problem_.value_scale.per_channel == 0) return;
        Matrix{outputs.data, outputs.rows, arguments_.tiling.core.width, outputs.row_step}.by_column<Op::kMul>(
            channels_);
    }

private:
    __aicore__ inline void load_channels(int64_t key_head) {
        if (key_head == head_of_channels_) return;
        head_of_channels_ = key_head;
        order_pipes<HardEvent::V_MTE2>();
        arguments_.load_channels(channels_, arguments_.value_channel_scale, key_head);
        order_pipes<HardEvent::MTE2_V>();
    }

    __aicore__ inline void write_lse(const Block& block, int32_t first, int32_t lines,
                                     const Statistics& statistics) const {
        const LocalTensor<float>& lse = scratch_.last_factors;
        vector_barrier();
        AscendC::Ln(lse, statistics.sums, lines);
        vector_barrier();
        AscendC::Add(lse, lse, statistics.maxima, lines);
        spread_over_blocks(scratch_.spread, lse, lines);
        order_pipes<HardEvent::V_MTE3>();
        const LineRuns runs = arguments_.plan.line_runs(block);
        for (int32_t done = 0; done < lines;) {
            const int32_t count = runs.together(first + done, lines - done);
            RowCopy{sizeof(float), count, 1, runs.head_step, kBlockBytes}.store(
                arguments_.lse, runs.head_of(first + done),
                scratch_.spread[done * kFloatsPerBlock].ReinterpretCast<uint8_t>());
            done += count;
        }
        order_pipes<HardEvent::MTE3_V>();
    }

    const Arguments& arguments_;
    const AttentionProblem& problem_;
    const Scratch& scratch_;
    LocalTensor<float> channels_;
    int64_t head_of_channels_ = -1;
};

}  // namespace aa::int8_flash_attention
