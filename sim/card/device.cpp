// The one device, and the toolkit's version and options.
#include <cstdio>
#include <cstring>

#include "../core/text.h"
#include "card.h"

namespace ascendsim::card {
namespace {

constexpr const char* kVersion = ASCENDSIM_CANN_VERSION;
constexpr size_t kVersionCapacity = 128;
constexpr const char* kCompileOption = "disable";

template <typename T, typename Value>
Status answer(T* out, Value value) {
    *out = static_cast<T>(value);
    return kOk;
}

}  // namespace

CANN_API const char* aclrtGetSocName() {
    const char* name = nullptr;
    guarded([&] { name = chip().name.c_str(); });
    return name;
}

CANN_API Status aclrtSetDevice(int32_t device) {
    return device == 0 ? kOk
                       : fail(kInvalidDevice, text("the simulated card is device 0; there is no device ", device));
}

CANN_API Status aclrtGetDeviceCount(uint32_t* count) { return answer(count, 1); }
CANN_API Status aclrtGetDevice(int32_t* device) { return answer(device, 0); }
CANN_API Status aclrtGetLogicDevIdByUserDevId(int32_t device, int32_t* logical) { return answer(logical, device); }
CANN_API Status aclrtGetPrimaryCtxState(int32_t, uint32_t*, int32_t* active) { return answer(active, 1); }

CANN_API Status aclrtGetCurrentContext(void** context) {
    static int only_context;
    return answer(context, &only_context);
}

CANN_API Status aclGetDeviceCapability(uint32_t, int32_t which, int64_t* value) {
    return guarded([&] {
        const std::vector<double> figures = {chip().cube_cores, 2 * chip().cube_cores, chip().l2_mib * (1 << 20)};
        answer(value, figures.at(which));
    });
}

// The version is the first field of the struct.
CANN_API Status aclsysGetCANNVersion(int32_t, char* version) {
    std::snprintf(version, kVersionCapacity, "%s", kVersion);
    return kOk;
}

CANN_API Status aclsysGetVersionStr(char*, char* version) { return aclsysGetCANNVersion(0, version); }
CANN_API Status aclrtGetSysParamOpt(int32_t, int64_t* value) { return answer(value, 0); }
CANN_API size_t aclGetCompileoptSize(int32_t) { return std::strlen(kCompileOption) + 1; }

CANN_API Status aclGetCompileopt(int32_t, char* value, size_t capacity) {
    std::snprintf(value, capacity, "%s", kCompileOption);
    return kOk;
}

// These set up what the simulated card does not have, or change nothing that it computes.
SUCCEEDS(aclInit)
SUCCEEDS(aclFinalize)
SUCCEEDS(aclSetCompileopt)
SUCCEEDS(aclrtResetDevice)
SUCCEEDS(aclrtSetCurrentContext)
SUCCEEDS(aclrtSetSysParamOpt)
SUCCEEDS(aclrtCtxSetSysParamOpt)
SUCCEEDS(aclrtSetDeviceSatMode)
SUCCEEDS(aclrtSetOpExecuteTimeOut)
SUCCEEDS(aclrtSetOpWaitTimeout)
SUCCEEDS(aclrtSetStreamAttribute)
SUCCEEDS(aclrtSetStreamFailureMode)
SUCCEEDS(aclrtSetStreamOverflowSwitch)
SUCCEEDS(aclrtGetLastError)
SUCCEEDS(aclrtPeekAtLastError)
SUCCEEDS(HcclSetConfig)
SUCCEEDS(MsprofRegisterCallback)

}  // namespace ascendsim::card
