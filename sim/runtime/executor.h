// One call of an operator, from its checks to its launch.
#pragma once

#include <optional>
#include <set>
#include <stdexcept>
#include <string>

#include "../core/chips.h"
#include "ascendsim/launch.h"
#include "ascendsim/registry.h"

namespace ascendsim {

class ASCENDSIM_EXPORT BadType : public std::invalid_argument {
public:
    using std::invalid_argument::invalid_argument;
};

ASCENDSIM_EXPORT const char* name_of(ge::DataType type);
LaunchOptions launch_options(const AscendSimOptions& options);
ASCENDSIM_EXPORT Chip chip_of(const AscendSimOptions& options);

class ASCENDSIM_EXPORT Executor {
public:
    // Checks the dtypes against the OpDef. The outputs that the caller left open are inferred, or else absent.
    Executor(const Registry& registry, const std::string& type, AscendSimTensor* tensors,
             const AscendSimAttribute* attributes, bool infer = true);

    // Runs the operator's checks and tiling, and returns the workspace size.
    uint64_t prepare(const AscendSimOptions& options);
    // Checks what only a host can see: lengths, page ids and the like.
    void check_values();
    // Checks the values too. `data` takes the place of the tensors' addresses, unless it is null.
    void run_on_host(void* const* data, void* workspace) const;
    void simulate(void* workspace, const char* kernel_binary);

    bool simulated() const { return options_->soc != nullptr; }

    const ParameterSpec& parameter(size_t index) const;
    size_t tensor_count() const { return spec.inputs.size() + spec.outputs.size(); }

    const OperatorSpec& spec;
    Node node;
    Chip chip{};
    std::optional<CoreCounts> allowed_cores;  // Without it, tiling counts all of the chip's.
    std::vector<ge::DataType> kernel_types;   // Of every input and output, absent ones too.
    std::string template_arguments;
    LaunchReport report;
    std::atomic<bool> interrupted{false};

private:
    void match_dtypes(size_t count);
    [[noreturn]] void refuse_dtype(size_t index, const std::set<ge::DataType>& choices,
                                   const std::vector<size_t>& deciding) const;
    void infer_outputs();
    uint64_t tile();
    std::vector<Region> regions() const;

    AscendSimTensor* tensors_;
    const AscendSimOptions* options_ = nullptr;
    uint64_t workspace_bytes_ = 0;
    HostPlan host_plan_;
};

}  // namespace ascendsim
