#include "op_cpu/simd/avx512_int8.h"

#include "op_cpu/levels/int8_kernels.h"

namespace aa::cpu {

const Int8Kernels& avx512_int8_kernels() { return kInt8KernelsOf<Avx512Int8>; }

}  // namespace aa::cpu
