// The operator libraries' logging macros. Errors become the exception's message; lower levels are dropped.
#pragma once

#include <cinttypes>
#include <sstream>

#include "base/alog_pub.h"
#include "base/err_msg.h"
#include "exe_graph/runtime/contexts.h"
#include "graph/utils/type_utils.h"
#include "securec.h"

namespace op_runtime {

template <typename Name, typename Given, typename Why>
void report_invalid(const char* what, const char* lead, const Name& name, const Given& given, const Why& why) {
    std::ostringstream message;
    message << name << " has " << what << " " << given << "; " << lead << why;
    report_error("%s", message.str().c_str());
}

}  // namespace op_runtime

namespace Ops {
namespace Base {

inline std::string ToString(ge::DataType type) { return ge::TypeUtils::DataTypeToSerialString(type); }
inline std::string ToString(ge::Format format) { return ge::TypeUtils::FormatToSerialString(format); }
inline std::string ToString(const gert::Shape& shape) {
    std::string dims;
    for (size_t i = 0; i < shape.GetDimNum(); ++i) dims += (i == 0 ? "" : ", ") + std::to_string(shape[i]);
    return "[" + dims + "]";
}

}  // namespace Base
}  // namespace Ops

#define OP_LOGE(op_name, ...) REPORT_INNER_ERR_MSG("EZ9999", __VA_ARGS__)
#define OP_LOGE_WITHOUT_REPORT OP_LOGE
#define OpLogSub(module, level, op_name, ...) static_cast<void>(0)
#define OP_LOGW(op_name, ...) static_cast<void>(0)
#define OP_LOGI(op_name, ...) static_cast<void>(0)
#define OP_LOGD(op_name, ...) static_cast<void>(0)

#define OP_LOGE_WITH_INVALID_INPUT(op, name) OP_LOGE(op, "%s is missing or invalid", std::string(name).c_str())
#define OP_LOGE_FOR_INVALID_SHAPE(op, ...) ::op_runtime::report_invalid("shape", "allowed: ", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPE_WITH_REASON(op, ...) ::op_runtime::report_invalid("shape", "", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPES_WITH_REASON OP_LOGE_FOR_INVALID_SHAPE_WITH_REASON
#define OP_LOGE_FOR_INVALID_SHAPEDIM(op, ...) ::op_runtime::report_invalid("rank", "allowed: ", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPEDIM_WITH_REASON(op, ...) ::op_runtime::report_invalid("rank", "", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPEDIMS_WITH_REASON OP_LOGE_FOR_INVALID_SHAPEDIM_WITH_REASON
#define OP_LOGE_FOR_INVALID_SHAPESIZE(op, ...) ::op_runtime::report_invalid("size", "allowed: ", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPESIZE_WITH_REASON(op, ...) ::op_runtime::report_invalid("size", "", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_SHAPESIZES_WITH_REASON OP_LOGE_FOR_INVALID_SHAPESIZE_WITH_REASON
#define OP_LOGE_FOR_INVALID_FORMAT(op, ...) ::op_runtime::report_invalid("format", "allowed: ", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_FORMAT_WITH_REASON(op, ...) ::op_runtime::report_invalid("format", "", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_FORMATS_WITH_REASON OP_LOGE_FOR_INVALID_FORMAT_WITH_REASON
#define OP_LOGE_FOR_INVALID_DTYPE(op, ...) ::op_runtime::report_invalid("dtype", "allowed: ", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_DTYPE_WITH_REASON(op, ...) ::op_runtime::report_invalid("dtype", "", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_DTYPES_WITH_REASON OP_LOGE_FOR_INVALID_DTYPE_WITH_REASON
#define OP_LOGE_FOR_INVALID_VALUE(op, ...) ::op_runtime::report_invalid("value", "allowed: ", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_VALUE_WITH_REASON(op, ...) ::op_runtime::report_invalid("value", "", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_VALUES_WITH_REASON OP_LOGE_FOR_INVALID_VALUE_WITH_REASON
#define OP_LOGE_FOR_INVALID_LISTSIZE(op, ...) ::op_runtime::report_invalid("length", "allowed: ", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_LISTSIZE_WITH_REASON(op, ...) ::op_runtime::report_invalid("length", "", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_STRIDE(op, ...) ::op_runtime::report_invalid("stride", "allowed: ", __VA_ARGS__)
#define OP_LOGE_FOR_INVALID_TENSORNUM(op, ...) \
    ::op_runtime::report_invalid("number of tensors", "allowed: ", __VA_ARGS__)

#define OP_CHECK_IF(condition, log, then) \
    do {                                  \
        if (condition) {                  \
            log;                          \
            then;                         \
        }                                 \
    } while (false)

#define OP_CHECK_NULL_WITH_CONTEXT(context, pointer) \
    OP_CHECK_IF((pointer) == nullptr, OP_LOGE(context, "%s is null", #pointer), return ge::GRAPH_FAILED)
