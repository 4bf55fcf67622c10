// Turns a count, a mask or the mask register into the lanes that an instruction covers.
#include "vector_unit.h"

namespace ascendsim {
namespace {

constexpr int64_t kMaxRepeats = 255;

constexpr uint64_t kAllLanes = ~uint64_t{0};

uint64_t ones(int64_t count) { return count >= 64 ? kAllLanes : (uint64_t{1} << std::max<int64_t>(count, 0)) - 1; }

// Does to the register what the vendor's call does before its instruction, and returns what that instruction obeys.
Lanes pass_through_register(Machine& machine, Lanes lanes) {
    const bool always_sets = machine.chip.traits.every_call_sets_mask;
    const bool counts = machine.core->state(Register::kMaskCounts).value != 0;
    if (lanes.kind == Lanes::Kind::kCount) {
        if (always_sets) {
            set_mask(machine, kAllLanes, kAllLanes);
            machine.core->state(Register::kMaskCounts).value = 0;
        }
        return lanes;
    }
    if (lanes.kind == Lanes::Kind::kRegister) {
        const Call call = machine.labels[machine.running.label];
        lanes = {Lanes::Kind::kBits, read_register(call, Register::kMaskLow), read_register(call, Register::kMaskHigh),
                 lanes.repeats};
    } else if (lanes.kind == Lanes::Kind::kBits) {
        set_mask(machine, lanes.low, lanes.high);
    } else if (always_sets) {
        if (counts)
            machine.fail("parameter", "in counter mode this mask would be set as bits, and then read as a count");
        const auto leading = static_cast<int64_t>(lanes.low);
        set_mask(machine, ones(leading), ones(leading - 64));
    }
    if (counts) lanes.kind = Lanes::Kind::kCount;
    return lanes;
}

Coverage active_lanes(const Machine& machine, const Lanes& lanes, int64_t width) {
    if (lanes.kind == Lanes::Kind::kAll) return {lanes.repeats, {{0, width}}, {{0, width}}};
    if (lanes.kind == Lanes::Kind::kCount) {
        const auto count = static_cast<int64_t>(lanes.low);
        if (count < 0 || count > 1 << 20) machine.fail("parameter", text("the count is ", count));
        return {ceil_div(count, width), {{0, width}}, {{0, (count + width - 1) % width + 1}}};
    }
    if (lanes.repeats < 0 || lanes.repeats > kMaxRepeats) {
        machine.fail("parameter", text("repeatTime is ", lanes.repeats, "; allowed: 0..", kMaxRepeats));
    }
    std::vector<Run> runs;
    if (lanes.kind == Lanes::Kind::kLeading) {
        if (lanes.low > static_cast<uint64_t>(width)) {
            machine.fail("parameter", text("the mask is ", lanes.low, "; a repeat of this type has ", width, " lanes"));
        }
        if (lanes.low > 0) runs.push_back({0, static_cast<int64_t>(lanes.low)});
    } else {
        for (int64_t lane = 0; lane < std::min<int64_t>(width, 128); ++lane) {
            if (((lane < 64 ? lanes.low : lanes.high) >> (lane % 64) & 1U) == 0) continue;
            if (runs.empty() || runs.back().end != lane) runs.push_back({lane, lane});
            ++runs.back().end;
        }
    }
    return {runs.empty() ? 0 : lanes.repeats, runs, runs};
}

}  // namespace

void set_mask(Machine& machine, uint64_t low, uint64_t high) {
    const Call& call = machine.labels[machine.running.label];
    machine.core->state(Register::kMaskLow) = {low, call};
    machine.core->state(Register::kMaskHigh) = {high, call};
}

Coverage cover(Machine& machine, const Lanes& lanes, int64_t width) {
    const bool is_masked = lanes.kind != Lanes::Kind::kAll;
    Coverage coverage = active_lanes(machine, is_masked ? pass_through_register(machine, lanes) : lanes, width);
    if (coverage.repeats == 0 && !machine.chip.traits.allows_zero_repeats) {
        machine.report("parameter", "on the 950, an instruction over no elements need not be a no-op");
    }
    return coverage;
}

}  // namespace ascendsim
