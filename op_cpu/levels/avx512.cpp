#include "op_cpu/simd/avx512.h"

#include "op_cpu/levels/kernels.h"
#include "op_cpu/simd/dot.h"

namespace aa::cpu {

const Kernels& avx512_kernels(bool bf16) {
    return bf16 ? kKernelsOf<WideningDot<Avx512, true>> : kKernelsOf<WideningDot<Avx512, false>>;
}

}  // namespace aa::cpu
