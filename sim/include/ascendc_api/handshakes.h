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

enum class PipeMode : uint8_t { SCALAR_MODE, MTE3_MODE, MAX };

// One group of vector cores waits for another. A second arrival waits until the first has been seen by all.
template <PipeMode pipeMode>
class GroupBarrier {
    static_assert(pipeMode == PipeMode::MTE3_MODE, "Only MTE3 can signal");

public:
    GroupBarrier(GM_ADDR groupWorkspace, uint32_t arriveSizeIn, uint32_t waitSizeIn)
        : flags_(groupWorkspace), sizes_{arriveSizeIn, waitSizeIn} {}

    void Arrive(uint32_t arriveIndex, ASCENDSIM_SITE) {
        meet({"GroupBarrier::Arrive", site}, 0, arriveIndex, has_arrived_);
        has_arrived_ = true;
    }
    void Wait(uint32_t waitIndex, ASCENDSIM_SITE) { meet({"GroupBarrier::Wait", site}, 1, waitIndex, true); }
    uint64_t GetWorkspaceLen() const { return uint64_t{512} * Std::max(sizes_[0], sizes_[1]); }

private:
    // Hears from each core of the other group, if it has to, and then tells each.
    void meet(const ascendsim::Call& call, int64_t group, int64_t index, bool listens) const {
        if (ascendsim::on_cube()) return;
        ascendsim::require_range(call, "the index", index, 0, int64_t{sizes_[group]} - 1);
        const int64_t others = sizes_[1 - group];
        for (int64_t from = 0; from < others && listens; ++from)
            ascendsim::await(call, flags_, group << 32 | from << 16 | index, false);
        for (int64_t to = 0; to < others; ++to)
            ascendsim::post(call, flags_, (1 - group) << 32 | index << 16 | to, false);
    }

    GM_ADDR flags_;
    uint32_t sizes_[2];
    bool has_arrived_ = false;
};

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
