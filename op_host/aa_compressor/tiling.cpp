#include "../../op_kernel/aa_compressor/aa_compressor_tiling.h"
#include "../common/launch_plan.h"
#include "host.h"

namespace aa {
namespace aa_compressor {
namespace {

constexpr int64_t kFractal = 16;

// Rough cycles for each 16 of the hidden size: the cube's, or the loads' if they take longer.
int64_t tile_cycles(int64_t tokens, int64_t channels) {
    return std::max(2 * (tokens / kFractal) * (channels / kFractal), (tokens + 2 * channels) / 3) + 4;
}

// Large tiles load least, but small ones keep more cores busy.
void choose_tile(int64_t cubes, AaCompressorTiling& tiling) {
    int64_t least = INT64_MAX;
    for (int32_t tokens = kTileSide; tokens > 0; tokens -= kFractal) {
        for (int32_t channels = kTileSide; channels > 0; channels -= kFractal) {
            const int64_t tiles =
                divide_up(std::max(tiling.problem.tokens, 1), tokens) * divide_up(tiling.problem.channels, channels);
            const int64_t cycles = divide_up(tiles, cubes) * tile_cycles(tokens, channels);
            if (cycles >= least) continue;
            least = cycles;
            tiling.tile_tokens = tokens;
            tiling.tile_channels = channels;
        }
    }
}

}  // namespace

ge::graphStatus tile(gert::TilingContext* context) {
    auto* tiling = context->GetTilingData<AaCompressorTiling>();
    if (tiling == nullptr || !check_arguments(*context, tiling->problem)) return ge::GRAPH_FAILED;
    const CompressorProblem& problem = tiling->problem;
    LaunchPlan plan(*context);
    choose_tile(plan.cubes(), *tiling);
    const int64_t tiles_high = divide_up(problem.tokens, tiling->tile_tokens);
    const int64_t tiles_wide = divide_up(problem.channels, tiling->tile_channels);
    const int64_t cubes = std::max<int64_t>(std::min(plan.cubes(), tiles_high * tiles_wide), 1);
    tiling->tiles_wide = static_cast<int32_t>(tiles_wide);
    tiling->rounds = divide_up(tiles_high * tiles_wide, cubes);

    // The ring holds the round being written, the one being read, and the earlier tokens of that round's entries.
    const int32_t terms = problem.groups * problem.ratio;
    const int64_t ring_tiles = divide_up(2 * cubes, tiles_wide) + 1 + divide_up(terms - 1, tiling->tile_tokens);
    tiling->ring_tokens = static_cast<int32_t>(std::min(ring_tiles, tiles_high) * tiling->tile_tokens);
    tiling->slice_width = std::min(problem.width, kTermFloats / terms / 8 * 8);
    tiling->mean_factor = 1.0F / static_cast<float>(problem.width);

    plan.start_cores_together();
    const int64_t floats = int64_t{tiling->ring_tokens} * 2 * problem.channels + int64_t{problem.rows} * problem.width;
    return plan.launch(cubes, floats * kFloatBytes);
}

}  // namespace aa_compressor
}  // namespace aa
