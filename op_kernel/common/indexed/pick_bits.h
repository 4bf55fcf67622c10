// Turns a row's list into a bitmap of positions. The 910B's vector unit cannot scatter, so each word of the bitmap
// searches the sorted list for its picks instead.
#pragma once

#include "../sorted_pairs.h"
#include "tiling.h"

namespace aa::indexed {

using Words = LocalTensor<int32_t>;

constexpr int32_t kWordBits = 32;
constexpr int32_t kWordShift = 5;
constexpr int32_t kWordBytes = sizeof(int32_t);

__aicore__ inline LocalTensor<uint32_t> as_unsigned(const Words& words) { return words.ReinterpretCast<uint32_t>(); }
__aicore__ inline LocalTensor<float> as_floats(const Words& words) { return words.ReinterpretCast<float>(); }
// The 910B's And and Or take only 16-bit lanes.
__aicore__ inline LocalTensor<uint16_t> as_shorts(const Words& words) { return words.ReinterpretCast<uint16_t>(); }

__aicore__ inline void load_words(const Words& target, const GlobalTensor<int32_t>& source, int32_t count) {
    order_pipes<HardEvent::V_MTE2>();
    AscendC::DataCopyPad(target, source, AscendC::DataCopyExtParams(1, count * kWordBytes, 0, 0, 0),
                         AscendC::DataCopyPadExtParams<int32_t>());
    order_pipes<HardEvent::MTE2_V>();
}

__aicore__ inline void store_words(const GlobalTensor<int32_t>& target, const Words& source, int32_t count) {
    order_pipes<HardEvent::V_MTE3>();
    AscendC::DataCopyPad(target, source, AscendC::DataCopyExtParams(1, count * kWordBytes, 0, 0, 0));
    order_pipes<HardEvent::MTE3_V>();
}

// Keeps the words whose bits are set, and returns how many they are.
__aicore__ inline int32_t compact(const Words& target, const Words& source, const Words& bits, int32_t count) {
    uint64_t kept = 0;
    vector_barrier();
    AscendC::GatherMask(target, source, as_unsigned(bits), true, count, AscendC::GatherMaskParams(1, 1, 8, 8), kept);
    vector_barrier();
    return static_cast<int32_t>(kept);
}

// target[i] is the word that lies offsets[i] bytes after table[first].
__aicore__ inline void look_up(const Words& target, const Words& table, int32_t first, const Words& offsets,
                               int32_t count) {
    vector_barrier();
    AscendC::Gather(target, table, as_unsigned(offsets), first * kWordBytes, count);
}

// A group is planned while no attention runs, so all of UB is free.
struct PlanningMemory {
    static constexpr int32_t kRamp = 4 * kMostSharedPicks;
    static constexpr int32_t kList = kMostSharedPicks + kFloatLanes;
    static constexpr int32_t kZeros = kMostSharedPicks / 2;
    static constexpr int32_t kFlags = kMostSharedPicks / kWordBits;
    static constexpr int32_t kAll = 2 * kRamp + 8 * kList + kZeros + 2 * kMaskWords + 3 * kFlags;
    static_assert(kAll * kWordBytes + 8 * 1024 <= Chip::kUbBytes, "Select uses the last 8 KiB");

    Words ramp = ub_tensor<int32_t>(0, kAll);  // 0, 1, 2 and so on.
    Words offsets = ramp[kRamp];               // The same in bytes.
    Words fillers = offsets[kList];
    Words picks = fillers[kList];
    Words a = picks[kList];
    Words b = a[kList];
    Words c = b[kList];
    Words d = c[kList];
    Words zeros = d[kList];
    Words parities = zeros[kZeros];
    Words large = parities[kList];  // As long as the ramp.
    Words bitmap = large[kRamp];
    Words united = bitmap[kMaskWords];
    Words powers = united[kMaskWords];
    Words flags = powers[kFlags];
    Words more_flags = flags[kFlags];
};

class PickBits : public PlanningMemory {
public:
    __aicore__ inline explicit PickBits(int32_t picks_of_a_row) : count_(picks_of_a_row) {
        while (length_ < count_) length_ *= 2;
        for (int32_t bit = 0; bit < kWordBits; ++bit) as_unsigned(powers).SetValue(bit, uint32_t{1} << bit);
        count_up(ramp, kRamp);
        AscendC::Muls(offsets, ramp, kWordBytes, kList);
        AscendC::Adds(fillers, ramp, kMostSharedSpan, kList);
        AscendC::Duplicate(zeros, 0, kZeros);
        AscendC::Duplicate(as_floats(picks)[length_], kLargestFloat, kFloatsPerBlock);
        vector_barrier();
        AscendC::Cast(as_floats(fillers), fillers, AscendC::RoundMode::CAST_RINT, kList);
    }

    // Fills `bitmap` with the visible picks, counted from `origin`. Returns false if one of them is listed twice.
    __aicore__ inline bool make(const GlobalTensor<int32_t>& list, const Span& visible, int64_t origin, int32_t words) {
        load_picks(list, visible, origin);
        for (bool is_sorted = false; !picks_rise(); is_sorted = true) {
            if (is_sorted) return false;
            sort_picks();
        }
        AscendC::Cast(a, as_floats(picks), AscendC::RoundMode::CAST_RINT, length_);
        split_positions(a, parities, length_);
        // Each pick gets the exclusive or of its own bit and all before it.
        for (int32_t distance = 1; distance < length_; distance *= 2) {
            const bool is_aligned = distance >= kFloatsPerBlock;
            if (!is_aligned) look_up(b, zeros, kZeros - distance, offsets, length_);
            exclusive_or(parities, parities, is_aligned ? zeros[kZeros - distance] : b, length_);
        }
        for (int32_t first = 0; first < words; first += kMostSharedPicks) {
            make_words(first, smaller(kMostSharedPicks, words - first));
        }
        return true;
    }

    // Turns each position into the number of its word, and gives its bit in that word. Spoils `b`.
    __aicore__ inline void split_positions(const Words& positions, const Words& bits, int32_t count) const {
        constexpr uint32_t kUnusedBits = kWordBits - kWordShift;
        vector_barrier();
        AscendC::ShiftLeft(as_unsigned(b), as_unsigned(positions), kUnusedBits, count);
        vector_barrier();
        AscendC::ShiftRight(as_unsigned(b), as_unsigned(b), kUnusedBits - 2, count);
        AscendC::ShiftRight(positions, positions, kWordShift, count);
        look_up(bits, powers, 0, b, count);
    }

private:
    // As floats, which the 910B can compare. Fillers, which rise and lie past any bitmap, replace what is not visible.
    __aicore__ inline void load_picks(const GlobalTensor<int32_t>& list, const Span& visible, int64_t origin) const {
        const LocalTensor<float> positions = as_floats(a);
        load_words(a, list, count_);
        fill_range(a, count_, length_, -1);
        vector_barrier();
        AscendC::Cast(positions, a, AscendC::RoundMode::CAST_RINT, length_);
        vector_barrier();
        AscendC::Compares(flags.ReinterpretCast<uint8_t>(), positions, static_cast<float>(visible.begin),
                          AscendC::CMPMODE::GE, length_);
        AscendC::Compares(more_flags.ReinterpretCast<uint8_t>(), positions, static_cast<float>(visible.end),
                          AscendC::CMPMODE::LT, length_);
        vector_barrier();
        AscendC::And(as_shorts(flags), as_shorts(flags), as_shorts(more_flags), 2 * length_ / kWordBits);
        AscendC::Adds(positions, positions, -static_cast<float>(origin), length_);
        vector_barrier();
        AscendC::Select(as_floats(picks), flags.ReinterpretCast<uint8_t>(), positions, as_floats(fillers),
                        AscendC::SELMODE::VSEL_TENSOR_TENSOR_MODE, length_);
    }

    __aicore__ inline bool picks_rise() const {
        look_up(b, picks, 1, offsets, length_);
        vector_barrier();
        AscendC::Compare(flags.ReinterpretCast<uint8_t>(), as_floats(picks), as_floats(b), AscendC::CMPMODE::LT,
                         length_);
        return compact(c, b, flags, length_) == length_;
    }

    __aicore__ inline void sort_picks() const {
        constexpr uint8_t kOddElements = 2;
        AscendC::Muls(as_floats(b), as_floats(picks), -1.0F, length_);
        sort_pairs(as_floats(large), as_floats(b), as_unsigned(picks), length_, as_floats(large)[kRamp / 2]);
        uint64_t kept = 0;
        vector_barrier();
        AscendC::GatherMask(picks, large, kOddElements, true, kFloatsPerPair * length_,
                            AscendC::GatherMaskParams(1, 1, 8, 0), kept);
    }

    // A sum would do for distinct bits, but could overflow. This difference cannot.
    __aicore__ inline void exclusive_or(const Words& target, const Words& left, const Words& right,
                                        int32_t count) const {
        const Words both = large[kList];
        vector_barrier();
        AscendC::Or(as_shorts(large), as_shorts(left), as_shorts(right), 2 * count);
        AscendC::And(as_shorts(both), as_shorts(left), as_shorts(right), 2 * count);
        vector_barrier();
        AscendC::Sub(target, large, both, count);
    }

    // A binary search counts the picks before each word, from their words in `a`. The parities at a word's two ends
    // then differ by its bits.
    __aicore__ inline void make_words(int32_t first, int32_t count) const {
        const int32_t ends = count + 1;
        const Words& wanted = c;
        const Words& found = d;
        AscendC::Adds(wanted, ramp, first, ends);
        AscendC::Duplicate(found, 0, ends);
        for (int32_t left = length_; left > 0; left /= 2) {
            const int32_t step = larger(left / 2, 1);
            look_up(b, a, step - 1, found, ends);
            vector_barrier();
            AscendC::Sub(b, b, wanted, ends);
            vector_barrier();
            AscendC::ShiftRight(b, b, kWordBits - 1, ends);
            vector_barrier();
            AscendC::Muls(b, b, step * kWordBytes, ends);
            vector_barrier();
            AscendC::Sub(found, found, b, ends);
        }
        look_up(b, zeros, kZeros - 1, found, ends);
        look_up(c, b, 1, offsets, count);
        exclusive_or(bitmap[first], b, c, count);
    }

    int32_t count_;
    int32_t length_ = kFloatLanes;  // The count as a power of two.
};

}  // namespace aa::indexed
