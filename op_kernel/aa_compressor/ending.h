// From a pooled entry to a row of the result: RMSNorm, rope and rounding.
#pragma once

#include "../common/broadcast.h"
#include "../common/convert.h"
#include "vector_memory.h"

namespace aa::aa_compressor {

class Ending {
public:
    __aicore__ inline Ending(const Arguments& arguments, VectorMemory& memory)
        : arguments_(arguments), problem_(arguments.tiling.problem), memory_(memory) {
        const int32_t pairs = problem_.rope_width / 2;
        for (int32_t i = 0; i < problem_.rope_width; ++i) {
            const bool is_first = problem_.is_interleaved ? i % 2 == 0 : i < pairs;
            const int32_t distance = problem_.is_interleaved ? 1 : pairs;
            own_offsets().SetValue(i, (plain_width() + i) * sizeof(float));
            partner_offsets().SetValue(i, (plain_width() + i + (is_first ? distance : -distance)) * sizeof(float));
            signs().SetValue(i, is_first ? -1.0F : 1.0F);
        }
        order_pipes<HardEvent::S_V>();

        const Bytes stored = memory_.begin_load().ReinterpretCast<uint8_t>();
        one_row(problem_.norm_element, problem_.width).load(stored, arguments_.norm_weight, 0);
        memory_.begin_compute();
        widen(weights(), stored, problem_.norm_element, problem_.width);
        memory_.begin_store();
        memory_.end_store();
    }

    __aicore__ inline void write_entry(int64_t row) {
        const LocalTensor<float> arrival = memory_.begin_load();
        const LocalTensor<float> entry = line(arrival, 0);
        const Bytes cosines = line(arrival, 1).ReinterpretCast<uint8_t>();
        const Bytes sines = line(arrival, 2).ReinterpretCast<uint8_t>();
        AscendC::DataCopy(entry, arguments_.pooled(row), problem_.width);
        const RowCopy angles = one_row(problem_.rope_element, problem_.rope_width);
        angles.load(cosines, arguments_.rope_cos, row * problem_.rope_width);
        angles.load(sines, arguments_.rope_sin, row * problem_.rope_width);

        const LocalTensor<float> departure = memory_.begin_compute();
        const Bytes plain = line(departure, 0).ReinterpretCast<uint8_t>();
        const Bytes rotated = line(departure, 1).ReinterpretCast<uint8_t>();
        normalise(entry, line(arrival, 3));
        from_float(plain, entry, problem_.element, problem_.width);
        from_float(rotated, rotate(entry, cosines, sines, line(arrival, 5)), problem_.element, problem_.rope_width);

        // Apart, because the rotated channels need not start on a block.
        memory_.begin_store();
        const int64_t first = row * problem_.width;
        if (plain_width() > 0) one_row(problem_.element, plain_width()).store(arguments_.result, first, plain);
        one_row(problem_.element, problem_.rope_width).store(arguments_.result, first + plain_width(), rotated);
        memory_.end_store();
    }

    __aicore__ inline void write_padding(int64_t row) {
        memory_.begin_load();
        const LocalTensor<float> zeros = memory_.begin_compute();
        AscendC::Duplicate(zeros, 0.0F, problem_.width);
        memory_.begin_store();
        one_row(problem_.element, problem_.width)
            .store(arguments_.result, row * problem_.width, zeros.ReinterpretCast<uint8_t>());
        memory_.end_store();
    }

private:
    using Constants = VectorMemory::Constants;

    __aicore__ inline static LocalTensor<float> weights() { return Constants::at(0); }
    __aicore__ inline static LocalTensor<float> signs() { return Constants::at(1); }
    __aicore__ inline static LocalTensor<uint32_t> own_offsets() {
        return Constants::at(2).ReinterpretCast<uint32_t>();
    }
    __aicore__ inline static LocalTensor<uint32_t> partner_offsets() {
        return Constants::at(3).ReinterpretCast<uint32_t>();
    }

    __aicore__ inline static LocalTensor<float> line(const LocalTensor<float>& lines, int32_t index) {
        return lines[index * kMaxEntryWidth];
    }
    __aicore__ inline static RowCopy one_row(Element element, int32_t count) {
        return {size_of(element), 1, count, count, round_up(count * size_of(element), kBlockBytes)};
    }
    __aicore__ inline static void widen(const LocalTensor<float>& target, const Bytes& source, Element element,
                                        int32_t count) {
        to_float(target, source, element, count, target.ReinterpretCast<half>());
    }

    __aicore__ inline int32_t plain_width() const { return problem_.width - problem_.rope_width; }

    // Takes two lines of scratch.
    __aicore__ inline void normalise(const LocalTensor<float>& entry, const LocalTensor<float>& scratch) const {
        const LocalTensor<float> total = line(scratch, 1);
        const int32_t repeats = ceil_div(problem_.width, kFloatLanes);
        AscendC::Mul(scratch, entry, entry, problem_.width);
        fill_range(scratch, problem_.width, repeats * kFloatLanes, 0.0F);
        fold_rows<Fold::kSum>(scratch, repeats, kFloatLanes);
        vector_barrier();
        AscendC::WholeReduceSum(total, scratch, kFloatLanes, 1, 1, 1, kFloatLanes / kFloatsPerBlock);
        vector_barrier();
        AscendC::Muls(total, total, arguments_.tiling.mean_factor, 1);
        vector_barrier();
        AscendC::Adds(total, total, problem_.epsilon, 1);
        vector_barrier();
        AscendC::Sqrt(total, total, 1);
        spread_over_blocks(scratch, total, 1);
        // As rows of one repeat that share a divisor, the entry takes a single instruction.
        Matrix{entry, repeats, kFloatLanes, kFloatLanes}.by_row<Op::kDiv>(scratch, 0);
        vector_barrier();
        AscendC::Mul(entry, entry, weights(), problem_.width);
    }

    // Takes four lines of scratch, and returns the first.
    __aicore__ inline LocalTensor<float> rotate(const LocalTensor<float>& entry, const Bytes& cosines,
                                                const Bytes& sines, const LocalTensor<float>& scratch) const {
        const int32_t count = problem_.rope_width;
        const LocalTensor<float> own = line(scratch, 0);
        const LocalTensor<float> partners = line(scratch, 1);
        const LocalTensor<float> own_factors = line(scratch, 2);
        const LocalTensor<float> partner_factors = line(scratch, 3);
        AscendC::Gather(own, entry, own_offsets(), 0, count);
        AscendC::Gather(partners, entry, partner_offsets(), 0, count);
        widen(own_factors, cosines, problem_.rope_element, count);
        widen(partner_factors, sines, problem_.rope_element, count);
        AscendC::Mul(own, own, own_factors, count);
        AscendC::Mul(partners, partners, signs(), count);
        vector_barrier();
        AscendC::MulAddDst(own, partners, partner_factors, count);
        return own;
    }

    const Arguments& arguments_;
    const CompressorProblem& problem_;
    VectorMemory& memory_;
};

}  // namespace aa::aa_compressor
