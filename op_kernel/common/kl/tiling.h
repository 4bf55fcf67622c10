// What the host decides for the indexer's loss and its gradient. Plain data, shared by the host and the device.
#pragma once

#include "../gradients/tiling.h"
#include "problem.h"

namespace aa {
namespace kl {

constexpr int32_t kStepKeys = 256;
constexpr int32_t kMostRows = 16;
constexpr int32_t kMostLines = gradients::kTileSide;
constexpr int32_t kStagingBytes = 32 * 1024;  // The most lines of 64 keys.

// The vector cores gather this many rounds ahead. The cube gets the slopes of a round kSlots rounds after its keys.
constexpr int32_t kLead = 2;
constexpr int32_t kSlots = kLead + 1;

// Byte addresses in UB, after the staging buffers.
struct Memory {
    uint32_t spread;
    uint32_t partial;
    uint32_t by_line;
    uint32_t by_row;
    uint32_t weights;
    uint32_t lse;
    uint32_t target;
    uint32_t list;
    uint32_t gather;
    uint32_t scores;
    // Only the loss has these,
    uint32_t line_sums;
    uint32_t row_sums;
    // and only its gradient these.
    uint32_t d_weights;
    uint32_t sum_rows;
};

// A vector core's slots in the workspace. Both count bytes.
struct Ring {
    int64_t offset;
    int64_t slot_bytes;
};

}  // namespace kl
}  // namespace aa

struct KlTiling {
    aa::KlProblem problem;
    aa::WorkShape work;
    int32_t rows;       // That a vector core takes at a time.
    int32_t job_rows;   // Those whose index heads make one product.
    int32_t lse_pitch;  // Floats in UB for each key head.
    int32_t gather_bytes;
    int32_t gathered_slots;
    float mean_factor;  // Over the selections.
    aa::kl::Memory memory;
    int64_t worker_bytes;
    aa::kl::Ring products;
    aa::kl::Ring gathered;
    aa::kl::Ring slopes;
    aa::kl::Ring d_queries;
    aa::gradients::KeySumsTiling key_sums;
};
