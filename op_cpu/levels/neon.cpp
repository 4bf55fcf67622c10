#include "op_cpu/simd/neon.h"

#include "op_cpu/levels/kernels.h"
#include "op_cpu/simd/dot.h"

namespace aa::cpu {

const Kernels& neon_kernels(bool bf16) {
    return bf16 ? kKernelsOf<WideningDot<NeonDot, true>, NeonDot> : kKernelsOf<WideningDot<NeonDot, false>, NeonDot>;
}

}  // namespace aa::cpu
