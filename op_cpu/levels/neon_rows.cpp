#include "op_cpu/levels/row_kernels.h"
#include "op_cpu/simd/neon.h"

namespace aa::cpu {

const RowKernels& neon_row_kernels() { return kRowKernelsOf<NeonDot>; }

}  // namespace aa::cpu
