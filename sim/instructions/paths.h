// The data paths between memories: which chips have each, and on which pipe it runs.
#pragma once

#include "../core/machine.h"

namespace ascendsim {

// A copy whose record has been started and whose ends have been found.
struct Route {
    Instruction& instruction;
    Place dst;
    Place src;
};

Route begin_copy(Machine& machine, const Call& call, const Address& dst, const Address& src, int64_t global_alignment);

// Records the cost: by the timing model's memory system if one end is global, by the path's rate if not.
void charge_copy(const Machine& machine, const Route& route, const Address& dst, const Address& src, const Rows& rows);

}  // namespace ascendsim
