// What the host decides for int8 attention. It depends on shapes only, never on lengths.
#pragma once

#include "../common/flash/core_tiling.h"
#include "attention_problem.h"

namespace aa {
namespace attention {

constexpr int32_t kGatherBytes = kKeyTile * 32;  // Elements that lie apart arrive in a block each.
constexpr int32_t kInboxBytes = 2 * kGatherBytes;

// Byte addresses in UB.
struct VectorMemory {
    uint32_t inbox;
    uint32_t key_scales;
    uint32_t value_scales;
    uint32_t key_bias;
    uint32_t query_scales;
    uint32_t line_rows;
    uint32_t lanes;
    uint32_t totals;
};

}  // namespace attention
}  // namespace aa

struct Int8FlashAttentionTiling {
    aa::flash::CoreTiling core;
    aa::AttentionProblem problem;
    float logit_factor;
    float output_factor;
    aa::attention::VectorMemory memory;
};
