// What the tiling and the CPU kernel both ask of a checked call of attention with 16-bit queries.
#pragma once

#include "../../op_kernel/common/indexed/problem.h"

namespace aa {

inline bool has_lists(const IndexedProblem& problem) {
    return problem.sparse_count != kNotListed || problem.joined.listed_entries != kNotListed;
}

}  // namespace aa
