// What the card's Python half asks of it. None of this is CANN's.
#pragma once

#include <optional>
#include <string>

#include "card.h"

namespace ascendsim::card {

// Set if our operators are to run their CPU kernels.
std::optional<op_runtime::HostOptions> cpu_kernels();

// `simulation` has a report unless the CPU kernel ran.
void note_launch(const std::string& type, uint64_t workspace_bytes, const Simulation& simulation);
void note_wait();

}  // namespace ascendsim::card
