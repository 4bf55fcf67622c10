#include "op_cpu/levels/kernels.h"

#include <stdexcept>

namespace aa::cpu {

const Kernels& kernels_for(SimdLevel level, bool bf16) {
    if (level > best_simd_level()) throw std::invalid_argument("this CPU lacks the SIMD level asked for");
#ifdef AA_CPU_X86
    if (level == SimdLevel::kAvx512Bf16) return avx512_bf16_kernels(bf16);
    if (level == SimdLevel::kAvx512) return avx512_kernels(bf16);
    if (level == SimdLevel::kAvx2) return avx2_kernels(bf16);
#endif
    return portable_kernels(bf16);
}

}  // namespace aa::cpu
