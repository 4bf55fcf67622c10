// A vector core gathers its half of a step's keys, a round later weighs their scores, and after one more adds their
// gradients to the sums.
#pragma once

#include "../gradients/key_gather.h"
#include "../padding.h"
#include "deltas.h"
#include "picks.h"

namespace aa::attention_grad {

class VectorCore {
public:
    __aicore__ inline explicit VectorCore(const Arguments& arguments)
        : arguments_(arguments),
          tiling_(arguments.tiling),
          problem_(tiling_.problem),
          worker_(AscendC::GetBlockIdx()),
          heads_(arguments.heads()),
          width_(arguments.width()),
          rope_width_(problem_.depth - width_),
          staging_(tiling_.staging, kStagingBytes),
          gather_(tiling_.gathering, kGatherBytes),
          picks_(arguments, static_cast<int32_t>(worker_ % kVectorsPerCube)),
          sums_(tiling_.sums, arguments.workspace, staging_) {
        gather_.add_part(arguments.inputs.key, width_);
        if (rope_width_ > 0) gather_.add_part(arguments.inputs.key_rope, rope_width_);
        if (problem_.value_is_key == 0) gather_.add_part(arguments.inputs.value, width_);
        if (problem_.entry_rows > 0) gather_.continue_in(arguments.inputs.entries, problem_.key_rows);
    }

    __aicore__ inline void run() {
        sums_.clear();
        find_deltas(arguments_, staging_);
        meet_vector_cores();
        run_rounds();
        write_padding();
        meet_vector_cores();
        write_key_grads();
        picks_.finish();
        gather_.finish();
        staging_.finish();
    }

private:
    static constexpr int32_t kNarrow = 2;
    static constexpr int32_t kWide = sizeof(float);

    __aicore__ inline void run_rounds() {
        Steps steps(arguments_, worker_ / kVectorsPerCube);
        Step next = {};
        Step current = {};
        Step previous = {};
        for (int64_t round = -2; round <= tiling_.ordered_rounds || next.active || current.active || previous.active;
             ++round) {
            if (next.active) gather(next, round + 1);
            const Step later = steps.next();
            if (later.active) picks_.request(later);
            if (current.active) weigh(current, round);
            if (previous.active) Differentiated::await(round - 1);
            if (round > 0) sums_.add(round - 1, picks_.targets(round - 1), previous.active ? previous.half : 0);
            if (previous.active && previous.is_last() && !previous.is_first()) write_query_grads(previous);
            previous = current;
            current = next;
            next = later;
        }
    }

    __aicore__ inline void gather(const Step& step, int64_t round) {
        picks_.begin(step, round);
        gather_.run(picks_, step.half, arguments_.gathered(worker_, round), kHalfKeys);
        picks_.end();
        Gathered::post(round);
    }

    __aicore__ inline void weigh(const Step& step, int64_t round) {
        const int32_t lanes = tiling_.lanes;
        const RowCopy numbers{kWide, 1, heads_, heads_, heads_ * kWide};
        Scored::await(round);
        for (int32_t first = 0; first < step.half; first += kTileFloats / lanes) {
            const int32_t keys = smaller(kTileFloats / lanes, step.half - first);
            const LocalTensor<float> in = staging_.begin_load().ReinterpretCast<float>();
            const LocalTensor<float> lse = in[kAfterTiles];
            const LocalTensor<float> deltas = lse[kMaxIndexedGroup];
            numbers.load(lse.ReinterpretCast<uint8_t>(), arguments_.lse, step.group * heads_);
            numbers.load(deltas.ReinterpretCast<uint8_t>(), arguments_.delta, step.group * heads_);
            for (int32_t i = 0; i < 2; ++i) {
                AscendC::DataCopy(in[i * kSecondTile], arguments_.scores(worker_, round, i)[first * lanes],
                                  keys * lanes);
            }
            const Bytes out = staging_.begin_compute().out;
            find_weights({in, keys, lanes, lanes}, {in[kSecondTile], keys, lanes, lanes}, lse, deltas);
            for (int32_t i = 0; i < 2; ++i) {
                from_float(out[i * kTileFloats * kNarrow], in[i * kSecondTile], problem_.forward.element, keys * lanes);
            }
            staging_.begin_store();
            for (int32_t i = 0; i < 2; ++i) {
                AscendC::DataCopy(arguments_.weights<int16_t>(worker_, round, i)[first * lanes],
                                  out.ReinterpretCast<int16_t>()[i * kTileFloats], keys * lanes);
            }
            staging_.end_store();
        }
        Weighed::post(round);
    }

    // Turns the scores into probabilities, and the probabilities' gradients into those of the scores. An absent key
    // needs no mask: it is zeros, its own gradient is dropped, and the cap keeps its weights finite.
    __aicore__ inline void find_weights(const Matrix& scores, const Matrix& grads, const LocalTensor<float>& lse,
                                        const LocalTensor<float>& deltas) const {
        const int32_t count = scores.rows * scores.columns;
        AscendC::Muls(scores.data, scores.data, problem_.forward.scale, count);
        scores.by_column<Op::kSub>(lse);
        grads.by_column<Op::kSub>(deltas);
        AscendC::Mins(scores.data, scores.data, 0.0F, count);
        vector_barrier();
        AscendC::Exp(scores.data, scores.data, count);
        AscendC::Muls(grads.data, grads.data, problem_.forward.scale, count);
        vector_barrier();
        AscendC::Mul(grads.data, grads.data, scores.data, count);
    }

    // Each of the two takes half of the heads.
    __aicore__ inline void write_query_grads(const Step& step) {
        const int32_t first = worker_ % kVectorsPerCube == 0 ? 0 : heads_ / 2;
        const int32_t heads = worker_ % kVectorsPerCube == 0 ? heads_ / 2 : heads_ - first;
        const int64_t head = step.group * heads_ + first;
        Rows sums{arguments_.query_sums(worker_ / kVectorsPerCube, step.block), int64_t{first} * problem_.depth,
                  problem_.depth};
        const Element element = problem_.forward.element;
        staging_.narrow_rows({arguments_.grads.query, head * width_, width_}, sums, heads, width_, element);
        if (rope_width_ == 0) return;
        sums.first += width_;
        staging_.narrow_rows({arguments_.grads.query_rope, head * kRopeDim, kRopeDim}, sums, heads, kRopeDim, element);
    }

    __aicore__ inline void write_padding() {
        for (PaddingCursor padding(arguments_.requests(), worker_); padding.next();) {
            clear_group(arguments_.grads.query, padding.group, width_ * kNarrow);
            clear_group(arguments_.grads.query_rope, padding.group, rope_width_ * kNarrow);
            clear_group(arguments_.delta, padding.group, kWide);
        }
    }
    __aicore__ inline void clear_group(GM_ADDR tensor, int64_t group, int64_t head_bytes) {
        staging_.clear(tensor, group * heads_ * head_bytes, heads_ * head_bytes);
    }

    __aicore__ inline void write_key_grads() {
        const Operands& grads = arguments_.grads;
        const Element element = problem_.forward.element;
        const int64_t rows = problem_.key_rows;
        sums_.write(grads.key, 0, rows, 0, width_, element);
        if (rope_width_ > 0) sums_.write(grads.key_rope, 0, rows, width_, rope_width_, element);
        if (problem_.value_is_key == 0) sums_.write(grads.value, 0, rows, problem_.depth, width_, element);
        sums_.write(grads.entries, rows, problem_.entry_rows, 0, width_, element);
    }

    const Arguments& arguments_;
    const AttentionGradTiling& tiling_;
    const AttentionGradProblem& problem_;
    int64_t worker_;
    int32_t heads_;
    int32_t width_;
    int32_t rope_width_;
    Staging staging_;
    KeyGather gather_;
    Picks picks_;
    KeySums sums_;
};

}  // namespace aa::attention_grad
