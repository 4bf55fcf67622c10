#include "profile.h"

#include <algorithm>
#include <utility>

namespace ascendsim {
namespace {

// About 10 MB of trace, which Perfetto opens at once.
constexpr size_t kMostSlices = 65'536;

}  // namespace

Profile::Profile(const std::vector<std::string>& cores, bool every_instruction)
    : every_instruction_(every_instruction), last_(cores.size() * kTracksPerCore) {
    for (const std::string& name : cores) is_cube_.push_back(name.rfind("cube", 0) == 0);
    slices_.reserve(kMostSlices);
}

Profile::Totals& Profile::totals(size_t core, Pipe pipe, uint16_t label) {
    const size_t index = (2 * label + (is_cube_[core] ? 1 : 0)) * kPipeCount + static_cast<int>(pipe);
    if (index >= totals_.size()) totals_.resize(index + 1);
    return totals_[index];
}

void Profile::add_work(const Instruction& instruction) {
    const double cycles = instruction.done - instruction.start;
    Totals& line = totals(instruction.core, instruction.pipe, instruction.label);
    line.cycles += cycles;
    line.bytes += instruction.bytes;
    ++line.instructions;
    add_slice({instruction.start, cycles, instruction.label, instruction.bytes, instruction.core,
               static_cast<uint32_t>(instruction.pipe)});
}

// The scalar unit's work on the way to an instruction goes to that instruction's line.
void Profile::add_code(const Instruction& next, double start, double cycles) {
    if (cycles <= 0) return;
    totals(next.core, Pipe::kScalar, next.label).cycles += cycles;
    add_slice({start, cycles, next.label, 0, next.core, static_cast<uint32_t>(Pipe::kScalar)});
}

void Profile::add_traffic(Shared memory, double start, double cycles, double bytes) {
    if (cycles > 0) add_slice({start, cycles, 0, static_cast<uint32_t>(bytes), 0, static_cast<uint32_t>(memory)});
}

void Profile::add_stall(size_t core, Pipe pipe, uint16_t label, int cause, double cycles) {
    if (cycles > 0) totals(core, pipe, label).stalls[cause] += cycles;
}

void Profile::add_slice(const Slice& slice) {
    place(slice);
    if (every_instruction_ || slices_.size() < kMostSlices) return;
    while (slices_.size() > kMostSlices / 2) {
        grain_ = std::max(2 * grain_, 16.0);
        std::fill(last_.begin(), last_.end(), Last{});
        const size_t count = std::exchange(kept_, 0);
        for (size_t index = 0; index < count; ++index) place(slices_[index]);
        slices_.resize(kept_);
    }
}

// A merged slice is as long as its parts together, so a pipe's busy time stays exact.
void Profile::place(Slice slice) {
    Last& last = last_[slice.core * kTracksPerCore + slice.pipe];
    if (last.index == SIZE_MAX || slice.start_us - slices_[last.index].start_us >= grain_) {
        last = {kept_, slice.duration_us};
        if (kept_ == slices_.size()) slices_.emplace_back();
        slices_[kept_++] = slice;
        return;
    }
    Slice& merged = slices_[last.index];
    merged.duration_us += slice.duration_us;
    merged.bytes = static_cast<uint32_t>(std::min<uint64_t>(uint64_t{merged.bytes} + slice.bytes, UINT32_MAX));
    if (slice.duration_us <= last.longest) return;
    last.longest = slice.duration_us;
    merged.label = slice.label;
}

void Profile::write(LaunchReport& report, double mhz) {
    for (size_t index = 0; index < totals_.size(); ++index) {
        const Totals& line = totals_[index];
        const auto label = static_cast<uint32_t>(index / kPipeCount / 2);
        const bool on_cube = index / kPipeCount % 2 != 0;
        const auto pipe = static_cast<Pipe>(index % kPipeCount);
        if (line.instructions > 0 || line.cycles > 0)
            report.costs.push_back({label, on_cube, pipe, line.cycles / mhz, line.bytes, line.instructions});
        for (int cause = 0; cause < kCauses; ++cause) {
            if (line.stalls[cause] > 0)
                report.stalls.push_back({label, on_cube, pipe, cause, line.stalls[cause] / mhz});
        }
    }
    for (Slice& slice : slices_) {
        slice.start_us = report.launch_us + slice.start_us / mhz;
        slice.duration_us /= mhz;
    }
    report.slices = std::move(slices_);
    report.grain_us = grain_ / mhz;
}

}  // namespace ascendsim
