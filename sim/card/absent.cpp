// What the simulated card does not offer. torch_npu binds these names as it loads, so each exists, and says so.
#include <cstdarg>
#include <cstring>

#include "../core/text.h"
#include "card.h"

namespace ascendsim::card {
namespace {

std::string operator_not_offered(const char* name) {
    return text("the simulated card does not offer the built-in operator ", name,
                ". It offers copies, casts, fills, clamp and ascend-attention's operators: do the rest on the CPU");
}

}  // namespace

// Where an aclnn function is missing, torch_npu logs its name and then queues the operator for CANN's compiler. A
// failure there would come late and break the queue for good, so this raises at the call instead.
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

// Profiling, dumps, other devices and processes, data channels, and kernels compiled elsewhere.
#define ABSENT(name) \
    CANN_API void name() { throw std::runtime_error("the simulated card does not offer " #name); }
ABSENT(MsprofGetHashId)
ABSENT(MsprofReportAdditionalInfo)
ABSENT(MsprofReportApi)
ABSENT(MsprofReportCompactInfo)
ABSENT(MsprofSysCycleTime)
ABSENT(aclGetTensorDescDimV2)
ABSENT(aclGetTensorDescFormat)
ABSENT(aclGetTensorDescNumDims)
ABSENT(aclGetTensorDescType)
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
ABSENT(acltdtCreateChannelWithCapacity)
ABSENT(acltdtCreateDataset)
ABSENT(acltdtDestroyChannel)
ABSENT(acltdtDestroyDataset)
ABSENT(acltdtGetDataAddrFromItem)
ABSENT(acltdtGetDataItem)
ABSENT(acltdtGetDataSizeFromItem)
ABSENT(acltdtGetDataTypeFromItem)
ABSENT(acltdtGetDatasetSize)
ABSENT(acltdtGetDimNumFromItem)
ABSENT(acltdtGetDimsFromItem)
ABSENT(acltdtReceiveTensor)
ABSENT(rtDevBinaryRegister)
ABSENT(rtFunctionRegister)
ABSENT(rtGetC2cCtrlAddr)
ABSENT(rtKernelLaunch)

}  // namespace ascendsim::card
