#pragma once

#include <cstdint>

// In the order of HABITS in test_host_side.py.
enum class Habit : uint32_t { kNone, kNoBarrier, kOverlappingBrcb, kEmptyCopy, kCopyWithoutStride };

struct SidesTiling {
    Habit habit;
    uint32_t page_stride;
    uint32_t never_set;
};
