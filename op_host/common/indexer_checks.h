// The checks and the shape inference that both indexers share.
#pragma once

#include "exe_graph/runtime/infer_shape_context.h"
#include "exe_graph/runtime/tiling_context.h"
#include "indexer_problem.h"
#include "input_data.h"
#include "sequences.h"

namespace aa {
namespace indexer {

// What the OpDefs of both begin with.
enum SharedInput : uint8_t { kQuery, kKey, kWeights, kSharedInputs };
enum SharedOutput : uint8_t { kSparseIndices, kSharedOutputs };
enum SharedAttribute : uint8_t {
    kLayoutQuery,
    kLayoutKey,
    kSparseCount,
    kSparseMode,
    kPreTokens,
    kNextTokens,
    kSharedAttributes
};

// The inputs that both have, in different places.
struct SequenceInputs {
    size_t query_lengths;
    size_t key_lengths;
    size_t block_table;
};

constexpr KeyNames kKeyNames = {"layout_key", "actual_seq_lengths_key"};

// The attributes that both have in different places, and that the type LightningIndexer lacks.
struct LaterAttributes {
    size_t cmp_ratio;
    size_t ordered;
};

bool check_shared_arguments(const gert::TilingContext& context, SequenceInputs inputs, LaterAttributes later,
                            IndexerProblem& problem);
bool check_shared_values(const IndexerProblem& problem, SequenceInputs inputs, const InputData& data);
ge::graphStatus infer_indices(gert::InferShapeContext* context);

}  // namespace indexer
}  // namespace aa
