// Checks and descriptions of single tensors.
#pragma once

#include "../../op_kernel/common/element.h"
#include "exe_graph/runtime/infer_datatype_context.h"
#include "exe_graph/runtime/tiling_context.h"
#include "refusal.h"

namespace aa {

// Null for an absent input.
inline const gert::Shape* shape_of(const gert::TilingContext& context, size_t input) {
    const gert::StorageShape* shape = context.GetOptionalInputShape(input);
    return shape == nullptr ? nullptr : &shape->GetStorageShape();
}

inline Element element_of(int64_t dtype) {
    if (dtype == ge::DT_FLOAT) return Element::kFloat;
    if (dtype == ge::DT_FLOAT16) return Element::kHalf;
    if (dtype == ge::DT_BF16) return Element::kBf16;
    if (dtype == ge::DT_INT8) return Element::kInt8;
    if (dtype == ge::DT_INT32) return Element::kInt32;
    if (dtype == ge::DT_FLOAT8_E4M3FN) return Element::kFp8;
    return dtype == ge::DT_BOOL ? Element::kBool : Element::kAbsent;
}

inline Element element_of(const gert::CompileTimeTensorDesc* tensor) {
    return tensor == nullptr ? Element::kAbsent : element_of(tensor->GetDataType());
}

inline bool has_unknown_rank(const gert::Shape& shape) {
    return shape.GetDimNum() == 1 && shape.GetDim(0) == ge::UNKNOWN_DIM_NUM;
}

inline int64_t last_dim(const gert::Shape& shape) { return shape.GetDim(shape.GetDimNum() - 1); }

inline gert::Shape without_last_axis(gert::Shape shape) {
    if (!has_unknown_rank(shape)) shape.SetDimNum(shape.GetDimNum() - 1);
    return shape;
}

inline bool check_has_axes(const char* name, const gert::Shape& shape) {
    return shape.GetDimNum() > 0 || refuse(name, " has shape []; allowed: at least one axis");
}

// An absent tensor passes.
inline bool check_shape(const char* name, const gert::Shape* shape, const gert::Shape& expected,
                        const char* reason = "") {
    return shape == nullptr || *shape == expected ||
           refuse(name, " has shape ", *shape, "; allowed: ", expected, reason);
}

inline bool check_output(const gert::TilingContext& context, size_t output, const char* name,
                         const gert::Shape& expected) {
    const gert::StorageShape* shape = context.GetOutputShape(output);
    return shape == nullptr ? refuse(name, " is missing") : check_shape(name, &shape->GetStorageShape(), expected);
}

// Gives the first output the dtype that an out_dtype attribute names.
inline ge::graphStatus set_out_dtype(gert::InferDataTypeContext& context, size_t attribute) {
    const int64_t dtype = *context.GetAttrs()->GetInt(attribute);
    if (dtype != ge::DT_INT8 && dtype != ge::DT_FLOAT16 && dtype != ge::DT_BF16 && dtype != ge::DT_FLOAT) {
        refuse("out_dtype is CANN's type ", dtype, "; allowed: int8, float16, bfloat16, float32");
        return ge::GRAPH_FAILED;
    }
    return context.SetOutputDataType(0, static_cast<ge::DataType>(dtype));
}

}  // namespace aa
