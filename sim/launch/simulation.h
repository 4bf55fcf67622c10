// One call of an operator on a simulated chip, from its tiling to its report.
#pragma once

#include <optional>
#include <string>

#include "../../runtime/executor.h"
#include "../core/chips.h"
#include "ascendsim/c_api.h"
#include "ascendsim/launch.h"

namespace ascendsim {

LaunchOptions launch_options(const AscendSimOptions& options);
ASCENDSIM_EXPORT Chip chip_of(const AscendSimOptions& options);

class ASCENDSIM_EXPORT Simulation {
public:
    // The arguments are those of an Executor.
    Simulation(const OpRuntimeLibrary* library, const std::string& type, OpRuntimeTensor* tensors,
               const OpRuntimeAttribute* attributes, const AscendSimOptions& options, bool infer = true);

    // Returns the workspace size. Unless `allowed` says otherwise, tiling counts all of the chip's cores.
    uint64_t tile(std::optional<op_runtime::CoreCounts> allowed = std::nullopt);
    // Without a binary of their own, cube cores run the vector cores'.
    void run(void* workspace, const char* kernel_binary, const char* cube_binary = nullptr);
    std::string describe_report() const;  // As JSON, without its slices.

    const Chip chip;
    op_runtime::Executor executor;
    LaunchReport report;
    std::atomic<bool> interrupted{false};

private:
    std::vector<Region> regions() const;

    LaunchOptions options_;
    uint64_t workspace_bytes_ = 0;
};

}  // namespace ascendsim
