#include "op_cpu/levels/row_kernels.h"
#include "op_cpu/simd/portable_int8.h"

namespace aa::cpu {

const RowKernels& portable_row_kernels() { return kRowKernelsOf<PortableInt8>; }

}  // namespace aa::cpu
