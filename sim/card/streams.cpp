// Streams, events and captured graphs. Work runs as it is submitted, so a stream is always idle. Time is modelled.
#include <list>
#include <mutex>
#include <vector>

#include "../core/text.h"
#include "card.h"
#include "host_interface.h"

namespace ascendsim::card {

struct Graph {
    uint32_t id;
    std::vector<Task> tasks;
};

struct Stream {
    int32_t id;
    Graph* capture = nullptr;
};

struct Event {
    double time_us = 0;
    uint32_t capture_id = 0;  // Of the graph that was being captured when it was recorded.
};

namespace {

enum CaptureMode : int32_t { kGlobal, kThreadLocal, kRelaxed };

std::recursive_mutex mutex;
using Lock = std::lock_guard<std::recursive_mutex>;
double clock_us = 0;
uint32_t graph_count = 0;
thread_local int strict_captures = 0;
thread_local CaptureMode thread_mode = kGlobal;

// Never destroyed: torch_npu uses its streams as the process ends.
std::list<Stream>& streams() {
    static auto* all = new std::list<Stream>;
    return *all;
}

Graph* capture_of(const Stream* stream) { return stream == nullptr ? nullptr : stream->capture; }

Status locked(const std::function<void()>& body) {
    const Lock lock(mutex);
    return guarded(body);
}

}  // namespace

// No task runs under the lock, since one of Python's waits for the GIL, whose holder may be waiting for the lock.
void submit(Stream* stream, const Task& task) {
    {
        const Lock lock(mutex);
        if (Graph* graph = capture_of(stream)) return graph->tasks.push_back(task);
    }
    const double time_us = task();
    const Lock lock(mutex);
    clock_us += time_us;
}

void wait_for_device(const char* call) {
    if (strict_captures != 0 && thread_mode != kRelaxed) {
        throw Failure(kNotDuringCapture, text(call, " makes the host wait for the device, which a capture forbids"));
    }
    note_wait();
}

CANN_API Status aclrtCreateStream(Stream** stream) {
    return locked([&] { *stream = &streams().emplace_back(Stream{static_cast<int32_t>(streams().size())}); });
}

CANN_API Status aclrtCreateStreamWithConfig(Stream** stream, uint32_t, uint32_t) { return aclrtCreateStream(stream); }
CANN_API Status aclrtDestroyStream(Stream*) { return kOk; }
CANN_API Status aclrtDestroyStreamForce(Stream*) { return kOk; }

CANN_API Status aclrtStreamGetId(Stream* stream, int32_t* id) {
    return locked([&] { *id = stream == nullptr ? -1 : stream->id; });
}

CANN_API Status aclrtSynchronizeStream(Stream* stream) {
    note_wait();
    return locked([&] {
        if (capture_of(stream) != nullptr) throw Failure(kStreamCaptured, "a captured stream cannot be synchronised");
    });
}

CANN_API Status aclrtSynchronizeStreamWithTimeout(Stream* stream, int32_t) { return aclrtSynchronizeStream(stream); }

CANN_API Status aclrtSynchronizeDevice() {
    return guarded([] { wait_for_device("aclrtSynchronizeDevice"); });
}

CANN_API Status aclrtSynchronizeDeviceWithTimeout(int32_t) { return aclrtSynchronizeDevice(); }

CANN_API Status aclrtStreamQuery(Stream*, int32_t* is_busy) {
    return locked([&] { *is_busy = 0; });
}

CANN_API Status aclrtCreateEventWithFlag(Event** event, uint32_t) {
    return guarded([&] { *event = new Event; });
}

CANN_API Status aclrtCreateEventExWithFlag(Event** event, uint32_t flag) {
    return aclrtCreateEventWithFlag(event, flag);
}

CANN_API Status aclrtDestroyEvent(Event* event) {
    return locked([&] { delete event; });
}

CANN_API Status aclrtRecordEvent(Event* event, Stream* stream) {
    return locked([&] { *event = {clock_us, capture_of(stream) == nullptr ? 0 : stream->capture->id}; });
}

// A stream joins a capture by waiting for one of its events.
CANN_API Status aclrtStreamWaitEvent(Stream* stream, Event* event) {
    return locked([&] {
        for (const Stream& other : streams()) {
            if (stream != nullptr && other.capture != nullptr && other.capture->id == event->capture_id) {
                stream->capture = other.capture;
            }
        }
    });
}

CANN_API Status aclrtResetEvent(Event*, Stream*) { return kOk; }
CANN_API Status aclrtSynchronizeEvent(Event*) { return aclrtSynchronizeStream(nullptr); }

CANN_API Status aclrtQueryEventStatus(Event*, int32_t* is_complete) {
    return locked([&] { *is_complete = 1; });
}

CANN_API Status aclrtQueryEventWaitStatus(Event*, int32_t* is_busy) { return aclrtStreamQuery(nullptr, is_busy); }

CANN_API Status aclrtEventElapsedTime(float* milliseconds, Event* start, Event* end) {
    return locked([&] { *milliseconds = static_cast<float>((end->time_us - start->time_us) / 1e3); });
}

CANN_API Status aclmdlRICaptureBegin(Stream* stream, CaptureMode mode) {
    return locked([&] {
        if (stream == nullptr || stream->capture != nullptr) {
            throw Failure(kStreamCaptured, "a capture needs a stream of its own");
        }
        stream->capture = new Graph{++graph_count, {}};
        if (mode != kRelaxed) ++strict_captures;
    });
}

CANN_API Status aclmdlRICaptureGetInfo(Stream* stream, int32_t* is_active, Graph** graph) {
    return locked([&] {
        if (is_active != nullptr) *is_active = capture_of(stream) != nullptr;
        if (graph != nullptr) *graph = capture_of(stream);
    });
}

CANN_API Status aclmdlRICaptureEnd(Stream* stream, Graph** graph) {
    return locked([&] {
        *graph = capture_of(stream);
        if (*graph == nullptr) throw Failure(kStreamNotCaptured, "the stream is not being captured");
        for (Stream& each : streams()) {
            if (each.capture == *graph) each.capture = nullptr;
        }
        strict_captures = std::max(strict_captures - 1, 0);
    });
}

CANN_API Status aclmdlRICaptureThreadExchangeMode(CaptureMode* mode) {
    std::swap(*mode, thread_mode);
    return kOk;
}

CANN_API Status aclmdlRIGetId(Graph* graph, uint32_t* id) {
    return locked([&] { *id = graph->id; });
}

CANN_API Status aclmdlRIExecuteAsync(Graph* graph, Stream* stream) {
    return guarded([&] {
        for (const Task& task : graph->tasks) submit(stream, task);
    });
}

CANN_API Status aclmdlRIDestroy(Graph* graph) {
    return locked([&] { delete graph; });
}

}  // namespace ascendsim::card
