#include <algorithm>

#include "../../op_kernel/lightning_indexer/lightning_indexer_tiling.h"
#include "../common/launch_plan.h"
#include "../common/refusal.h"
#include "../common/ub_plan.h"
#include "host.h"

namespace aa {
namespace indexer {
namespace {

constexpr int64_t kPair = 2 * kFloatBytes;
constexpr int64_t kBlock = 32;
constexpr int64_t kSortGroup = 32;

bool plan_scoring(LightningIndexerTiling& tiling, uint64_t ub_bytes) {
    const int64_t rows = tiling.work.block_rows;
    const int64_t list_bytes = tiling.list_floats * kFloatBytes;
    // The sums over heads and the sorting take turns in one scratch buffer.
    const int64_t scratch_bytes = std::max(kChunkFloats * kFloatBytes, list_bytes + kPendingCapacity * kPair);
    ScoringMemory& memory = tiling.scoring;
    UbPlan plan;
    memory.chunks = plan.take(kFloatBytes * kChunkBuffers * kChunkFloats);
    memory.scratch = plan.take(scratch_bytes);
    memory.offsets = plan.take(kKeyTile * kFloatBytes);
    memory.positions = plan.take(kKeyTile * kFloatBytes);
    memory.mask = plan.take(kKeyTile / 8);
    memory.header = plan.take(kHeaderFloats * kFloatBytes);
    memory.raw_weights = plan.take(rows * kMaxHeadsPerGroup * kFloatBytes);
    memory.float_weights = plan.take(rows * kMaxHeadsPerGroup * kFloatBytes);
    memory.weights = plan.take(rows * kMaxHeadsPerGroup * kBlock);
    memory.best = plan.take(rows * list_bytes);
    memory.pending = plan.take(rows * kPendingCapacity * kPair);
    memory.scratch_floats = static_cast<uint32_t>(scratch_bytes / kFloatBytes);
    return plan.fits_beside_select(ub_bytes);
}

bool plan_merging(LightningIndexerTiling& tiling, uint64_t ub_bytes) {
    const int64_t list_bytes = tiling.list_floats * kFloatBytes;
    MergingMemory& memory = tiling.merging;
    UbPlan plan;
    memory.lengths = plan.take(kFloatBytes * 2 * kHeaderFloats);
    memory.header = plan.take(kHeaderFloats * kFloatBytes);
    memory.best = plan.take(list_bytes);
    memory.incoming = plan.take(kMergePiece * kPair);
    memory.scratch = plan.take(list_bytes + kMergePiece * kPair);
    return plan.fits(ub_bytes);
}

// The more rows a block has, the less often each key is loaded.
bool choose_block_rows(LightningIndexerTiling& tiling, uint64_t ub_bytes) {
    const int64_t query_row_bytes = int64_t{2} * ((tiling.heads_per_group + 15) / 16 * 16) * tiling.head_dim;
    const int64_t most = std::min<int64_t>(
        {kMaxBlockRows, kQueryBlockBytes / query_row_bytes, std::max<int64_t>(tiling.work.sequences.query_rows, 1)});
    for (tiling.work.block_rows = static_cast<int32_t>(most); tiling.work.block_rows > 0; --tiling.work.block_rows) {
        if (plan_scoring(tiling, ub_bytes) && plan_merging(tiling, ub_bytes)) return true;
    }
    return refuse("sparse_count is ", tiling.sparse_count, ", which does not fit this chip's ", ub_bytes,
                  " bytes of UB");
}

}  // namespace

ge::graphStatus tile(gert::TilingContext* context) {
    IndexerProblem problem{};
    auto* tiling = context->GetTilingData<LightningIndexerTiling>();
    if (tiling == nullptr || !check_arguments(*context, problem)) return ge::GRAPH_FAILED;

    tiling->work = {problem.sequences,
                    problem.window,
                    problem.key_heads,
                    total_query_rows(problem.sequences),
                    kMaxKeysPerRequest,
                    kNotListed,
                    1,
                    kKeyLoadCost,
                    1,
                    1};
    tiling->heads_per_group = static_cast<int32_t>(problem.heads_per_group);
    tiling->head_dim = static_cast<int32_t>(problem.head_dim);
    tiling->sparse_count = static_cast<int32_t>(problem.sparse_count);
    tiling->list_floats = static_cast<int32_t>((problem.sparse_count + kSortGroup - 1) / kSortGroup * kSortGroup * 2);
    tiling->return_values = problem.return_values ? 1 : 0;

    LaunchPlan plan(*context);
    if (!choose_block_rows(*tiling, plan.ub_bytes())) return ge::GRAPH_FAILED;

    // A deeper ring evens out the vector cores' bursts of sorting, as long as all the rings stay in L2.
    tiling->slot_floats = tiling->work.block_rows * tiling->heads_per_group * kKeyTile;
    tiling->ring_depth = tiling->slot_floats * kFloatBytes > int64_t{256} * 1024 ? 2 : 4;

    const int64_t workers = plan.cubes() * kWorkersPerCube;
    tiling->partials_offset = workers * tiling->ring_depth * tiling->slot_floats * kFloatBytes;
    const int64_t partials_bytes =
        workers * kPiecesPerWorker * tiling->work.block_rows * (kHeaderFloats + tiling->list_floats) * kFloatBytes;
    plan.start_cores_together();
    return plan.launch(plan.cubes(), static_cast<int64_t>(tiling->partials_offset) + partials_bytes);
}

}  // namespace indexer
}  // namespace aa
