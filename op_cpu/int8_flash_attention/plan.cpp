#include "op_cpu/int8_flash_attention/plan.h"

#include <algorithm>

#include "op_cpu/common/picks.h"
#include "op_cpu/common/requests.h"
#include "op_cpu/common/rounding.h"
#include "op_cpu/int8_flash_attention/softmax_kernels.h"

namespace aa::cpu {
namespace {

// The queries of a key head share the cost of packing its keys and values.
constexpr int64_t kMaxQueriesPerHead = 192;
constexpr int64_t kMinQueriesPerHead = 48;
// Their state must stay in L2.
constexpr int64_t kMaxQueries = 768;
// Every part of a split task has state of its own.
constexpr int64_t kMaxSplitQueries = 128;
// Causal tasks differ in cost, so it takes several for each thread to finish together.
constexpr int64_t kTasksPerThread = 6;

}  // namespace

AttentionPlan::AttentionPlan(const AttentionProblem& problem, int threads) : rows(1), key_heads(1) {
    const SequenceShape& shape = problem.sequences;
    const int64_t group = problem.heads_per_group;
    const int64_t total_rows = Requests{shape, nullptr, nullptr, nullptr}.total_rows();
    const int64_t request_rows = divide_up(total_rows, std::max<int64_t>(shape.batch, 1));
    if (problem.sparse_count >= 0) {
        // Each row and key head has keys of its own. Only rows with few heads wait for memory, and so take turns.
        if (group <= kMaxSoftmaxRows) {
            rows = std::clamp<int64_t>(request_rows, 1, std::min(kMaxRowsInTurns, kMaxSplitQueries / group));
        }
    } else {
        const bool is_decode = request_rows * group <= kMaxSoftmaxRows;
        // TND shapes tell only the mean rows of a request, and a batch of decodes may hold a prompt too.
        const int64_t longest = shape.query_layout == Layout::kTnd ? total_rows - shape.batch + 1 : request_rows;
        rows = std::clamp<int64_t>(std::max(longest, request_rows), 1, kMaxQueriesPerHead / group);
        const int64_t max_queries = rows * group <= kMaxSoftmaxRows ? kMaxSplitQueries : kMaxQueries;
        key_heads = even_piece(problem.key_heads, std::max<int64_t>(max_queries / (rows * group), 1));

        const int64_t wanted = threads == 1 ? 1 : threads * (is_decode ? 1 : kTasksPerThread);
        const auto tasks = [&] {
            return shape.batch * divide_up(request_rows, rows) * divide_up(problem.key_heads, key_heads);
        };
        while (tasks() < wanted && key_heads > 1) key_heads = even_piece(problem.key_heads, key_heads - 1);
        while (tasks() < wanted && rows > 1 && rows * group >= 2 * kMinQueriesPerHead) rows = divide_up(rows, 2);
    }
    queries = rows * group * key_heads;
    splits_keys = queries <= kMaxSplitQueries;
}

}  // namespace aa::cpu
