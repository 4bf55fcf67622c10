// What the host decides for attention with 16-bit queries. It depends on shapes only, never on lengths or indices.
#pragma once

#include "../flash/core_tiling.h"
#include "problem.h"

namespace aa {
namespace indexed {

constexpr int32_t kBiasColumns = 2;   // An fp32 value for each token.
constexpr int32_t kCountBytes = 512;  // A step ends with one number, on a line of its own.
constexpr int32_t kPanelColumns = flash::kPanelBytes / 2;
constexpr int32_t kEndingFloats = 4 * flash::kMaxLines;

// The limits within which neighbouring rows can share their keys.
constexpr int32_t kMostSharedRows = 16;
constexpr int32_t kMostSharedPicks = 2048;
constexpr int32_t kMostSharedSpan = 160 * 1024;  // Of keys that the rows see.
constexpr int32_t kLeastRowsOfACube = 3;
constexpr int32_t kMaskWords = kMostSharedSpan / 32;
constexpr int64_t kMaskBytes = kMostSharedSpan / 8;
constexpr int64_t kMailboxBytes = 1024;

struct GroupTiling {
    int32_t rows;  // At most, or 0 if rows share nothing.
    int32_t reads_in_place;
    // For each key, in bytes that cross L2: the cube's reads, the gather, and a row's scores and probabilities.
    int64_t read_cost;
    int64_t gather_cost;
    int64_t row_cost;
    // Each cube core has mailboxes, a bitmap and a mask for each row, and for each vector core a bitmap and a list.
    int64_t plans_offset;
    int64_t plan_bytes;
};

// Byte addresses in UB.
struct VectorMemory {
    uint32_t list;
    uint32_t batches;
    uint32_t unpacking;
    uint32_t outgoing_bias;
    uint32_t incoming_bias;
    uint32_t ending;
    uint32_t masks;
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
    int64_t workspace_offset;  // From which the other offsets count.
    int64_t gathered_offset;
    int64_t gathered_bytes;  // Of one step.
    aa::indexed::VectorMemory memory;
};

// Of the operators whose rows list all their keys.
struct SparseTiling {
    IndexedTiling by_row;
    IndexedTiling by_group;
    aa::indexed::GroupTiling groups;
};
