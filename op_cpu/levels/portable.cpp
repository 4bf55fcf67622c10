#include "op_cpu/levels/kernels.h"
#include "op_cpu/simd/dot.h"
#include "op_cpu/simd/portable_int8.h"

namespace aa::cpu {

const Kernels& portable_kernels(bool bf16) {
    return bf16 ? kKernelsOf<WideningDot<Portable, true>, PortableInt8>
                : kKernelsOf<WideningDot<Portable, false>, PortableInt8>;
}

}  // namespace aa::cpu
