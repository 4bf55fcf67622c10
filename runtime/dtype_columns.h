// Holds a call's dtypes against the combinations that its OpDef lists.
#pragma once

#include <string>
#include <vector>

#include "op_runtime/registry.h"

namespace op_runtime {

// As torch spells it.
OP_RUNTIME_EXPORT const char* name_of(ge::DataType type);

// Checks the first `count` tensors, and returns a dtype for every input and output, absent ones too. Without a
// `family`, the dtypes of any chip will do. Throws BadType.
std::vector<ge::DataType> match_dtypes(const OperatorSpec& spec, const std::string& family,
                                       const OpRuntimeTensor* tensors, size_t count);

}  // namespace op_runtime
