// Reads indices of either width on the host.
#pragma once

#include "../../op_kernel/set_rows/set_rows_problem.h"

namespace aa {
namespace set_rows {

inline int64_t slot_at(const SetRowsProblem& problem, const void* indices, int64_t row) {
    if (problem.index_bytes == sizeof(int64_t)) return static_cast<const int64_t*>(indices)[row];
    return static_cast<const int32_t*>(indices)[row];
}

}  // namespace set_rows
}  // namespace aa
