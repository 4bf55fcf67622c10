// Adds each beam's features to its parent's sum, and divides by the step. The cores take tiles in turn.
#include "../common/convert.h"
#include "kernel_operator.h"
#include "uniform_causal_attention_tiling.h"

namespace aa::uniform_causal_attention {

struct Tensors {
    GM_ADDR features;
    GM_ADDR state;
    GM_ADDR step;
    GM_ADDR selected_beams;
    GM_ADDR out;
    GM_ADDR new_state;
};

class RunningMean {
public:
    __aicore__ inline RunningMean(const Tensors& tensors, const UniformCausalAttentionTiling& tiling)
        : tensors_(tensors),
          tiling_(tiling),
          problem_(tiling.problem),
          step_(larger(global_tensor<int32_t>(tensors.step).GetValue(0), 1)) {}

    __aicore__ inline void run() {
        const int64_t across = ceil_div<int64_t>(problem_.width, tiling_.tile_columns);
        const int64_t tiles = across * ceil_div<int64_t>(problem_.beams, tiling_.tile_rows);
        for (int64_t tile = AscendC::GetBlockIdx(); tile < tiles; tile += AscendC::GetBlockNum()) {
            beam_ = tile / across * tiling_.tile_rows;
            column_ = tile % across * tiling_.tile_columns;
            rows_ = smaller<int64_t>(tiling_.tile_rows, problem_.beams - beam_);
            load();
            compute();
            store();
        }
        arrivals_.drain();
        departures_.drain();
    }

private:
    // A buffer holds a tile of sums, then a tile of features or of output.
    static constexpr uint32_t kTileBytes = kTileElements * sizeof(float);
    static constexpr uint32_t kBufferBytes = 2 * kTileBytes;
    static constexpr uint32_t kArrivals = 0;
    static constexpr uint32_t kDepartures = kArrivals + 2 * kBufferBytes;
    static constexpr uint32_t kValues = kDepartures + 2 * kBufferBytes;
    static constexpr uint32_t kHalves = kValues + kTileBytes;
    static_assert(kHalves + kTileElements * sizeof(half) <= Chip::kUbBytes);

    __aicore__ inline static Bytes buffer(uint32_t first, int32_t index) {
        return ub_tensor<uint8_t>(first + index * kBufferBytes, kBufferBytes);
    }
    __aicore__ inline RowCopy copy(Element element, int32_t rows) const {
        return {size_of(element), rows,
                static_cast<int32_t>(smaller<int64_t>(tiling_.tile_columns, problem_.width - column_)), problem_.width,
                tiling_.tile_columns * size_of(element)};
    }
    __aicore__ inline int64_t start_of(int64_t beam) const { return beam * problem_.width + column_; }

    // -1 for a sum that starts from zero: at step 1, and for a beam that does not exist.
    __aicore__ inline int32_t parent_of(int32_t row) const {
        if (step_ == 1) return -1;
        const int32_t parent = global_tensor<int32_t>(tensors_.selected_beams).GetValue(beam_ + row);
        return parent >= 0 && parent < problem_.beams ? parent : -1;
    }

    __aicore__ inline void load() {
        const Bytes tile = buffer(kArrivals, arrivals_.begin_fill());
        copy(problem_.element, rows_).load(tile[kTileBytes], tensors_.features, start_of(beam_));
        const RowCopy one_sum = copy(Element::kFloat, 1);
        orphans_ = 0;
        for (int32_t row = 0; row < rows_; ++row) {
            const int32_t parent = parent_of(row);
            if (parent < 0) {
                orphans_ |= uint64_t{1} << row;
            } else {
                one_sum.load(tile[row * one_sum.ub_pitch_bytes], tensors_.state, start_of(parent));
            }
        }
        arrivals_.end_fill();
    }

    __aicore__ inline void compute() {
        const int32_t count = rows_ * tiling_.tile_columns;
        const LocalTensor<float> values = ub_tensor<float>(kValues, kTileElements);
        const Bytes input = buffer(kArrivals, arrivals_.begin_use());
        const LocalTensor<float> previous = input.ReinterpretCast<float>();
        static_assert(kTileElements / kFloatLanes <= 64, "a tile's rows are the bits of one word");
        for (int32_t row = 0; row < rows_; ++row) {
            if ((orphans_ >> row & 1U) == 0) continue;
            AscendC::Duplicate(previous[row * tiling_.tile_columns], 0.0F, tiling_.tile_columns);
        }
        to_float(values, input[kTileBytes], problem_.element, count, ub_tensor<half>(kHalves, kTileElements));
        if (problem_.element == Element::kUint8) dequantize(values, count);

        const Bytes result = buffer(kDepartures, departures_.begin_fill());
        const LocalTensor<float> sums = result.ReinterpretCast<float>();
        vector_barrier();
        AscendC::Add(sums, previous, values, count);
        arrivals_.end_use();
        vector_barrier();
        AscendC::Muls(values, sums, 1.0F / (problem_.output_scale * static_cast<float>(step_)), count);
        if (problem_.element == Element::kUint8) {
            quantize(result[kTileBytes], values, count);
        } else {
            from_float(result[kTileBytes], values, problem_.element, count);
        }
        departures_.end_fill();
    }

    __aicore__ inline void dequantize(const LocalTensor<float>& values, int32_t count) const {
        vector_barrier();
        AscendC::Adds(values, values, -problem_.input_zero_point, count);
        vector_barrier();
        AscendC::Muls(values, values, problem_.input_scale, count);
    }

    // The last cast saturates.
    __aicore__ inline void quantize(const Bytes& target, const LocalTensor<float>& values, int32_t count) const {
        const LocalTensor<half> halves = ub_tensor<half>(kHalves, kTileElements);
        vector_barrier();
        AscendC::Cast(target.ReinterpretCast<int16_t>(), values, AscendC::RoundMode::CAST_ROUND, count);
        vector_barrier();
        AscendC::Cast(halves, target.ReinterpretCast<int16_t>(), AscendC::RoundMode::CAST_RINT, count);
        vector_barrier();
        AscendC::Adds(halves, halves, static_cast<half>(problem_.output_zero_point), count);
        vector_barrier();
        AscendC::Cast(target, halves, AscendC::RoundMode::CAST_RINT, count);
    }

    __aicore__ inline void store() {
        const Bytes result = buffer(kDepartures, departures_.begin_use());
        copy(Element::kFloat, rows_).store(tensors_.new_state, start_of(beam_), result);
        copy(problem_.element, rows_).store(tensors_.out, start_of(beam_), result[kTileBytes]);
        departures_.end_use();
    }

    Tensors tensors_;
    const UniformCausalAttentionTiling& tiling_;
    const RunningMeanProblem& problem_;
    int32_t step_;
    int64_t beam_ = 0;
    int64_t column_ = 0;
    int32_t rows_ = 0;
    uint64_t orphans_ = 0;  // The tile's rows that have no parent.
    IntoUb<2> arrivals_{0};
    OutOfUb<2> departures_{0};
};

}  // namespace aa::uniform_causal_attention

extern "C" __global__ __aicore__ void uniform_causal_attention(GM_ADDR features, GM_ADDR state, GM_ADDR step,
                                                               GM_ADDR selected_beams, GM_ADDR out, GM_ADDR new_state,
                                                               [[maybe_unused]] GM_ADDR workspace, GM_ADDR tiling) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
    REGISTER_TILING_DEFAULT(UniformCausalAttentionTiling);
    GET_TILING_DATA(tiling_data, tiling);
    AscendC::InitSocState();
    aa::uniform_causal_attention::RunningMean({features, state, step, selected_beams, out, new_state}, tiling_data)
        .run();
    AscendC::PipeBarrier<PIPE_ALL>();
}
