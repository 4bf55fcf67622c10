// Plays the cores' instructions in modelled time, while the kernel runs.
#pragma once

#include <functional>
#include <vector>

#include "../core/chips.h"
#include "profile.h"

namespace ascendsim {

// The kernel, as the timing model sees it. Records are removed once they can affect nothing more.
struct Cores {
    std::vector<Records*> records;
    size_t physical;  // Later cores start when an earlier one has finished.
    uint64_t address_space_bytes;
    std::function<bool(size_t)> extend;  // Runs a core a little further. False if it has ended, or waits for another.
    std::function<bool(size_t)> has_ended;
};

// Fills in the report's times. False if the cores come to a standstill.
bool model_time(const Cores& cores, const Chip& chip, Profile& profile, LaunchReport& report);

}  // namespace ascendsim
