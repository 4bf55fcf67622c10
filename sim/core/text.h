// Words for reports.
#pragma once

#include <sstream>
#include <string>

#include "ascendsim/isa.h"

namespace ascendsim {

inline std::ostream& operator<<(std::ostream& out, Pipe pipe) {
    constexpr const char* kNames[] = {"scalar", "vector", "cube", "MTE1", "MTE2", "MTE3", "Fixpipe", "all"};
    return out << kNames[static_cast<int>(pipe)];
}

inline std::ostream& operator<<(std::ostream& out, Memory memory) {
    constexpr const char* kNames[] = {"UB", "L1", "L0A", "L0B", "L0C", "the bias table", "GM", "an unset tensor"};
    return out << kNames[static_cast<int>(memory)];
}

inline std::ostream& operator<<(std::ostream& out, DType type) {
    constexpr const char* kNames[] = {"int8_t",   "uint8_t", "int16_t", "uint16_t", "half", "bfloat16_t", "int32_t",
                                      "uint32_t", "float",   "int64_t", "uint64_t", "bit",  "this type"};
    return out << kNames[static_cast<int>(type)];
}

template <typename... Parts>
std::string text(const Parts&... parts) {
    std::ostringstream out;
    (out << ... << parts);
    return out.str();
}

}  // namespace ascendsim
