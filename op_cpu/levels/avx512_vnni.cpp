#include "op_cpu/simd/avx512_vnni.h"

#include "op_cpu/levels/int8_kernels.h"

namespace aa::cpu {

const Int8Kernels& avx512_vnni_kernels() { return kInt8KernelsOf<Avx512Vnni>; }

}  // namespace aa::cpu
