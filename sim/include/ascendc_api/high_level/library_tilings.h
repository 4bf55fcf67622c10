// Kernels name the high-level API's tiling structs without a namespace.
#pragma once

#include "op_runtime/plain_tilings.h"

#define ASCENDSIM_USE(Name) using AscendC::tiling::Name;
OP_RUNTIME_LIBRARY_TILINGS(ASCENDSIM_USE)
#undef ASCENDSIM_USE
