// The chip, as tiling sees it. Read it through platform_ascendc::PlatformAscendC.
#pragma once

#include <cstdint>
#include <string>

namespace op_runtime {

struct CoreCounts {
    uint32_t cube, vector;
};

struct Platform {
    int arch;  // As in __NPU_ARCH__.
    CoreCounts cores;
    uint64_t ub_bytes, l1_bytes, l0a_bytes, l0b_bytes, l0c_bytes, l2_bytes, bias_bytes;
};

}  // namespace op_runtime

namespace fe {

class PlatFormInfos : public op_runtime::Platform {
public:
    // The platform's table of texts is not simulated, so it has no entry.
    bool GetPlatformRes(const std::string&, const std::string&, std::string&) const { return false; }
};

struct OptionalInfo {};
struct PlatformInfo {
    struct {
        std::string short_soc_version;
    } str_info;
};

// Shape inference runs without a chip, so this always fails.
struct PlatformInfoManager {
    static PlatformInfoManager Instance() { return {}; }
    uint32_t GetPlatformInfoWithOutSocVersion(PlatformInfo&, OptionalInfo&) const { return UINT32_MAX; }
};

}  // namespace fe
