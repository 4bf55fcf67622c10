// What the simulated card does not offer. torch_npu binds these names as it loads, so each exists, and says so.
#include <cstdarg>
#include <cstring>

#include "../core/text.h"
#include "card.h"

namespace ascendsim::card {
namespace {

std::string operator_not_offered(const char* name) {
    return text("the simulated card lacks the built-in operator ", name);
}

}  // namespace

// Where an aclnn function is missing, torch_npu logs its name and then pieces the work together from older operators.
// Raising here names the one that was asked for, and does so at the call even with the task queue on.
CANN_API void aclAppLog(int32_t, const char*, const char*, uint32_t, const char* format, ...) {
    if (std::strstr(format, "%s or %sGetWorkspaceSize not in") == nullptr) return;
    va_list arguments;
    va_start(arguments, format);
    const char* name = va_arg(arguments, const char*);
    va_end(arguments);
    throw std::runtime_error(operator_not_offered(name));
}

// An operator that has no aclnn function at all is described piece by piece, and its name comes last.
CANN_API Status aclopCompileAndExecute(const char* type) { return fail(kNotOffered, operator_not_offered(type)); }
CANN_API Status aclopCompileAndExecuteV2(const char* type) { return aclopCompileAndExecute(type); }

#define GIVES_A_HANDLE(name) \
    CANN_API const void* name() { return #name; }
GIVES_A_HANDLE(aclCreateDataBuffer)
GIVES_A_HANDLE(aclCreateTensorDesc)
GIVES_A_HANDLE(aclopCreateAttr)

SUCCEEDS(aclDestroyDataBuffer)
SUCCEEDS(aclDestroyTensorDesc)
SUCCEEDS(aclSetTensorDescName)
SUCCEEDS(aclSetTensorFormat)
SUCCEEDS(aclSetTensorPlaceMent)
SUCCEEDS(aclSetTensorShape)
SUCCEEDS(aclopDestroyAttr)
SUCCEEDS(aclopSetAttrBool)
SUCCEEDS(aclopSetAttrDataType)
SUCCEEDS(aclopSetAttrFloat)
SUCCEEDS(aclopSetAttrInt)
SUCCEEDS(aclopSetAttrListBool)
SUCCEEDS(aclopSetAttrListFloat)
SUCCEEDS(aclopSetAttrListInt)
SUCCEEDS(aclopSetAttrListListInt)
SUCCEEDS(aclopSetAttrString)

// torch_npu calls these from its own threads, where an exception would end the process.
#define GIVES_ZERO(name) \
    CANN_API uintptr_t name() { return 0; }
GIVES_ZERO(MsprofGetHashId)
GIVES_ZERO(MsprofReportAdditionalInfo)
GIVES_ZERO(MsprofReportApi)
GIVES_ZERO(MsprofReportCompactInfo)
GIVES_ZERO(MsprofSysCycleTime)
GIVES_ZERO(aclGetTensorDescDimV2)
GIVES_ZERO(aclGetTensorDescFormat)
GIVES_ZERO(aclGetTensorDescNumDims)
GIVES_ZERO(aclGetTensorDescType)
GIVES_ZERO(acltdtCreateChannelWithCapacity)
GIVES_ZERO(acltdtCreateDataset)
GIVES_ZERO(acltdtGetDataAddrFromItem)
GIVES_ZERO(acltdtGetDataItem)
GIVES_ZERO(acltdtGetDataSizeFromItem)
GIVES_ZERO(acltdtGetDataTypeFromItem)
GIVES_ZERO(acltdtGetDatasetSize)
GIVES_ZERO(acltdtGetDimNumFromItem)

// Dumps, other devices and processes, data channels, and kernels compiled elsewhere.
#define ABSENT(name) \
    CANN_API Status name() { return fail(kNotOffered, "the simulated card does not offer " #name); }
ABSENT(aclmdlFinalizeDump)
ABSENT(aclmdlInitDump)
ABSENT(aclmdlSetDump)
ABSENT(aclopStartDumpArgs)
ABSENT(aclopStopDumpArgs)
ABSENT(aclrtBinaryGetFunction)
ABSENT(aclrtBinaryLoadFromData)
ABSENT(aclrtDeviceCanAccessPeer)
ABSENT(aclrtDeviceEnablePeerAccess)
ABSENT(aclrtDeviceGetBareTgid)
ABSENT(aclrtGetFunctionAddr)
ABSENT(aclrtMemExportToShareableHandle)
ABSENT(aclrtMemImportFromShareableHandle)
ABSENT(aclrtMemSetPidToShareableHandle)
ABSENT(aclrtProcessReport)
ABSENT(acltdtDestroyChannel)
ABSENT(acltdtDestroyDataset)
ABSENT(acltdtGetDimsFromItem)
ABSENT(acltdtReceiveTensor)
ABSENT(rtDevBinaryRegister)
ABSENT(rtFunctionRegister)
ABSENT(rtGetC2cCtrlAddr)
ABSENT(rtKernelLaunch)

// The ATB library, by its linker names. vllm-ascend loads torch_npu's binding of it, whether or not a model calls it.
#define NO_ATB(symbol) \
    CANN_API void symbol() { throw std::runtime_error("the simulated card lacks the ATB operators"); }
// clang-format off
NO_ATB(_ZN3atb13CreateContextEPPNS_7ContextE)
NO_ATB(_ZN3atb14DestroyContextEPNS_7ContextE)
NO_ATB(_ZN3atb15CreateOperationINS_5infer11LinearParamEEEiRKT_PPNS_9OperationE)
NO_ATB(_ZN3atb15CreateOperationINS_5infer12ElewiseParamEEEiRKT_PPNS_9OperationE)
NO_ATB(_ZN3atb15CreateOperationINS_5infer12RmsNormParamEEEiRKT_PPNS_9OperationE)
NO_ATB(_ZN3atb15CreateOperationINS_5infer14GroupTopkParamEEEiRKT_PPNS_9OperationE)
NO_ATB(_ZN3atb15CreateOperationINS_5infer18SelfAttentionParamEEEiRKT_PPNS_9OperationE)
NO_ATB(_ZN3atb15CreateOperationINS_5infer19PagedAttentionParamEEEiRKT_PPNS_9OperationE)
NO_ATB(_ZN3atb15CreateOperationINS_5infer20ReshapeAndCacheParamEEEiRKT_PPNS_9OperationE)
NO_ATB(_ZN3atb15CreateOperationINS_5infer9RopeParamEEEiRKT_PPNS_9OperationE)
NO_ATB(_ZN3atb16DestroyOperationEPNS_9OperationE)
NO_ATB(_ZN3atb5Utils13GetTensorSizeERKNS_6TensorE)
// clang-format on

}  // namespace ascendsim::card
