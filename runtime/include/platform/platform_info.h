// The chip, as tiling sees it. Read it through platform_ascendc::PlatformAscendC.
#pragma once

#include <cstdint>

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

class PlatFormInfos : public op_runtime::Platform {};

}  // namespace fe
