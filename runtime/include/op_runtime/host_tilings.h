// The high-level API's tiling structs in the host's form. A tiling function fills in either form.
#pragma once

#include "plain_tilings.h"
#include "register/tilingdata_base.h"

namespace optiling {

#define OP_RUNTIME_STRUCT(Name) \
    BEGIN_TILING_DATA_DEF(Name) OP_RUNTIME_FIELDS_##Name(TILING_DATA_FIELD_DEF) END_TILING_DATA_DEF
OP_RUNTIME_LIBRARY_TILINGS(OP_RUNTIME_STRUCT)
#undef OP_RUNTIME_STRUCT

}  // namespace optiling

namespace op_runtime {

#define OP_RUNTIME_FIELD(Type, name) to.set_##name(from.name);
#define OP_RUNTIME_STRUCT(Name)                                                                        \
    inline void hand_over(AscendC::tiling::Name& to, const AscendC::tiling::Name& from) { to = from; } \
    inline void hand_over(optiling::Name& to, const AscendC::tiling::Name& from) {                     \
        OP_RUNTIME_FIELDS_##Name(OP_RUNTIME_FIELD)                                                     \
    }
OP_RUNTIME_LIBRARY_TILINGS(OP_RUNTIME_STRUCT)
#undef OP_RUNTIME_STRUCT
#undef OP_RUNTIME_FIELD

}  // namespace op_runtime
