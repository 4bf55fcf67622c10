// What the host decides for int8 attention. It depends on shapes only, never on lengths.
#pragma once

#include "../common/flash/core_tiling.h"
#include "attention_problem.h"

namespace aa {
namespace int8_flash_attention {

constexpr int32_t kGatherBytes = kKeyTile * 32;  // Elements that lie apart arrive in a block each.

// Byte addresses in UB.
struct VectorMemory {
    uint32_t inbox;
    uint32_t token_scales;  // Of keys, then of values.
    uint32_t key_bias;
    uint32_t query_scales;
    uint32_t line_rows;
    uint32_t lanes;
    uint32_t levels;
    uint32_t totals;
};

}  // namespace int8_flash_attention
}  // namespace aa

struct Int8FlashAttentionTiling {
    aa::flash::CoreTiling core;
    aa::AttentionProblem problem;
    int32_t inbox_bytes;
    float logit_factor;
    float output_factor;
    aa::int8_flash_attention::VectorMemory memory;
};
