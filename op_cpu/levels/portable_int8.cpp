#include "op_cpu/simd/portable_int8.h"

#include "op_cpu/levels/int8_kernels.h"

namespace aa::cpu {

const Int8Kernels& portable_int8_kernels() { return kInt8KernelsOf<PortableInt8>; }

}  // namespace aa::cpu
