// Writes a source that compiles only if each operator's host.h numbers its arguments as its OpDef does.
// An argument `block_table` is the enumerator kBlockTable. Usage: generate_index_checks OUTPUT LIBRARY
#include <algorithm>
#include <cctype>
#include <fstream>
#include <iostream>

#include "executor.h"

namespace {

std::string enumerator_of(const std::string& argument) {
    std::string name = "k";
    char before = '_';
    for (const char letter : argument) {
        if (letter != '_') name += before == '_' ? static_cast<char>(std::toupper(letter)) : letter;
        before = letter;
    }
    return name;
}

void write_checks(std::ostream& out, const std::string& type, const op_runtime::OperatorSpec& spec) {
    const auto check = [&](const std::string& argument, size_t index) {
        out << "static_assert(aa::" << spec.kernel << "::" << enumerator_of(argument) << " == " << index
            << ", \"the OpDef of " << type << " has " << argument << " at " << index << "\");\n";
    };
    out << "#include \"op_host/" << spec.kernel << "/host.h\"\n";
    for (size_t i = 0; i < spec.inputs.size(); ++i) check(spec.inputs[i]->name, i);
    check("input_count", spec.inputs.size());
    for (size_t i = 0; i < spec.attributes.size(); ++i) check(spec.attributes[i]->name, i);
    for (size_t i = 0; i < spec.outputs.size(); ++i) {
        const std::string& name = spec.outputs[i]->name;
        const auto is_written = [&](const op_runtime::ParameterSpec* input) { return input->name == name; };
        check(std::any_of(spec.inputs.begin(), spec.inputs.end(), is_written) ? name + "_out" : name, i);
    }
}

}  // namespace

int main(int count, char** arguments) {
    const OpRuntimeLibrary* library = nullptr;
    if (count != 3 || op_runtime_open(arguments[2], &library) != kOpRuntimeOk) {
        std::cerr << "generate_index_checks OUTPUT LIBRARY: " << op_runtime_message() << '\n';
        return 1;
    }
    std::ofstream out(arguments[1]);
    for (const auto& [type, spec] : op_runtime::registry_of(library).operators) write_checks(out, type, spec);
    return out.flush() ? 0 : 1;
}
