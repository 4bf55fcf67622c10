#include "op_cpu/levels/kernels.h"
#include "op_cpu/simd/avx2_int8.h"
#include "op_cpu/simd/dot.h"

namespace aa::cpu {

const Kernels& avx2_kernels(bool bf16) {
    return bf16 ? kKernelsOf<WideningDot<Avx2, true>, Avx2Int8> : kKernelsOf<WideningDot<Avx2, false>, Avx2Int8>;
}

}  // namespace aa::cpu
