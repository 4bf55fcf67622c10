// How the Matmul object computes one tile on a cube core.
#pragma once

#include "../cube.h"
#include "../fixpipe.h"
#include "workbench.h"

namespace ascendsim {

// An operand in global memory. Its lines are the rows of A, or the columns of B.
struct MatmulOperand {
    Address at;
    int64_t bits = 16;  // Of an element.
    bool is_nz = false;
    bool lines_are_rows = true;  // As it is stored.
    bool is_one_share = false;   // It holds one core's part, in rows of whole blocks, and not the original shape.
    int64_t stored_rows = 0;
    int64_t stored_columns = 0;

    int64_t block() const { return kBlockBytes * 8 / bits; }
    // The side of the squares that a load can transpose.
    int64_t square() const { return block() > 16 ? block() : 16; }
    int64_t padded(int64_t lines) const { return whole(lines, lines_are_rows ? 16 : square()); }
};

struct Span {
    int64_t first;
    int64_t count;
};

// One product in a sum.
struct MatmulTerm {
    MatmulOperand a;
    MatmulOperand b;
    int64_t depth;
    Address bias;
};

class MatmulTiles {
    using P = AscendC::TPosition;

public:
    // The depth in one step fills half of L0A or L0B at most.
    void multiply(const Call& call, const MatmulTerm& term, Span rows, Span columns, DType sum_type, bool adds) {
        const auto& [a, b, depth, bias] = term;
        if (!is_ready_) allocate(call);
        m_ = a.padded(rows.count);
        const int64_t n = b.padded(columns.count);
        const int64_t step = smaller(kL0Bytes * 8 / a.bits / (m_ > n ? m_ : n), kDeepest) / a.square() * a.square();
        if (step == 0 || m_ * n * 4 > memory_bytes(Memory::kL0c)) reject(call, "baseM and baseN are too large for L0");
        if (!adds) sums_ = l0c_.AllocTensor<uint8_t>();
        for (int64_t first = 0; first < depth; first += step) {
            const Span part{first, smaller(step, depth - first)};
            const bool has_bias = first == 0 && !adds && bias.memory != Memory::kNone;
            auto left = load(call, a, rows, part, l1_a_, l0a_);
            auto right = load(call, b, columns, part, l1_b_, l0b_);
            AscendC::LocalTensor<uint8_t> table;
            if (has_bias) table = load_bias(call, bias, columns);
            if (first > 0 || adds) barrier(call, Pipe::kCube);
            ascendsim::multiply(
                call, {typed(sums_, sum_type), typed(left, a.at.type), typed(right, b.at.type),
                       has_bias ? typed(table, sum_type) : Address{}, m_, n, part.count, first > 0 || adds || has_bias,
                       false, !a.lines_are_rows && kChip.obeys_k_direction_align, 0});
            l0a_.FreeTensor(left);
            l0b_.FreeTensor(right);
            if (has_bias) bias_table_.FreeTensor(table);
        }
    }

    // Fills in the source, and copies the tile out.
    void copy_out(const Call& call, CopyOut copy, DType sum_type, const Address& scales) {
        l0c_.EnQue(sums_);
        sums_ = l0c_.DeQue<uint8_t>();
        copy.src = typed(sums_, sum_type);
        copy.src_rows = m_;
        if (scales.memory == Memory::kNone) {
            run_fixpipe(call, copy);
        } else {
            auto staged = stage_row(call, scales, copy.n * 8);
            order_pipes<AscendC::HardEvent::MTE2_FIX>(call.site);
            run_fixpipe(call, copy, typed(staged, DType::kUint64));
            order_pipes<AscendC::HardEvent::FIX_MTE2>(call.site);
            l1_row_.FreeTensor(staged);
        }
        l0c_.FreeTensor(sums_);
    }

private:
    static constexpr int64_t kL0Bytes = 32 << 10;
    static constexpr int64_t kDeepest = 4095;

    static Address typed(const AscendC::LocalTensor<uint8_t>& tensor, DType type) {
        Address address = at(tensor);
        address.type = type;
        return address;
    }

    void allocate(const Call& call) {
        AscendC::TPipe& pipe = *GetTPipePtr(call.site);
        pipe.InitBuffer(l1_a_, 2, kL0Bytes);
        pipe.InitBuffer(l1_b_, 2, kL0Bytes);
        pipe.InitBuffer(l1_row_, 1, 8 << 10);
        pipe.InitBuffer(l0a_, 2, kL0Bytes);
        pipe.InitBuffer(l0b_, 2, kL0Bytes);
        pipe.InitBuffer(l0c_, 1, memory_bytes(Memory::kL0c));
        pipe.InitBuffer(bias_table_, 1, memory_bytes(Memory::kBias));
        is_ready_ = true;
    }

    template <typename InL1, typename InL0>
    static AscendC::LocalTensor<uint8_t> load(const Call& call, const MatmulOperand& operand, Span lines, Span depth,
                                              InL1& in_l1, InL0& in_l0) {
        const Span rows = operand.lines_are_rows ? lines : depth;
        const Span columns = operand.lines_are_rows ? depth : lines;
        const int64_t block = operand.block();
        const int64_t strip = operand.padded(rows.count) * kBlockBytes;
        auto staged = in_l1.template AllocTensor<uint8_t>();
        Address from = operand.at;
        if (operand.is_nz) {
            const int64_t stored_strip = whole(operand.stored_rows, 16) * kBlockBytes;
            from.offset += columns.first / block * stored_strip + rows.first * kBlockBytes;
            copy_rows(call, typed(staged, from.type), from,
                      {whole(columns.count, block) / block, rows.count * kBlockBytes, strip, stored_strip});
        } else {
            from.offset += (rows.first * operand.stored_columns + columns.first) * operand.bits / 8;
            copy_nd_to_nz(call, typed(staged, from.type), from,
                          {rows.count, columns.count * operand.bits / 8, 0, operand.stored_columns * operand.bits / 8},
                          {kBlockBytes, strip});
        }
        in_l1.EnQue(staged);
        staged = in_l1.template DeQue<uint8_t>();

        auto loaded = in_l0.template AllocTensor<uint8_t>();
        const int64_t line_fractals = operand.padded(lines.count) / 16;
        const int64_t depth_fractals = whole(depth.count, operand.lines_are_rows ? block : operand.square()) / block;
        const bool is_zz = at(loaded).memory == Memory::kL0a && !kChip.l0a_is_nz;
        const int64_t line_step = (is_zz ? depth_fractals : 1) * kFractalBytes;
        const int64_t depth_step = (is_zz ? 1 : line_fractals) * kFractalBytes;
        FractalGrid grid{line_fractals, depth_fractals, line_step, depth_step, kFractalBytes, strip, false};
        if (!operand.lines_are_rows) {
            const int64_t high = operand.square() / 16;
            const int64_t wide = operand.square() / block;
            grid = {depth_fractals / wide,
                    line_fractals / high,
                    wide * depth_step,
                    high * line_step,
                    high * kFractalBytes,
                    wide * strip,
                    true,
                    wide == 2 ? depth_step : line_step,
                    wide == 2 ? strip : kFractalBytes};
        }
        load_fractals(call, typed(loaded, from.type), typed(staged, from.type), grid);
        in_l1.FreeTensor(staged);
        in_l0.EnQue(loaded);
        return in_l0.template DeQue<uint8_t>();
    }

    AscendC::LocalTensor<uint8_t> stage_row(const Call& call, const Address& from, int64_t bytes) {
        const auto staged = l1_row_.AllocTensor<uint8_t>();
        copy_nd_to_nz(call, typed(staged, from.type), from, {1, bytes, 0, bytes}, {kBlockBytes, kBlockBytes});
        l1_row_.EnQue(staged);
        return l1_row_.DeQue<uint8_t>();
    }

    AscendC::LocalTensor<uint8_t> load_bias(const Call& call, Address bias, Span columns) {
        const int64_t element = element_bytes(bias.type);
        bias.offset += columns.first * element;
        auto staged = stage_row(call, bias, columns.count * element);
        const auto table = bias_table_.AllocTensor<uint8_t>();
        copy_rows(call, typed(table, element == 2 ? DType::kFloat : bias.type), typed(staged, bias.type),
                  {1, whole(columns.count, 16) * element, 0, 0});
        l1_row_.FreeTensor(staged);
        bias_table_.EnQue(table);
        return bias_table_.DeQue<uint8_t>();
    }

    AscendC::TQue<P::A1, 1> l1_a_;
    AscendC::TQue<P::B1, 1> l1_b_;
    AscendC::TQue<P::C1, 1> l1_row_;
    AscendC::TQue<P::A2, 1> l0a_;
    AscendC::TQue<P::B2, 1> l0b_;
    AscendC::TQue<P::C2, 1> bias_table_;
    AscendC::TQue<P::CO1, 1> l0c_;
    AscendC::LocalTensor<uint8_t> sums_;
    int64_t m_ = 0;
    bool is_ready_ = false;
};

}  // namespace ascendsim
