#include "op_cpu/simd/avx2_int8.h"

#include "op_cpu/levels/int8_kernels.h"

namespace aa::cpu {

const Int8Kernels& avx2_int8_kernels() { return kInt8KernelsOf<Avx2Int8>; }

}  // namespace aa::cpu
