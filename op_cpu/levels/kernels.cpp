#include "op_cpu/levels/kernels.h"

#include <stdexcept>

#include "op_cpu/levels/int8_kernels.h"
#include "op_cpu/levels/row_kernels.h"

namespace aa::cpu {
namespace {

void require(SimdLevel level) {
    if (level > best_simd_level()) throw std::invalid_argument("this CPU lacks the SIMD level asked for");
}

}  // namespace

const Kernels& kernels_for(SimdLevel level, bool bf16) {
    require(level);
#ifdef AA_CPU_X86
    if (level == SimdLevel::kAvx512Bf16) return avx512_bf16_kernels(bf16);
    if (level >= SimdLevel::kAvx512) return avx512_kernels(bf16);
    if (level == SimdLevel::kAvx2) return avx2_kernels(bf16);
#elif defined(AA_CPU_ARM)
    if (level == SimdLevel::kNeonDot) return neon_kernels(bf16);
#endif
    return portable_kernels(bf16);
}

const Int8Kernels& int8_kernels_for(SimdLevel level) {
    require(level);
#ifdef AA_CPU_X86
    if (level >= SimdLevel::kAvx512Vnni) return avx512_vnni_kernels();
    if (level == SimdLevel::kAvx512) return avx512_int8_kernels();
    if (level == SimdLevel::kAvx2) return avx2_int8_kernels();
#elif defined(AA_CPU_ARM)
    if (level == SimdLevel::kNeonDot) return neon_int8_kernels();
#endif
    return portable_int8_kernels();
}

const RowKernels& row_kernels_for(SimdLevel level) {
    require(level);
#ifdef AA_CPU_X86
    if (level >= SimdLevel::kAvx512) return avx512_row_kernels();
    if (level == SimdLevel::kAvx2) return avx2_row_kernels();
#elif defined(AA_CPU_ARM)
    if (level == SimdLevel::kNeonDot) return neon_row_kernels();
#endif
    return portable_row_kernels();
}

}  // namespace aa::cpu
