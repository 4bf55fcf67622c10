// The AscendC API, under the vendor's names and signatures. Calls take one more, defaulted argument, which carries the
// caller's file and line into reports. __NPU_ARCH__ chooses the chip generation: 2201 or 3510.
#pragma once

#include "ascendc_api/base.h"
#include "ascendc_api/composite.h"
#include "ascendc_api/cube.h"
#include "ascendc_api/data_copy.h"
#include "ascendc_api/fixpipe.h"
#include "ascendc_api/handshakes.h"
#include "ascendc_api/high_level/activations.h"
#include "ascendc_api/high_level/rows.h"
#include "ascendc_api/high_level/softmax.h"
#include "ascendc_api/list_tensor.h"
#include "ascendc_api/modes.h"
#include "ascendc_api/queues.h"
#include "ascendc_api/rearrange.h"
#include "ascendc_api/reduce.h"
#include "ascendc_api/scalar.h"
#include "ascendc_api/sync.h"
#include "ascendc_api/tensor.h"
#include "ascendc_api/tiling.h"
#include "ascendc_api/vector.h"

#if __NPU_ARCH__ == 3510
#include "ascendc_api/free_scalars.h"
#include "ascendc_api/registers/across_lanes.h"
#include "ascendc_api/registers/load_store.h"
#endif
