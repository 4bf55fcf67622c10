#pragma once

#include <cstdint>

#include "kernel_tiling/kernel_tiling.h"

// In the order of FORMS in test_softmax.py.
enum class Form : uint32_t { kPlain, kWithStatistics, kFromStatistics, kFlash, kCompactFlash };

struct RowsTiling {
    Form form;
    uint32_t width;
    uint32_t space_bytes;
    SoftMaxTiling library;
};
