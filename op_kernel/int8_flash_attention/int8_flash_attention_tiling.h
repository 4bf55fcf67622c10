// What the host decides for int8 attention. It depends on shapes only, never on lengths.
#pragma once

#include "../common/work_shape.h"
#include "attention_problem.h"

namespace aa {
namespace attention {

// A line is one query head of one row. A block's lines are the rows of its matrix products.
constexpr int32_t kMaxLines = 128;
constexpr int32_t kStatisticsFloats = 2 * kMaxLines;  // Each line's maximum, then each line's sum.
constexpr int32_t kStepFloats = 3 * kMaxLines;        // The same of one step, then each line's factor.
constexpr int32_t kSlots = 2;
constexpr int32_t kGatherBytes = kKeyTile * 32;  // Elements that lie apart arrive in a block each.

// Byte addresses in UB.
struct VectorMemory {
    uint32_t scores;
    uint32_t arrivals;
    uint32_t state;
    uint32_t probabilities;
    uint32_t spread;
    uint32_t partial;
    uint32_t key_scales;
    uint32_t value_scales;
    uint32_t key_bias;
    uint32_t query_scales;
    uint32_t line_rows;
    uint32_t lanes;
    uint32_t steps;
    uint32_t totals;
    uint32_t weights;
};

}  // namespace attention
}  // namespace aa

struct Int8FlashAttentionTiling {
    aa::WorkShape work;
    aa::AttentionProblem problem;
    int32_t block_lines;
    int32_t tile_lines;  // That the softmax takes at a time.
    int32_t pitch;       // head_dim in whole int8 blocks.
    int32_t state_floats;
    int32_t arrival_bytes;
    int32_t spread_floats;
    float logit_factor;
    float output_factor;
    // The workspace holds each worker's slots of scores, probabilities and outputs, then the partial results.
    int64_t slot_bytes;
    int64_t partials_offset;
    aa::attention::VectorMemory memory;
};
