#include "simulation.h"

#include <dlfcn.h>

#include <algorithm>
#include <deque>
#include <mutex>
#include <numeric>

#include "../../runtime/json.h"
#include "../core/text.h"

namespace ascendsim {
namespace {

int64_t bytes_of(const OpRuntimeTensor& tensor, const op_runtime::ParameterSpec& parameter) {
    const int64_t element = ge::GetSizeByDataType(static_cast<ge::DataType>(tensor.dtype));
    const int64_t dense = std::accumulate(tensor.shape, tensor.shape + tensor.rank, element, std::multiplies<>());
    if (dense == 0 || tensor.rank == 0 || !parameter.ignore_contiguous) return dense;
    return (tensor.shape[0] - 1) * tensor.outer_stride * element + dense / tensor.shape[0];
}

// As ListTensorDesc reads it: the offset of the addresses; each tensor's rank, index and shape; the addresses.
std::vector<uint64_t> describe_list(const op_runtime::TensorRange& items) {
    std::vector<uint64_t> words(1);
    uint64_t index = 0;
    for (const OpRuntimeTensor& item : items) {
        words.push_back(item.rank | index++ << 32);
        words.insert(words.end(), item.shape, item.shape + item.rank);
        if (item.rank == 0) words.push_back(UINT32_MAX);
    }
    words[0] = words.size() * sizeof(uint64_t);
    for (const OpRuntimeTensor& item : items) words.push_back(reinterpret_cast<uintptr_t>(item.data));
    return words;
}

const KernelBinary& load_kernel(const char* path) {
    void* handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    void* describe = handle == nullptr ? nullptr : dlsym(handle, "ascendsim_kernel");
    if (describe == nullptr) throw std::runtime_error(text("cannot load the kernel: ", dlerror()));
    return *reinterpret_cast<const KernelBinary* (*)()>(describe)();
}

}  // namespace

LaunchOptions launch_options(const AscendSimOptions& options) {
    LaunchOptions launch{options.soc,
                         {},
                         options.auto_sync != 0,
                         options.check_races != 0,
                         options.check_uninitialised != 0,
                         options.check_unwritten != 0,
                         options.max_instructions,
                         options.every_instruction != 0};
    for (int i = 0; i < options.waiver_count; ++i) {
        launch.waivers.push_back({options.waivers[i].kind, options.waivers[i].file, options.waivers[i].line});
    }
    for (int i = 0; i < options.figure_count; ++i) launch.figures[options.figure_names[i]] = options.figure_values[i];
    return launch;
}

Chip chip_of(const AscendSimOptions& options) {
    const LaunchOptions launch = launch_options(options);
    return find_chip(launch.soc, launch.figures);
}

Simulation::Simulation(const OpRuntimeLibrary* library, const std::string& type, OpRuntimeTensor* tensors,
                       const OpRuntimeAttribute* attributes, const AscendSimOptions& options, bool infer)
    : chip(chip_of(options)),
      executor(library, type, tensors, attributes, chip.family, infer),
      options_(launch_options(options)) {}

uint64_t Simulation::tile(std::optional<op_runtime::CoreCounts> allowed) {
    const auto size = [&](Memory memory) { return static_cast<uint64_t>(chip.bytes_of(memory)); };
    const auto cubes = static_cast<uint32_t>(chip.cube_cores);
    workspace_bytes_ =
        executor.tile({chip.traits.arch, allowed.value_or(op_runtime::CoreCounts{cubes, 2 * cubes}), size(Memory::kUb),
                       size(Memory::kL1), size(Memory::kL0a), size(Memory::kL0b), size(Memory::kL0c),
                       static_cast<uint64_t>(chip.l2_mib * (1 << 20)), size(Memory::kBias)});
    return workspace_bytes_;
}

std::vector<Region> Simulation::regions() const {
    const size_t inputs = executor.spec.inputs.size();
    // An operator without outputs can only be meant to write its inputs.
    const Region::Role input_role = executor.spec.outputs.empty() ? Region::Role::kInPlace : Region::Role::kInput;
    std::vector<Region> found;
    for (size_t i = 0; i < executor.tensor_count(); ++i) {
        const op_runtime::ParameterSpec& parameter = executor.parameter(i);
        int item = 0;
        for (const OpRuntimeTensor& tensor : executor.items_of(i)) {
            const Region region{
                parameter.option == op_runtime::kDynamic ? text(parameter.name, "[", item++, "]") : parameter.name,
                tensor.data, bytes_of(tensor, parameter), i < inputs ? input_role : Region::Role::kOutput};
            if (region.bytes == 0) continue;
            const auto same = std::find_if(found.begin(), found.end(),
                                           [&](const Region& input) { return input.name == region.name; });
            if (same == found.end()) {
                found.push_back(region);
            } else {
                same->role = Region::Role::kInPlace;
            }
        }
    }
    return found;
}

void Simulation::run(void* workspace, const char* kernel_binary, const char* cube_binary) {
    KernelBinary binary = load_kernel(kernel_binary);
    const KernelBinary& on_cube = cube_binary == nullptr ? binary : load_kernel(cube_binary);
    binary.uses_cube |= on_cube.uses_cube;
    std::vector<Region> memory = regions();
    std::vector<uint8_t*> arguments;
    std::deque<std::vector<uint64_t>> lists;
    for (size_t i = 0; i < executor.tensor_count(); ++i) {
        void* data = executor.tensors[i].data;
        if (executor.parameter(i).option == op_runtime::kDynamic && executor.tensors[i].rank >= 0) {
            data = lists.emplace_back(describe_list(executor.items_of(i))).data();
            memory.push_back({executor.parameter(i).name, data, static_cast<int64_t>(lists.back().size() * 8),
                              Region::Role::kInput});
        }
        arguments.push_back(static_cast<uint8_t*>(data));
    }
    arguments.push_back(static_cast<uint8_t*>(workspace));
    arguments.push_back(executor.node.tiling.data());
    if (static_cast<size_t>(binary.argument_count) != arguments.size()) {
        throw Fault(text("parameter: the kernel takes ", binary.argument_count, " arguments, but its OpDef gives it ",
                         arguments.size(), ": inputs, outputs, workspace, tiling"));
    }
    if (workspace_bytes_ > 0) {
        memory.push_back(
            {"the workspace", workspace, static_cast<int64_t>(workspace_bytes_), Region::Role::kWorkspace});
    }
    memory.push_back({"the tiling data", executor.node.tiling.data(), static_cast<int64_t>(executor.node.tiling_bytes),
                      Region::Role::kInput});
    const KernelCall call{
        [&](bool is_cube) { (is_cube ? on_cube : binary).entry(arguments.data()); },
        binary.type(),
        executor.node.blocks,
        memory,
        executor.node.tiling_key,
        static_cast<uint8_t*>(workspace),
        {{binary.core_local_begin, binary.core_local_end}, {on_cube.core_local_begin, on_cube.core_local_end}}};
    // A binary has one copy of its variables, so two threads cannot run it at once.
    static std::mutex variables_in_use;
    std::unique_lock lock(variables_in_use, std::defer_lock);
    if (binary.core_local_begin != binary.core_local_end || on_cube.core_local_begin != on_cube.core_local_end)
        lock.lock();
    LaunchOptions options = options_;
    options.interrupted = &interrupted;
    report = launch(call, options);
}

std::string Simulation::describe_report() const {
    namespace json = op_runtime::json;
    const auto label = [](const Label& each) {
        return json::object(
            {{"name", json::string(each.name)}, {"file", json::string(each.file)}, {"line", json::number(each.line)}});
    };
    const auto numbers = [](std::initializer_list<double> row) { return json::array(row, json::number); };
    const auto cost = [&](const LineCost& each) {
        return numbers({1.0 * each.label, each.on_cube ? 1.0 : 0.0, 1.0 * static_cast<int>(each.pipe), each.busy_us,
                        each.bytes, static_cast<double>(each.instructions)});
    };
    const auto stall = [&](const Stall& each) {
        return numbers({1.0 * each.label, each.on_cube ? 1.0 : 0.0, 1.0 * static_cast<int>(each.pipe), 1.0 * each.cause,
                        each.idle_us});
    };
    const auto waived = [](const Waived& each) {
        return json::object(
            {{"waiver", json::string(text(each.waiver.kind, " at ", each.waiver.file, ":", each.waiver.line))},
             {"times", std::to_string(each.count)},
             {"first_report", json::string(each.first_report)}});
    };
    return json::object({{"soc", json::string(chip.name)},
                         {"time_us", json::number(report.time_us)},
                         {"launch_us", json::number(report.launch_us)},
                         {"grain_us", json::number(report.grain_us)},
                         {"costs", json::array(report.costs, cost)},
                         {"stalls", json::array(report.stalls, stall)},
                         {"waived", json::array(report.waived, waived)},
                         {"estimated", json::array(report.estimated, json::string)},
                         {"hbm_bytes", json::number(report.hbm_bytes)},
                         {"l2_bytes", json::number(report.l2_bytes)},
                         {"hbm_busy_us", json::number(report.hbm_busy_us)},
                         {"l2_busy_us", json::number(report.l2_busy_us)},
                         {"cores", json::array(report.cores, json::string)},
                         {"labels", json::array(report.labels, label)}});
}

}  // namespace ascendsim
