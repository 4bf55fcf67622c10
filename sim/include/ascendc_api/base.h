// The device compiler's keywords and built-in types, and a core's view of the launch.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <initializer_list>
#include <type_traits>

#include "ascendsim/capabilities.h"
#include "ascendsim/isa.h"
#include "ascendsim/kernel_binary.h"

#if __NPU_ARCH__ == 2201
#define __CCE_AICORE__ 220
#elif __NPU_ARCH__ == 3510
#define __CCE_AICORE__ 310
#else
#error "Define __NPU_ARCH__ as 2201 (910B, 910_93) or 3510 (950)"
#endif

#define __aicore__
#define __global__
#define __gm__
#define __ubuf__
#define GM_ADDR __gm__ uint8_t*
#ifndef likely
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#endif

#define ASCENDSIM_SITE ::ascendsim::Site site = ::ascendsim::Site::here()

namespace ascendsim {

constexpr Capabilities kChip{__NPU_ARCH__};

template <typename Narrow, typename Wide>
using CopyField = std::conditional_t<kChip.has_wide_copy_fields, Wide, Narrow>;

}  // namespace ascendsim

using ascendsim::bfloat16_t;
using ascendsim::half;
using float16_t = half;

enum pipe_t { PIPE_S, PIPE_V, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_FIX, PIPE_ALL };
enum event_t { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };
enum QuantMode_t { NoQuant, F322F16, F322BF16, DEQF16, VDEQF16, QF322B8_PRE, VQF322B8_PRE, REQ8, VREQ8 };
enum KernelMetaType : uint8_t {
    KERNEL_TYPE_AIV_ONLY,
    KERNEL_TYPE_AIC_ONLY,
    KERNEL_TYPE_MIX_AIV_1_0,
    KERNEL_TYPE_MIX_AIC_1_0,
    KERNEL_TYPE_MIX_AIC_1_1,
    KERNEL_TYPE_MIX_AIC_1_2
};

#define KERNEL_TASK_TYPE_DEFAULT(type) \
    static_cast<void>(::ascendsim::kDeclaresType<static_cast<::ascendsim::KernelType>(type)>)

// The card compiles the source once for each kind of core; here the test is made at run time.
#define ASCEND_IS_AIC (::ascendsim::identity().is_cube)
#define ASCEND_IS_AIV (!::ascendsim::identity().is_cube)

#define ascendc_assert(condition, ...)  \
    ((condition) ? static_cast<void>(0) \
                 : ::ascendsim::reject({"ascendc_assert", ::ascendsim::Site::here()}, "failed: " #condition))

// The operator builder defines a DT_ macro for each dtype.

namespace AscendC {

constexpr int32_t ONE_BLK_SIZE = 32;
constexpr int32_t ONE_REPEAT_BYTE_SIZE = 256;
constexpr int32_t BLOCK_CUBE = 16;
constexpr int32_t DEFAULT_BLK_NUM = 8;
constexpr int32_t DEFAULT_BLK_STRIDE = 1;
constexpr int32_t DEFAULT_REPEAT_STRIDE = 8;
constexpr int32_t MAX_REPEAT_TIMES = 255;
constexpr uint64_t MASK_PLACEHOLDER = 0;

template <typename T, typename U>
struct IsSameType : std::is_same<T, U> {};

template <bool kCondition, typename T, typename U>
struct Conditional : std::conditional<kCondition, T, U> {};

using ::printf;

namespace Std {
using std::conditional;
using std::conditional_t;
using std::enable_if;
using std::enable_if_t;
using std::is_same;
using std::is_same_v;
}  // namespace Std

inline int64_t GetBlockIdx() { return ascendsim::identity().block_index; }
inline int64_t GetBlockNum() { return ascendsim::identity().block_count; }
inline int64_t GetSubBlockIdx() { return ascendsim::identity().sub_block_index; }
inline int64_t GetSubBlockNum() { return ascendsim::identity().sub_block_count; }
inline int64_t GetTaskRatio() { return GetSubBlockNum(); }
inline int64_t GetTaskRation() { return GetSubBlockNum(); }

inline uint8_t* GetSysWorkSpacePtr() { return ascendsim::identity().workspace; }
inline uint8_t* GetUserWorkspace(uint8_t*) { return GetSysWorkSpacePtr() + ascendsim::kSystemWorkspaceBytes; }

inline void InitSocState(ASCENDSIM_SITE) {
    using ascendsim::Register;
    const ascendsim::Call call{"InitSocState", site};
    for (const Register mode : {Register::kMaskCounts, Register::kAtomicOp}) set_register(call, mode, 0);
    for (const Register bits : {Register::kMaskLow, Register::kMaskHigh}) set_register(call, bits, ~uint64_t{0});
    if (!ascendsim::kChip.init_resets_more) return;
    set_register(call, Register::kHf32, 0);
    set_register(call, Register::kDeqScale, ascendsim::bits_of(half(1)));
}

// The instruction cache is not modelled, so this hint has nothing to act on.
inline void ICachePreLoad(int64_t) {}

constexpr uint32_t DivCeil(uint32_t a, uint32_t b) { return (a + b - 1) / b; }
constexpr uint32_t Ceil(uint32_t a, uint32_t b) { return DivCeil(a, b); }
constexpr uint32_t AlignUp(uint32_t a, uint32_t b) { return DivCeil(a, b) * b; }
constexpr int32_t CeilDivision(int32_t a, int32_t b) { return b == 0 ? 0 : (a + b - 1) / b; }
inline int64_t CountLeadingZero(uint64_t value) { return value == 0 ? 64 : __builtin_clzll(value); }
inline int64_t ScalarCountLeadingZero(uint64_t value) { return CountLeadingZero(value); }

}  // namespace AscendC
