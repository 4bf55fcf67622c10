// Lays out the flash-attention core's share of UB and of the workspace.
#pragma once

#include "../../op_kernel/common/flash/core_tiling.h"
#include "launch_plan.h"
#include "ub_plan.h"

namespace aa {
namespace flash {

inline int64_t round_up(int64_t value, int64_t unit) { return divide_up(value, unit) * unit; }

// From the sizes of a step, a block and a tile. The ring comes first and the operands of its tiles last, in another
// bank, so that neither waits for the other. The operator may have `shared_bytes` where the probabilities lie.
inline void plan_memory(CoreTiling& tiling, UbPlan& plan, int32_t shared_bytes = 0, int32_t slice_limit = kMaxLines) {
    constexpr int32_t kLanes = 64;
    constexpr int32_t kFloatsPerBlock = 8;
    const int32_t tile = tiling.tile_lines * tiling.step_keys;
    // A slot of the ring takes a slice's old and new values together.
    const int32_t most_lines = std::max(tile / 2 / tiling.pitch / kFloatsPerBlock, 1) * kFloatsPerBlock;
    tiling.slice_lines = std::min({tiling.block_lines, most_lines, slice_limit});
    tiling.sums_buffers = tiling.slice_lines < tiling.block_lines ? kSlots : 1;
    const int32_t slice = tiling.slice_lines * tiling.pitch;
    tiling.ring_floats = static_cast<int32_t>(round_up(std::max(tile, 2 * slice), kLanes));
    tiling.spread_floats = std::max((tiling.tile_lines + 2) * kLanes, kMaxLines * kFloatsPerBlock);
    tiling.reduced_floats = tiling.tile_lines * std::max(kLanes, tiling.step_keys / kFloatsPerBlock);
    CoreMemory& memory = tiling.memory;
    memory.ring = plan.take(kFloatBytes * kSlots * tiling.ring_floats);
    memory.probabilities = plan.take(
        std::max<int64_t>({int64_t{tile} * kProbabilityBytes, shared_bytes, kFloatBytes * kPieceTableFloats}));
    memory.sums = plan.take(kFloatBytes * tiling.sums_buffers * slice);
    memory.statistics = plan.take(kFloatBytes * kStatisticsFloats);
    memory.spread = plan.take(kFloatBytes * tiling.spread_floats);
    memory.partial = plan.take(kFloatBytes * tiling.reduced_floats);
    memory.steps = plan.take(kFloatBytes * kSlots * kStepFloats);
    memory.factors = plan.take(kFloatBytes * 3 * kMaxLines);
}

// For rows that list their keys, and whose steps are therefore known. A small call gets shorter steps, which pass the
// stages sooner. Returns the cube cores to start: no more than shorten the call, since each adds to the launch.
inline int64_t spread_lists(CoreTiling& tiling, int64_t lists, int64_t cubes) {
    constexpr int32_t kLeastStepKeys = 256;
    const int64_t of_a_cube = kWorkersPerCube / tiling.team;
    const int64_t stretches = cubes * of_a_cube;
    const auto steps = [&] {
        return std::max<int64_t>(lists * divide_up(tiling.work.listed_keys, tiling.step_keys), 1);
    };
    if (tiling.step_keys > kLeastStepKeys && 2 * steps() <= stretches) tiling.step_keys /= 2;
    const int64_t rounds = divide_up(steps(), stretches);
    // Merging the pieces of a list takes longer than another round.
    const int64_t lists_each = std::max<int64_t>(divide_up(lists, stretches), 1);
    const bool whole = lists > 0 && lists % lists_each == 0 && steps() / lists * lists_each <= rounds + 1 && rounds > 1;
    return divide_up(whole ? lists / lists_each : divide_up(steps(), rounds), of_a_cube);
}

// Returns the bytes used.
inline int64_t plan_workspace(CoreTiling& tiling, int64_t workers, int32_t output_slots = kSlots) {
    constexpr int64_t kLineBytes = 512;
    const int64_t of_line =
        (kFloatBytes + kProbabilityBytes) * kSlots * tiling.step_keys + kFloatBytes * output_slots * tiling.pitch;
    tiling.output_slots = output_slots;
    tiling.worker_bytes = round_up(tiling.block_lines * of_line, kLineBytes);
    tiling.partials_offset = workers * tiling.worker_bytes;
    tiling.partial_floats =
        round_up(kStatisticsFloats + int64_t{tiling.block_lines} * tiling.pitch, kLineBytes / kFloatBytes);
    return tiling.partials_offset + workers * kPiecesPerWorker * tiling.partial_floats * kFloatBytes;
}

}  // namespace flash
}  // namespace aa
