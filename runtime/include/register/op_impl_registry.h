// Registers inference and tiling apart from the OpDef.
#pragma once

#include "op_runtime/registry.h"

namespace gert {

class OpImplRegisterV2 {
public:
    using InferShapeKernelFunc = ge::graphStatus (*)(InferShapeContext*);
    using InferDataTypeKernelFunc = ge::graphStatus (*)(InferDataTypeContext*);
    using TilingKernelFunc = ge::graphStatus (*)(TilingContext*);
    using TilingParseFunc = ge::graphStatus (*)(TilingParseContext*);

    explicit OpImplRegisterV2(const char* op_type) : spec_(&op_runtime::registry().operators[op_type]) {}

    OpImplRegisterV2& InferShape(InferShapeKernelFunc function) { return set(spec_->infer_shape, function); }
    OpImplRegisterV2& InferDataType(InferDataTypeKernelFunc function) { return set(spec_->infer_dtype, function); }
    OpImplRegisterV2& Tiling(TilingKernelFunc function) { return set(spec_->tile, function); }
    // Compile info is not simulated: TilingContext has no GetCompileInfo, so nothing can depend on it.
    template <typename CompileInfo>
    OpImplRegisterV2& TilingParse(TilingParseFunc) {
        return *this;
    }

private:
    template <typename Function>
    OpImplRegisterV2& set(Function& slot, Function function) {
        slot = function;
        return *this;
    }

    op_runtime::OperatorSpec* spec_;
};

}  // namespace gert

#define ASCENDSIM_IMPL(part, type) \
    static gert::OpImplRegisterV2 op_runtime_##part##_##type __attribute__((unused)) = gert::OpImplRegisterV2(#type)
#define IMPL_OP(type) ASCENDSIM_IMPL(op, type)
#define IMPL_OP_INFERSHAPE(type) ASCENDSIM_IMPL(infer, type)
#define IMPL_OP_OPTILING(type) ASCENDSIM_IMPL(tiling, type)
