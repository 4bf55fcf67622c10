// A chip during one launch. Instructions take effect in program order; the checks work out whether any other order
// that the hardware allows could give another result.
#pragma once

#include <deque>
#include <memory>
#include <set>
#include <string>

#include "ascendsim/launch.h"
#include "chips.h"
#include "core.h"
#include "labels.h"
#include "text.h"

namespace ascendsim {

inline int64_t ceil_div(int64_t value, int64_t unit) { return (value + unit - 1) / unit; }
inline int64_t round_up(int64_t value, int64_t unit) { return ceil_div(value, unit) * unit; }

inline int64_t size_of(DType type) {
#define ROW(cann_name, code, torch_name, bytes, ...) bytes,
    constexpr int64_t kSizes[] = {OP_RUNTIME_INSTRUCTION_DTYPES(ROW) 1, 1, 1, 1, 1, 8};
#undef ROW
    return kSizes[static_cast<int>(type)];
}

// An operand of the current instruction, found in its storage.
struct Place {
    Storage* storage;
    int64_t offset;
    int64_t end;
};

class Machine {
public:
    Machine(const KernelCall& kernel, const LaunchOptions& launch_options);
    static Machine& current();

    LaunchReport run();

    // Starts the record of an instruction of the running core; accesses and faults that follow are its own.
    Instruction& issue(const Call& call, Pipe pipe, Instruction::Kind kind = Instruction::Kind::kWork);
    Instruction& issue_as(const Call& call, Pipe pipe, Instruction::Kind kind, int local_agent);

    void count_basic_block(uintptr_t address);

    // The running instruction starts only when this one of its core has finished.
    void wait_for(Pipe pipe, InstructionId earlier) const {
        InstructionId& after = core->records.back().after[static_cast<int>(pipe)];
        after = std::max(after, earlier);
    }

    // Holds the scalar unit until the latest vector instruction has left its result in a register.
    void stall_scalar(const Call& call);

    Place locate(const Address& address, int64_t alignment) { return locate(address, alignment, *core); }
    Place locate(const Address& address, int64_t alignment, Core& owner);
    Place locate_in(Memory memory, const Address& address, int64_t alignment);
    Bytes read(const Place& place, int64_t offset, int64_t count) { return access(place, offset, count, false); }
    Bytes write(const Place& place, int64_t offset, int64_t count) { return access(place, offset, count, true); }

    // Notes an access, and reports an earlier one that it races with.
    void track(Storage& storage, int64_t offset, int64_t count, bool writes);

    // Calls visit(stamp, a bit for each byte) for the last writes to a block.
    template <typename Visit>
    static void for_each_write(const Storage& storage, int64_t block, const Visit& visit) {
        const History& history = storage.history[block];
        if (!history.overflows()) return visit(history.write.by, history.write.bytes);
        for (const Access& access : storage.overflow[history.overflow_index() - 1]) {
            if (access.writes) visit(access.touch.by, access.touch.bytes);
        }
    }

    void require_pipe(Pipe pipe) const;
    bool has_both_kinds_of_core() const;
    int64_t physical_blocks() const;
    Core& vector_core(int group, int sub_block);
    Core& cube_core(int group);

    std::string describe(const Call& call, const Core& where) const;
    std::string describe(Stamp stamp) const;
    // For a call that is no instruction.
    Stamp stamp_of(const Call& what, const Core& where) {
        return {0, labels.number_of(what), static_cast<uint32_t>(where.agent(0)), 0, 0};
    }
    [[noreturn]] void report_runaway() const;
    [[noreturn]] void fail(const char* kind, const std::string& what) const;

    // For a fault that the run can go on from: it does if the user has waived it at one of the instructions.
    void report(const char* kind, const std::string& what) {
        report(kind, what + "\n  in " + describe(running), {running});
    }
    void report(const char* kind, const std::string& message, std::initializer_list<Stamp> involved);
    bool is_waived_again(const char* kind, std::initializer_list<Stamp> involved);

    const KernelCall& call;
    const LaunchOptions& options;
    const Chip chip;
    Labels labels;
    std::map<std::pair<const void*, int64_t>, Signals> mailboxes;
    std::set<std::string> estimated;                     // The high-level calls that the kernel has made.
    std::map<int, std::vector<uint8_t>> scalar_buffers;  // By group.
    std::deque<Core> cores;
    Core* core = nullptr;
    Stamp running{};

private:
    Bytes access(const Place& place, int64_t offset, int64_t count, bool writes) {
        const int64_t begin = place.offset + offset;
        Storage& storage = *place.storage;
        if (begin < 0 || begin + count > place.end || (writes && storage.read_only())) {
            report_access(place, begin, count, writes);
        }
        if (!storage.read_only()) track(storage, begin, count, writes);
        return storage.at(begin, count);
    }
    void report_access(const Place& place, int64_t begin, int64_t count, bool writes);
    Waived* find_waiver(const char* kind, std::initializer_list<Stamp> involved);

    void add_core(bool is_cube, int group, int sub_block, int vectors_per_group);
    bool extend(Core& wanted);
    bool run_turn(Core& each);
    void check_plain_loop() const;

    void report_deadlock();
    void check_flags_consumed();
    void check_pipes_drained();
    void check_modes_off();
    void check_output(Storage& output);

    void require_order(Stamp earlier, bool wrote, const Storage& storage, int64_t block, bool writes);
    void track_in_overflow(Storage& storage, int64_t block, Touch touch, bool writes);

    std::deque<Storage> globals_;
    uint64_t address_space_bytes_ = 0;
    std::vector<Waived> waived_;  // For each of the options' waivers.
    int turn_left_ = 0;
    std::array<InstructionId, 8> known_ordered_{};  // Earlier instructions already cleared against the running one.
};

}  // namespace ascendsim
