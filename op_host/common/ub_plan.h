// Lays buffers out in UB, each after the last.
#pragma once

#include <cstdint>

namespace aa {

class UbPlan {
public:
    uint32_t take(int64_t bytes) {
        const uint32_t address = end_;
        end_ += static_cast<uint32_t>((bytes + kAlignment - 1) / kAlignment * kAlignment);
        return address;
    }
    bool fits(uint64_t ub_bytes) const { return end_ <= ub_bytes; }
    bool fits_beside_select(uint64_t ub_bytes) const { return end_ + kReservedBytes <= ub_bytes; }

private:
    static constexpr int64_t kAlignment = 256;            // What Sort32 asks of its destination.
    static constexpr uint64_t kReservedBytes = 8 * 1024;  // Select uses the end of UB.

    uint32_t end_ = 0;
};

}  // namespace aa
