// The simulator's C interface. Like CANN's, a call has two steps. Messages come from op_runtime_message.
#pragma once

#include "export.h"
#include "op_runtime/c_api.h"

extern "C" {

struct AscendSimWaiver {
    const char* kind;
    const char* file;
    int32_t line;
};

struct AscendSimOptions {
    const char* soc;
    int32_t validate;
    int32_t auto_sync;
    int32_t check_races;
    int32_t check_uninitialised;
    int32_t check_unwritten;
    int32_t figure_count;
    const char* const* figure_names;
    const double* figure_values;
    int64_t max_instructions;
    int32_t every_instruction;
    int32_t waiver_count;
    const AscendSimWaiver* waivers;
};

struct AscendSimSimulation;

ASCENDSIM_EXPORT OpRuntimeStatus ascendsim_describe_chip(const AscendSimOptions* options);

// Infers, checks and tiles, and checks the values if `validate` is set. It leaves a description of the kernel binary
// that the launch needs. `tensors` must outlive the simulation; outputs need data only for the launch.
ASCENDSIM_EXPORT OpRuntimeStatus ascendsim_plan(const OpRuntimeLibrary* library, const char* type,
                                                OpRuntimeTensor* tensors, const OpRuntimeAttribute* attributes,
                                                const AscendSimOptions* options, uint64_t* workspace_bytes,
                                                AscendSimSimulation** simulation);

// Leaves its report as the message, and its slices with the simulation.
ASCENDSIM_EXPORT OpRuntimeStatus ascendsim_launch(AscendSimSimulation* simulation, void* workspace,
                                                  const char* kernel_binary, const char* cube_binary);

// Makes a launch that another thread is running fail at its next instruction.
ASCENDSIM_EXPORT void ascendsim_interrupt(AscendSimSimulation* simulation);
ASCENDSIM_EXPORT const void* ascendsim_slices(const AscendSimSimulation* simulation, uint64_t* bytes);
ASCENDSIM_EXPORT void ascendsim_destroy(AscendSimSimulation* simulation);
}
