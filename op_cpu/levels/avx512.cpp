#include "op_cpu/levels/kernels.h"
#include "op_cpu/simd/avx512_int8.h"
#include "op_cpu/simd/dot.h"

namespace aa::cpu {

const Kernels& avx512_kernels(bool bf16) {
    return bf16 ? kKernelsOf<WideningDot<Avx512, true>, Avx512Int8>
                : kKernelsOf<WideningDot<Avx512, false>, Avx512Int8>;
}

}  // namespace aa::cpu
