// Vector arithmetic in which each operation waits for those before it.
#pragma once

#include "../broadcast.h"

namespace aa::kl {

using Vector = LocalTensor<float>;

struct Floats {
    Vector data;
    int32_t count;

    __aicore__ inline void fill(float value) const { AscendC::Duplicate(after_others(), value, count); }
    __aicore__ inline void assign(const Vector& other) const { AscendC::Adds(after_others(), other, 0.0F, count); }
    __aicore__ inline void assign_larger(const Vector& a, const Vector& b) const {
        AscendC::Max(after_others(), a, b, count);
    }
    __aicore__ inline void assign_at_least(const Vector& other, float least) const {
        AscendC::Maxs(after_others(), other, least, count);
    }
    __aicore__ inline void cap(float most) const { AscendC::Mins(after_others(), data, most, count); }
    __aicore__ inline void add(const Vector& other) const { AscendC::Add(after_others(), data, other, count); }
    __aicore__ inline void subtract(const Vector& other) const { AscendC::Sub(after_others(), data, other, count); }
    __aicore__ inline void multiply(const Vector& other) const { AscendC::Mul(after_others(), data, other, count); }
    __aicore__ inline void scale(float factor) const { AscendC::Muls(after_others(), data, factor, count); }
    __aicore__ inline void exponentiate() const { AscendC::Exp(after_others(), data, count); }
    __aicore__ inline void take_logarithm() const { AscendC::Ln(after_others(), data, count); }

    // For sums of exp(x - maximum), when the maxima rise to `raised`.
    __aicore__ inline void follow(const Vector& maxima, const Vector& raised) const {
        const Floats old{maxima, count};
        old.subtract(raised);
        old.exponentiate();
        multiply(maxima);
        old.assign(raised);
    }

    __aicore__ inline const Vector& after_others() const {
        vector_barrier();
        return data;
    }
};

// 64 keys for each head of some rows, so that one repeat of an instruction covers a line.
struct Tile : Floats {
    int32_t rows;
    int32_t heads;

    __aicore__ inline Tile(const Vector& tensor, int32_t row_count, int32_t head_count = 1)
        : Floats{tensor, row_count * head_count * kFloatLanes}, rows(row_count), heads(head_count) {}

    __aicore__ inline int32_t lines() const { return rows * heads; }
    __aicore__ inline Vector row(int32_t index) const { return data[index * heads * kFloatLanes]; }

    // `spread` has a block for each line.
    __aicore__ inline void subtract_by_line(const Vector& spread) const {
        AscendC::Sub(after_others(), data, spread, kFloatLanes, lines(), AscendC::BinaryRepeatParams(1, 1, 0, 8, 8, 1));
    }
    __aicore__ inline void assign_times_lines(const Vector& other, const Vector& spread) const {
        AscendC::Mul(after_others(), other, spread, kFloatLanes, lines(),
                     AscendC::BinaryRepeatParams(1, 1, 0, 8, 8, 1));
    }

    // `by_row` has 64 keys for each row.
    __aicore__ inline void assign_times_rows(const Tile& other, const Vector& by_row) const {
        after_others();
        for (int32_t i = 0; i < rows; ++i) {
            AscendC::Mul(row(i), other.row(i), by_row[i * kFloatLanes], kFloatLanes, heads,
                         AscendC::BinaryRepeatParams(1, 1, 1, 8, 8, 0));
        }
    }
    __aicore__ inline void add_heads_to(const Vector& by_row) const {
        after_others();
        for (int32_t i = 0; i < rows; ++i) {
            // With a repeat stride of 0, the second source may be the destination.
            AscendC::Add(by_row[i * kFloatLanes], row(i), by_row[i * kFloatLanes], kFloatLanes, heads,
                         AscendC::BinaryRepeatParams(1, 1, 1, 0, 8, 0));
        }
    }

    // One value for each line. Reducing blocks twice is faster than reducing whole repeats.
    template <bool kMaximum>
    __aicore__ inline void reduce(const Vector& result, const Vector& partial) const {
        reduce_blocks<kMaximum>(partial, data, lines());
        reduce_blocks<kMaximum>(result, partial, ceil_div(lines(), kFloatsPerBlock));
    }

private:
    template <bool kMaximum>
    __aicore__ inline void reduce_blocks(const Vector& target, const Vector& source, int32_t repeats) const {
        after_others();
        if constexpr (kMaximum) {
            AscendC::BlockReduceMax(target, source, repeats, kFloatLanes, 1, 1, 8);
        } else {
            AscendC::BlockReduceSum(target, source, repeats, kFloatLanes, 1, 1, 8);
        }
    }
};

}  // namespace aa::kl
