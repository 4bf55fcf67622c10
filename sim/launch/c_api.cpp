#include "ascendsim/c_api.h"

#include <memory>

#include "../../runtime/dtype_columns.h"
#include "../../runtime/json.h"
#include "../../runtime/status.h"
#include "simulation.h"

using namespace ascendsim;
using op_runtime::guarded;
using op_runtime::message;
namespace json = op_runtime::json;

namespace {

std::string describe_kernel(const Simulation& simulation) {
    const op_runtime::Executor& executor = simulation.executor;
    const auto dtype = [](ge::DataType type) { return json::string(op_runtime::name_of(type)); };
    return json::object({{"name", json::string(executor.kernel_name(simulation.chip.traits.arch))},
                         {"arch", std::to_string(simulation.chip.traits.arch)},
                         {"dtypes", json::array(executor.kernel_types, dtype)},
                         {"tiling_key", std::to_string(executor.node.tiling_key)},
                         {"template_arguments", json::string(executor.template_arguments)}});
}

}  // namespace

OpRuntimeStatus ascendsim_describe_chip(const AscendSimOptions* options) {
    return guarded([&] {
        const LaunchOptions launch = launch_options(*options);
        const Chip chip = chip_of(*options);
        const auto figure = [&](const Figure& row) {
            constexpr const char* kOrigins[] = {"sourced", "fitted", "assumed"};
            const Origin origin = chip.traits.pick(row.on_910b, row.on_950).origin;
            return json::object(
                {{"name", json::string(row.name)},
                 {"value", json::number(chip.*row.member)},
                 {"origin", json::string(launch.figures.count(row.name) != 0 ? "overridden"
                                                                             : kOrigins[static_cast<int>(origin)])},
                 {"meaning", json::string(row.meaning)}});
        };
        message() = json::object({{"name", json::string(chip.name)},
                                  {"family", json::string(chip.family)},
                                  {"figures", json::array(figure_table(), figure)}});
    });
}

OpRuntimeStatus ascendsim_plan(const OpRuntimeLibrary* library, const char* type, OpRuntimeTensor* tensors,
                               const OpRuntimeAttribute* attributes, const AscendSimOptions* options,
                               uint64_t* workspace_bytes, AscendSimSimulation** simulation) {
    return guarded([&] {
        auto made = std::make_unique<Simulation>(library, type, tensors, attributes, *options);
        *workspace_bytes = made->tile();
        if (options->validate != 0) made->executor.check_values();
        message() = describe_kernel(*made);
        *simulation = reinterpret_cast<AscendSimSimulation*>(made.release());
    });
}

OpRuntimeStatus ascendsim_launch(AscendSimSimulation* simulation, void* workspace, const char* kernel_binary,
                                 const char* cube_binary) {
    return guarded([&] {
        Simulation& call = *reinterpret_cast<Simulation*>(simulation);
        call.run(workspace, kernel_binary, cube_binary);
        message() = call.describe_report();
    });
}

void ascendsim_interrupt(AscendSimSimulation* simulation) {
    reinterpret_cast<Simulation*>(simulation)->interrupted = true;
}

const void* ascendsim_slices(const AscendSimSimulation* simulation, uint64_t* bytes) {
    const std::vector<Slice>& slices = reinterpret_cast<const Simulation*>(simulation)->report.slices;
    *bytes = slices.size() * sizeof(Slice);
    return slices.data();
}

void ascendsim_destroy(AscendSimSimulation* simulation) { delete reinterpret_cast<Simulation*>(simulation); }
