// The failures that have a status of their own. std::invalid_argument is a bad value.
#pragma once

#include <stdexcept>

#include "export.h"

namespace op_runtime {

class OP_RUNTIME_EXPORT BadType : public std::invalid_argument {
public:
    using std::invalid_argument::invalid_argument;
};

// Something in a kernel that the card would punish, or that the simulator does not implement.
class OP_RUNTIME_EXPORT Fault : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

}  // namespace op_runtime
