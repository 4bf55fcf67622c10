// The last step of every tiling function: cores and workspace.
#pragma once

#include <algorithm>

#include "exe_graph/runtime/tiling_context.h"
#include "tiling/platform/platform_ascendc.h"

namespace aa {

constexpr int64_t kWorkersPerCube = 2;
constexpr int64_t kFloatBytes = sizeof(float);

inline int64_t divide_up(int64_t value, int64_t unit) { return (value + unit - 1) / unit; }

class LaunchPlan {
public:
    explicit LaunchPlan(gert::TilingContext& context) : context_(context), platform_(context.GetPlatformInfo()) {}

    // A stream's limit can leave fewer vector cores than one cube core comes with.
    int64_t cubes() const {
        return std::max<int64_t>(std::min<int64_t>(platform_.GetCoreNumAic(), vectors() / kWorkersPerCube), 1);
    }
    int64_t vectors() const { return platform_.GetCoreNumAiv(); }
    uint64_t ub_bytes() const { return bytes_of(platform_ascendc::CoreMemType::UB); }
    uint64_t l2_bytes() const { return bytes_of(platform_ascendc::CoreMemType::L2); }

    // For kernels in which all cores meet.
    void start_cores_together() { context_.SetScheduleMode(1); }

    ge::graphStatus launch(int64_t blocks, int64_t workspace_bytes) {
        size_t* sizes = context_.GetWorkspaceSizes(1);
        if (sizes == nullptr) return ge::GRAPH_FAILED;
        sizes[0] = platform_.GetLibApiWorkSpaceSize() + workspace_bytes;
        return context_.SetBlockDim(static_cast<uint32_t>(std::max<int64_t>(blocks, 1)));
    }

private:
    uint64_t bytes_of(platform_ascendc::CoreMemType memory) const {
        uint64_t bytes = 0;
        platform_.GetCoreMemSize(memory, bytes);
        return bytes;
    }

    gert::TilingContext& context_;
    platform_ascendc::PlatformAscendC platform_;
};

}  // namespace aa
