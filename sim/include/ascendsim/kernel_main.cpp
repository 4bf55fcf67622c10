// Wraps an unchanged kernel source, named by ASCENDSIM_KERNEL_SOURCE, as a binary that the runtime can load.
#include "kernel_operator.h"

#ifdef ASCENDSIM_TILING_HEADER
#include ASCENDSIM_TILING_HEADER
#endif
#include ASCENDSIM_KERNEL_SOURCE

extern "C" ASCENDSIM_EXPORT const ascendsim::KernelBinary* ascendsim_kernel() {
    return ascendsim::describe_kernel<&ASCENDSIM_KERNEL_ENTRY>();
}
