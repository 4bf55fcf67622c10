#pragma once

#include "register/tilingdata_base.h"
#include "tiling/platform/platform_ascendc.h"

// Tiling code often opens this namespace without using anything in it.
namespace AscendC {}
