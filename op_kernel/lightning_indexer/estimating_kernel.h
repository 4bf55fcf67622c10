// Unordered picks on the 910B, in three passes. The first estimates every score on the cube. The second scores exactly
// the keys that this leaves in doubt, and the third all keys of the rows that have too many of those.
#pragma once

#include "../common/indexer/vector_core.h"
#include "bound_scorer.h"
#include "cube_core.h"
#include "rescoring.h"
#include "ring_scorer.h"
#include "rounded_weights.h"

namespace aa::lightning_indexer {

// Only the device knows the lengths. A lone row waits for its keys anyway.
__aicore__ inline bool estimating_pays(const Arguments& arguments, const EstimatePlan& plan) {
    const Tiling& tiling = arguments.tiling;
    int64_t saved_pairs = -plan.pairs_lost_on_call / tiling.work.key_heads;
    const int64_t most_lost = tiling.work.total_rows * plan.pairs_lost_on_row;
    for (RequestCursor cursor = arguments.requests(); saved_pairs <= most_lost && cursor.next();) {
        const Request& request = cursor.request;
        const int64_t rows =
            larger<int64_t>(request.query_length - request.rows_within(tiling.unscored_keys, tiling.work.window), 0);
        const Span middle = request.visible_keys(request.query_length - 1 - rows / 2, tiling.work.window);
        saved_pairs += rows * ((rows > 1 ? middle.end - middle.begin : 0) - plan.pairs_lost_on_row);
    }
    return saved_pairs > 0;
}

template <typename Query>
__aicore__ inline void estimate_on_cube(const Arguments& exact, const Estimates& estimates) {
    RoundedWeights<Query> weights(estimates);
    SummingCube<Query, float, RoundedWeights<Query>>(estimates.arguments, weights).run(estimates.arguments.shares());
    weights.take_signal();

    estimates.forget_cached_lines();
    OpenRows doubtful(estimates, Pass::kDoubtfulKeys, AscendC::GetBlockIdx());
    StoresSignal::await();
    doubtful.start();
    CubeCore<Query>(exact).run(doubtful, DoubtfulKeys{estimates});
    if (!doubtful.has_whole_rows()) return;

    OpenRows whole(estimates, Pass::kWholeRows, AscendC::GetBlockIdx());
    whole.start();
    CubeCore<Query>(exact).run(whole, exact);
}

template <typename Query, typename Weight>
__aicore__ inline void estimate_on_vector(const Arguments& exact, const Estimates& estimates,
                                          const HeadSumMemory& memory) {
    using ExactScorer = RingScorer<Weight>;
    const int64_t cube = AscendC::GetBlockIdx() / kVectorsPerCube;
    WeightRounder<Weight>(estimates).run();
    StoresSignal::send();
    const Shares shares = estimates.arguments.shares();
    BoundScorer<Weight> bounds(estimates);
    VectorCore<Query, BoundScorer<Weight>, true>(estimates.arguments, shares, bounds)
        .run({estimates.arguments.requests(), shares, cube});
    StoresSignal::send();

    estimates.forget_cached_lines();
    OpenRows doubtful(estimates, Pass::kDoubtfulKeys, cube);
    doubtful.start();
    ExactScorer doubt_scorer(exact, memory);
    Rescorer<ExactScorer>(estimates, exact.tiling, doubt_scorer).run(doubtful);
    if (!doubtful.has_whole_rows()) return;

    AscendC::PipeBarrier<PIPE_ALL>();
    OpenRows whole(estimates, Pass::kWholeRows, cube);
    whole.start();
    ExactScorer row_scorer(exact, memory);
    VectorCore<Query, ExactScorer>(exact, whole.shares, row_scorer).score(whole);
}

// Returns false, and does nothing, if exact scores are likely to be faster.
template <typename Query, typename Weight>
__aicore__ inline bool run_with_estimates(const Arguments& exact, const LightningIndexerTiling& tiling) {
    const EstimatePlan& plan = tiling.estimates;
    if (plan.groups_each == 0 || !estimating_pays(exact, plan)) return false;
    const Arguments first_pass{exact.query,       exact.key,     exact.weights, exact.query_lengths, exact.key_lengths,
                               exact.block_table, exact.indices, exact.values,  exact.workspace,     plan.first_pass};
    const Estimates estimates{first_pass, plan};
    // An overflow must show in the estimate, whatever mode the caller has set.
    const bool saturated = AscendC::GetSaturationFlag<AscendC::SaturationMode::FLOAT>();
    AscendC::SetSaturationFlag<AscendC::SaturationMode::FLOAT>(false);
    if ASCEND_IS_AIC {
        estimate_on_cube<Query>(exact, estimates);
    }
    if ASCEND_IS_AIV {
        estimate_on_vector<Query, Weight>(exact, estimates, tiling.head_sum);
    }
    AscendC::PipeBarrier<PIPE_ALL>();
    AscendC::SetSaturationFlag<AscendC::SaturationMode::FLOAT>(saturated);
    return true;
}

}  // namespace aa::lightning_indexer
