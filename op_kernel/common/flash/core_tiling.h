// What the host decides for the flash-attention core. Plain data, shared by the host and the device.
#pragma once

#include "../element.h"
#include "../work_shape.h"

namespace aa {
namespace flash {

// A line is one query head of one row. A block's lines are the rows of its matrix products.
constexpr int32_t kMaxLines = 128;
constexpr int32_t kStatisticsFloats = 2 * kMaxLines;  // Each line's maximum, then each line's sum.
constexpr int32_t kStepFloats = 3 * kMaxLines;        // The same of one step, then each line's factor.
constexpr int32_t kSlots = 2;
// One round's keys are gathered while the last round's are scored, and those of the round before weighed.
constexpr int32_t kGatherSlots = 3;
// Two statistics of a share of the lines, in whole blocks, from each of up to 128 vector cores.
constexpr int32_t kPieceTableFloats = 2 * (kMaxLines + 8 * 128);
constexpr int32_t kProbabilityBytes = 2;
constexpr int32_t kPanelBytes = 256;  // The cube takes this much of a key or value at a time.

// Int8 keys and values are widened by a product with an identity matrix, which takes part of L0C from the others.
constexpr int32_t kIdentitySide = 32;
constexpr int32_t kIdentityBytes = kIdentitySide * kIdentitySide;
constexpr int32_t kMaxLinesBesideWidening = 96;

// Byte addresses in UB.
struct CoreMemory {
    uint32_t ring;
    uint32_t probabilities;
    uint32_t sums;
    uint32_t statistics;
    uint32_t spread;
    uint32_t partial;
    uint32_t steps;
    uint32_t factors;
};

struct CoreTiling {
    WorkShape work;
    int32_t step_keys;
    int32_t team;  // See Pace.
    // 2 if a team halves the query heads of one key head. The work then counts each half as a key head of its own.
    int32_t key_sharers;
    int32_t keys_per_index;
    int32_t heads_per_group;
    int32_t depth;  // Of the first product.
    int32_t width;  // Of a value.
    int32_t pitch;  // The width in whole blocks of any type that the output may have.
    Element output;
    int32_t block_lines;
    int32_t tile_lines;   // That the softmax takes at a time.
    int32_t slice_lines;  // That the accumulator takes at a time.
    int32_t sums_buffers;
    int32_t ring_floats;  // Of each of its slots.
    int32_t spread_floats;
    int32_t reduced_floats;  // Of the scratch through which a tile is reduced.
    // With one more than kSlots, the outputs of a piece's first step can stay where they are until its second.
    int32_t output_slots;
    // The workspace holds each worker's slots of scores, probabilities and outputs, then the partial results.
    int64_t worker_bytes;
    int64_t partials_offset;
    int64_t partial_floats;
    CoreMemory memory;
};

}  // namespace flash
}  // namespace aa
