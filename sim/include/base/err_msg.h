// Host code's way to give a refusal its message.
#pragma once

#include "ascendsim/export.h"

namespace ascendsim {

ASCENDSIM_EXPORT void report_error(const char* format, ...) __attribute__((format(printf, 1, 2)));

}  // namespace ascendsim

#define REPORT_INNER_ERR_MSG(error_code, format, ...) ::ascendsim::report_error(format, ##__VA_ARGS__)
