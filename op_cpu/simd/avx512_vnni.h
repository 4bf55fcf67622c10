// AVX-512 VNNI, which adds four products of bytes to each lane in one instruction.
#pragma once

#include <immintrin.h>

#include "op_cpu/simd/avx512_int8.h"

namespace aa::cpu {

struct Avx512Vnni : Avx512Int8 {
    static constexpr bool kHasFullQuads = true;

    static AA_INLINE Ints add_pairs(Ints sum, Words a, Words b) {
        return bit_cast<Ints>(_mm512_dpwssd_epi32(raw(sum), raw(a), raw(b)));
    }

    static AA_INLINE Ints add_quads(Ints sum, Words unsigned_bytes, Words signed_bytes) {
        return bit_cast<Ints>(_mm512_dpbusd_epi32(raw(sum), raw(unsigned_bytes), raw(signed_bytes)));
    }
};

}  // namespace aa::cpu
