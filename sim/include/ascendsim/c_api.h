// The C interface. It is generic over OpDefs and follows CANN's two-step call: ask for the workspace size, then launch.
#pragma once

#include <cstdint>

#include "export.h"

extern "C" {

enum AscendSimStatus : int32_t {
    kAscendSimOk,
    kAscendSimBadValue,
    kAscendSimBadType,
    kAscendSimFault,
    kAscendSimNoMemory,
    kAscendSimFailed
};

struct AscendSimTensor {
    void* data;
    int32_t dtype;  // A ge::DataType.
    int32_t rank;   // -1 for an absent input, and for an output that is to be inferred.
    int64_t shape[8];
    int64_t outer_stride;  // In elements. For a host kernel, or an IgnoreContiguous input.
};

struct AscendSimAttribute {
    int64_t integer;
    double real;
    const char* text;
};

struct AscendSimOptions {
    const char* soc;  // Null for the host kernel.
    int32_t validate;
    int32_t simd_level;
    int32_t threads;
    int32_t auto_sync;
    int32_t check_races;
    int32_t check_uninitialised;
    int32_t check_unwritten;
    int32_t figure_count;
    const char* const* figure_names;
    const double* figure_values;
    int64_t max_instructions;
};

struct AscendSimLibrary;
struct AscendSimExecutor;

// The message of this thread's last failure, or the JSON of its last successful description.
ASCENDSIM_EXPORT const char* ascendsim_message();

ASCENDSIM_EXPORT AscendSimStatus ascendsim_describe_chip(const AscendSimOptions* options);
ASCENDSIM_EXPORT AscendSimStatus ascendsim_open(const char* path, const AscendSimLibrary** library);
ASCENDSIM_EXPORT AscendSimStatus ascendsim_describe_library(const AscendSimLibrary* library);

// `tensors` holds the inputs, then the outputs, whose shapes and dtypes are filled in. Shapes may hold -1 and -2.
ASCENDSIM_EXPORT AscendSimStatus ascendsim_infer(const AscendSimLibrary* library, const char* type,
                                                 AscendSimTensor* tensors, const AscendSimAttribute* attributes);

// Infers, checks and tiles. `tensors` and `options` must outlive the executor; outputs need data only for the launch.
// Values are checked now if `validate` is set, and by a host kernel at each launch.
ASCENDSIM_EXPORT AscendSimStatus ascendsim_get_workspace_size(const AscendSimLibrary* library, const char* type,
                                                              AscendSimTensor* tensors,
                                                              const AscendSimAttribute* attributes,
                                                              const AscendSimOptions* options,
                                                              uint64_t* workspace_bytes, AscendSimExecutor** executor);

// Checks the values and runs the host kernel, on other data of the executor's shapes and strides. `data` has an address
// for each tensor. It may be called any number of times, and by several threads at once.
ASCENDSIM_EXPORT AscendSimStatus ascendsim_run_on_host(const AscendSimExecutor* executor, void* const* data,
                                                       void* workspace);

// Which kernel binary a simulated launch needs.
ASCENDSIM_EXPORT AscendSimStatus ascendsim_describe_kernel(const AscendSimExecutor* executor);

// A simulated launch leaves its report as the message, and its slices with the executor.
ASCENDSIM_EXPORT AscendSimStatus ascendsim_launch(void* workspace, AscendSimExecutor* executor,
                                                  const char* kernel_binary);
// Makes a simulated launch that another thread is running fail at its next instruction.
ASCENDSIM_EXPORT void ascendsim_interrupt(AscendSimExecutor* executor);
ASCENDSIM_EXPORT const void* ascendsim_slices(const AscendSimExecutor* executor, uint64_t* bytes);
ASCENDSIM_EXPORT void ascendsim_destroy_executor(AscendSimExecutor* executor);
}
