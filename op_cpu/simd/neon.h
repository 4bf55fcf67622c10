// NEON with the dot-product instructions of Armv8.2. portable.h and portable_int8.h document the operations.
#pragma once

#include <arm_neon.h>

#include "op_cpu/simd/portable_int8.h"

namespace aa::cpu {

// NEON cannot compress a vector, so this lists the bytes of each mask's set lanes, for a table look-up.
struct ChosenBytes {
    uint32_t of_mask[16][4] = {};

    constexpr ChosenBytes() {
        for (uint32_t mask = 0; mask < 16; ++mask) {
            for (uint32_t lane = 0, count = 0; lane < 4; ++lane) {
                if (((mask >> lane) & 1U) != 0) of_mask[mask][count++] = 0x03020100U + lane * 0x04040404U;
            }
        }
    }
};

// It inherits what compilers already turn into the right instructions.
struct NeonDot : PortableInt8 {
    // 20 accumulators, 4 operands and 5 broadcasts take 29 registers.
    static constexpr int kTileRows = 5;
    static constexpr bool kHasSignedQuads = true;

    static AA_INLINE Floats multiply_add(Floats a, Floats b, Floats sum) { return vfmaq_f32(sum, a, b); }

    static AA_INLINE Floats relu(Floats x) { return vmaxq_f32(x, Floats{}); }

    static AA_INLINE void load_columns(const char* const* rows, int64_t offset, Words (&columns)[4]) {
        uint64x2_t pairs[4];
        AA_UNROLL
        for (int i = 0; i < 4; i += 2) {
            const auto a = load<uint32x4_t>(rows[i] + offset);
            const auto b = load<uint32x4_t>(rows[i + 1] + offset);
            pairs[i] = vreinterpretq_u64_u32(vtrn1q_u32(a, b));
            pairs[i + 1] = vreinterpretq_u64_u32(vtrn2q_u32(a, b));
        }
        AA_UNROLL
        for (int i = 0; i < 2; ++i) {
            columns[i] = vreinterpretq_u32_u64(vtrn1q_u64(pairs[i], pairs[i + 2]));
            columns[i + 2] = vreinterpretq_u32_u64(vtrn2q_u64(pairs[i], pairs[i + 2]));
        }
    }

    static AA_INLINE void widen_fp16(Words pairs, Floats& low, Floats& high) {
        low = vcvt_f32_f16(vreinterpret_f16_u16(vmovn_u32(pairs)));
        high = vcvt_f32_f16(vreinterpret_f16_u16(vshrn_n_u32(pairs, 16)));
    }

    static AA_INLINE int store_chosen(int32_t* to, Ints values, Mask chosen) {
        static constexpr ChosenBytes kChosenBytes;
        // The low bits of the sum are the mask, and the others count it.
        const int sum = vaddvq_s32(chosen & Ints{17, 18, 20, 24});
        store(to, vqtbl1q_u8(vreinterpretq_u8_s32(values), load<uint8x16_t>(kChosenBytes.of_mask[sum & 15])));
        return sum >> 4;
    }

    // Adds each word's four products of signed bytes.
    static AA_INLINE Ints add_signed_quads(Ints sum, Words a, Words b) {
        return vdotq_s32(sum, vreinterpretq_s8_u32(a), vreinterpretq_s8_u32(b));
    }

    // Reads 16 bytes from each of four rows. Each word of the result holds one place of all four.
    static AA_INLINE void interleave_quads(const char* const* rows, int64_t offset, uint32_t* to) {
        const auto row = [&](int i) __attribute__((always_inline)) { return load<uint8x16_t>(rows[i] + offset); };
        const uint8x16x4_t four = {{row(0), row(1), row(2), row(3)}};
        vst4q_u8(reinterpret_cast<uint8_t*>(to), four);
    }

    // Writes eight int16 in 0..32767 as signed bytes, such that each is -(256 high + low). Only its negative has room.
    static AA_INLINE void split_negated(const int16_t* from, int8_t* high, int8_t* low) {
        const int16x8_t negated = vnegq_s16(vld1q_s16(from));
        vst1_s8(high, vrshrn_n_s16(negated, 8));
        vst1_s8(low, vmovn_s16(negated));
    }

    static AA_INLINE void store_totals(int32_t* to, const Ints (&sums)[4]) {
        store(to, vpaddq_s32(vpaddq_s32(sums[0], sums[1]), vpaddq_s32(sums[2], sums[3])));
    }
    static AA_INLINE void store_totals(float* to, const Floats (&sums)[4]) {
        store(to, vpaddq_f32(vpaddq_f32(sums[0], sums[1]), vpaddq_f32(sums[2], sums[3])));
    }

    static AA_INLINE Words interleave(const char* first, const char* second) {
        return vreinterpretq_u32_s16(vmovl_s8(vzip1_s8(four_bytes(first), four_bytes(second))));
    }

    static AA_INLINE Words load_bytes(const void* from) {
        return vmovl_u16(vget_low_u16(vmovl_u8(vreinterpret_u8_s8(four_bytes(from)))));
    }
    static AA_INLINE Words load_halves(const void* from) { return vmovl_u16(load<uint16x4_t>(from)); }
    static AA_INLINE Floats load_fp16(const void* from) { return vcvt_f32_f16(load<float16x4_t>(from)); }
    static AA_INLINE Ints load_int8(const void* from) { return vmovl_s16(vget_low_s16(vmovl_s8(four_bytes(from)))); }
    static AA_INLINE Floats load_fp8_256th(const void* from) {
        using Halves = uint16_t __attribute__((vector_size(8)));
        const auto extended = bit_cast<Halves>(vget_low_s16(vmovl_s8(four_bytes(from))));
        return vcvt_f32_f16(bit_cast<float16x4_t>(fp8_as_fp16_bits(extended)));
    }
    static AA_INLINE void store_fp16(void* to, Floats x) { store(to, vcvt_f16_f32(x)); }

    static AA_INLINE void store_probs(void* to, Ints first, Ints second) {
        store(to, vuzp1q_s16(vreinterpretq_s16_s32(first), vreinterpretq_s16_s32(second)));
    }

    static AA_INLINE Ints round(Floats x) { return vcvtnq_s32_f32(x); }

    static AA_INLINE Floats fraction(Floats x) { return x - vrndmq_f32(x); }
    static AA_INLINE Floats scale(Floats y, Floats x, float least) {
        return x < least ? Floats{} : y * bit_cast<Floats>((bit_cast<Words>(vcvtmq_s32_f32(x)) + 127U) << 23);
    }

    static AA_INLINE bool any(Mask mask) { return vmaxvq_u32(vreinterpretq_u32_s32(mask)) != 0; }

private:
    static AA_INLINE int8x8_t four_bytes(const void* from) {
        return vreinterpret_s8_u32(vdup_n_u32(load<uint32_t>(from)));
    }
};

}  // namespace aa::cpu
