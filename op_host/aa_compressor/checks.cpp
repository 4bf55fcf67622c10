// The checks of shapes and attributes.
#include "../common/launch_plan.h"
#include "../common/tensors.h"
#include "host.h"

namespace aa {
namespace aa_compressor {
namespace {

constexpr int64_t kMaxRatio = 128;
constexpr int64_t kMaxHidden = 32768;
constexpr int64_t kMaxCount = 1 << 28;  // Of tokens, rows and requests, so that sums with positions fit in int32.

bool check_multiple(const char* name, int64_t value, int64_t unit, int64_t most) {
    if (value >= unit && value <= most && value % unit == 0) return true;
    return refuse(name, " is ", value, "; allowed: a multiple of ", unit, " in ", unit, "..", most);
}

bool check_attributes(const gert::RuntimeAttrs& attributes, CompressorProblem& problem) {
    const int64_t rotary_mode = *attributes.GetInt(kRotaryMode);
    const int64_t cache_mode = *attributes.GetInt(kCacheMode);
    if (cache_mode != 1) {
        return refuse("cache_mode is ", cache_mode, "; allowed: 1. For a cyclic state, repeat pages in the table");
    }
    problem.epsilon = *attributes.GetFloat(kNormEps);
    if (problem.epsilon < 0) return refuse("norm_eps is ", problem.epsilon, "; allowed: 0 or more");
    problem.rope_width = static_cast<int32_t>(*attributes.GetInt(kRopeHeadDim));
    problem.ratio = static_cast<int32_t>(*attributes.GetInt(kCmpRatio));
    problem.groups = static_cast<int32_t>(*attributes.GetInt(kCoff));
    problem.is_interleaved = rotary_mode == 2;
    return check_multiple("rope_head_dim", *attributes.GetInt(kRopeHeadDim), 2, problem.width) &&
           check_range("cmp_ratio", *attributes.GetInt(kCmpRatio), 1, kMaxRatio) &&
           check_range("coff", *attributes.GetInt(kCoff), 1, 2) && check_finite("norm_eps", problem.epsilon) &&
           check_range("rotary_mode", rotary_mode, 1, 2);
}

bool check_weights(const gert::TilingContext& context, CompressorProblem& problem) {
    const int64_t hidden = last_dim(*shape_of(context, kX));
    problem.hidden = static_cast<int32_t>(hidden);
    problem.channels = problem.groups * problem.width;
    const gert::Shape matrix({problem.channels, hidden});
    const char* reason = ", which is [coff * norm_weight's size, x's last axis]";
    return check_multiple("x's last axis", hidden, 8, kMaxHidden) &&
           check_shape("wkv", shape_of(context, kWkv), matrix, reason) &&
           check_shape("wgate", shape_of(context, kWgate), matrix, reason) &&
           check_shape("ape", shape_of(context, kApe), gert::Shape({problem.ratio, problem.channels}),
                       ", which is [cmp_ratio, coff * norm_weight's size]");
}

bool check_batch(const gert::TilingContext& context, CompressorProblem& problem) {
    const gert::Shape& x = *shape_of(context, kX);
    const gert::Shape& rope_sin = *shape_of(context, kRopeSin);
    const gert::Shape* cu_seqlens = shape_of(context, kCuSeqlens);
    problem.is_packed = x.GetDimNum() == 2;
    if (problem.is_packed != (cu_seqlens != nullptr)) {
        return refuse("cu_seqlens is ", problem.is_packed ? "None" : "a tensor", " and x has shape ", x,
                      "; allowed: cu_seqlens with x of [T, H], and None with x of [B, S, H]");
    }
    if (problem.is_packed && (cu_seqlens->GetDimNum() != 1 || cu_seqlens->GetDim(0) == 0)) {
        return refuse("cu_seqlens has shape ", *cu_seqlens, "; allowed: [B + 1]");
    }
    const int64_t batch = problem.is_packed ? cu_seqlens->GetDim(0) - 1 : x.GetDim(0);
    const int64_t tokens = without_last_axis(x).GetShapeSize();
    const int64_t rows = without_last_axis(rope_sin).GetShapeSize();
    const gert::Shape rope = problem.is_packed
                                 ? gert::Shape({rows, problem.rope_width})
                                 : gert::Shape({batch, divide_up(x.GetDim(1), problem.ratio), problem.rope_width});
    problem.batch = static_cast<int32_t>(batch);
    problem.tokens = static_cast<int32_t>(tokens);
    problem.rows = static_cast<int32_t>(rows);
    problem.has_used = shape_of(context, kSeqused) != nullptr;
    problem.has_starts = shape_of(context, kStartPos) != nullptr;
    const char* for_each_row = ", with rope_head_dim values for each row of the result";
    return check_range("the number of requests", batch, 0, kMaxCount) &&
           check_range("the number of tokens in x", tokens, 0, kMaxCount) &&
           check_range("the number of rows in rope_sin", rows, 0, kMaxCount) &&
           check_shape("rope_sin", &rope_sin, rope, for_each_row) &&
           check_shape("rope_cos", shape_of(context, kRopeCos), rope, for_each_row) &&
           check_shape("seqused", shape_of(context, kSeqused), gert::Shape({batch}), ", one for each request") &&
           check_shape("start_pos", shape_of(context, kStartPos), gert::Shape({batch}), ", one for each request");
}

bool check_state(const gert::TilingContext& context, CompressorProblem& problem) {
    const gert::Shape& state = *shape_of(context, kStateCache);
    const gert::Shape* table = shape_of(context, kStateBlockTable);
    const int64_t row = int64_t{2} * problem.channels;
    if (state.GetDimNum() != 3 || last_dim(state) != row) {
        return refuse("state_cache has shape ", state, "; allowed: [pages, page_size, ", row, "]");
    }
    if (table == nullptr && problem.has_starts) {
        return refuse("state_block_table is None; allowed with start_pos: a tensor, to find the earlier tokens by");
    }
    if (table != nullptr && (table->GetDimNum() != 2 || table->GetDim(0) != problem.batch)) {
        return refuse("state_block_table has shape ", *table, "; allowed: [", problem.batch, ", pages per request]");
    }
    const int64_t stride = *context.GetAttrs()->GetInt(kStateCachePageStride);
    const int64_t dense = state.GetDim(1) * row;
    problem.pages = state.GetDim(0);
    problem.page_size = static_cast<int32_t>(state.GetDim(1));
    problem.page_stride = stride == -1 ? dense : stride;
    problem.table_width = table == nullptr ? 0 : table->GetDim(1);
    // Pages that overlap would be written by several cores at once.
    return check_range("state_cache's page size", state.GetDim(1), 1, kMaxCount) &&
           check_range("state_cache_page_stride", problem.page_stride, dense, INT64_MAX / kFloatBytes);
}

}  // namespace

bool check_arguments(const gert::TilingContext& context, CompressorProblem& problem) {
    const gert::Shape& x = *shape_of(context, kX);
    const gert::Shape& rope_sin = *shape_of(context, kRopeSin);
    const gert::Shape& norm_weight = *shape_of(context, kNormWeight);
    if (x.GetDimNum() != 2 && x.GetDimNum() != 3) return refuse("x has shape ", x, "; allowed: [T, H] or [B, S, H]");
    if (!check_ranks(rope_sin, norm_weight) ||
        !check_multiple("norm_weight's size", norm_weight.GetDim(0), 8, kMaxEntryWidth)) {
        return false;
    }
    problem = {};
    problem.width = static_cast<int32_t>(norm_weight.GetDim(0));
    problem.element = element_of(context.GetOptionalInputDesc(kX));
    problem.norm_element = element_of(context.GetOptionalInputDesc(kNormWeight));
    problem.rope_element = element_of(context.GetOptionalInputDesc(kRopeSin));
    return check_attributes(*context.GetAttrs(), problem) && check_weights(context, problem) &&
           check_batch(context, problem) && check_state(context, problem) &&
           check_output(context, kCmpKv, "cmp_kv", output_shape(rope_sin, norm_weight));
}

}  // namespace aa_compressor
}  // namespace aa
