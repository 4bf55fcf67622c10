// Registers inference and tiling apart from the OpDef.
#pragma once

// Host code counts on CANN's headers to bring these.
#include <algorithm>
#include <array>
#include <cmath>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "op_runtime/registry.h"
#include "securec.h"

namespace gert {

enum class TilingPlacement : uint8_t { TILING_ON_HOST, TILING_ON_AICPU };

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
    template <typename CompileInfo>
    OpImplRegisterV2& TilingParse(TilingParseFunc function) {
        spec_->make_compile_info = []() -> std::shared_ptr<void> { return std::make_shared<CompileInfo>(); };
        return set(spec_->parse, function);
    }
    // The OpDef's ValueDepend says the same.
    OpImplRegisterV2& InputsDataDependency(std::initializer_list<int32_t>) { return *this; }
    OpImplRegisterV2& TilingInputsDataDependency(std::initializer_list<int32_t>,
                                                 std::initializer_list<TilingPlacement> = {}) {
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
