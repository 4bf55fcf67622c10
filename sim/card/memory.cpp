// Device memory, pinned memory and copies.
#include <sys/mman.h>

#include <cstring>
#include <map>
#include <mutex>

#include "../core/text.h"
#include "card.h"

namespace ascendsim::card {
namespace {

constexpr size_t kCapacity = size_t{64} << 30;
constexpr int kUsable = PROT_READ | PROT_WRITE;

struct Mapping {
    size_t bytes;
    size_t held_bytes;  // Of the capacity.
};

std::mutex mutex;
size_t mapped_bytes = 0;

// Never destroyed: torch_npu frees memory as the process ends.
std::map<void*, Mapping>& mappings() {
    static auto* all = new std::map<void*, Mapping>;
    return *all;
}

Status allocate(void** address, size_t bytes, int protection) {
    const std::lock_guard<std::mutex> lock(mutex);
    const Mapping mapping{std::max<size_t>(bytes, 1), protection == kUsable ? bytes : 0};
    void* start = mapping.held_bytes > kCapacity - mapped_bytes
                      ? MAP_FAILED
                      : mmap(nullptr, mapping.bytes, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED) return fail(kNoMemory, text("the simulated card has no room for ", bytes, " bytes"));
    mappings()[start] = mapping;
    mapped_bytes += mapping.held_bytes;
    *address = start;
    return kOk;
}

Status write_on(Stream* stream, size_t capacity, size_t bytes, const std::function<void()>& write) {
    return guarded([&] {
        if (bytes > capacity) throw Failure(kInvalidParameter, text(bytes, " bytes do not fit into ", capacity));
        if (bytes == 0) return;
        submit(stream, [write] {
            write();
            return 0.0;
        });
    });
}

}  // namespace

CANN_API Status aclrtMalloc(void** address, size_t bytes, int32_t) { return allocate(address, bytes, kUsable); }
CANN_API Status aclrtMallocAlign32(void** address, size_t bytes, int32_t) { return allocate(address, bytes, kUsable); }
CANN_API Status aclrtMallocHost(void** address, size_t bytes) { return allocate(address, bytes, kUsable); }

CANN_API Status aclrtFree(void* address) {
    const std::lock_guard<std::mutex> lock(mutex);
    const auto found = mappings().find(address);
    if (found == mappings().end()) return fail(kInvalidParameter, "this memory was not allocated");
    munmap(address, found->second.bytes);
    mapped_bytes -= found->second.held_bytes;
    mappings().erase(found);
    return kOk;
}

CANN_API Status aclrtFreeHost(void* address) { return aclrtFree(address); }

CANN_API Status aclrtGetMemInfo(int32_t, size_t* free_bytes, size_t* total_bytes) {
    const std::lock_guard<std::mutex> lock(mutex);
    *free_bytes = kCapacity - mapped_bytes;
    *total_bytes = kCapacity;
    return kOk;
}

CANN_API Status aclrtMemcpyAsync(void* to, size_t capacity, const void* from, size_t bytes, int32_t, Stream* stream) {
    return write_on(stream, capacity, bytes, [=] { std::memmove(to, from, bytes); });
}

CANN_API Status aclrtMemcpy(void* to, size_t capacity, const void* from, size_t bytes, int32_t kind) {
    const Status status = guarded([] { wait_for_device("aclrtMemcpy"); });
    return status != kOk ? status : aclrtMemcpyAsync(to, capacity, from, bytes, kind, nullptr);
}

CANN_API Status aclrtMemsetAsync(void* to, size_t capacity, int32_t value, size_t bytes, Stream* stream) {
    return write_on(stream, capacity, bytes, [=] { std::memset(to, value, bytes); });
}

CANN_API Status aclrtMemset(void* to, size_t capacity, int32_t value, size_t bytes) {
    return aclrtMemsetAsync(to, capacity, value, bytes, nullptr);
}

// For torch_npu's expandable segments. A physical block only holds its share of the capacity: the pages come from the
// reserved range, once they are mapped.
CANN_API Status aclrtReserveMemAddress(void** address, size_t bytes, size_t, void*, uint64_t) {
    return allocate(address, bytes, PROT_NONE);
}

CANN_API Status aclrtMapMem(void* address, size_t bytes, size_t, void*, uint64_t) {
    return mprotect(address, bytes, kUsable) == 0 ? kOk : fail(kNoMemory, text("cannot map ", bytes, " bytes"));
}

CANN_API Status aclrtMallocPhysical(void** block, size_t bytes, const void*, uint64_t) {
    return allocate(block, bytes, kUsable);
}

CANN_API Status aclrtUnmapMem(void*) { return kOk; }
CANN_API Status aclrtFreePhysical(void* block) { return aclrtFree(block); }
CANN_API Status aclrtReleaseMemAddress(void* address) { return aclrtFree(address); }

}  // namespace ascendsim::card
