#include "host_interface.h"

#include <atomic>
#include <deque>
#include <mutex>

namespace ascendsim::card {
namespace {

enum Detail : int32_t { kNothing, kTimes, kTimelines };

struct NotedLaunch {
    std::string type;
    double time_us;
    uint64_t workspace_bytes;
    std::string report;
    std::vector<Slice> slices;
};

// As Python reads it.
struct LaunchView {
    const char* type;
    double time_us;
    uint64_t workspace_bytes;
    const char* report;
    const void* slices;
    uint64_t slice_bytes;
};

std::optional<op_runtime::HostOptions> chosen_cpu_kernels;
std::atomic<Detail> detail{kNothing};
std::atomic<void (*)()> wait_listener{nullptr};
std::mutex mutex;

// Never destroyed: torch_npu's task queue may launch as the process ends.
std::deque<NotedLaunch>& launches() {
    static auto* all = new std::deque<NotedLaunch>;
    return *all;
}

}  // namespace

std::optional<op_runtime::HostOptions> cpu_kernels() { return chosen_cpu_kernels; }

void note_launch(const std::string& type, uint64_t workspace_bytes, const Simulation& simulation) {
    if (detail == kNothing) return;
    const std::lock_guard<std::mutex> lock(mutex);
    launches().push_back({type, simulation.report.time_us, workspace_bytes, {}, {}});
    if (detail == kTimelines) {
        launches().back().report = simulation.describe_report();
        launches().back().slices = simulation.report.slices;
    }
}

void note_wait() {
    if (const auto listener = wait_listener.load()) listener();
}

CANN_API void ascendsim_card_use_cpu_kernels(int32_t simd_level, int32_t threads) {
    chosen_cpu_kernels = {simd_level, threads};
}

CANN_API void ascendsim_card_note_launches(Detail wanted) { detail = wanted; }
CANN_API void ascendsim_card_listen_for_waits(void (*listener)()) { wait_listener = listener; }

CANN_API bool ascendsim_card_launch(uint64_t index, LaunchView* view) {
    const std::lock_guard<std::mutex> lock(mutex);
    if (index >= launches().size()) return false;
    const NotedLaunch& launch = launches()[index];
    *view = {launch.type.c_str(),   launch.time_us,       launch.workspace_bytes,
             launch.report.c_str(), launch.slices.data(), launch.slices.size() * sizeof(Slice)};
    return true;
}

// Puts work that takes no modelled time on a stream. It gives null, or the message of its failure.
CANN_API Status ascendsim_card_submit(Stream* stream, const char* (*work)(uint64_t), uint64_t argument) {
    return guarded([&] {
        submit(stream, [work, argument] {
            if (const char* message = work(argument)) throw Failure(kCoreException, message);
            return 0.0;
        });
    });
}

}  // namespace ascendsim::card
