// The device compiler's keywords and built-in types, and a core's view of the launch.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <initializer_list>
#include <limits>
#include <tuple>
#include <type_traits>

#include "ascendsim/capabilities.h"
#include "ascendsim/isa.h"
#include "ascendsim/kernel_binary.h"

#if __NPU_ARCH__ == 2201
#define __CCE_AICORE__ 220
#elif __NPU_ARCH__ == 3510
#define __CCE_AICORE__ 310
#define __DAV_C310__
#else
#error "Define __NPU_ARCH__ as 2201 (910B, 910_93) or 3510 (950)"
#endif

#define __aicore__
#define __global__
#define __gm__
#define __ubuf__
#define __local_mem__
#define __cbuf__
#define __ca__
#define __cb__
#define __cc__
#define __fbuf__
#define __simd_vf__
#define __simd_callee__
#define __forceinline__ inline
#define __force_inline__ inline
#define __BLOCK_LOCAL__ __attribute__((section("ascendsim_core_local")))
#define GM_ADDR __gm__ uint8_t*
#ifndef likely
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#endif

// GCC 12 crashes on a reference to a template's local constant. The operator builder then turns to C++20, for values.
#if __cplusplus >= 202002L
#define ASCENDSIM_CONFIG(Type) Type
#else
#define ASCENDSIM_CONFIG(Type) const Type&
#endif

#define ASCENDSIM_SITE ::ascendsim::Site site = ::ascendsim::Site::here()

namespace ascendsim {

constexpr Capabilities kChip{{__NPU_ARCH__}};

inline bool on_cube() { return identity().is_cube; }

// SSBUF starts at address 0, which a host cannot map. The operator builder puts this into each cast to __ssbuf__.
template <typename T>
void* in_scalar_buffer(T address) {
    if constexpr (std::is_pointer_v<T>)
        return address;
    else
        return shared_scalar_buffer() + address;
}

template <typename Narrow, typename Wide>
using CopyField = std::conditional_t<kChip.has_wide_copy_fields, Wide, Narrow>;

}  // namespace ascendsim

using ascendsim::bfloat16_t;
using ascendsim::fp8_e4m3fn_t;
using ascendsim::fp8_e5m2_t;
using ascendsim::fp8_e8m0_t;
using ascendsim::half;
using ascendsim::int4b_t;
using float16_t = half;
using float32_t = float;
using float8_e4m3_t = fp8_e4m3fn_t;
using float8_e5m2_t = fp8_e5m2_t;
using float8_e8m0_t = fp8_e8m0_t;
using hifloat8_t = ascendsim::OpaqueByte<0>;
using fp4x2_e2m1_t = ascendsim::Float4Pair<1>;
using fp4x2_e1m2_t = ascendsim::Float4Pair<2>;
using hifloat4x2_t = ascendsim::OpaqueByte<4>;
using mx_fp8_e4m3_t = ascendsim::Scaled<fp8_e4m3fn_t>;
using mx_fp8_e5m2_t = ascendsim::Scaled<fp8_e5m2_t>;
using int4x2_t = ascendsim::OpaqueByte<3>;

enum pipe_t { PIPE_S, PIPE_V, PIPE_M, PIPE_MTE1, PIPE_MTE2, PIPE_MTE3, PIPE_FIX, PIPE_ALL };
enum event_t { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };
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

#define KERNEL_TASK_TYPE(key, type) \
    static_cast<void>(              \
        ::ascendsim::kDeclaresKeyedType<TILING_KEY_VAR == (key), static_cast<::ascendsim::KernelType>(type)>)

// The card compiles the source once for each kind of core. So does the operator builder, where the source can tell.
#ifdef ASCENDSIM_CORE_TYPE
#define ASCEND_IS_AIC constexpr(g_coreType == ::AscendC::AIC)
#define ASCEND_IS_AIV constexpr(g_coreType == ::AscendC::AIV)
constexpr int32_t g_coreType = ASCENDSIM_CORE_TYPE;
#else
#define ASCEND_IS_AIC (::ascendsim::on_cube())
#define ASCEND_IS_AIV (!::ascendsim::on_cube())
#endif

// As in a release build.
#define ASSERT(...)
#define ASCENDC_ASSERT(...)

#define ascendc_assert(condition, ...)  \
    ((condition) ? static_cast<void>(0) \
                 : ::ascendsim::reject({"ascendc_assert", ::ascendsim::Site::here()}, "failed: " #condition))

// The vendor declares this one outside its namespace.
inline uint8_t* GetSysWorkSpacePtr() { return ascendsim::identity().workspace; }

// The operator builder defines a DT_ macro for each dtype.

namespace AscendC {

constexpr int32_t MIX = 0;
constexpr int32_t AIC = 1;
constexpr int32_t AIV = 2;

constexpr int32_t ONE_BLK_SIZE = 32;
constexpr int32_t DEFAULT_C0_SIZE = 32;
constexpr int32_t BYTE_PER_FRACTAL = 512;
constexpr int32_t B32_DATA_NUM_PER_BLOCK = 8;
constexpr int32_t B16_DATA_NUM_PER_BLOCK = 16;
constexpr int32_t B32_DATA_NUM_PER_REPEAT = 64;
constexpr int32_t B16_DATA_NUM_PER_REPEAT = 128;
constexpr uint32_t VECTOR_REG_WIDTH = 256;
constexpr uint32_t TOTAL_UB_SIZE = ascendsim::kChip.pick(192, 248) << 10;
constexpr uint32_t TOTAL_L1_SIZE = 512 << 10;
constexpr int32_t ONE_REPEAT_BYTE_SIZE = 256;
constexpr int32_t BLOCK_CUBE = 16;
constexpr int32_t DEFAULT_BLK_NUM = 8;
constexpr int32_t DEFAULT_BLK_STRIDE = 1;
constexpr int32_t DEFAULT_REPEAT_STRIDE = 8;
constexpr int32_t MAX_REPEAT_TIMES = 255;
constexpr uint64_t MASK_PLACEHOLDER = 0;
constexpr uint64_t MASK_PLACEHOLDER_LIST[2] = {0, 0};
constexpr uint32_t F32_INF = 0x7F800000;
constexpr uint32_t F32_NEG_INF = 0xFF800000;
constexpr uint64_t FULL_MASK = ~uint64_t{0};

using ::int4b_t;

enum class RoundMode : uint8_t {
    CAST_NONE,
    CAST_RINT,
    CAST_FLOOR,
    CAST_CEIL,
    CAST_ROUND,
    CAST_TRUNC,
    CAST_ODD,
    CAST_HYBRID,
    UNKNOWN
};

template <typename T, typename U>
struct IsSameType : std::is_same<T, U> {};

template <bool kCondition, typename T, typename U>
struct Conditional : std::conditional<kCondition, T, U> {};

template <typename T, typename... Types>
constexpr bool SupportType() {
    return (std::is_same_v<T, Types> || ...);
}

using ::printf;
template <typename... Values>
void PRINTF(const char* format, Values... values) {
    printf(format, values...);
}

namespace Std {
using std::conditional;
using std::conditional_t;
using std::enable_if;
using std::enable_if_t;
using std::false_type;
using std::get;
using std::is_same;
using std::is_same_v;
using std::make_tuple;
using std::true_type;
using std::tuple;
template <typename T, typename U>
constexpr auto min(const T& a, const U& b) {
    return a < b ? a : b;
}
template <typename T, typename U>
constexpr auto max(const T& a, const U& b) {
    return a > b ? a : b;
}
}  // namespace Std

template <typename... Sizes>
using Shape = Std::tuple<Sizes...>;
template <typename... Steps>
using Stride = Std::tuple<Steps...>;
template <typename... Sizes>
constexpr Shape<Sizes...> MakeShape(const Sizes&... sizes) {
    return {sizes...};
}
template <typename... Steps>
constexpr Stride<Steps...> MakeStride(const Steps&... steps) {
    return {steps...};
}

inline int64_t GetBlockIdx() { return ascendsim::identity().block_index; }
inline int64_t GetBlockNum() { return ascendsim::identity().block_count; }
inline int64_t GetSubBlockIdx() { return ascendsim::identity().sub_block_index; }
inline int64_t GetSubBlockNum() { return ascendsim::identity().sub_block_count; }
inline int64_t GetTaskRatio() { return GetSubBlockNum(); }
inline int64_t GetTaskRation() { return GetSubBlockNum(); }

constexpr int16_t GetDataBlockSizeInBytes() { return ONE_BLK_SIZE; }
constexpr uint32_t GetVecLen() { return ascendsim::kChip.pick(0U, VECTOR_REG_WIDTH); }
constexpr uint32_t GetUBSizeInBytes() { return ascendsim::kChip.pick(0U, TOTAL_UB_SIZE); }
inline uint32_t GetRuntimeUBSize() { return GetUBSizeInBytes(); }
inline void* GetSsbufBaseAddr() { return ascendsim::shared_scalar_buffer(); }

inline void SetSysWorkspace(uint8_t*) {}
inline void SetSysWorkSpacePtr(uint8_t*) {}
using ::GetSysWorkSpacePtr;
inline uint8_t* GetUserWorkspace(uint8_t*) { return GetSysWorkSpacePtr() + ascendsim::kSystemWorkspaceBytes; }

inline void InitSocState(ASCENDSIM_SITE) {
    using ascendsim::Register;
    const ascendsim::Call call{"InitSocState", site};
    for (const Register mode : {Register::kMaskCounts, Register::kAtomicOp}) set_register(call, mode, 0);
    for (const Register bits : {Register::kMaskLow, Register::kMaskHigh}) set_register(call, bits, ~uint64_t{0});
    if (!ascendsim::kChip.init_resets_more) return;
    set_register(call, Register::kHf32, 0);
    set_copy_loops(call, Register::kLoopIn, {});
    set_copy_loops(call, Register::kLoopOut, {});
    set_register(call, Register::kDeqScale, ascendsim::bits_of(half(1)));
}

// A hint: code is timed as fetched when it first runs.
inline void ICachePreLoad(int64_t) {}
inline int64_t GetICachePreloadStatus() { return 0; }

// Time is modelled behind the run, so this is no measure of it: it counts the launch's instructions.
inline int64_t GetSystemCycle(ASCENDSIM_SITE) { return ascendsim::count_instructions({"GetSystemCycle", site}); }

constexpr uint32_t DivCeil(uint32_t a, uint32_t b) { return (a + b - 1) / b; }
constexpr uint32_t Ceil(uint32_t a, uint32_t b) { return DivCeil(a, b); }
constexpr uint32_t AlignUp(uint32_t a, uint32_t b) { return DivCeil(a, b) * b; }
constexpr int32_t CeilDivision(int32_t a, int32_t b) { return b == 0 ? 0 : (a + b - 1) / b; }

}  // namespace AscendC
