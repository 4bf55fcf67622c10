#include <algorithm>

#include "../../op_kernel/lightning_indexer/lightning_indexer_tiling.h"
#include "../common/refusal.h"
#include "../common/ub_plan.h"
#include "host.h"
#include "tiling/platform/platform_ascendc.h"

namespace aa {
namespace indexer {
namespace {

constexpr int64_t kFloat = sizeof(float);
constexpr int64_t kPair = 2 * kFloat;
constexpr int64_t kBlock = 32;
constexpr int64_t kSortGroup = 32;
constexpr int64_t kWorkersPerCube = 2;
constexpr int64_t kPiecesPerWorker = 2;
constexpr uint32_t kAllCoresAtOnce = 1;

bool plan_scoring(LightningIndexerTiling& tiling, uint64_t ub_bytes) {
    const int64_t rows = tiling.block_rows;
    const int64_t list_bytes = tiling.list_floats * kFloat;
    // The sums over heads and the sorting take turns in one scratch buffer.
    const int64_t scratch_bytes = std::max(kChunkFloats * kFloat, list_bytes + kPendingCapacity * kPair);
    ScoringMemory& memory = tiling.scoring;
    UbPlan plan;
    memory.chunks = plan.take(kFloat * kChunkBuffers * kChunkFloats);
    memory.scratch = plan.take(scratch_bytes);
    memory.offsets = plan.take(kKeyTile * kFloat);
    memory.positions = plan.take(kKeyTile * kFloat);
    memory.mask = plan.take(kKeyTile / 8);
    memory.header = plan.take(kHeaderFloats * kFloat);
    memory.raw_weights = plan.take(rows * kMaxHeadsPerGroup * kFloat);
    memory.float_weights = plan.take(rows * kMaxHeadsPerGroup * kFloat);
    memory.weights = plan.take(rows * kMaxHeadsPerGroup * kBlock);
    memory.best = plan.take(rows * list_bytes);
    memory.pending = plan.take(rows * kPendingCapacity * kPair);
    memory.scratch_floats = static_cast<uint32_t>(scratch_bytes / kFloat);
    return plan.fits(ub_bytes);
}

bool plan_merging(LightningIndexerTiling& tiling, uint64_t ub_bytes) {
    const int64_t list_bytes = tiling.list_floats * kFloat;
    MergingMemory& memory = tiling.merging;
    UbPlan plan;
    memory.lengths = plan.take(kFloat * 2 * kHeaderFloats);
    memory.header = plan.take(kHeaderFloats * kFloat);
    memory.best = plan.take(list_bytes);
    memory.incoming = plan.take(kMergePiece * kPair);
    memory.scratch = plan.take(list_bytes + kMergePiece * kPair);
    return plan.fits(ub_bytes);
}

// The more rows a block has, the less often each key is loaded.
bool choose_block_rows(LightningIndexerTiling& tiling, uint64_t ub_bytes) {
    const int64_t query_row_bytes = int64_t{2} * ((tiling.heads_per_group + 15) / 16 * 16) * tiling.head_dim;
    const int64_t most = std::min<int64_t>(
        {kMaxBlockRows, kQueryBlockBytes / query_row_bytes, std::max<int64_t>(tiling.sequences.query_rows, 1)});
    for (tiling.block_rows = static_cast<int32_t>(most); tiling.block_rows > 0; --tiling.block_rows) {
        if (plan_scoring(tiling, ub_bytes) && plan_merging(tiling, ub_bytes)) return true;
    }
    return refuse("sparse_count is ", tiling.sparse_count, ", which does not fit this chip's ", ub_bytes,
                  " bytes of UB");
}

}  // namespace

ge::graphStatus tile(gert::TilingContext* context) {
    IndexerProblem problem{};
    auto* tiling = context->GetTilingData<LightningIndexerTiling>();
    size_t* workspace_bytes = context->GetWorkspaceSizes(1);
    if (tiling == nullptr || workspace_bytes == nullptr || !check_arguments(*context, problem)) return ge::GRAPH_FAILED;

    const SequenceShape& sequences = problem.sequences;
    tiling->sequences = sequences;
    tiling->window = problem.window;
    tiling->key_heads = problem.key_heads;
    tiling->total_rows = sequences.query_rows * (sequences.query_layout == Layout::kTnd ? 1 : sequences.batch);
    tiling->heads_per_group = static_cast<int32_t>(problem.heads_per_group);
    tiling->head_dim = static_cast<int32_t>(problem.head_dim);
    tiling->sparse_count = static_cast<int32_t>(problem.sparse_count);
    tiling->list_floats = static_cast<int32_t>((problem.sparse_count + kSortGroup - 1) / kSortGroup * kSortGroup * 2);
    tiling->return_values = problem.return_values ? 1 : 0;

    const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
    uint64_t ub_bytes = 0;
    platform.GetCoreMemSize(platform_ascendc::CoreMemType::UB, ub_bytes);
    if (!choose_block_rows(*tiling, ub_bytes)) return ge::GRAPH_FAILED;

    // A deeper ring evens out the vector cores' bursts of sorting, as long as all the rings stay in L2.
    tiling->slot_floats = tiling->block_rows * tiling->heads_per_group * kKeyTile;
    tiling->ring_depth = tiling->slot_floats * kFloat > int64_t{256} * 1024 ? 2 : 4;

    const uint32_t cubes = std::min<uint32_t>(platform.GetCoreNumAic(), platform.GetCoreNumAiv() / kWorkersPerCube);
    const int64_t workers = cubes * kWorkersPerCube;
    tiling->partials_offset = workers * tiling->ring_depth * tiling->slot_floats * kFloat;
    const int64_t partials_bytes =
        workers * kPiecesPerWorker * tiling->block_rows * (kHeaderFloats + tiling->list_floats) * kFloat;
    workspace_bytes[0] = platform.GetLibApiWorkSpaceSize() + tiling->partials_offset + partials_bytes;
    context->SetBlockDim(cubes);
    context->SetScheduleMode(kAllCoresAtOnce);
    return ge::GRAPH_SUCCESS;
}

}  // namespace indexer
}  // namespace aa
