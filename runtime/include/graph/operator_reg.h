// Graph prototypes. The OpDef says all that the simulator needs, so a prototype is only parsed.
#pragma once

#include "graph/types.h"

namespace op_runtime {

struct Prototype {
    constexpr Prototype next() const { return *this; }
};

}  // namespace op_runtime

#define REG_OP(type) constexpr op_runtime::Prototype op_runtime_prototype_##type = op_runtime::Prototype()
#define INPUT(...) next()
#define OPTIONAL_INPUT(...) next()
#define DYNAMIC_INPUT(...) next()
#define OUTPUT(...) next()
#define DYNAMIC_OUTPUT(...) next()
#define ATTR(...) next()
#define REQUIRED_ATTR(...) next()
#define OP_END_FACTORY_REG(type) next();
