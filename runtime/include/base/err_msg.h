// Host code's way to give a refusal its message.
#pragma once

#include "op_runtime/export.h"

namespace op_runtime {

OP_RUNTIME_EXPORT void report_error(const char* format, ...) __attribute__((format(printf, 1, 2)));

}  // namespace op_runtime

#define REPORT_INNER_ERR_MSG(error_code, format, ...) ::op_runtime::report_error(format, ##__VA_ARGS__)
