// Only names in the ascendsim namespace leave the library, so it can be loaded beside real CANN.
#pragma once

#define ASCENDSIM_EXPORT __attribute__((visibility("default")))
