#include "op_cpu/simd/portable.h"

#include "op_cpu/levels/kernels.h"
#include "op_cpu/simd/dot.h"

namespace aa::cpu {

const Kernels& portable_kernels(bool bf16) {
    return bf16 ? kKernelsOf<WideningDot<Portable, true>> : kKernelsOf<WideningDot<Portable, false>>;
}

}  // namespace aa::cpu
