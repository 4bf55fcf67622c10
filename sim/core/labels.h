// Numbers each distinct call and source line.
#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "ascendsim/launch.h"
#include "instruction.h"

namespace ascendsim {

class Labels {
public:
    uint16_t number_of(const Call& call) {
        const Key key{call.name, call.site.file, call.site.line};
        Recent& recent = recent_[(reinterpret_cast<uintptr_t>(call.name) + call.site.line * 31) % recent_.size()];
        if (recent.key != key) recent = {key, look_up(key, call)};
        return recent.number;
    }
    const Call& operator[](size_t number) const { return calls_[number]; }
    const std::vector<Call>& calls() const { return calls_; }

private:
    using Key = std::tuple<const char*, const char*, int>;
    struct Recent {
        Key key;
        uint16_t number;
    };

    uint16_t look_up(const Key& key, const Call& call) {
        const auto [found, is_new] = numbers_.try_emplace(key, calls_.size());
        if (is_new) calls_.push_back(call);
        if (calls_.size() > Stamp::kLabels) throw Fault("not implemented: a kernel with over 32768 distinct calls");
        return found->second;
    }

    std::map<Key, uint16_t> numbers_;
    std::vector<Call> calls_;
    std::array<Recent, 1021> recent_{};
};

}  // namespace ascendsim
