#include "op_cpu/simd/avx512_bf16.h"

#include "op_cpu/levels/kernels.h"
#include "op_cpu/simd/avx512_int8.h"

namespace aa::cpu {

const Kernels& avx512_bf16_kernels(bool bf16) {
    // Loops without pairs of bf16 are borrowed: a second copy, built with these flags, could replace the first.
    static const Kernels kernels = {kScoreKernelsOf<HalfScoring<Bf16PairDot>>,
                                    kScoreKernelsOf<Fp8Scoring<Bf16PairDot, Avx512Int8>>,
                                    avx512_kernels(true).select,
                                    kBlockKernelsOf<Bf16PairDot, Avx512Int8>,
                                    avx512_kernels(true).direct_attention,
                                    kCompressorKernelsOf<Bf16PairDot, Avx512Int8>,
                                    kKlKernelsOf<Bf16PairDot, Avx512Int8>,
                                    spin<Bf16PairDot>,
                                    avx512_kernels(true).gradients};
    return bf16 ? kernels : avx512_kernels(false);
}

}  // namespace aa::cpu
