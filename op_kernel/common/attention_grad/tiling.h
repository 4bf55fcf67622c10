// What the host decides for attention's backward pass. It depends on shapes only, never on lengths or indices.
#pragma once

#include "../gradients/tiling.h"
#include "problem.h"

namespace aa {
namespace attention_grad {

// Each vector core takes half of a step's keys.
constexpr int32_t kHalfKeys = gradients::kTileSide;
constexpr int32_t kStepKeys = 2 * kHalfKeys;
// One round's keys are gathered while the last round's are scored, and those of the round before differentiated.
constexpr int32_t kGatherSlots = 3;
constexpr int32_t kSlots = 2;

// A staging buffer holds two tiles, which start in different banks, and two numbers for each head.
constexpr int32_t kTileFloats = 4096;
constexpr int32_t kSecondTile = kTileFloats + 64;
constexpr int32_t kAfterTiles = kSecondTile + kTileFloats;
constexpr int32_t kStagingBytes = 4 * (kAfterTiles + 2 * kMaxIndexedGroup);
constexpr int32_t kGatherBytes = 16 * 2 * (kLatentDim + kRopeDim);

// Equal slots in the workspace.
struct Slots {
    int64_t offset;
    int64_t bytes;
};

}  // namespace attention_grad
}  // namespace aa

struct AttentionGradTiling {
    aa::AttentionGradProblem problem;
    aa::WorkShape work;
    aa::gradients::KeySumsTiling sums;
    int32_t lanes;           // The heads of a group, in whole fractals.
    int32_t list_shift;      // An entry of a list stands for this power of two of keys.
    int64_t ordered_rounds;  // That every core goes through, if the sums have a fixed order.
    aa::attention_grad::Slots gathered;
    aa::attention_grad::Slots scores;
    aa::attention_grad::Slots weights;
    aa::attention_grad::Slots query_sums;
    // Byte addresses in UB.
    uint32_t staging;
    uint32_t gathering;
    uint32_t list;
    uint32_t targets;
};
