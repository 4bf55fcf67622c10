// The per-token scales of a step, and which of its keys are absent.
#pragma once

#include "float_queries.h"
#include "gather.h"
#include "inbox.h"

namespace aa::int8_flash_attention {

class Scales {
public:
    __aicore__ inline Scales(const Arguments& arguments, const Scratch& scratch, Inbox& inbox)
        : of_queries(ub_tensor<float>(arguments.tiling.memory.query_scales, kMaxLines)),
          of_keys(ub_tensor<float>(arguments.tiling.memory.token_scales, 2 * kKeyTile)),
          of_values(of_keys[kKeyTile]),
          absent(ub_tensor<float>(arguments.tiling.memory.key_bias, kKeyTile)),
          unsound_keys_(ub_tensor<float>(arguments.tiling.memory.unsound_keys, kKeyTile)),
          partial_(scratch.spread),
          arguments_(arguments),
          problem_(arguments.tiling.problem),
          keys_(arguments.plan.keys()),
          inbox_(inbox) {
        AscendC::Duplicate(of_keys, 1.0F, 2 * kKeyTile);
    }

    __aicore__ inline void request(const Lane& lane, int64_t round, const Gather& listed) {
        inbox_.open();
        if (needs_queries(lane)) {
            const LineRuns runs = arguments_.plan.line_runs(lane.block());
            for (int32_t run = 0; run < runs.count; ++run) {
                gather(inbox_.bytes[kQueryBlocks + run * runs.length * kBlockBytes], arguments_.query_scale,
                       runs.first_head(run), runs.length, runs.head_step, 1);
            }
        }
        if (arguments_.plan.gathers) {
            absent = listed.absent(round);
            request_listed(lane, round);
        } else {
            request_dense(lane);
        }
        inbox_.close();
    }

    __aicore__ inline bool has_line_factors() const {
        return problem_.query_scale.per_token != 0 || problem_.float_scores != 0;
    }

    // The logit factor goes into the lines' factors, or without those into the keys' scales.
    __aicore__ inline void receive(const Lane& lane, const FloatQueries& float_queries) {
        const bool per_key = problem_.key_scale.per_token != 0;
        const bool per_value = problem_.value_scale.per_token != 0;
        const int32_t count = lane.key_count();
        const int32_t lines = arguments_.plan.lines(lane.block());
        const auto place = static_cast<int32_t>(lane.block().key_head - first_head(lane.block()));
        inbox_.await();
        vector_barrier();
        if (needs_queries(lane)) compact(of_queries, inbox_.bytes[kQueryBlocks], lines, 0);
        if (per_key) compact(of_keys, inbox_.bytes, count, place);
        if (per_value) compact(of_values, inbox_.bytes[kValueBlocks], count, place);
        inbox_.release();
        vector_barrier();
        if (lane.starts_piece() && has_line_factors()) make_line_factors(lane, float_queries);
        if (per_key && !has_line_factors()) AscendC::Muls(of_keys, of_keys, arguments_.tiling.logit_factor, count);
        if (per_key || per_value) inspect(count);
    }

    // Whether fp16 holds all of the step's value scales, once their total has been scaled to its range.
    __aicore__ inline bool values_are_alike() const {
        return !has_unsound_keys_ && least_value_ >= kLeastScale && least_value_ * kWidestRatio >= values_total_;
    }
    __aicore__ inline float values_total() const { return values_total_; }

    // Takes the logit of a key whose scale is no use to infinity, and so its line to NaN. One that is hidden, by -inf
    // or by the lowest float, goes to -inf.
    __aicore__ inline void spoil_lines(const Matrix& logits) const {
        if (!has_unsound_keys_) return;
        logits.by_column<Op::kAdd>(unsound_keys_);
        AscendC::Adds(partial_, unsound_keys_, 1.0F, logits.columns);
        logits.by_column<Op::kMul>(partial_);
    }

    LocalTensor<float> of_queries;
    LocalTensor<float> of_keys;
    LocalTensor<float> of_values;
    AbsentKeys absent;

private:
    static constexpr int32_t kValueBlocks = kGatherBytes;
    static constexpr int32_t kQueryBlocks = 2 * kGatherBytes;
    static constexpr float kLargestKeyScale = 0x1p100F;  // Leaves room for the largest score.
    static constexpr float kLeastScale = 0x1p-100F;
    static constexpr float kWidestRatio = 0x1p20F;

    __aicore__ inline void request_listed(const Lane& lane, int64_t round) const {
        int32_t start = 2 * arguments_.plan.tiling.pitch;
        for (int32_t part = 0; part < 2; ++part) {
            if ((part == 0 ? problem_.key_scale : problem_.value_scale).per_token == 0) continue;
            AscendC::DataCopy(inbox_.bytes[part * kValueBlocks],
                              global_tensor<uint8_t>(arguments_.gathered(lane, round, start)),
                              lane.key_count() * kBlockBytes);
            start += kBlockBytes;
        }
    }

    __aicore__ inline void request_dense(const Lane& lane) {
        const int32_t count = lane.key_count();
        const int64_t heads = problem_.key_heads;
        const int64_t span = span_of(lane.block());
        const int64_t head = first_head(lane.block());
        absent.begin();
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
    }

    __aicore__ inline bool needs_queries(const Lane& lane) const {
        return lane.starts_piece() && problem_.query_scale.per_token != 0;
    }

    // Scattered words waste HBM's bandwidth, and whole blocks waste L2's, which serves all but the first reader.
    __aicore__ inline int64_t span_of(const Block& block) const {
        const bool has_one_reader = block.request.query_length <= arguments_.plan.tiling.work.block_rows;
        return has_one_reader && !arguments_.plan.gathers ? smaller<int64_t>(problem_.key_heads, kFloatsPerBlock) : 1;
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

    __aicore__ inline void make_line_factors(const Lane& lane, const FloatQueries& float_queries) const {
        const int32_t lines = arguments_.plan.lines(lane.block());
        if (problem_.query_scale.per_token == 0) {
            AscendC::Muls(of_queries, float_queries.factors(lane), arguments_.tiling.logit_factor, lines);
            return;
        }
        // An infinite scale becomes NaN, or it would hide the keys whose scores are negative.
        AscendC::Axpy(of_queries, of_queries, 0.0F, lines);
        vector_barrier();
        AscendC::Muls(of_queries, of_queries, arguments_.tiling.logit_factor, lines);
        if (problem_.float_scores == 0) return;
        vector_barrier();
        AscendC::Mul(of_queries, of_queries, float_queries.factors(lane), lines);
    }

    // Two totals and a minimum tell whether the step has any scale that needs care.
    __aicore__ inline void inspect(int32_t count) {
        constexpr int32_t kRepeats = kKeyTile / kFloatLanes;
        static_assert(kRepeats == kFloatsPerBlock);
        const LocalTensor<float> minima = partial_[2 * kFloatLanes];
        const LocalTensor<float> results = partial_[3 * kFloatLanes];
        if (count < kKeyTile) {
            if (problem_.key_scale.per_token != 0) fill_range(of_keys, count, kKeyTile, 0.0F);
            if (problem_.value_scale.per_token != 0) fill_range(of_values, count, kKeyTile, 0.0F);
        }
        vector_barrier();
        AscendC::BlockReduceSum(partial_, of_keys, 2 * kRepeats, kFloatLanes, 1, 1, 8);
        AscendC::BlockReduceMin(minima, of_values, kRepeats, kFloatLanes, 1, 1, 8);
        vector_barrier();
        AscendC::WholeReduceSum(results, partial_, kFloatLanes, 2, 1, 1, 8);
        AscendC::WholeReduceMin(results[kFloatsPerBlock], minima, kFloatLanes, 1, 1, 1, 8,
                                AscendC::ReduceOrder::ORDER_ONLY_VALUE);
        order_pipes<HardEvent::V_S>();
        values_total_ = results.GetValue(1);
        least_value_ = results.GetValue(kFloatsPerBlock);
        has_unsound_keys_ = !are_sound(results.GetValue(0), values_total_) || least_value_ < 0.0F;
        if (has_unsound_keys_) set_unsound_keys_aside(round_up(count, kFloatLanes));
        order_pipes<HardEvent::S_V>();
    }

    __aicore__ inline static bool are_sound(float of_key, float of_value) {
        return of_key >= -kLargestKeyScale && of_key <= kLargestKeyScale && of_value >= 0.0F &&
               of_value <= kLargestFloat;
    }

    // Such a key must not affect the lines that cannot see it, so its scales become 0.
    __aicore__ inline void set_unsound_keys_aside(int32_t count) const {
        for (int32_t key = 0; key < count; ++key) {
            const bool is_sound = are_sound(of_keys.GetValue(key), of_values.GetValue(key));
            unsound_keys_.SetValue(key, is_sound ? 0.0F : kLargestKeyScale);
            if (is_sound) continue;
            of_keys.SetValue(key, 0.0F);
            of_values.SetValue(key, 0.0F);
        }
    }

    LocalTensor<float> unsound_keys_;  // A huge number for each, else 0.
    LocalTensor<float> partial_;
    bool has_unsound_keys_ = false;
    float values_total_ = 0.0F;
    float least_value_ = 0.0F;
    const Arguments& arguments_;
    const AttentionProblem& problem_;
    KeySource keys_;
    Inbox& inbox_;
};

}  // namespace aa::int8_flash_attention
