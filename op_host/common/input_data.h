// The inputs' data, for callers that can see it. On a card it stays on the device, and the kernel guards itself.
#pragma once

#include <cstddef>
#include <cstdint>

namespace aa {

class InputData {
public:
    explicit InputData(const void* const* addresses) : addresses_(addresses) {}

    // Null for an absent input.
    const void* bytes(size_t input) const { return addresses_[input]; }
    const int32_t* integers(size_t input) const { return static_cast<const int32_t*>(bytes(input)); }

private:
    const void* const* addresses_;
};

}  // namespace aa
