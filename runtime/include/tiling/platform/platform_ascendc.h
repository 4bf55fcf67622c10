#pragma once

#include <cstdint>

#include "platform/platform_info.h"

enum class NpuArch : uint32_t { DAV_2002 = 2002, DAV_2201 = 2201, DAV_3510 = 3510, DAV_5102 = 5102, DAV_RESV = 0xFFFF };

namespace platform_ascendc {

enum class CoreMemType : uint8_t { L0_A, L0_B, L0_C, L1, L2, UB, BT };
enum class SocVersion : uint8_t {
    ASCEND910,
    ASCEND910B,
    ASCEND310P,
    ASCEND310B,
    ASCEND950,
    ASCEND910_93,
    RESERVED_VERSION
};

class PlatformAscendC {
public:
    explicit PlatformAscendC(fe::PlatFormInfos* platformInfo) : platform_(platformInfo) {}

    uint32_t GetCoreNumAic() const { return platform_->cores.cube; }
    uint32_t GetCoreNumAiv() const { return platform_->cores.vector; }
    uint32_t GetCoreNum() const { return GetCoreNumAiv(); }
    uint32_t GetLibApiWorkSpaceSize() const { return 16 << 20; }
    NpuArch GetCurNpuArch() const { return static_cast<NpuArch>(platform_->arch); }
    // The 910_93 reports itself as a 910B.
    SocVersion GetSocVersion() const {
        return GetCurNpuArch() == NpuArch::DAV_3510 ? SocVersion::ASCEND950 : SocVersion::ASCEND910B;
    }

    uint32_t CalcTschNumBlocks(uint32_t sliceNum, uint32_t aicCoreNum, uint32_t aivCoreNum) const {
        if (aicCoreNum == 0 || aicCoreNum > aivCoreNum) return sliceNum;
        const uint32_t ratio = aivCoreNum / aicCoreNum;
        return (sliceNum + ratio - 1) / ratio;
    }
    uint32_t CalcTschBlockDim(uint32_t sliceNum, uint32_t aicCoreNum, uint32_t aivCoreNum) const {
        return CalcTschNumBlocks(sliceNum, aicCoreNum, aivCoreNum);
    }
    void GetCoreMemSize(const CoreMemType& memType, uint64_t& size) const {
        const uint64_t sizes[] = {platform_->l0a_bytes, platform_->l0b_bytes, platform_->l0c_bytes, platform_->l1_bytes,
                                  platform_->l2_bytes,  platform_->ub_bytes,  platform_->bias_bytes};
        size = sizes[static_cast<int>(memType)];
    }

private:
    const fe::PlatFormInfos* platform_;
};

}  // namespace platform_ascendc
