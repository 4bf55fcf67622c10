// Brings queries that are not plain int8 into the form that the cube multiplies by widened keys. Each line takes the
// keys' channel scales, is scaled to suit fp16, and is split into two terms, which between them have 22 bits.
#pragma once

#include "../common/flash/vector_memory.h"
#include "arguments.h"

namespace aa::int8_flash_attention {

class FloatQueries {
public:
    __aicore__ inline FloatQueries(const Arguments& arguments, const Scratch& scratch)
        : arguments_(arguments),
          problem_(arguments.tiling.problem),
          scratch_(scratch),
          depth_(arguments.tiling.core.depth) {}

    __aicore__ inline void prepare(const Lane& lane) const {
        const int32_t lines = arguments_.plan.lines(lane.block());
        for (int32_t line = 0; line < lines; line += kQueriesAtOnce) {
            const Matrix queries{at(kFactorFloats + depth_), smaller(kQueriesAtOnce, lines - line), depth_, depth_};
            const LocalTensor<float> spare = at(kFactorFloats + (1 + kQueriesAtOnce) * depth_);
            const LocalTensor<half> terms = spare.ReinterpretCast<half>();
            load(queries, spare.ReinterpretCast<uint8_t>(), lane.block(), line);
            normalise(queries, spare, factors(lane)[line]);
            split(queries, terms);
            order_pipes<HardEvent::V_MTE3>();
            const auto blocks = static_cast<uint16_t>(depth_ * sizeof(half) / kBlockBytes);
            for (int32_t term = 0; term < 2; ++term) {
                AscendC::DataCopy(arguments_.float_queries(lane)[(2 * line + term) * depth_],
                                  terms[term * queries.rows * depth_],
                                  AscendC::DataCopyParams(queries.rows, blocks, 0, blocks));
            }
        }
    }

    // What undoes each line's scaling.
    __aicore__ inline LocalTensor<float> factors(const Lane& lane) const {
        return at(lane.piece() % kSlots * kMaxLines);
    }

private:
    static constexpr int32_t kFactorFloats = kSlots * kMaxLines;
    static constexpr float kLargestElement = 256.0F;
    static constexpr float kLeastPeak = 0x1p-100F;

    // The factors, the channel scales, and two buffers of kQueriesAtOnce lines.
    __aicore__ inline LocalTensor<float> at(int64_t first) const {
        return ub_tensor<float>(arguments_.tiling.memory.float_queries, arguments_.tiling.float_query_floats)[first];
    }

    __aicore__ inline void load(const Matrix& queries, const Bytes& raw, const Block& block, int32_t first_line) const {
        const LineRuns runs = arguments_.plan.line_runs(block);
        const LocalTensor<float> channels = at(kFactorFloats);
        const int32_t size = size_of(problem_.query);
        const int32_t pitch = round_up(depth_ * size, kBlockBytes);
        order_pipes<HardEvent::MTE3_MTE2>();
        if (problem_.key_scale.per_channel != 0 && first_line == 0) {
            arguments_.load_channels(channels, arguments_.key_channel_scale, block.key_head);
        }
        for (int32_t line = 0; line < queries.rows; ++line) {
            RowCopy{size, 1, depth_, 0, pitch}.load(raw[line * pitch], arguments_.query,
                                                    runs.head_of(first_line + line) * depth_);
        }
        order_pipes<HardEvent::MTE2_V>();
        // A row of int8 may end in the middle of a block.
        const int32_t at_once = pitch == depth_ * size ? queries.rows : 1;
        const LocalTensor<half> halves = raw[kQueriesAtOnce * pitch].ReinterpretCast<half>();
        for (int32_t line = 0; line < queries.rows; line += at_once) {
            to_float(queries.data[line * depth_], raw[line * pitch], problem_.query, at_once * depth_, halves);
        }
        if (problem_.key_scale.per_channel != 0) queries.by_column<Op::kMul>(channels);
    }

    // An infinity becomes NaN here.
    __aicore__ inline void normalise(const Matrix& queries, const LocalTensor<float>& spare,
                                     const LocalTensor<float>& factors) const {
        const Matrix sizes{spare, queries.rows, depth_, depth_};
        const auto pitch = static_cast<uint8_t>(depth_ / kFloatsPerBlock);
        vector_barrier();
        AscendC::Abs(sizes.data, queries.data, queries.rows * depth_);
        for (int32_t group = 1; group < sizes.groups(); ++group) {
            vector_barrier();
            AscendC::Max(sizes.data, sizes.data, sizes.group(group), sizes.lanes(group), sizes.rows,
                         sizes.strides(1, pitch));
        }
        vector_barrier();
        AscendC::WholeReduceMax(factors, sizes.data, sizes.lanes(0), sizes.rows, 1, 1, pitch,
                                AscendC::ReduceOrder::ORDER_ONLY_VALUE);
        vector_barrier();
        AscendC::Maxs(factors, factors, kLeastPeak, queries.rows);
        vector_barrier();
        AscendC::Muls(factors, factors, 1.0F / kLargestElement, queries.rows);
        spread_over_blocks(scratch_.spread, factors, queries.rows);
        queries.by_row<Op::kDiv>(scratch_.spread);
    }

    __aicore__ inline void split(const Matrix& queries, const LocalTensor<half>& terms) const {
        const int32_t count = queries.rows * depth_;
        vector_barrier();
        AscendC::Cast(terms, queries.data, AscendC::RoundMode::CAST_RINT, count);
        vector_barrier();
        AscendC::Axpy(queries.data, terms, static_cast<half>(-1.0F), count);
        vector_barrier();
        AscendC::Cast(terms[count], queries.data, AscendC::RoundMode::CAST_RINT, count);
    }

    const Arguments& arguments_;
    const AttentionProblem& problem_;
    const Scratch& scratch_;
    int32_t depth_;
};

}  // namespace aa::int8_flash_attention
