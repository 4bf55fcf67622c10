// Tiling that CANN may move onto the device. In a single call it runs on the host, as it always does here.
#pragma once

#include "register/op_impl_registry.h"

#define DEVICE_IMPL_OP_OPTILING(type) ASCENDSIM_IMPL(device_tiling, type)
