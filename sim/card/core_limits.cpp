// Limits on the cores that tiling may count. A thread takes those of the stream that it is bound to, or the device's.
#include <array>
#include <map>
#include <mutex>

#include "../core/text.h"
#include "card.h"

namespace ascendsim::card {
namespace {

enum CoreKind : int32_t { kCube, kVector };

std::mutex mutex;
// The device's are under the null stream. 0 is no limit.
std::map<const Stream*, std::array<uint32_t, 2>> limits;
thread_local const Stream* bound = nullptr;

uint32_t physical(int32_t kind) {
    if (kind != kCube && kind != kVector) throw Failure(kInvalidParameter, text("there is no kind of core ", kind));
    return static_cast<uint32_t>(chip().cube_cores) * (kind == kCube ? 1 : 2);
}

uint32_t limit_of(const Stream* stream, int32_t kind) {
    const uint32_t all = physical(kind);
    const std::lock_guard<std::mutex> lock(mutex);
    for (const Stream* owner : std::array<const Stream*, 2>{stream, nullptr}) {
        if (const uint32_t limit = limits[owner][kind]) return limit;
    }
    return all;
}

}  // namespace

CoreCounts cores_of_this_thread() { return {limit_of(bound, kCube), limit_of(bound, kVector)}; }

CANN_API Status aclrtSetStreamResLimit(const Stream* stream, int32_t kind, uint32_t count) {
    return guarded([&] {
        if (count == 0 || count > physical(kind)) {
            throw Failure(kInvalidParameter, text("the limit is ", count, " cores; allowed: 1..", physical(kind)));
        }
        const std::lock_guard<std::mutex> lock(mutex);
        limits[stream][kind] = count;
    });
}

CANN_API Status aclrtResetStreamResLimit(const Stream* stream) {
    const std::lock_guard<std::mutex> lock(mutex);
    limits.erase(stream);
    return kOk;
}

CANN_API Status aclrtGetStreamResLimit(const Stream* stream, int32_t kind, uint32_t* count) {
    return guarded([&] { *count = limit_of(stream, kind); });
}

CANN_API Status aclrtSetDeviceResLimit(int32_t, int32_t kind, uint32_t count) {
    return aclrtSetStreamResLimit(nullptr, kind, count);
}

CANN_API Status aclrtResetDeviceResLimit(int32_t) { return aclrtResetStreamResLimit(nullptr); }

CANN_API Status aclrtGetDeviceResLimit(int32_t, int32_t kind, uint32_t* count) {
    return aclrtGetStreamResLimit(nullptr, kind, count);
}

CANN_API Status aclrtGetResInCurrentThread(int32_t kind, uint32_t* count) {
    return aclrtGetStreamResLimit(bound, kind, count);
}

CANN_API Status aclrtUseStreamResInCurrentThread(const Stream* stream) {
    bound = stream;
    return kOk;
}

CANN_API Status aclrtUnuseStreamResInCurrentThread(const Stream* stream) {
    if (bound == stream) bound = nullptr;
    return kOk;
}

}  // namespace ascendsim::card
