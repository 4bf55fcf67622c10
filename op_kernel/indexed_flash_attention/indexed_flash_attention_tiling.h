// What the host decides for sparse attention. It depends on shapes only, never on lengths or indices.
#pragma once

#include "../common/flash/core_tiling.h"
#include "indexed_problem.h"

namespace aa {
namespace indexed_flash_attention {

// One round's keys are gathered while the last round's are scored, and those of the round before weighed.
constexpr int32_t kGatherSlots = 3;
constexpr int32_t kBiasColumns = 2;  // An fp32 value for each token.
constexpr int32_t kEndingFloats = 4 * flash::kMaxLines;

// Byte addresses in UB.
struct VectorMemory {
    uint32_t batches;
    uint32_t outgoing_bias;
    uint32_t incoming_bias;
    uint32_t ending;
};

}  // namespace indexed_flash_attention
}  // namespace aa

struct IndexedFlashAttentionTiling {
    aa::flash::CoreTiling core;
    aa::IndexedProblem problem;
    int32_t batch_elements;  // Of each of the two buffers through which keys are gathered.
    int32_t bypasses_l2;
    int64_t gathered_offset;
    int64_t gathered_bytes;  // Of one step.
    aa::indexed_flash_attention::VectorMemory memory;
};
