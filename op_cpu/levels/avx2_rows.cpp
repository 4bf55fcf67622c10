#include "op_cpu/levels/row_kernels.h"
#include "op_cpu/simd/avx2_int8.h"

namespace aa::cpu {

const RowKernels& avx2_row_kernels() { return kRowKernelsOf<Avx2Int8>; }

}  // namespace aa::cpu
