// The per-token scales of a step, and which of its keys are absent.
#pragma once

#include "inbox.h"

namespace aa::attention {

class Scales {
public:
    __aicore__ inline Scales(const Arguments& arguments, Inbox& inbox)
        : of_queries(ub_tensor<float>(arguments.tiling.memory.query_scales, kMaxLines)),
          of_keys(ub_tensor<float>(arguments.tiling.memory.key_scales, kKeyTile)),
          of_values(ub_tensor<float>(arguments.tiling.memory.value_scales, kKeyTile)),
          absent(ub_tensor<float>(arguments.tiling.memory.key_bias, kKeyTile)),
          arguments_(arguments),
          problem_(arguments.tiling.problem),
          keys_(arguments.plan.keys()),
          inbox_(inbox) {}

    // These include the logit factor.
    __aicore__ inline void load_for_block(const Block& block) {
        if (problem_.query_scale.per_token == 0) return;
        const LineRuns runs = arguments_.plan.line_runs(block);
        inbox_.open();
        for (int32_t run = 0; run < runs.count; ++run) {
            gather(inbox_.bytes[run * runs.length * kBlockBytes], arguments_.query_scale, runs.first_head(run),
                   runs.length, runs.head_step, 1);
        }
        inbox_.deliver();
        compact(of_queries, inbox_.bytes, arguments_.plan.lines(block), 0);
        inbox_.release();
        vector_barrier();
        AscendC::Muls(of_queries, of_queries, arguments_.tiling.logit_factor, arguments_.plan.lines(block));
    }

    // The keys' scales include the logit factor if the queries' do not.
    __aicore__ inline void load_for_step(const Lane& lane) {
        const bool per_key = problem_.key_scale.per_token != 0;
        const bool per_value = problem_.value_scale.per_token != 0;
        const int32_t count = lane.key_count();
        const int64_t heads = problem_.key_heads;
        // Scattered words waste HBM's bandwidth, and whole blocks waste L2's, which serves all but the first reader.
        const bool has_one_reader = lane.block().request.query_length <= arguments_.plan.tiling.work.block_rows;
        const int64_t span = has_one_reader ? smaller<int64_t>(heads, kFloatsPerBlock) : 1;
        const int64_t head = smaller<int64_t>(lane.block().key_head / span * span, heads - span);
        const auto place = static_cast<int32_t>(lane.block().key_head - head);
        const Bytes value_blocks = inbox_.bytes[kGatherBytes];
        absent.begin();
        inbox_.open();
        for (int32_t done = 0; done < count;) {
            const KeyRun run = keys_.run_at(lane, done, count);
            if (per_key) {
                gather(inbox_.bytes[done * kBlockBytes], arguments_.key_scale,
                       run.offset(problem_.page_strides.key_scale, heads) + head, run.count, heads, span);
            }
            if (per_value) {
                gather(value_blocks[done * kBlockBytes], arguments_.value_scale,
                       run.offset(problem_.page_strides.value_scale, heads) + head, run.count, heads, span);
            }
            if (run.present) absent.note_present(done, run.count);
            done += run.count;
        }
        absent.end(count);
        inbox_.deliver();
        if (per_key) compact_finite(of_keys, inbox_.bytes, count, place);
        if (per_value) compact_finite(of_values, value_blocks, count, place);
        inbox_.release();
        if (per_key && problem_.query_scale.per_token == 0) {
            vector_barrier();
            AscendC::Muls(of_keys, of_keys, arguments_.tiling.logit_factor, count);
        }
    }

    LocalTensor<float> of_queries;
    LocalTensor<float> of_keys;
    LocalTensor<float> of_values;
    AbsentKeys absent;

private:
    // Each of `count` blocks gets `span` neighbouring scales.
    __aicore__ inline static void gather(const Bytes& blocks, GM_ADDR scales, int64_t first, int32_t count,
                                         int64_t step, int64_t span) {
        const AscendC::DataCopyExtParams params(count, span * sizeof(float), (step - span) * sizeof(float), 0, 0);
        AscendC::DataCopyPad(blocks.ReinterpretCast<float>(), global_tensor<float>(scales)[first], params,
                             AscendC::DataCopyPadExtParams<float>());
    }

    // Keeps the scale at `place` in each block.
    __aicore__ inline static void compact(const LocalTensor<float>& scales, const Bytes& blocks, int32_t count,
                                          int32_t place) {
        uint64_t mask[2] = {uint64_t{0x0101010101010101} << place, 0};
        vector_barrier();
        AscendC::BlockReduceMax(scales, blocks.ReinterpretCast<float>(), ceil_div(count, kFloatsPerBlock), mask, 1, 1,
                                8);
    }

    // A key that a row cannot see must not affect it, even with a scale of NaN or infinity. Compared as integers,
    // those lie above every sane scale or below zero.
    __aicore__ inline static void compact_finite(const LocalTensor<float>& scales, const Bytes& blocks, int32_t count,
                                                 int32_t place) {
        constexpr int32_t kTwoToThe64 = 0x5F800000;
        const LocalTensor<int32_t> bits = scales.ReinterpretCast<int32_t>();
        compact(scales, blocks, count, place);
        vector_barrier();
        fill_range(bits, count, round_up(count, kFloatLanes), 0);
        AscendC::Mins(bits, bits, kTwoToThe64, count);
        vector_barrier();
        AscendC::Maxs(bits, bits, 0, count);
    }

    const Arguments& arguments_;
    const AttentionProblem& problem_;
    KeySource keys_;
    Inbox& inbox_;
};

}  // namespace aa::attention
