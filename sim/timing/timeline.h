// Replays the recorded instructions in modelled time.
#pragma once

#include <string>
#include <vector>

#include "../core/chips.h"
#include "../core/instruction.h"
#include "ascendsim/launch.h"

namespace ascendsim {

// Cores beyond the first `physical_cores` start when an earlier one has finished.
LaunchReport model_time(const Program& program, const std::vector<std::string>& cores, size_t physical_cores,
                        const Chip& chip);

}  // namespace ascendsim
