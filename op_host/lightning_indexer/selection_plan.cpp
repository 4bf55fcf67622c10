#include "selection_plan.h"

#include <algorithm>

#include "../common/refusal.h"
#include "../common/sequences.h"

namespace aa {
namespace indexer {
namespace {

constexpr int64_t kPair = 2 * kFloatBytes;
constexpr int64_t kSortGroup = 32;

bool plan_scoring(UbPlan plan, uint64_t ub_bytes, Tiling& tiling) {
    const int64_t rows = tiling.work.block_rows;
    const int64_t list_bytes = tiling.list_floats * kFloatBytes;
    // The sums over heads and the sorting take turns in one scratch buffer.
    const int64_t scratch_bytes = std::max(kChunkFloats * kFloatBytes, list_bytes + kPendingCapacity * kPair);
    ScoringMemory& memory = tiling.scoring;
    memory.scratch = plan.take(scratch_bytes);
    memory.offsets = plan.take(kKeyTile * kFloatBytes);
    memory.positions = plan.take(kKeyTile * kFloatBytes);
    memory.mask = plan.take(kKeyTile / 8);
    memory.header = plan.take(kHeaderFloats * kFloatBytes);
    memory.best = plan.take(rows * list_bytes);
    memory.pending = plan.take(rows * kPendingCapacity * kPair);
    memory.scratch_floats = static_cast<uint32_t>(scratch_bytes / kFloatBytes);
    return plan.fits_beside_select(ub_bytes);
}

bool plan_merging(uint64_t ub_bytes, Tiling& tiling) {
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

}  // namespace

void describe_work(const IndexerProblem& problem, int64_t query_row_bytes, int64_t query_bytes, Tiling& tiling) {
    // The more rows a block has, the less often each key is loaded.
    const int64_t rows = std::min<int64_t>(
        {kMaxBlockRows, query_bytes / query_row_bytes, std::max<int64_t>(problem.sequences.query_rows, 1)});
    tiling.work = {problem.sequences,
                   problem.window,
                   problem.key_heads,
                   total_query_rows(problem.sequences),
                   kMaxKeysPerRequest,
                   kNotListed,
                   static_cast<int32_t>(rows),
                   kKeyLoadCost,
                   1,
                   1};
    tiling.key_page_stride = problem.key_page_stride;
    tiling.heads_per_group = static_cast<int32_t>(problem.heads_per_group);
    tiling.head_dim = static_cast<int32_t>(problem.head_dim);
    tiling.sparse_count = static_cast<int32_t>(problem.sparse_count);
    tiling.list_floats = static_cast<int32_t>(divide_up(problem.sparse_count, kSortGroup) * kSortGroup * 2);
    tiling.return_values = problem.return_values ? 1 : 0;
}

bool plan_lists(UbPlan plan, uint64_t ub_bytes, Tiling& tiling) {
    return plan_scoring(plan, ub_bytes, tiling) && plan_merging(ub_bytes, tiling);
}

bool drop_a_row(uint64_t ub_bytes, Tiling& tiling) {
    return --tiling.work.block_rows > 0 || refuse("sparse_count is ", tiling.sparse_count,
                                                  ", which does not fit this chip's ", ub_bytes, " bytes of UB");
}

int64_t plan_workspace(int64_t workers, int32_t lines, Tiling& tiling) {
    // A deeper ring evens out the vector cores' bursts of sorting, as long as all the rings stay in L2.
    tiling.slot_floats = tiling.work.block_rows * lines * kKeyTile;
    tiling.ring_depth = tiling.slot_floats * kFloatBytes > int64_t{256} * 1024 ? 2 : 4;
    const int64_t ring_bytes = workers * tiling.ring_depth * tiling.slot_floats * kFloatBytes;
    tiling.partials_offset = ring_bytes;
    return ring_bytes +
           workers * kPiecesPerWorker * tiling.work.block_rows * (kHeaderFloats + tiling.list_floats) * kFloatBytes;
}

}  // namespace indexer
}  // namespace aa
