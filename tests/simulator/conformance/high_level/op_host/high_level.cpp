// Two operators on raw bytes that make one high-level call, tiled by that call's own host functions.
#include "../op_kernel/high_level_tiling.h"
#include "register/op_def_registry.h"
#include "tiling/tiling_api.h"

namespace {

// Reads the `options` attribute in order.
class Options {
public:
    explicit Options(const gert::TilingContext& context) : next_(context.GetAttrs()->GetListInt(0)->GetData()) {}
    template <typename T = int32_t>
    T take() {
        return static_cast<T>(*next_++);
    }

private:
    const int64_t* next_;
};

bool tile_matmul(const platform_ascendc::PlatformAscendC& platform, Options& given, MatmulOptions& options) {
    using namespace matmul_tiling;
    options.operands = given.take<Operands>();
    options.flow = given.take<Flow>();
    options.turns_a = given.take<bool>();
    options.turns_b = given.take<bool>();
    DataType type = options.operands == Operands::kFloat ? DataType::DT_FLOAT : DataType::DT_FLOAT16;
    if (options.operands >= Operands::kInt8 && options.operands <= Operands::kInt8Nz) type = DataType::DT_INT8;
    MultiCoreMatmulTiling tiler(platform);
    tiler.SetAType(TPosition::GM, CubeFormat::ND, type, options.turns_a);
    tiler.SetBType(TPosition::GM, CubeFormat::ND, type, options.turns_b);
    tiler.EnableBias(given.take<bool>());
    tiler.SetDim(given.take());
    tiler.SetTraverse(given.take<bool>() ? MatrixTraverse::FIRSTN : MatrixTraverse::FIRSTM);
    const int32_t sizes[] = {given.take(), given.take(), given.take(), given.take(), given.take()};
    tiler.SetShape(sizes[0], sizes[1], sizes[2]);
    tiler.SetOrgShape(sizes[0], sizes[1], sizes[2]);
    // Four matrices of A meet two of B.
    if (options.flow == Flow::kBatchOnCube) tiler.SetBatchInfoForNormal(4, 2, sizes[0], sizes[1], sizes[2]);
    if (options.flow == Flow::kBatch) {
        tiler.SetALayout(1, sizes[0], 1, 4, sizes[2]);
        tiler.SetBLayout(1, sizes[1], 1, 2, sizes[2]);
        tiler.SetCLayout(1, sizes[0], 1, 4, sizes[1]);
    }
    return tiler.SetFixSplit(sizes[3], sizes[4]) == 0 && tiler.GetTiling(options.cube) == 0;
}

void tile_rows(const platform_ascendc::PlatformAscendC& platform, Options& given, RowOptions& options) {
    using namespace AscendC;
    options.call = given.take<RowCall>();
    for (uint32_t* each : {&options.element, &options.rows, &options.columns, &options.stride}) *each = given.take();
    const ge::Shape shape({options.rows, options.columns});
    const ge::Shape padded({1, options.rows, options.stride, options.columns});
    uint32_t most = 0;
    uint32_t least = 0;
    if (options.call <= RowCall::kReGlu) {
        GetSigmoidMaxMinTmpSize(shape, options.element, false, most, least);
    } else if (options.call == RowCall::kRmsNorm) {
        GetRmsNormMaxMinTmpSize(padded, options.element, most, least);
        GetRmsNormTilingInfo(padded, ge::Shape({1, options.rows, options.columns}), least, options.element,
                             options.rms_norm);
    } else if (options.call == RowCall::kLayerNorm) {
        GetLayerNormMaxMinTmpSize(padded, options.element, false, most, least);
        GetLayerNormNDTilingInfo(padded, least, options.element, false, options.layer_norm);
    } else if (options.call == RowCall::kLayerNormRstd) {
        GetLayerNormMaxMinTmpSize(shape, options.element, false, true, false, most, least);
        GetLayerNormNDTilingInfo(shape, least, options.element, false, true, options.separate);
    } else {
        GetBroadCastMaxMinTmpSize(platform, shape, shape, options.element, false, most, least);
    }
    const uint32_t spaces[] = {least, most, 0, 32};
    options.space_bytes = spaces[given.take()];
}

ge::graphStatus tile(gert::TilingContext* context) {
    const platform_ascendc::PlatformAscendC platform(context->GetPlatformInfo());
    auto* tiling = context->GetTilingData<HighLevelTiling>();
    Options given(*context);
    tiling->family = given.take<Family>();
    for (size_t i = 0; i < 3; ++i) tiling->bytes[i] = context->GetInputShape(i)->GetStorageShape().GetShapeSize();
    tiling->bytes[3] = context->GetOutputShape(0)->GetStorageShape().GetShapeSize();
    context->GetWorkspaceSizes(1)[0] = platform.GetLibApiWorkSpaceSize();
    if (tiling->family == Family::kRows) {
        tile_rows(platform, given, tiling->rows);
        return context->SetBlockDim(1);
    }
    if (!tile_matmul(platform, given, tiling->matmul)) return ge::GRAPH_FAILED;
    const int32_t cores = tiling->matmul.cube.usedCoreNum;
    return context->SetBlockDim(tiling->matmul.flow == Flow::kOnCube ? cores : (cores + 1) / 2);
}

}  // namespace

namespace ops {

class HighLevel : public OpDef {
public:
    explicit HighLevel(const char* name) : OpDef(name) {
        for (const char* each : {"a", "b", "c"}) Input(each).ParamType(REQUIRED).DataType({ge::DT_UINT8});
        Output("out").ParamType(REQUIRED).DataType({ge::DT_UINT8});
        Attr("options").ListInt();
        AICore().SetTiling(tile).AddConfig("ascend910b").AddConfig("ascend950");
    }
};
OP_ADD(HighLevel);

class CubeOnly : public HighLevel {
public:
    using HighLevel::HighLevel;
};
OP_ADD(CubeOnly);

}  // namespace ops
