// Counts the basic blocks of a kernel's own code, which stand for the scalar unit's work.
#pragma once

#include <cstdint>
#include <utility>

#include "instruction.h"
#include "lazy_array.h"

namespace ascendsim {

class BasicBlocks {
public:
    // Calls are at least 4 bytes apart, so the blocks of 16 MiB of code each get a bit of their own.
    void count(uintptr_t address) {
        const size_t bit = address / 4 % kBits;
        uint8_t& byte = has_run_[bit / 8];
        since_last_.fresh += (~byte >> bit % 8) & 1;
        byte |= 1 << bit % 8;
        ++since_last_.run;
    }
    uint32_t pending() const { return since_last_.run; }
    BlockCounts take() { return std::exchange(since_last_, {}); }

private:
    static constexpr size_t kBits = 1 << 22;

    LazyArray<uint8_t> has_run_{kBits / 8};
    BlockCounts since_last_;
};

}  // namespace ascendsim
