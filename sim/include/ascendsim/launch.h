// Runs one kernel on a simulated chip.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

#include "isa.h"
#include "kernel_binary.h"
#include "op_runtime/errors.h"

namespace ascendsim {

using op_runtime::Fault;

// A stretch of global memory that the kernel may use.
struct Region {
    enum class Role : uint8_t { kInput, kOutput, kInPlace, kWorkspace };
    std::string name;
    void* data;
    int64_t bytes;
    Role role;
};

// A kind of report that is let pass at one source line.
struct Waiver {
    std::string kind;
    std::string file;
    int line;
};

struct Waived {
    Waiver waiver;
    int64_t count;
    std::string first_report;
};

struct LaunchOptions {
    std::string soc = "ascend910b";
    std::map<std::string, double> figures;  // Overrides for the chip table.
    bool auto_sync = false;
    bool check_races = true;
    bool check_uninitialised = true;
    bool check_unwritten = true;
    int64_t max_instructions = 30'000'000;
    bool every_instruction = false;  // In the timeline, however long that gets.
    std::vector<Waiver> waivers = {};
    const std::atomic<bool>* interrupted = nullptr;  // Another thread may set it, to end the launch.

    void stop_if_interrupted() const {
        if (interrupted != nullptr && *interrupted) throw std::runtime_error("the launch was interrupted");
    }
};

struct KernelCall {
    std::function<void(bool is_cube)> body;
    KernelType type;
    int64_t blocks;
    std::vector<Region> regions;
    uint64_t tiling_key = 0;
    uint8_t* workspace = nullptr;
    struct Variables {
        char* begin = nullptr;
        char* end = nullptr;
    } core_local[2] = {};  // Of vector cores, and of cube cores.
};

// One instruction's time on its pipe, or in a long run the total of several. L2 and HBM follow the pipes.
struct Slice {
    double start_us;
    double duration_us;
    uint32_t label;
    uint32_t bytes;
    uint32_t core;
    uint32_t pipe;
};

struct Label {
    std::string name;
    std::string file;
    int line;
};

// What one source line took of one pipe, over all cores of a kind.
struct LineCost {
    uint32_t label;
    bool on_cube;
    Pipe pipe;
    double busy_us;
    double bytes;
    int64_t instructions;
};

// How long that pipe stood idle before the line, for one cause: a pipe, all pipes, or one of these two.
struct Stall {
    static constexpr int kAnotherCore = static_cast<int>(Pipe::kAll) + 1;
    static constexpr int kFetch = kAnotherCore + 1;

    uint32_t label;
    bool on_cube;
    Pipe pipe;
    int cause;
    double idle_us;
};

struct LaunchReport {
    double time_us = 0;
    double launch_us = 0;
    double grain_us = 0;  // Of the timeline; 0 if it has every instruction.
    double hbm_bytes = 0;
    double l2_bytes = 0;
    double hbm_busy_us = 0;
    double l2_busy_us = 0;
    std::vector<std::string> cores;
    std::vector<Label> labels;
    std::vector<Slice> slices;
    std::vector<LineCost> costs;
    std::vector<Stall> stalls;
    std::vector<Waived> waived;
    std::vector<std::string> estimated;
};

ASCENDSIM_EXPORT LaunchReport launch(const KernelCall& call, const LaunchOptions& options);

}  // namespace ascendsim
