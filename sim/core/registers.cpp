// A core's registers, which outlive a call and even a kernel.
#include "machine.h"

namespace ascendsim {
namespace {

struct Description {
    const char* name;
    const char* remedy;
};

// Modes come first. Their remedy switches them off, and the others' sets them.
constexpr Description kRegisters[] = {
    {"the mask's counter mode", "SetMaskNorm"},
    {"atomic mode", "SetAtomicNone"},
    {"HF32 mode", "SetHF32Mode(false)"},
    {"loop mode for copies into UB", "ResetLoopModePara"},
    {"loop mode for copies out of UB", "ResetLoopModePara"},
    {"the control register", "SetCtrlSpr"},
    {"the type of atomic writes", "SetAtomicType"},
    {"HF32's rounding", "SetHF32TransMode"},
    {"the vector mask", "SetVectorMask, InitSocState or a TPipe"},
    {"the vector mask", "SetVectorMask, InitSocState or a TPipe"},
    {"the comparison mask", "SetCmpMask, or Compare without a destination"},
    {"the comparison mask", "SetCmpMask, or Compare without a destination"},
    {"the deq scale", "SetDeqScale"},
    {"DataCopyPad's padding value", "SetPadValue"},
    {"Fixpipe's scale", "SetFixpipePreQuantFlag"},
    {"the address of Fixpipe's scales", "SetFixPipeConfig"},
    {"the count and strides of Nz to ND", "SetFixpipeNz2ndFlag"},
    {"LoadDataWithStride's stride", "SetLoadDataRepeatWithStride"},
    {"the AR register", "ClearSpr"},
    {"the result of the last reduction", "a reduction"},
};
static_assert(std::size(kRegisters) == static_cast<size_t>(Register::kCount));

constexpr int kModes = static_cast<int>(Register::kControlFlips);

}  // namespace

void set_register(const Call& call, Register which, uint64_t value) {
    Machine::current().core->state(which) = {value, call};
}

void set_copy_loops(const Call& call, Register which, const CopyLoops& loops) {
    set_register(call, which, loops.counts[0] != 1 || loops.counts[1] != 1 ? 1 : 0);
    Machine::current().core->copy_loops[which == Register::kLoopOut ? 1 : 0] = loops;
}

uint64_t read_register(const Call& call, Register which) {
    Machine& machine = Machine::current();
    const RegisterState& state = machine.core->state(which);
    // A kernel that leaves a mode on is reported, so the next may count on its being off.
    if (state.is_set() || which <= Register::kControlFlips) return state.value;
    const Description& description = kRegisters[static_cast<int>(which)];
    machine.report("state",
                   text("this relies on ", description.name, ", which holds what earlier code left there; set it with ",
                        description.remedy, "\n  in ", machine.describe(call, *machine.core)),
                   {machine.stamp_of(call, *machine.core)});
    return which == Register::kMaskLow || which == Register::kMaskHigh ? ~uint64_t{0} : 0;
}

void Machine::check_modes_off() {
    for (const Core& each : cores) {
        for (int mode = 0; mode < kModes; ++mode) {
            const RegisterState& state = each.registers[mode];
            if (state.value == 0) continue;
            report("state",
                   text("the kernel ends with ", kRegisters[mode].name,
                        " on, and the next kernel would inherit it; end it with ", kRegisters[mode].remedy,
                        "\n  set by ", describe(state.set_by, each)),
                   {stamp_of(state.set_by, each)});
        }
    }
}

}  // namespace ascendsim
