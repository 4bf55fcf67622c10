// CANN's logs. Every level is off: an error reaches the user through REPORT_INNER_ERR_MSG.
#pragma once

#include <cstdint>

#define LOG_TYPES_H_
enum { DLOG_DEBUG, DLOG_INFO, DLOG_WARN, DLOG_ERROR, DLOG_NULL, DLOG_EVENT = 0x10 };
enum { DLOG_TYPE_DEBUG, DLOG_TYPE_RUN };
enum { OP = 63 };

inline int32_t AlogCheckDebugLevel(uint32_t, int32_t) { return 0; }
inline int32_t CheckLogLevel(int32_t, int32_t) { return 0; }
template <typename... Values>
int32_t AlogRecord(uint32_t, uint32_t, int32_t, const char*, const Values&...) {
    return 0;
}
