// How the checks refuse a call. CANN keeps the message for aclGetRecentErrMsg, and it becomes the Python exception.
#pragma once

#include <cmath>
#include <sstream>
#include <string>

#include "base/err_msg.h"
#include "exe_graph/runtime/shape.h"

namespace aa {

inline void write_part(std::ostream& out, const gert::Shape& shape) {
    out << '[';
    for (size_t axis = 0; axis < shape.GetDimNum(); ++axis) out << (axis == 0 ? "" : ", ") << shape.GetDim(axis);
    out << ']';
}

template <typename Part>
void write_part(std::ostream& out, const Part& part) {
    out << part;
}

// Always false, so that a check can end with `return refuse(...)`.
template <typename... Parts>
bool refuse(const Parts&... parts) {
    std::ostringstream message;
    const int in_order[] = {(write_part(message, parts), 0)...};
    static_cast<void>(in_order);
    REPORT_INNER_ERR_MSG("EZ9999", "%s", message.str().c_str());
    return false;
}

inline bool check_range(const char* name, int64_t value, int64_t low, int64_t high) {
    return (value >= low && value <= high) || refuse(name, " is ", value, "; allowed: ", low, "..", high);
}

inline bool check_finite(const char* name, float value) {
    return std::isfinite(value) || refuse(name, " is ", value, "; allowed: a finite fp32 number");
}

}  // namespace aa
