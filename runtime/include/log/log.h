// The operator libraries' logging macros. Errors become the exception's message; lower levels are dropped.
#pragma once

#include "base/err_msg.h"
#include "graph/types.h"

#define OP_LOGE(op_name, ...) REPORT_INNER_ERR_MSG("EZ9999", __VA_ARGS__)
#define OP_LOGW(op_name, ...) static_cast<void>(0)
#define OP_LOGI(op_name, ...) static_cast<void>(0)
#define OP_LOGD(op_name, ...) static_cast<void>(0)

#define OP_CHECK_IF(condition, log, then) \
    do {                                  \
        if (condition) {                  \
            log;                          \
            then;                         \
        }                                 \
    } while (false)

#define OP_CHECK_NULL_WITH_CONTEXT(context, pointer) \
    OP_CHECK_IF((pointer) == nullptr, OP_LOGE(context, "%s is null", #pointer), return ge::GRAPH_FAILED)
