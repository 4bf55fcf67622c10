// What the host decides for attention with 16-bit queries. It depends on shapes only, never on lengths or indices.
#pragma once

#include "../flash/core_tiling.h"
#include "problem.h"

namespace aa {
namespace indexed {

// One round's keys are gathered while the last round's are scored, and those of the round before weighed.
constexpr int32_t kGatherSlots = 3;
constexpr int32_t kBiasColumns = 2;   // An fp32 value for each token.
constexpr int32_t kCountBytes = 512;  // A step ends with one number, on a line of its own.
constexpr int32_t kPanelColumns = flash::kPanelBytes / 2;
constexpr int32_t kEndingFloats = 4 * flash::kMaxLines;

// Byte addresses in UB.
struct VectorMemory {
    uint32_t list;
    uint32_t batches;
    uint32_t unpacking;
    uint32_t outgoing_bias;
    uint32_t incoming_bias;
    uint32_t ending;
};

}  // namespace indexed
}  // namespace aa

struct IndexedTiling {
    aa::flash::CoreTiling core;
    aa::IndexedProblem problem;
    int32_t gathers;
    int32_t batch_keys;      // That are gathered at a time.
    int32_t batch_elements;  // Of each of the two buffers through which they leave.
    int32_t deals;
    int32_t streams_keys;  // Past L2.
    int32_t streams_queries;
    int64_t gathered_offset;
    int64_t gathered_bytes;  // Of one step.
    aa::indexed::VectorMemory memory;
};
