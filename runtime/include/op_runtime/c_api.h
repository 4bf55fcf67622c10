// The C interface that all three backends use. It is generic over OpDefs.
#pragma once

#include <cstdint>

#include "export.h"

extern "C" {

enum OpRuntimeStatus : int32_t {
    kOpRuntimeOk,
    kOpRuntimeBadValue,
    kOpRuntimeBadType,
    kOpRuntimeFault,
    kOpRuntimeNoMemory,
    kOpRuntimeFailed
};

// A dynamic input is a vector of OpRuntimeTensor, and has their dtype.
struct OpRuntimeTensor {
    void* data;
    int32_t dtype;  // A ge::DataType.
    int32_t rank;   // -1 for an absent input, and for an output that is to be inferred.
    int64_t shape[8];
    int64_t outer_stride;  // In elements. For a host kernel, or an IgnoreContiguous input.
};

// For a list, `integer` is the length, and `text` points to the values as CANN holds them.
struct OpRuntimeAttribute {
    int64_t integer;
    double real;
    const char* text;
};

struct OpRuntimeLibrary;
struct OpRuntimeExecutor;

// The message of this thread's last failure, or the JSON of its last successful description.
OP_RUNTIME_EXPORT const char* op_runtime_message();

OP_RUNTIME_EXPORT OpRuntimeStatus op_runtime_describe_dtypes();
OP_RUNTIME_EXPORT OpRuntimeStatus op_runtime_open(const char* path, const OpRuntimeLibrary** library);
OP_RUNTIME_EXPORT OpRuntimeStatus op_runtime_describe_library(const OpRuntimeLibrary* library);

// `tensors` holds the inputs, then the outputs, whose shapes and dtypes are filled in. Shapes may hold -1 and -2.
OP_RUNTIME_EXPORT OpRuntimeStatus op_runtime_infer(const OpRuntimeLibrary* library, const char* type,
                                                   OpRuntimeTensor* tensors, const OpRuntimeAttribute* attributes);

// Infers, and makes the checks that need neither data nor a chip.
OP_RUNTIME_EXPORT OpRuntimeStatus op_runtime_check(const OpRuntimeLibrary* library, const char* type,
                                                   OpRuntimeTensor* tensors, const OpRuntimeAttribute* attributes);

// Infers, checks, and plans the CPU kernel. `tensors` must outlive the executor.
OP_RUNTIME_EXPORT OpRuntimeStatus op_runtime_plan_on_host(const OpRuntimeLibrary* library, const char* type,
                                                          OpRuntimeTensor* tensors,
                                                          const OpRuntimeAttribute* attributes, int32_t simd_level,
                                                          int32_t threads, uint64_t* workspace_bytes,
                                                          OpRuntimeExecutor** executor);

// Checks the values and runs the CPU kernel, on any data of the executor's shapes and strides. `data` has an address
// for each tensor. It may be called any number of times, and by several threads at once.
OP_RUNTIME_EXPORT OpRuntimeStatus op_runtime_run_on_host(const OpRuntimeExecutor* executor, void* const* data,
                                                         void* workspace);

OP_RUNTIME_EXPORT void op_runtime_destroy(OpRuntimeExecutor* executor);
}
