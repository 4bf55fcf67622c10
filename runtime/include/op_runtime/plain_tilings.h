// The high-level API's tiling structs, as plain data.
#pragma once

#include <cstdint>

#include "library_tilings.h"

namespace AscendC {
namespace tiling {

#define OP_RUNTIME_FIELD(Type, name) Type name = 0;
#define OP_RUNTIME_STRUCT(Name)                    \
    struct alignas(8) Name {                       \
        OP_RUNTIME_FIELDS_##Name(OP_RUNTIME_FIELD) \
    };
OP_RUNTIME_LIBRARY_TILINGS(OP_RUNTIME_STRUCT)
#undef OP_RUNTIME_STRUCT
#undef OP_RUNTIME_FIELD

}  // namespace tiling
}  // namespace AscendC
