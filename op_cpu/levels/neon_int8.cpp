#include "op_cpu/simd/neon.h"

#include "op_cpu/levels/int8_kernels.h"

namespace aa::cpu {

const Int8Kernels& neon_int8_kernels() { return kInt8KernelsOf<NeonDot>; }

}  // namespace aa::cpu
