// Just enough to write the runtime's descriptions as JSON.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <locale>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

namespace op_runtime::json {

inline std::string string(const std::string& text) {
    std::string out = "\"";
    for (const char letter : text) {
        char escaped[8] = {letter};
        if (letter == '"' || letter == '\\' || static_cast<unsigned char>(letter) < ' ') {
            std::snprintf(escaped, sizeof(escaped), "\\u%04x", letter);
        }
        out += escaped;
    }
    return out + '"';
}

inline std::string number(double value) {
    if (std::abs(value) < 1e15 && value == std::trunc(value)) return std::to_string(static_cast<int64_t>(value));
    std::ostringstream out;
    out.imbue(std::locale::classic());
    out.precision(17);
    out << value;
    return out.str();
}

inline std::string boolean(bool value) { return value ? "true" : "false"; }

template <typename Items, typename Write>
std::string joined(const Items& items, const Write& write) {
    std::string out;
    for (const auto& item : items) out += (out.empty() ? "" : ",") + write(item);
    return out;
}

template <typename Items, typename Write>
std::string array(const Items& items, const Write& write) {
    return "[" + joined(items, write) + "]";
}

template <typename Map, typename Write>
std::string object(const Map& members, const Write& write) {
    return "{" +
           joined(members, [&](const auto& member) { return string(member.first) + ":" + write(member.second); }) + "}";
}

inline std::string object(const std::vector<std::pair<std::string, std::string>>& members) {
    return object(members, [](const std::string& written) { return written; });
}

}  // namespace op_runtime::json
