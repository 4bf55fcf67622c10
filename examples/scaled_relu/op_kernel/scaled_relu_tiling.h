#pragma once

#include <cstdint>

constexpr uint32_t kScaledReluTile = 4096;

struct ScaledReluTiling {
    uint64_t count;
    float scale;
};
