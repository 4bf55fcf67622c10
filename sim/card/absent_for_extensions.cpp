// What vllm-ascend's extension binds as it loads. These stay out of libascendcl, where torch_npu would find and use
// them.
#include "card.h"

namespace ascendsim::card {

#define GIVES(name, value) \
    CANN_API uintptr_t name() { return value; }
GIVES(CheckLogLevel, 0)
GIVES(MsprofStr2Id, 0)
GIVES(mmGetTid, 0)
GIVES(aclrtBinaryGetFunctionByEntry, kNotOffered)
GIVES(aclrtBinaryUnLoad, kNotOffered)
GIVES(aclrtCreateContext, kNotOffered)
GIVES(aclrtCtxGetCurrentDefaultStream, kNotOffered)
GIVES(aclrtGetDeviceInfo, kNotOffered)
GIVES(aclrtGetHardwareSyncAddr, kNotOffered)
GIVES(aclrtLaunchHostFunc, kNotOffered)
GIVES(aclrtLaunchKernelWithHostArgs, kNotOffered)
GIVES(aclrtMemGetAllocationGranularity, kNotOffered)
GIVES(aclrtMemcpyBatchAsync, kNotOffered)
GIVES(aclrtRegStreamStateCallback, kNotOffered)
GIVES(rtFunctionGetMetaInfo, kNotOffered)
GIVES(rtFunctionGetMetaInfoSize, kNotOffered)

#define NO_PLATFORM(symbol) \
    CANN_API void symbol() { throw std::runtime_error("the simulated card lacks " #symbol); }
// clang-format off
NO_PLATFORM(_ZN2fe13PlatFormInfos13GetLocalMemBwERKNS_12LocalMemTypeERm)
NO_PLATFORM(_ZN2fe13PlatFormInfos15GetLocalMemSizeERKNS_12LocalMemTypeERm)
NO_PLATFORM(_ZN2fe13PlatFormInfos20SetCoreNumByCoreTypeERKSs)
NO_PLATFORM(_ZN2fe13PlatFormInfos22GetPlatformResWithLockERKSsS2_RSs)
NO_PLATFORM(_ZN2fe19PlatformInfoManager24InitRuntimePlatformInfosERKSs)
NO_PLATFORM(_ZN2fe19PlatformInfoManager31GetRuntimePlatformInfosByDeviceERKjRNS_13PlatFormInfosEb)
NO_PLATFORM(_ZN2fe19PlatformInfoManager8InstanceEv)
NO_PLATFORM(_ZNK2fe13PlatFormInfos10GetCoreNumEv)
// clang-format on

}  // namespace ascendsim::card
