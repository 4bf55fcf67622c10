// Plain data, shared by the host and the device.
#pragma once

#include "../common/element.h"

namespace aa {

// A uniform_causal_attention call whose arguments have passed the checks. Each operation is rounded to fp32 by itself.
struct RunningMeanProblem {
    int64_t beams;
    int64_t width;
    Element element;  // Of the features and the output. The rest is for kUint8 only.
    float input_scale;
    float input_zero_point;
    float output_scale;
    float output_zero_point;
};

namespace uniform_causal_attention {

constexpr int32_t kTileElements = 4096;

}  // namespace uniform_causal_attention
}  // namespace aa

struct UniformCausalAttentionTiling {
    aa::RunningMeanProblem problem;
    int32_t tile_rows;
    int32_t tile_columns;  // A multiple of 64.
};
