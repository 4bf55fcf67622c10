// The host functions of AaCompressor.
#pragma once

#include "../../op_kernel/aa_compressor/compressor_problem.h"
#include "../common/input_data.h"
#include "exe_graph/runtime/infer_datatype_context.h"
#include "exe_graph/runtime/infer_shape_context.h"
#include "exe_graph/runtime/tiling_context.h"

namespace aa {
namespace aa_compressor {

// In the order of the OpDef.
enum Input : uint8_t {
    kX,
    kWkv,
    kWgate,
    kStateCache,
    kApe,
    kNormWeight,
    kRopeSin,
    kRopeCos,
    kStateBlockTable,
    kCuSeqlens,
    kSeqused,
    kStartPos,
    kInputCount
};
enum Output : uint8_t { kCmpKv, kStateCacheOut };
enum Attribute : uint8_t { kRopeHeadDim, kCmpRatio, kCoff, kNormEps, kRotaryMode, kCacheMode, kStateCachePageStride };

bool check_ranks(const gert::Shape& rope_sin, const gert::Shape& norm_weight);
// The result has a row for each row of rope_sin.
gert::Shape output_shape(gert::Shape rope_sin, const gert::Shape& norm_weight);

bool check_arguments(const gert::TilingContext& context, CompressorProblem& problem);
bool check_values(const CompressorProblem& problem, const InputData& data);

ge::graphStatus infer_shape(gert::InferShapeContext* context);
ge::graphStatus infer_dtype(gert::InferDataTypeContext* context);
ge::graphStatus tile(gert::TilingContext* context);

}  // namespace aa_compressor
}  // namespace aa
