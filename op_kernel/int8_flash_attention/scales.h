// The per-token scales of a step, and which of its keys are absent.
#pragma once

#include "inbox.h"

namespace aa::int8_flash_attention {

class Scales {
public:
    __aicore__ inline Scales(const Arguments& arguments, Inbox& inbox)
        : of_queries(ub_tensor<float>(arguments.tiling.memory.query_scales, kMaxLines)),
          of_keys(ub_tensor<float>(arguments.tiling.memory.token_scales, 2 * kKeyTile)),
          of_values(of_keys[kKeyTile]),
          absent(ub_tensor<float>(arguments.tiling.memory.key_bias, kKeyTile)),
          arguments_(arguments),
          problem_(arguments.tiling.problem),
          keys_(arguments.plan.keys()),
          inbox_(inbox) {}

    __aicore__ inline void request(const Lane& lane) {
        const int32_t count = lane.key_count();
        const int64_t heads = problem_.key_heads;
        const int64_t span = span_of(lane.block());
        const int64_t head = first_head(lane.block());
        absent.begin();
        inbox_.open();
        if (needs_queries(lane)) {
            const LineRuns runs = arguments_.plan.line_runs(lane.block());
            for (int32_t run = 0; run < runs.count; ++run) {
                gather(inbox_.bytes[kQueryBlocks + run * runs.length * kBlockBytes], arguments_.query_scale,
                       runs.first_head(run), runs.length, runs.head_step, 1);
            }
        }
        for (int32_t done = 0; done < count;) {
            const KeyRun run = keys_.run_at(lane, done, count);
            if (problem_.key_scale.per_token != 0) {
                gather(inbox_.bytes[done * kBlockBytes], arguments_.key_scale,
                       run.offset(problem_.page_strides.key_scale, heads) + head, run.count, heads, span);
            }
            if (problem_.value_scale.per_token != 0) {
                gather(inbox_.bytes[kValueBlocks + done * kBlockBytes], arguments_.value_scale,
                       run.offset(problem_.page_strides.value_scale, heads) + head, run.count, heads, span);
            }
            if (run.present) absent.note_present(done, run.count);
            done += run.count;
        }
        absent.end(count);
        inbox_.close();
    }

    // The logit factor goes into the queries' scales, or without those into the keys'.
    __aicore__ inline void receive(const Lane& lane) {
        const bool per_key = problem_.key_scale.per_token != 0;
        const int32_t count = lane.key_count();
        const int32_t lines = arguments_.plan.lines(lane.block());
        const auto place = static_cast<int32_t>(lane.block().key_head - first_head(lane.block()));
        inbox_.await();
        vector_barrier();
        if (needs_queries(lane)) compact(of_queries, inbox_.bytes[kQueryBlocks], lines, 0);
        if (per_key) compact(of_keys, inbox_.bytes, count, place);
        if (problem_.value_scale.per_token != 0) compact(of_values, inbox_.bytes[kValueBlocks], count, place);
        inbox_.release();
        make_finite(count);
        vector_barrier();
        if (needs_queries(lane)) AscendC::Muls(of_queries, of_queries, arguments_.tiling.logit_factor, lines);
        if (per_key && problem_.query_scale.per_token == 0) {
            AscendC::Muls(of_keys, of_keys, arguments_.tiling.logit_factor, count);
        }
    }

    LocalTensor<float> of_queries;
    LocalTensor<float> of_keys;
    LocalTensor<float> of_values;
    AbsentKeys absent;

private:
    static constexpr int32_t kValueBlocks = kGatherBytes;
    static constexpr int32_t kQueryBlocks = 2 * kGatherBytes;

    __aicore__ inline bool needs_queries(const Lane& lane) const {
        return lane.starts_piece() && problem_.query_scale.per_token != 0;
    }

    // Scattered words waste HBM's bandwidth, and whole blocks waste L2's, which serves all but the first reader.
    __aicore__ inline int64_t span_of(const Block& block) const {
        const bool has_one_reader = block.request.query_length <= arguments_.plan.tiling.work.block_rows;
        return has_one_reader ? smaller<int64_t>(problem_.key_heads, kFloatsPerBlock) : 1;
    }
    __aicore__ inline int64_t first_head(const Block& block) const {
        const int64_t span = span_of(block);
        return smaller(block.key_head / span * span, problem_.key_heads - span);
    }

    // Each of `count` blocks gets `span` neighbouring scales.
    __aicore__ inline static void gather(const Bytes& blocks, GM_ADDR scales, int64_t first, int32_t count,
                                         int64_t step, int64_t span) {
        RowCopy{sizeof(float), count, static_cast<int32_t>(span), step, kBlockBytes}.load(blocks, scales, first);
    }

    // Keeps the scale at `place` in each block.
    __aicore__ inline static void compact(const LocalTensor<float>& scales, const Bytes& blocks, int32_t count,
                                          int32_t place) {
        uint64_t mask[2] = {uint64_t{0x0101010101010101} << place, 0};
        AscendC::BlockReduceMax(scales, blocks.ReinterpretCast<float>(), ceil_div(count, kFloatsPerBlock), mask, 1, 1,
                                8);
    }

    // A key that a row cannot see must not affect it, even with a scale of NaN or infinity. Compared as integers,
    // those lie above every sane scale or below zero.
    __aicore__ inline void make_finite(int32_t count) const {
        constexpr int32_t kTwoToThe64 = 0x5F800000;
        const LocalTensor<int32_t> both = of_keys.ReinterpretCast<int32_t>();
        const int32_t begin = problem_.key_scale.per_token != 0 ? 0 : kKeyTile;
        const int32_t end = problem_.value_scale.per_token != 0 ? 2 * kKeyTile : kKeyTile;
        if (begin == end) return;
        vector_barrier();
        for (int32_t first = begin; first < end; first += kKeyTile) fill_range(both[first], count, kKeyTile, 0);
        if (count < kKeyTile) vector_barrier();
        AscendC::Mins(both[begin], both[begin], kTwoToThe64, end - begin);
        vector_barrier();
        AscendC::Maxs(both[begin], both[begin], 0, end - begin);
    }

    const Arguments& arguments_;
    const AttentionProblem& problem_;
    KeySource keys_;
    Inbox& inbox_;
};

}  // namespace aa::int8_flash_attention
