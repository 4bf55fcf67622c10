// What the parts of the stand-in runtime share: the chip, errors, and work on streams. Device memory is host memory.
#pragma once

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>

#include "../launch/simulation.h"

#define CANN_API extern "C" ASCENDSIM_EXPORT
#define SUCCEEDS(name) \
    CANN_API Status name() { return kOk; }

namespace ascendsim::card {

using op_runtime::CoreCounts;

// CANN's codes.
enum Status : int32_t {
    kOk = 0,
    kInvalidDevice = 107001,
    kStreamCaptured = 107027,
    kStreamNotCaptured = 107029,
    kNotDuringCapture = 107030,
    kNullParameter = 161001,
    kInvalidParameter = 161002,
    kNoMemory = 207001,
    kNotOffered = 500000,
    kCoreException = 507015,
    kTilingRefused = 561002,
};

class Failure : public std::runtime_error {
public:
    Failure(Status code, const std::string& message) : std::runtime_error(message), status(code) {}
    Status status;
};

// Keeps the message for this thread's next aclGetRecentErrMsg.
Status fail(Status status, const std::string& message);

// Runs the body of an API function, and turns its exception into a status.
Status guarded(const std::function<void()>& body);

// As `ascend-attention simulate` set them.
const AscendSimOptions& options();
const Chip& chip();
bool validates_values();

CoreCounts cores_of_this_thread();

// Returns its modelled time in microseconds.
using Task = std::function<double()>;
struct Stream;

// Runs the task now, or keeps it for each replay if the stream is being captured.
void submit(Stream* stream, const Task& task);

// For calls that make the host wait for the device.
void wait_for_device(const char* call);

// What the first step of an aclnn call hands to the second.
struct Plan {
    std::function<double(void* workspace)> run;
    uint64_t workspace_bytes = 0;
};

Status plan(uint64_t* workspace_bytes, Plan** made, const std::function<Plan()>& make);
ASCENDSIM_EXPORT Status launch_plan(void* workspace, uint64_t workspace_bytes, Plan* made, Stream* stream);

}  // namespace ascendsim::card
