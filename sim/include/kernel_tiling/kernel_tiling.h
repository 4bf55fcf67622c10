// Host code includes this too.
#pragma once

#include "ascendc_api/high_level/library_tilings.h"

#ifdef __NPU_ARCH__
#include "kernel_operator.h"
#endif
