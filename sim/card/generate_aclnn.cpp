// Writes the aclnn functions of a library's OpDefs, with the signatures that CANN's generator gives them.
// Usage: generate_aclnn OUTPUT LIBRARY
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <set>
#include <sstream>

#include "../../runtime/executor.h"

namespace ascendsim {
namespace {

using namespace op_runtime;
using Words = std::vector<std::string>;

std::string joined(const Words& words, const char* separator) {
    std::string line;
    for (const std::string& word : words) line += (line.empty() ? "" : separator) + word;
    return line;
}

// As a C++ literal.
std::string default_of(const AttributeSpec& attribute) {
    using Kind = AttributeValue::Kind;
    const AttributeValue& value = attribute.default_value;
    std::ostringstream literal;
    if (value.kind == Kind::kString) {
        literal << std::quoted(value.text);
    } else if (value.kind == Kind::kFloat) {
        literal << std::hexfloat << value.real;
    } else {
        literal << (value.kind == Kind::kBool ? int64_t{value.boolean} : value.integer);
    }
    return literal.str();
}

void write_functions(std::ostream& out, const std::string& library, const std::string& type, const OperatorSpec& spec,
                     uint32_t version) {
    const std::string name = version == 0 ? type : type + "V" + std::to_string(version);
    Words parameters;
    Words tensors;
    Words attributes;
    for (const ParameterSpec* input : spec.inputs) {
        tensors.push_back(input->version <= version ? input->name : "nullptr");
        if (input->version <= version) parameters.push_back("const Tensor* " + input->name);
    }
    for (const AttributeSpec* attribute : spec.attributes) {
        // By AttributeValue::Kind: the C type, and what comes before and after the value in an OpRuntimeAttribute.
        constexpr const char* kForms[][3] = {{"int64_t ", "{", ", 0, nullptr}"},
                                             {"double ", "{0, ", ", nullptr}"},
                                             {"bool ", "{", ", 0, nullptr}"},
                                             {"char* ", "{0, 0, ", "}"}};
        const auto& form = kForms[static_cast<int>(attribute->default_value.kind)];
        const bool is_parameter = attribute->version <= version;
        if (is_parameter) parameters.push_back(form[0] + attribute->name);
        attributes.push_back(form[1] + (is_parameter ? attribute->name : default_of(*attribute)) + form[2]);
    }
    for (const ParameterSpec* output : spec.outputs) {
        // An output with an input's name is in place, and has no parameter of its own.
        if (std::count(tensors.begin(), tensors.end(), output->name) == 0) {
            parameters.push_back("const Tensor* " + output->name);
        }
        tensors.push_back(output->name);
    }
    out << "\nCANN_API Status aclnn" << name << "GetWorkspaceSize(\n    " << joined(parameters, ",\n    ")
        << ",\n    uint64_t* workspaceSize,\n    Plan** opExecutor) {\n"
        << "    return plan_custom({\"" << library << "\", \"" << type << "\"},\n        {" << joined(tensors, ", ")
        << "},\n        {" << joined(attributes, ", ") << "},\n        workspaceSize, opExecutor);\n}\n"
        << "\nCANN_API Status aclnn" << name << "(void* workspace, uint64_t size, Plan* executor, Stream* stream) {\n"
        << "    return launch_plan(workspace, size, executor, stream);\n}\n";
}

void generate(const Words& arguments) {
    const std::filesystem::path path = arguments.at(1);
    const OpRuntimeLibrary* library = nullptr;
    if (op_runtime_open(path.c_str(), &library) != kOpRuntimeOk) throw std::runtime_error(op_runtime_message());
    std::ofstream out(arguments[0]);
    out.exceptions(std::ios::failbit | std::ios::badbit);
    out << "// Generated from the OpDefs.\n#include \"custom_operator.h\"\n\nusing namespace ascendsim::card;\n";
    for (const auto& [type, spec] : registry_of(library).operators) {
        std::set<uint32_t> versions{0};
        for (const ParameterSpec* input : spec.inputs) versions.insert(input->version);
        for (const AttributeSpec* attribute : spec.attributes) versions.insert(attribute->version);
        for (const uint32_t version : versions) write_functions(out, path.filename(), type, spec, version);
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
