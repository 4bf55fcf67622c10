// The time of a transfer to or from global memory: an L2 cache in front of HBM, each with a bandwidth that all
// cores share. Transfers must arrive in order of their start.
#pragma once

#include <unordered_map>
#include <vector>

#include "../core/chips.h"
#include "../core/lazy_array.h"
#include "profile.h"

namespace ascendsim {

// Serves its users first come, first served.
struct Channel {
    Profile& profile;
    Profile::Shared name;
    double bytes_per_cycle;
    double free_at = 0;
    double bytes = 0;
    double busy_cycles = 0;

    // `lost` is the time that moves no data, as the bytes that it could have moved.
    double serve(double start, double amount, double lost = 0) {
        if (amount == 0) return start;
        bytes += amount;
        const double cycles = (amount + lost) / bytes_per_cycle;
        busy_cycles += cycles;
        free_at = std::max(free_at, start) + cycles;
        profile.add_traffic(name, free_at - cycles, cycles, amount);
        return free_at;
    }
};

class MemorySystem {
public:
    struct Service {
        double done;     // The pipe is free again.
        double latency;  // After that, until the data has landed.
    };

    MemorySystem(const Chip& chip, uint64_t address_space_bytes, Profile& profile);
    Service serve(const Instruction& instruction, double start);

    Channel hbm;
    Channel l2;

private:
    struct Traffic {
        double hit = 0;
        double missed = 0;
        double wasted = 0;
        double evicted = 0;
        double bursts = 0;
    };
    struct Reader {
        uint16_t core;
        double until;
    };

    Traffic look_up(const Transfer& transfer);
    bool touch_sector(uint64_t sector, const Transfer& transfer, Traffic& traffic);

    const Chip& chip_;
    // Sectors leave L2 in the order in which they came, so a serial number tells whether one is still there.
    uint64_t capacity_;
    uint64_t next_serial_ = 1;
    LazyArray<uint64_t> serials_;
    LazyArray<uint8_t> dirty_;
    std::unordered_map<uint64_t, Reader> uncached_readers_;
};

}  // namespace ascendsim
