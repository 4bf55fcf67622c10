// What the host decides for int8 attention. It depends on shapes only, never on lengths.
#pragma once

#include "../common/flash/core_tiling.h"
#include "attention_problem.h"

namespace aa {
namespace int8_flash_attention {

constexpr int32_t kGatherBytes = kKeyTile * 32;  // Elements that lie apart arrive in a block each.
constexpr int32_t kQueriesAtOnce = 16;
constexpr int32_t kBatchBytes = 24 * 1024;  // Through which listed tokens pass.

// Byte addresses in UB.
struct VectorMemory {
    uint32_t inbox;
    uint32_t token_scales;  // Of keys, then of values.
    uint32_t key_bias;
    uint32_t unsound_keys;
    uint32_t query_scales;
    uint32_t line_rows;
    uint32_t lanes;
    uint32_t totals;
    uint32_t value_channels;
    uint32_t float_queries;
    uint32_t list;
    uint32_t batches;
};

}  // namespace int8_flash_attention
}  // namespace aa

struct Int8FlashAttentionTiling {
    aa::flash::CoreTiling core;
    aa::AttentionProblem problem;
    int64_t identities_offset;  // In the workspace.
    int64_t queries_offset;
    int64_t gathered_offset;
    int64_t gathered_bytes;  // Of one step.
    int32_t inbox_bytes;
    int32_t float_query_floats;
    float logit_factor;
    float output_factor;
    aa::int8_flash_attention::VectorMemory memory;
};
