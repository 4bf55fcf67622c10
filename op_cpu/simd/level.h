// The instruction sets that the kernels are built for.
#pragma once

namespace aa::cpu {

// A CPU that has one level has every level before it.
#ifdef __aarch64__
enum class SimdLevel { kPortable, kNeonDot };
#else
enum class SimdLevel { kPortable, kAvx2, kAvx512, kAvx512Vnni, kAvx512Bf16 };
#endif

SimdLevel best_simd_level();

}  // namespace aa::cpu
