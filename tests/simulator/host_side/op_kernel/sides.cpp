#include "global.h"
#include "sides_tiling.h"

constexpr uint32_t kPage = 64;
constexpr uint32_t kMarksOfACore = 16;  // A line of the data cache.

#if defined(__DAV_C220_CUBE__) && defined(__DAV_CUBE__) && !defined(__DAV_VEC__)

constexpr int32_t kSide = 1;

__aicore__ inline void work(const SidesTiling& given, const GlobalTensor<float>& cache) {
    if (given.habit < Habit::kEmptyCopy) return;
    const uint16_t rows = given.habit == Habit::kEmptyCopy ? 0 : 1;
    DataCopy(LocalTensor<float>(TPosition::A1, 0, 1024), cache, Nd2NzParams(1, rows, kPage, 0, kPage, 0, 1, 0));
}

#elif defined(__DAV_C220_VEC__) && defined(__DAV_VEC__) && !defined(__DAV_CUBE__)

constexpr int32_t kSide = 2;

// Clang, and so CANN's compiler, lets this member hide the type that it is computed from.
template <Habit kHabit>
struct IsPlain {
    static constexpr bool Habit = kHabit == Habit::kNone;
};

// Doubles the second page, or fills it with the blocks of its last eight values.
__aicore__ inline void work(const SidesTiling& given, const GlobalTensor<float>& cache) {
    static_assert(IsPlain<Habit::kNone>::Habit);
    if (GetSubBlockIdx() != 0) return;
    const LocalTensor<float> page(TPosition::VECCALC, 0, kPage);
    DataCopy(page, cache[given.page_stride], kPage);
    PipeBarrier<PIPE_ALL>();
    if (given.habit == Habit::kOverlappingBrcb) {
        Brcb(page, page[kPage - 8], 1, {1, 8});
    } else {
        Muls(page, page, 4.0F, kPage);
        if (given.habit != Habit::kNoBarrier) PipeBarrier<PIPE_V>();
        Muls(page, page, 0.5F, kPage);
    }
    PipeBarrier<PIPE_ALL>();
    DataCopy(cache[given.page_stride], page, kPage);
}

#else

constexpr int32_t kSide = 0;

__aicore__ inline void work(const SidesTiling&, const GlobalTensor<float>&) {}

#endif

extern "C" __global__ __aicore__ void sides(GM_ADDR cache, GM_ADDR marks, GM_ADDR, GM_ADDR, GM_ADDR tiling) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);
    GET_TILING_DATA_WITH_STRUCT(SidesTiling, given, tiling);
    work(given, global<float>(cache));
    int64_t core = 0;
    if ASCEND_IS_AIV {
        core = 1 + GetSubBlockIdx();
    }
    GlobalTensor<int32_t> own = global<int32_t>(marks)[core * kMarksOfACore];
    for (uint32_t i = 0; i < kMarksOfACore; ++i)
        own.SetValue(i, i == 0 ? kSide : static_cast<int32_t>(given.never_set));
    DataCacheCleanAndInvalid<int32_t, CacheLine::ENTIRE_DATA_CACHE>(own);
    PipeBarrier<PIPE_ALL>();
}
