// Flags and barriers.
#pragma once

#include "base.h"

namespace AscendC {

// Each value holds its two pipes.
#define ASCENDSIM_EVENT(from, to) from##_##to = PIPE_##from * 8 + PIPE_##to
enum class HardEvent : uint8_t {
    // clang-format off
    ASCENDSIM_EVENT(S, V), ASCENDSIM_EVENT(S, MTE2), ASCENDSIM_EVENT(S, MTE3),
    ASCENDSIM_EVENT(V, S), ASCENDSIM_EVENT(V, V), ASCENDSIM_EVENT(V, M), ASCENDSIM_EVENT(V, MTE1),
    ASCENDSIM_EVENT(V, MTE2), ASCENDSIM_EVENT(V, MTE3),
    ASCENDSIM_EVENT(M, S), ASCENDSIM_EVENT(M, V), ASCENDSIM_EVENT(M, MTE1), ASCENDSIM_EVENT(M, MTE2),
    ASCENDSIM_EVENT(M, FIX),
    ASCENDSIM_EVENT(MTE1, V), ASCENDSIM_EVENT(MTE1, M), ASCENDSIM_EVENT(MTE1, MTE2), ASCENDSIM_EVENT(MTE1, MTE3),
    ASCENDSIM_EVENT(MTE1, FIX),
    ASCENDSIM_EVENT(MTE2, S), ASCENDSIM_EVENT(MTE2, V), ASCENDSIM_EVENT(MTE2, M), ASCENDSIM_EVENT(MTE2, MTE1),
    ASCENDSIM_EVENT(MTE2, MTE3), ASCENDSIM_EVENT(MTE2, FIX),
    ASCENDSIM_EVENT(MTE3, S), ASCENDSIM_EVENT(MTE3, V), ASCENDSIM_EVENT(MTE3, MTE1), ASCENDSIM_EVENT(MTE3, MTE2),
    ASCENDSIM_EVENT(FIX, S), ASCENDSIM_EVENT(FIX, M), ASCENDSIM_EVENT(FIX, MTE1), ASCENDSIM_EVENT(FIX, MTE2),
    ASCENDSIM_EVENT(FIX, MTE3), ASCENDSIM_EVENT(FIX, FIX),
    MAX = 64,
    // clang-format on
};
#undef ASCENDSIM_EVENT

}  // namespace AscendC

namespace ascendsim {

inline void set_event(const Call& call, AscendC::HardEvent event, int32_t id, FlagKind kind = FlagKind::kEvent) {
    set_flag(call, static_cast<Pipe>(static_cast<int>(event) / 8), static_cast<Pipe>(static_cast<int>(event) % 8), id,
             kind);
}

inline void wait_event(const Call& call, AscendC::HardEvent event, int32_t id, FlagKind kind = FlagKind::kEvent) {
    wait_flag(call, static_cast<Pipe>(static_cast<int>(event) / 8), static_cast<Pipe>(static_cast<int>(event) % 8), id,
              kind);
}

}  // namespace ascendsim

namespace AscendC {

template <HardEvent event>
void SetFlag(int32_t eventID, ASCENDSIM_SITE) {
    ascendsim::set_event({"SetFlag", site}, event, eventID);
}

template <HardEvent event>
void WaitFlag(int32_t eventID, ASCENDSIM_SITE) {
    ascendsim::wait_event({"WaitFlag", site}, event, eventID);
}

template <pipe_t pipe>
void PipeBarrier(ASCENDSIM_SITE) {
    ascendsim::barrier({"PipeBarrier", site}, static_cast<ascendsim::Pipe>(pipe));
}

template <uint8_t modeId, pipe_t pipe>
void CrossCoreSetFlag(uint16_t flagId, ASCENDSIM_SITE) {
    ascendsim::cross_core_set({"CrossCoreSetFlag", site}, modeId, static_cast<ascendsim::Pipe>(pipe), flagId);
}

template <uint8_t modeId = 0, pipe_t pipe = PIPE_S>
void CrossCoreWaitFlag(uint16_t flagId, ASCENDSIM_SITE) {
    ascendsim::cross_core_wait({"CrossCoreWaitFlag", site}, modeId, static_cast<ascendsim::Pipe>(pipe), flagId);
}

template <pipe_t src, pipe_t dst>
struct TQueSync {
    void SetFlag(int8_t id, ASCENDSIM_SITE) const { ascendsim::set_event({"SetFlag", site}, kEvent, id); }
    void WaitFlag(int8_t id, ASCENDSIM_SITE) const { ascendsim::wait_event({"WaitFlag", site}, kEvent, id); }

private:
    static constexpr auto kEvent = static_cast<HardEvent>(src * 8 + dst);
};

// Built from cross-core flags 11 to 14, as on the card, so that a kernel which uses those ids too is caught.
template <bool isAIVOnly = true>
void SyncAll(ASCENDSIM_SITE) {
    using ascendsim::Pipe;
    const ascendsim::Call call{"SyncAll", site};
    const auto exchange = [&](int mode, Pipe pipe, int sent, int awaited) {
        ascendsim::cross_core_set(call, mode, pipe, sent);
        ascendsim::cross_core_wait(call, mode, Pipe::kScalar, awaited);
    };
    ascendsim::barrier(call, Pipe::kAll);
    if (isAIVOnly) return exchange(0, Pipe::kMte3, 14, 14);
    if (!ascendsim::on_cube()) {
        exchange(2, Pipe::kMte3, 12, 13);
    } else {
        ascendsim::cross_core_wait(call, 2, Pipe::kScalar, 12);
        exchange(0, Pipe::kFixpipe, 11, 11);
        ascendsim::cross_core_set(call, 2, Pipe::kMte3, 13);
    }
}

}  // namespace AscendC

// The device compiler's own names for these.
inline void pipe_barrier(pipe_t pipe, ASCENDSIM_SITE) {
    ascendsim::barrier({"pipe_barrier", site}, static_cast<ascendsim::Pipe>(pipe));
}
inline void set_flag(pipe_t from, pipe_t to, int32_t id, ASCENDSIM_SITE) {
    ascendsim::set_event({"set_flag", site}, static_cast<AscendC::HardEvent>(from * 8 + to), id);
}
inline void wait_flag(pipe_t from, pipe_t to, int32_t id, ASCENDSIM_SITE) {
    ascendsim::wait_event({"wait_flag", site}, static_cast<AscendC::HardEvent>(from * 8 + to), id);
}
