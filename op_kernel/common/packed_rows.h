// The two layouts of a packed cache row, each named after its size. Offsets count bytes.
#pragma once

#include "indexed/problem.h"

namespace aa {

// Latents in int8 or fp8, the rope part in the queries' dtype, and an fp32 scale for each tile of latents.
struct Row656 {
    static constexpr int32_t kBytes = 656;
    static constexpr int32_t kLatents = 512;
    static constexpr int32_t kTile = 128;
    static constexpr int32_t kLatentsAt = 0;
    static constexpr int32_t kRopeAt = 512;
    static constexpr int32_t kScalesAt = 640;
};

// The rope part in bf16, latents in fp8, an e8m0 scale for each tile of latents, and zeros.
struct Row640 {
    static constexpr int32_t kBytes = 640;
    static constexpr int32_t kLatents = 448;
    static constexpr int32_t kTile = 64;
    static constexpr int32_t kRopeAt = 0;
    static constexpr int32_t kLatentsAt = 128;
    static constexpr int32_t kScalesAt = 576;
    static constexpr float kLeastMagnitude = 1e-4F;  // That a scale is made for.
};

}  // namespace aa
