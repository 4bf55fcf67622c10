#include "op_cpu/simd/level.h"

#ifdef AA_CPU_X86
#include <cpuid.h>
#elif defined(AA_CPU_ARM)
#include <sys/auxv.h>
#endif

namespace aa::cpu {

#ifdef AA_CPU_X86
namespace {

// Not every compiler's __builtin_cpu_supports knows F16C.
bool has_f16c() {
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    return __get_cpuid(1, &eax, &ebx, &ecx, &edx) != 0 && (ecx & bit_F16C) != 0;
}

SimdLevel detect_level() {
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !has_f16c()) return SimdLevel::kPortable;
    if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
        !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl")) {
        return SimdLevel::kAvx2;
    }
    if (!__builtin_cpu_supports("avx512vnni")) return SimdLevel::kAvx512;
    return __builtin_cpu_supports("avx512bf16") ? SimdLevel::kAvx512Bf16 : SimdLevel::kAvx512Vnni;
}

}  // namespace

SimdLevel best_simd_level() {
    static const SimdLevel level = detect_level();  // CPUID traps in a virtual machine, so ask once.
    return level;
}
#elif defined(AA_CPU_ARM)
SimdLevel best_simd_level() {
    return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0 ? SimdLevel::kNeonDot : SimdLevel::kPortable;
}
#else
SimdLevel best_simd_level() { return SimdLevel::kPortable; }
#endif

}  // namespace aa::cpu
