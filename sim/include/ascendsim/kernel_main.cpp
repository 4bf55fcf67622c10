// Makes a kernel a binary that the runtime can load. The build puts the kernel's unchanged source before this, with
// -include.
#include "ascendsim/kernel_binary.h"

extern "C" ASCENDSIM_EXPORT const ascendsim::KernelBinary* ascendsim_kernel() {
    return ascendsim::describe_kernel<&ASCENDSIM_KERNEL_ENTRY>();
}
