// The rarer ways to synchronise. Where the vendor's poll global memory, ours use mailboxes and leave that memory alone.
#pragma once

#include "queues.h"

namespace AscendC {

template <bool isAIVOnly = true>
void IBSet(const GlobalTensor<int32_t>& gmWorkspace, const LocalTensor<int32_t>&, int32_t blockIdx, int32_t eventID,
           ASCENDSIM_SITE) {
    ascendsim::post({"IBSet", site}, gmWorkspace.GetPhyAddr(), int64_t{eventID} << 16 | blockIdx);
}
template <bool isAIVOnly = true>
void IBWait(const GlobalTensor<int32_t>& gmWorkspace, const LocalTensor<int32_t>&, int32_t blockIdx, int32_t eventID,
            ASCENDSIM_SITE) {
    ascendsim::await({"IBWait", site}, gmWorkspace.GetPhyAddr(), int64_t{eventID} << 16 | blockIdx);
}

template <bool isAIVOnly = true>
void SyncAll(const GlobalTensor<int32_t>& gmWorkspace, const LocalTensor<int32_t>&, const int32_t usedCores = 0,
             ASCENDSIM_SITE) {
    if (ascendsim::on_cube()) return;
    const int64_t cores = usedCores == 0 ? GetBlockNum() * GetTaskRatio() : usedCores;
    for (int64_t to = 0; to < cores; ++to)
        ascendsim::post({"SyncAll", site}, gmWorkspace.GetPhyAddr(), GetBlockIdx() << 16 | to);
    for (int64_t from = 0; from < cores; ++from)
        ascendsim::await({"SyncAll", site}, gmWorkspace.GetPhyAddr(), from << 16 | GetBlockIdx());
}

// The cores take turns, in the order of their indices.
inline void InitDetermineComputeWorkspace(GlobalTensor<int32_t>& gmWorkspace, LocalTensor<int32_t>&, ASCENDSIM_SITE) {
    if (GetBlockIdx() == 0) ascendsim::post({"InitDetermineComputeWorkspace", site}, gmWorkspace.GetPhyAddr(), 0);
}
inline void WaitPreBlock(GlobalTensor<int32_t>& gmWorkspace, LocalTensor<int32_t>&, ASCENDSIM_SITE) {
    ascendsim::await({"WaitPreBlock", site}, gmWorkspace.GetPhyAddr(), GetBlockIdx());
}
inline void NotifyNextBlock(GlobalTensor<int32_t>& gmWorkspace, LocalTensor<int32_t>&, ASCENDSIM_SITE) {
    ascendsim::post({"NotifyNextBlock", site}, gmWorkspace.GetPhyAddr(),
                    (GetBlockIdx() + 1) % (GetBlockNum() * GetTaskRatio()));
}

// Scalar accesses already finish in order here.
enum class MemDsbT : uint8_t { ALL, DDR, UB, SEQ };
template <MemDsbT>
void DataSyncBarrier() {}

// These let kernels overlap in a SuperKernel, and do nothing outside one.
template <pipe_t = PIPE_MTE3, pipe_t = PIPE_FIX>
void SetNextTaskStart() {}
inline void WaitPreTaskEnd() {}

#if __NPU_ARCH__ == 3510
using MutexID = uint8_t;

struct Mutex {
    template <pipe_t pipe>
    static void Lock(MutexID id, ASCENDSIM_SITE) {
        ascendsim::lock({"Mutex::Lock", site}, static_cast<ascendsim::Pipe>(pipe), id);
    }
    template <pipe_t pipe>
    static void Unlock(MutexID id, ASCENDSIM_SITE) {
        ascendsim::unlock({"Mutex::Unlock", site}, static_cast<ascendsim::Pipe>(pipe), id);
    }
};

inline MutexID AllocMutexID(ASCENDSIM_SITE) {
    uint32_t& used = ascendsim::identity().mutexes_in_use;
    const int id = __builtin_ctz(~used);
    ascendsim::require_range({"AllocMutexID", site}, "the number of mutexes", id + 1, 1, 28);
    used |= 1U << id;
    return id;
}
inline void ReleaseMutexID(MutexID id) { ascendsim::identity().mutexes_in_use &= ~(1U << id); }
#endif

}  // namespace AscendC
