#include "op_cpu/levels/row_kernels.h"
#include "op_cpu/simd/avx512_int8.h"

namespace aa::cpu {

const RowKernels& avx512_row_kernels() { return kRowKernelsOf<Avx512Int8>; }

}  // namespace aa::cpu
