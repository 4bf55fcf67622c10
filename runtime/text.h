// Joins the parts of a message.
#pragma once

#include <sstream>
#include <string>

namespace op_runtime {

template <typename... Parts>
std::string text(const Parts&... parts) {
    std::ostringstream out;
    (out << ... << parts);
    return out.str();
}

}  // namespace op_runtime
