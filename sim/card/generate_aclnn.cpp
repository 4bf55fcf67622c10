// Writes the aclnn functions of a library's OpDefs, with the signatures that CANN's generator gives them.
// Usage: generate_aclnn OUTPUT LIBRARY KERNEL[:TENSOR...]...   The tensors' dtypes choose the kernel's binary.
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <sstream>

#include "../core/text.h"
#include "ascendsim/registry.h"

namespace ascendsim {
namespace {

using Words = std::vector<std::string>;

std::string joined(const Words& words, const char* separator) {
    std::string line;
    for (const std::string& word : words) line += (line.empty() ? "" : separator) + word;
    return line;
}

std::string folded(const std::string& name) {
    std::string letters;
    for (const char letter : name) {
        if (letter != '_') letters += static_cast<char>(std::tolower(letter));
    }
    return letters;
}

// The kernel's name, then the tensors.
Words find_kernel(const std::string& type, const Words& kernels) {
    for (const std::string& kernel : kernels) {
        Words parts;
        std::istringstream stream(kernel);
        for (std::string part; std::getline(stream, part, ':');) parts.push_back(part);
        if (folded(parts.at(0)) == folded(type)) return parts;
    }
    throw std::runtime_error(text("no kernel has ", type, "'s name in snake_case"));
}

void write_operator(std::ostream& out, const std::string& library, const std::string& type, const OperatorSpec& spec,
                    const Words& kernel) {
    Words parameters;
    Words tensors;
    Words attributes;
    for (const ParameterSpec* input : spec.inputs) {
        tensors.push_back(input->name);
        parameters.push_back("const Tensor* " + input->name);
    }
    for (const AttributeSpec* attribute : spec.attributes) {
        // By AttributeValue::Kind: the C type, and what comes before and after the value in an AscendSimAttribute.
        constexpr const char* kForms[][3] = {{"int64_t ", "{", ", 0, nullptr}"},
                                             {"double ", "{0, ", ", nullptr}"},
                                             {"bool ", "{", ", 0, nullptr}"},
                                             {"char* ", "{0, 0, ", "}"}};
        const auto& form = kForms[static_cast<int>(attribute->default_value.kind)];
        parameters.push_back(form[0] + attribute->name);
        attributes.push_back(form[1] + attribute->name + form[2]);
    }
    for (const ParameterSpec* output : spec.outputs) {
        // An output with an input's name is in place, and has no parameter of its own.
        if (std::count(tensors.begin(), tensors.end(), output->name) == 0) {
            parameters.push_back("const Tensor* " + output->name);
        }
        tensors.push_back(output->name);
    }
    Words variant;
    for (size_t i = 1; i < kernel.size(); ++i) {
        const auto found = std::find(tensors.begin(), tensors.end(), kernel[i]);
        if (found == tensors.end()) throw std::runtime_error(text(type, " has no tensor ", kernel[i]));
        variant.push_back(text(found - tensors.begin()));
    }
    out << "\nCANN_API Status aclnn" << type << "GetWorkspaceSize(\n    " << joined(parameters, ",\n    ")
        << ",\n    uint64_t* workspaceSize,\n    Plan** opExecutor) {\n"
        << "    return plan_custom({\"" << library << "\", \"" << type << "\", \"" << kernel[0] << "\", {"
        << joined(variant, ", ") << "}},\n        {" << joined(tensors, ", ") << "},\n        {"
        << joined(attributes, ", ") << "},\n        workspaceSize, opExecutor);\n}\n"
        << "\nCANN_API Status aclnn" << type << "(void* workspace, uint64_t size, Plan* executor, Stream* stream) {\n"
        << "    return launch_plan(workspace, size, executor, stream);\n}\n";
}

void generate(const Words& arguments) {
    const std::filesystem::path path = arguments.at(1);
    const AscendSimLibrary* library = nullptr;
    if (ascendsim_open(path.c_str(), &library) != kAscendSimOk) throw std::runtime_error(ascendsim_message());
    std::ofstream out(arguments[0]);
    out.exceptions(std::ios::failbit | std::ios::badbit);
    out << "// Generated from the OpDefs.\n#include \"custom_operator.h\"\n\nusing namespace ascendsim::card;\n";
    for (const auto& [type, spec] : reinterpret_cast<const Registry*>(library)->operators) {
        write_operator(out, path.filename(), type, spec, find_kernel(type, {arguments.begin() + 2, arguments.end()}));
    }
    out.close();
}

}  // namespace
}  // namespace ascendsim

int main(int count, char** arguments) {
    try {
        ascendsim::generate({arguments + 1, arguments + count});
        return 0;
    } catch (const std::exception& error) {
        std::cerr << "generate_aclnn: " << error.what() << '\n';
        return 1;
    }
}
