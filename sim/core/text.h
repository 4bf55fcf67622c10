// Words for reports.
#pragma once

#include <ostream>

#include "../../runtime/text.h"
#include "ascendsim/isa.h"

namespace ascendsim {

inline std::ostream& operator<<(std::ostream& out, Pipe pipe) {
    constexpr const char* kNames[] = {"scalar", "vector", "cube", "MTE1", "MTE2", "MTE3", "Fixpipe", "all"};
    return out << kNames[static_cast<int>(pipe)];
}

inline std::ostream& operator<<(std::ostream& out, Memory memory) {
    constexpr const char* kNames[] = {"UB",
                                      "L1",
                                      "L0A",
                                      "L0B",
                                      "L0C",
                                      "the bias table",
                                      "Fixpipe's buffer",
                                      "L0A's scales",
                                      "L0B's scales",
                                      "the sparse indices",
                                      "GM",
                                      "an unset tensor"};
    return out << kNames[static_cast<int>(memory)];
}

inline std::ostream& operator<<(std::ostream& out, DType type) {
#define ROW(cann_name, code, torch_name, bytes, type, name) #type,
    constexpr const char* kNames[] = {
        OP_RUNTIME_INSTRUCTION_DTYPES(ROW) "bit", "int4b_t", "fp4x2_e2m1_t", "fp4x2_e1m2_t", "this type", "this type"};
#undef ROW
    return out << kNames[static_cast<int>(type)];
}

using op_runtime::text;

}  // namespace ascendsim
