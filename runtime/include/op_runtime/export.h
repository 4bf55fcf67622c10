// Only names of our own leave the library, so it can be loaded beside real CANN.
#pragma once

#define OP_RUNTIME_EXPORT __attribute__((visibility("default")))
