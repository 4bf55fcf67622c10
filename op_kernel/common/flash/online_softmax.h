// The parts of flash attention that do not depend on the data type: a tile of logits, and its statistics.
#pragma once

#include "../broadcast.h"
#include "../work_shape.h"

namespace aa::flash {

// Logits of a few lines, held as [group of 64 keys][line][64], so that most instructions cover the tile in one go.
class LogitTile {
public:
    // `spread` and `partial` are scratch of the sizes that plan_memory gives them.
    __aicore__ inline LogitTile(const LocalTensor<float>& data, int32_t lines, int32_t keys,
                                const LocalTensor<float>& spread, const LocalTensor<float>& partial)
        : matrix{data, lines, round_up(keys, kFloatLanes), kFloatLanes, lines * kFloatLanes},
          spread_(spread),
          partial_(partial) {}

    __aicore__ inline int32_t count() const { return matrix.rows * matrix.columns; }

    template <Op kOp>
    __aicore__ inline void by_line(const LocalTensor<float>& values) const {
        // One block a repeat, always in the half of the bank groups that the tile's own repeat leaves free.
        const bool same_half =
            (spread_.GetPhyAddr() - matrix.data.GetPhyAddr()) % (2 * kFloatLanes * sizeof(float)) == 0;
        const LocalTensor<float> spread = spread_[same_half ? kFloatLanes : 0];
        spread_over_blocks(spread, values, matrix.rows, 8);
        matrix.by_row<kOp>(spread, 8);
    }

    __aicore__ inline void scale(float factor) const {
        vector_barrier();
        AscendC::Muls(matrix.data, matrix.data, factor, count());
    }

    __aicore__ inline void exponentiate() const {
        vector_barrier();
        AscendC::Exp(matrix.data, matrix.data, count());
    }

    // Hides the lanes of the last group that lie past the keys, whatever they hold.
    __aicore__ inline void hide_from(int32_t keys) const { hide(0, matrix.rows, keys, matrix.columns); }

    // Hides the keys from `begin` to `end` from some lines.
    __aicore__ inline void hide(int32_t first_line, int32_t lines, int32_t begin, int32_t end) const {
        while (begin < end) {
            const int32_t count = smaller(end - begin, kFloatLanes - begin % kFloatLanes);
            uint64_t mask[2] = {~uint64_t{0} >> (kFloatLanes - count) << (begin % kFloatLanes), 0};
            vector_barrier();
            AscendC::Duplicate(matrix.group(begin / kFloatLanes)[first_line * kFloatLanes], -kInfinity, mask, lines, 1,
                               8);
            begin += count;
        }
    }

    // Hides from a line the keys whose bits are clear, whatever their logits are.
    __aicore__ inline void keep_only(int32_t line, const LocalTensor<uint8_t>& bits) const {
        const LocalTensor<float> logits = matrix.data[line * kFloatLanes];
        const auto step = static_cast<uint8_t>(matrix.group_step / kFloatsPerBlock);
        AscendC::Select(logits, bits, logits, -kInfinity, AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE, kFloatLanes,
                        matrix.groups(), AscendC::BinaryRepeatParams(1, 1, 1, step, step, step));
    }

    // Line i sees the keys before first_end + offsets[i], of which `least_end` is the least. `lanes` holds 0..63.
    __aicore__ inline void hide_later_keys(const LocalTensor<float>& offsets, int32_t first_end, int32_t least_end,
                                           const LocalTensor<float>& lanes) const {
        const int32_t floats = matrix.rows * kFloatLanes;
        spread_over_blocks(spread_, offsets, matrix.rows);
        for (int32_t group = larger(least_end, 0) / kFloatLanes; group < matrix.groups(); ++group) {
            // A cap of +inf where the key is seen, and of -inf where it is not.
            vector_barrier();
            AscendC::Sub(partial_, spread_, lanes, kFloatLanes, matrix.rows,
                         AscendC::BinaryRepeatParams(1, 0, 1, 8, 1, 0));
            vector_barrier();
            AscendC::Adds(partial_, partial_, static_cast<float>(first_end - group * kFloatLanes) - 0.5F, floats);
            vector_barrier();
            AscendC::Muls(partial_, partial_, kInfinity, floats);
            vector_barrier();
            AscendC::Min(matrix.group(group), matrix.group(group), partial_, floats);
        }
    }

    __aicore__ inline void find_maxima(const LocalTensor<float>& result, float least) const {
        reduce<true>(result, least);
    }
    __aicore__ inline void find_sums(const LocalTensor<float>& result) const { reduce<false>(result, 0.0F); }

    Matrix matrix;

private:
    // Reducing blocks runs at the full rate and reducing whole repeats at a seventh of it.
    template <bool kMaximum>
    __aicore__ inline static void reduce_blocks(const LocalTensor<float>& target, const LocalTensor<float>& source,
                                                int32_t repeats) {
        if constexpr (kMaximum) {
            AscendC::BlockReduceMax(target, source, repeats, kFloatLanes, 1, 1, 8);
        } else {
            AscendC::BlockReduceSum(target, source, repeats, kFloatLanes, 1, 1, 8);
        }
    }

    template <bool kMaximum>
    __aicore__ inline void reduce(const LocalTensor<float>& result, float start) const {
        const int32_t padded = round_up(matrix.rows, kFloatsPerBlock);
        const int32_t at_once = padded == matrix.rows ? matrix.groups() : 1;
        vector_barrier();
        for (int32_t group = 0; group < matrix.groups(); group += at_once) {
            reduce_blocks<kMaximum>(partial_[group * padded * kFloatsPerBlock], matrix.group(group),
                                    at_once * matrix.rows);
        }
        AscendC::Duplicate(result, start, matrix.rows);
        vector_barrier();
        reduce_blocks<kMaximum>(spread_, partial_, matrix.groups() * padded / kFloatsPerBlock);
        vector_barrier();
        // With a repeat stride of 0, the second source may be the destination.
        const AscendC::BinaryRepeatParams over_groups(1, 1, 1, 0, padded / kFloatsPerBlock, 0);
        if constexpr (kMaximum) {
            AscendC::Max(result, spread_, result, matrix.rows, matrix.groups(), over_groups);
        } else {
            AscendC::Add(result, spread_, result, matrix.rows, matrix.groups(), over_groups);
        }
    }

    LocalTensor<float> spread_;
    LocalTensor<float> partial_;
};

// For each line, an offset no less than the lowest float, and the sum of exp(logit - offset) over some of its keys.
struct Statistics {
    LocalTensor<float> maxima;
    LocalTensor<float> sums;

    __aicore__ inline Statistics from_line(int32_t line) const { return {maxima[line], sums[line]}; }

    __aicore__ inline void assign(const Statistics& other, int32_t lines) const {
        vector_barrier();
        AscendC::Adds(maxima, other.maxima, 0.0F, lines);
        AscendC::Adds(sums, other.sums, 0.0F, lines);
    }

    // Spoils the sums. A sum is at least 1, unless the line saw nothing and its values are 0.
    __aicore__ inline void divide_by_sums(const LocalTensor<float>& quotients, float dividend, int32_t lines) const {
        AscendC::Maxs(sums, sums, 1.0F, lines);
        AscendC::Duplicate(quotients, dividend, lines);
        vector_barrier();
        AscendC::Div(quotients, quotients, sums, lines);
    }

    // Takes in those of other keys, and gives the factors that bring each side's weighted values to the new offset.
    __aicore__ inline void merge(const Statistics& other, int32_t lines, const LocalTensor<float>& own_factors,
                                 const LocalTensor<float>& other_factors) const {
        vector_barrier();
        AscendC::Adds(own_factors, maxima, 0.0F, lines);
        vector_barrier();
        AscendC::Max(maxima, maxima, other.maxima, lines);
        vector_barrier();
        AscendC::Sub(own_factors, own_factors, maxima, lines);
        AscendC::Sub(other_factors, other.maxima, maxima, lines);
        vector_barrier();
        AscendC::Exp(own_factors, own_factors, lines);
        AscendC::Exp(other_factors, other_factors, lines);
        vector_barrier();
        AscendC::Mul(sums, sums, own_factors, lines);
        vector_barrier();
        AscendC::MulAddDst(sums, other.sums, other_factors, lines);
    }
};

// Turns logits into exp(logit - the line's maximum).
__aicore__ inline void exponentiate(const LogitTile& tile, const Statistics& statistics) {
    // A line that sees nothing must give exp(-inf), not exp(-inf + inf).
    tile.find_maxima(statistics.maxima, -kLargestFloat);
    tile.by_line<Op::kSub>(statistics.maxima);
    tile.exponentiate();
    tile.find_sums(statistics.sums);
}

// Which keys of a step are absent, learnt run by run.
class AbsentKeys {
public:
    __aicore__ inline explicit AbsentKeys(const LocalTensor<float>& bias, int32_t keys = kKeyTile, bool any = false)
        : bias_(bias), keys_(keys), any_(any) {}

    __aicore__ inline void begin() {
        any_ = false;
        present_until_ = 0;
    }
    __aicore__ inline void note_present(int32_t first, int32_t count) {
        mark(present_until_, first);
        present_until_ = first + count;
    }
    __aicore__ inline void end(int32_t count) { mark(present_until_, count); }

    __aicore__ inline bool any() const { return any_; }
    __aicore__ inline void hide(const Matrix& logits) const {
        if (any_) logits.by_column<Op::kAdd>(bias_);
    }

    // Fills the bias even if no key is absent.
    __aicore__ inline const LocalTensor<float>& bias() {
        if (!any_) {
            vector_barrier();
            AscendC::Duplicate(bias_, 0.0F, keys_);
            any_ = true;
        }
        return bias_;
    }

    __aicore__ inline void mark(int32_t begin, int32_t end) {
        if (begin == end) return;
        bias();
        vector_barrier();
        fill_range(bias_, begin, end, -kInfinity);
    }

private:
    LocalTensor<float> bias_;  // 0, or -inf for an absent key.
    int32_t keys_;
    bool any_;
    int32_t present_until_ = 0;
};

}  // namespace aa::flash
