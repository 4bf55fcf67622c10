// Turns a count, a mask or the mask register into the lanes that an instruction covers.
#include "vector_unit.h"

namespace ascendsim {
namespace {

constexpr int64_t kMaxRepeats = 255;

Coverage active_lanes(const Machine& machine, Lanes lanes, int64_t width) {
    const MaskRegister& mask = machine.core->mask;
    if (lanes.kind == Lanes::Kind::kRegister) lanes = {Lanes::Kind::kBits, mask.low, mask.high, lanes.repeats};
    if (lanes.kind == Lanes::Kind::kCount || mask.counts) {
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

Coverage cover(const Machine& machine, const Lanes& lanes, int64_t width) {
    Coverage coverage = active_lanes(machine, lanes, width);
    if (coverage.repeats == 0 && !machine.chip.traits.allows_zero_repeats) {
        machine.fail("parameter", "on the 950, an instruction over no elements is not a no-op");
    }
    return coverage;
}

MaskRegister& mask_register() { return Machine::current().core->mask; }

}  // namespace ascendsim
