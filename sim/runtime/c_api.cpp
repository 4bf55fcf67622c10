#include "ascendsim/c_api.h"

#include <dlfcn.h>

#include <memory>

#include "../core/text.h"
#include "executor.h"
#include "json.h"

namespace ascendsim {
namespace {

thread_local std::string message;

template <typename Body>
AscendSimStatus guarded(const Body& body) {
    const auto failed = [](const std::exception& error, AscendSimStatus status) {
        message = error.what();
        return status;
    };
    try {
        body();
        return kAscendSimOk;
    } catch (const BadType& error) {
        return failed(error, kAscendSimBadType);
    } catch (const std::invalid_argument& error) {
        return failed(error, kAscendSimBadValue);
    } catch (const Fault& error) {
        return failed(error, kAscendSimFault);
    } catch (const std::bad_alloc& error) {
        return failed(error, kAscendSimNoMemory);
    } catch (const std::exception& error) {
        return failed(error, kAscendSimFailed);
    }
}

const Registry& registry_of(const AscendSimLibrary* library) { return *reinterpret_cast<const Registry*>(library); }
const Executor& executor_of(const AscendSimExecutor* executor) { return *reinterpret_cast<const Executor*>(executor); }

std::string describe_dtype(ge::DataType type) { return json::string(name_of(type)); }

std::string describe_parameter(const ParameterSpec* parameter) {
    return json::object({{"name", json::string(parameter->name)},
                         {"required", json::boolean(parameter->option == 2)},
                         {"dtypes", json::array(parameter->types, describe_dtype)},
                         {"formats", json::array(parameter->formats, json::number)},
                         {"auto_contiguous", json::boolean(parameter->auto_contiguous)},
                         {"ignore_contiguous", json::boolean(parameter->ignore_contiguous)}});
}

std::string describe_attribute(const AttributeSpec* attribute) {
    const AttributeValue& value = attribute->default_value;
    constexpr const char* kKinds[] = {"int", "float", "bool", "str"};
    const std::string defaults[] = {std::to_string(value.integer), json::number(value.real),
                                    json::boolean(value.boolean), json::string(value.text)};
    const auto kind = static_cast<int>(value.kind);
    return json::object({{"name", json::string(attribute->name)},
                         {"kind", json::string(kKinds[kind])},
                         {"default", attribute->required ? "null" : defaults[kind]}});
}

std::string describe_operator(const OperatorSpec& spec) {
    const auto flags = [](const std::map<std::string, bool>& config) { return json::object(config, json::boolean); };
    return json::object({{"inputs", json::array(spec.inputs, describe_parameter)},
                         {"outputs", json::array(spec.outputs, describe_parameter)},
                         {"attributes", json::array(spec.attributes, describe_attribute)},
                         {"configs", json::object(spec.configs, flags)},
                         {"tiling_struct", json::string(spec.tiling_struct)}});
}

std::string describe_report(const Executor& executor) {
    const LaunchReport& report = executor.report;
    const auto label = [](const Label& each) {
        return json::object(
            {{"name", json::string(each.name)}, {"file", json::string(each.file)}, {"line", json::number(each.line)}});
    };
    return json::object({{"soc", json::string(executor.chip.name)},
                         {"time_us", json::number(report.time_us)},
                         {"hbm_bytes", json::number(report.hbm_bytes)},
                         {"l2_bytes", json::number(report.l2_bytes)},
                         {"hbm_busy_us", json::number(report.hbm_busy_us)},
                         {"l2_busy_us", json::number(report.l2_busy_us)},
                         {"cores", json::array(report.cores, json::string)},
                         {"labels", json::array(report.labels, label)}});
}

}  // namespace
}  // namespace ascendsim

using namespace ascendsim;

const char* ascendsim_message() { return message.c_str(); }

AscendSimStatus ascendsim_describe_chip(const AscendSimOptions* options) {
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
        message = json::object({{"name", json::string(chip.name)},
                                {"family", json::string(chip.family)},
                                {"figures", json::array(figure_table(), figure)}});
    });
}

AscendSimStatus ascendsim_open(const char* path, const AscendSimLibrary** library) {
    return guarded([&] {
        void* handle = dlopen(path, RTLD_NOW | RTLD_LOCAL);
        void* entry = handle == nullptr ? nullptr : dlsym(handle, "ascendsim_registry");
        if (entry == nullptr) throw std::runtime_error(text("cannot load the operator library: ", dlerror()));
        *library = reinterpret_cast<const AscendSimLibrary* (*)()>(entry)();
    });
}

AscendSimStatus ascendsim_describe_library(const AscendSimLibrary* library) {
    return guarded([&] {
        const Registry& operators = registry_of(library);
        std::map<std::string, std::string> structs;
        for (const TilingStruct& each : operators.tiling_structs)
            structs[each.name] = json::array(each.fields, json::string);
        message = json::object({{"operators", json::object(operators.operators, describe_operator)},
                                {"tiling_structs", json::object({structs.begin(), structs.end()})}});
    });
}

AscendSimStatus ascendsim_infer(const AscendSimLibrary* library, const char* type, AscendSimTensor* tensors,
                                const AscendSimAttribute* attributes) {
    return guarded([&] { const Executor inferred(registry_of(library), type, tensors, attributes); });
}

AscendSimStatus ascendsim_get_workspace_size(const AscendSimLibrary* library, const char* type,
                                             AscendSimTensor* tensors, const AscendSimAttribute* attributes,
                                             const AscendSimOptions* options, uint64_t* workspace_bytes,
                                             AscendSimExecutor** executor) {
    return guarded([&] {
        auto made = std::make_unique<Executor>(registry_of(library), type, tensors, attributes);
        *workspace_bytes = made->prepare(*options);
        *executor = reinterpret_cast<AscendSimExecutor*>(made.release());
    });
}

AscendSimStatus ascendsim_run_on_host(const AscendSimExecutor* executor, void* const* data, void* workspace) {
    return guarded([&] { executor_of(executor).run_on_host(data, workspace); });
}

AscendSimStatus ascendsim_describe_kernel(const AscendSimExecutor* executor) {
    return guarded([&] {
        const Executor& call = executor_of(executor);
        message = json::object({{"arch", std::to_string(call.chip.traits.arch)},
                                {"dtypes", json::array(call.kernel_types, describe_dtype)},
                                {"template_arguments", json::string(call.template_arguments)}});
    });
}

AscendSimStatus ascendsim_launch(void* workspace, AscendSimExecutor* executor, const char* kernel_binary) {
    return guarded([&] {
        Executor& call = *reinterpret_cast<Executor*>(executor);
        if (!call.simulated()) return call.run_on_host(nullptr, workspace);
        call.simulate(workspace, kernel_binary);
        message = describe_report(call);
    });
}

void ascendsim_interrupt(AscendSimExecutor* executor) { reinterpret_cast<Executor*>(executor)->interrupted = true; }

const void* ascendsim_slices(const AscendSimExecutor* executor, uint64_t* bytes) {
    const std::vector<Slice>& slices = executor_of(executor).report.slices;
    *bytes = slices.size() * sizeof(Slice);
    return slices.data();
}

void ascendsim_destroy_executor(AscendSimExecutor* executor) { delete reinterpret_cast<Executor*>(executor); }
