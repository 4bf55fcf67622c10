// Enough for torchair to load, convert a graph and dump it. There is no graph engine to compile or run one.
#include <cstdarg>
#include <cstdio>
#include <map>
#include <memory>

#include "card.h"

namespace ge {

// torchair makes these as it loads. Its inline code fixes the layout.
class ASCENDSIM_EXPORT AscendString {
public:
    AscendString(const char* text);
    const char* GetString() const;
    bool operator<(const AscendString& other) const;
    bool operator==(const AscendString& other) const;

private:
    std::shared_ptr<std::string> text_;
};

AscendString::AscendString(const char* text) : text_(std::make_shared<std::string>(text == nullptr ? "" : text)) {}
const char* AscendString::GetString() const { return text_ == nullptr ? "" : text_->c_str(); }
bool AscendString::operator<(const AscendString& other) const { return std::string(GetString()) < other.GetString(); }
bool AscendString::operator==(const AscendString& other) const { return std::string(GetString()) == other.GetString(); }

class ASCENDSIM_EXPORT OperatorFactory {
public:
    static bool IsExistOp(const char* type);
};

bool OperatorFactory::IsExistOp(const char*) { return false; }

using Options = std::map<AscendString, AscendString>;

// torchair opens a session before it converts anything.
class ASCENDSIM_EXPORT Session {
public:
    explicit Session(const Options& options);
    ~Session();  // NOLINT(performance-trivially-destructible): torchair links to it.
};

Session::Session(const Options&) {}
Session::~Session() = default;
ASCENDSIM_EXPORT uint32_t GEInitialize(const Options&) { return GRAPH_SUCCESS; }
ASCENDSIM_EXPORT uint32_t GEFinalize() { return GRAPH_SUCCESS; }
ASCENDSIM_EXPORT AscendString GEGetWarningMsgV2() { return ""; }

}  // namespace ge

// From CANN's library of bounded string functions.
CANN_API int vsnprintf_s(char* out, size_t capacity, size_t most, const char* format, va_list arguments) {
    const int length = std::vsnprintf(out, std::min(capacity, most + 1), format, arguments);
    return static_cast<size_t>(length) > most ? -1 : length;
}

CANN_API int snprintf_s(char* out, size_t capacity, size_t most, const char* format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const int length = vsnprintf_s(out, capacity, most, format, arguments);
    va_end(arguments);
    return length;
}

CANN_API int strcpy_s(char* out, size_t capacity, const char* text) {
    return snprintf_s(out, capacity, capacity - 1, "%s", text) < 0 ? -1 : 0;
}

// The rest of the graph engine's C++ interface, by its linker names.
#define NO_ENGINE(symbol)                                                          \
    CANN_API void symbol() {                                                       \
        throw std::runtime_error(                                                  \
            "the simulated card has no graph engine: set torchair's config.debug." \
            "run_eagerly, or capture with torch.npu.graph (called: " #symbol ")"); \
    }
// clang-format off
NO_ENGINE(_ZN2ge10TensorDesc11SetDataTypeENS_8DataTypeE)
NO_ENGINE(_ZN2ge10TensorDesc12SetPlacementENS_9PlacementE)
NO_ENGINE(_ZN2ge10TensorDesc14SetOriginShapeERKNS_5ShapeE)
NO_ENGINE(_ZN2ge10TensorDesc15SetOriginFormatENS_6FormatE)
NO_ENGINE(_ZN2ge10TensorDesc9SetFormatENS_6FormatE)
NO_ENGINE(_ZN2ge10TensorDescC1Ev)
NO_ENGINE(_ZN2ge13GEGetErrorMsgEv)
NO_ENGINE(_ZN2ge13GetFormatNameENS_6FormatE)
NO_ENGINE(_ZN2ge15OperatorFactory14CreateOperatorEPKcS2_)
NO_ENGINE(_ZN2ge5Graph28LoadFromSerializedModelArrayEPKvm)
NO_ENGINE(_ZN2ge5Graph8CopyFromERKS0_)
NO_ENGINE(_ZN2ge5GraphC1EPKc)
NO_ENGINE(_ZN2ge5ShapeC1ERKSt6vectorIlSaIlEE)
NO_ENGINE(_ZN2ge6Tensor11SetDataTypeERKNS_8DataTypeE)
NO_ENGINE(_ZN2ge6Tensor11SetShapeDimEml)
NO_ENGINE(_ZN2ge6Tensor12SetPlacementERKNS_9PlacementE)
NO_ENGINE(_ZN2ge6Tensor13SetTensorDescERKNS_10TensorDescE)
NO_ENGINE(_ZN2ge6Tensor14SetShapeDimNumEm)
NO_ENGINE(_ZN2ge6Tensor17SetOriginShapeDimEml)
NO_ENGINE(_ZN2ge6Tensor20SetOriginShapeDimNumEm)
NO_ENGINE(_ZN2ge6Tensor7GetDataEv)
NO_ENGINE(_ZN2ge6Tensor7SetDataEPhmRKSt8functionIFvS1_EE)
NO_ENGINE(_ZN2ge6Tensor9ResetDataEPhmRKSt8functionIFvS1_EE)
NO_ENGINE(_ZN2ge6Tensor9ResetDataEv)
NO_ENGINE(_ZN2ge6Tensor9SetFormatERKNS_6FormatE)
NO_ENGINE(_ZN2ge6TensorC1Ev)
NO_ENGINE(_ZN2ge7Session11RemoveGraphEj)
NO_ENGINE(_ZN2ge7Session12CompileGraphEj)
NO_ENGINE(_ZN2ge7Session23GetCompiledGraphSummaryEj)
NO_ENGINE(_ZN2ge7Session23RunGraphWithStreamAsyncEjPvRKSt6vectorINS_6TensorESaIS3_EERS5_)
NO_ENGINE(_ZN2ge7Session23SetGraphConstMemoryBaseEjPKvm)
NO_ENGINE(_ZN2ge7Session28UpdateGraphFeatureMemoryBaseEjPKvm)
NO_ENGINE(_ZN2ge7Session30SetGraphFixedFeatureMemoryBaseEjPKvm)
NO_ENGINE(_ZN2ge7Session39UpdateGraphRefreshableFeatureMemoryBaseEjPKvm)
NO_ENGINE(_ZN2ge7Session8AddGraphEjRKNS_5GraphERKSt3mapINS_12AscendStringES5_St4lessIS5_ESaISt4pairIKS5_S5_EEE)
NO_ENGINE(_ZN2ge7Session8RunGraphEjRKSt6vectorINS_6TensorESaIS2_EERS4_)
NO_ENGINE(_ZN2ge8Operator15UpdateInputDescEPKcRKNS_10TensorDescE)
NO_ENGINE(_ZNK2ge10TensorDesc11GetDataTypeEv)
NO_ENGINE(_ZNK2ge10TensorDesc12GetPlacementEv)
NO_ENGINE(_ZNK2ge10TensorDesc8GetShapeEv)
NO_ENGINE(_ZNK2ge10TensorDesc9GetFormatEv)
NO_ENGINE(_ZNK2ge20CompiledGraphSummary15GetOutputDtypesERSt6vectorINS_8DataTypeESaIS2_EE)
NO_ENGINE(_ZNK2ge20CompiledGraphSummary15GetOutputShapesERSt6vectorINS_5ShapeESaIS2_EE)
NO_ENGINE(_ZNK2ge20CompiledGraphSummary18GetConstMemorySizeERm)
NO_ENGINE(_ZNK2ge20CompiledGraphSummary20GetFeatureMemorySizeERm)
NO_ENGINE(_ZNK2ge20CompiledGraphSummary25GetFixedFeatureMemorySizeERm)
NO_ENGINE(_ZNK2ge20CompiledGraphSummary31GetFeatureMemoryBaseRefreshableERb)
NO_ENGINE(_ZNK2ge20CompiledGraphSummary8IsStaticEv)
NO_ENGINE(_ZNK2ge5GNode7GetTypeERNS_12AscendStringE)
NO_ENGINE(_ZNK2ge5Graph10SaveToFileEPKc)
NO_ENGINE(_ZNK2ge5Graph11GetAllNodesEv)
NO_ENGINE(_ZNK2ge5Shape7GetDimsEv)
NO_ENGINE(_ZNK2ge6Tensor11GetDataTypeEv)
NO_ENGINE(_ZNK2ge6Tensor11GetShapeDimEm)
NO_ENGINE(_ZNK2ge6Tensor12GetPlacementEv)
NO_ENGINE(_ZNK2ge6Tensor13GetTensorDescEv)
NO_ENGINE(_ZNK2ge6Tensor14GetShapeDimNumEv)
NO_ENGINE(_ZNK2ge6Tensor20GetOriginShapeDimNumEv)
NO_ENGINE(_ZNK2ge6Tensor7GetDataEv)
NO_ENGINE(_ZNK2ge6Tensor9GetFormatEv)
NO_ENGINE(_ZNK2ge7Session25RegisterExternalAllocatorEPKvSt10shared_ptrINS_9AllocatorEE)
NO_ENGINE(_ZNK2ge8Operator25GetAllIrAttrNamesAndTypesERSt3mapINS_12AscendStringES2_St4lessIS2_ESaISt4pairIKS2_S2_EEE)
// clang-format on
