// The contexts that CANN hands to shape inference and tiling.
#pragma once

#include <cstring>
#include <memory>
#include <string>
#include <vector>

#include "exe_graph/runtime/continuous_vector.h"
#include "exe_graph/runtime/shape.h"
#include "platform/platform_info.h"

namespace op_runtime {

struct AttributeValue {
    enum class Kind : uint8_t { kInt, kFloat, kBool, kString, kIntList, kFloatList, kBoolList };
    Kind kind = Kind::kInt;
    int64_t integer = 0;
    float real = 0;
    bool boolean = false;
    std::string text;
    gert::ContinuousVector list;

    const void* data() const {
        if (kind > Kind::kString) return &list;
        if (kind == Kind::kString) return text.c_str();
        if (kind == Kind::kFloat) return &real;
        return kind == Kind::kBool ? static_cast<const void*>(&boolean) : &integer;
    }
};

// One call of an operator, shared by its contexts.
struct Node {
    std::string type;
    std::vector<Argument> inputs;     // A dynamic input is its first tensor here.
    std::vector<Argument> instances;  // Every input tensor that is present.
    std::vector<Argument> outputs;
    std::vector<AttributeValue> attributes;
    fe::PlatFormInfos platform;
    std::shared_ptr<void> compile_info;

    std::vector<uint8_t> tiling;
    size_t tiling_bytes = 0;
    std::vector<size_t> workspaces;
    uint64_t tiling_key = 0;
    uint32_t blocks = 0;
    uint32_t schedule_mode = 0;
};

}  // namespace op_runtime

namespace gert {

class RuntimeAttrs {
public:
    explicit RuntimeAttrs(const op_runtime::Node& node) : node_(&node) {}

    size_t GetAttrNum() const { return node_->attributes.size(); }
    template <typename T>
    const T* GetAttrPointer(size_t index) const {
        return index < GetAttrNum() ? static_cast<const T*>(node_->attributes[index].data()) : nullptr;
    }
    const int64_t* GetInt(const size_t index) const { return GetAttrPointer<int64_t>(index); }
    const float* GetFloat(const size_t index) const { return GetAttrPointer<float>(index); }
    const bool* GetBool(const size_t index) const { return GetAttrPointer<bool>(index); }
    const char* GetStr(const size_t index) const { return GetAttrPointer<char>(index); }
    const TypedContinuousVector<int64_t>* GetListInt(const size_t index) const {
        return GetAttrPointer<TypedContinuousVector<int64_t>>(index);
    }
    const TypedContinuousVector<float>* GetListFloat(const size_t index) const {
        return GetAttrPointer<TypedContinuousVector<float>>(index);
    }

private:
    const op_runtime::Node* node_;
};

class TilingData {
public:
    explicit TilingData(op_runtime::Node& node) : node_(&node) {}

    size_t GetCapacity() const { return node_->tiling.size(); }
    size_t GetDataSize() const { return node_->tiling_bytes; }
    void SetDataSize(const size_t size) { node_->tiling_bytes = size; }
    void* GetData() { return node_->tiling.data(); }

private:
    op_runtime::Node* node_;
};

class ComputeNodeInfo {
public:
    explicit ComputeNodeInfo(const op_runtime::Node& node) : node_(&node) {}

    size_t GetInputsNum() const { return node_->instances.size(); }
    size_t GetOutputsNum() const { return node_->outputs.size(); }

private:
    const op_runtime::Node* node_;
};

// The three ways to name an input. As in CANN, the first counts the tensors that are present, and the others count the
// OpDef's inputs.
#define OP_RUNTIME_INPUT_GETTERS(Result, What, get)                                                   \
    Result GetInput##What(const size_t index) const { return get(instance(index)); }                  \
    Result GetRequiredInput##What(const size_t ir_index) const { return get(instance(ir_index, 0)); } \
    Result GetOptionalInput##What(const size_t ir_index) const { return get(instance(ir_index, 0)); } \
    Result GetDynamicInput##What(const size_t ir_index, const size_t relative_index) const {          \
        return get(instance(ir_index, relative_index));                                               \
    }

class ExtendedKernelContext {
public:
    explicit ExtendedKernelContext(op_runtime::Node& node) : node_(&node), attributes_(node), info_(node) {
        tensors_.reserve(node.instances.size());
        for (const op_runtime::Argument& input : node.instances) tensors_.emplace_back(input);
    }

    const char* GetNodeName() const { return node_->type.c_str(); }
    const char* GetNodeType() const { return node_->type.c_str(); }
    const RuntimeAttrs* GetAttrs() const { return &attributes_; }
    const ComputeNodeInfo* GetComputeNodeInfo() const { return &info_; }
    size_t GetComputeNodeInputNum() const { return info_.GetInputsNum(); }
    size_t GetComputeNodeOutputNum() const { return info_.GetOutputsNum(); }

    OP_RUNTIME_INPUT_GETTERS(const CompileTimeTensorDesc*, Desc, description_of)
    OP_RUNTIME_INPUT_GETTERS(const Tensor*, Tensor, tensor_of)
    const CompileTimeTensorDesc* GetOutputDesc(const size_t index) const {
        return has_output(index) ? &node_->outputs[index].description : nullptr;
    }

protected:
    using Input = const op_runtime::Argument*;

    bool has_output(size_t slot) const { return slot < node_->outputs.size(); }
    Input instance(size_t index) const { return index < node_->instances.size() ? &node_->instances[index] : nullptr; }
    Input instance(size_t slot, size_t item) const {
        for (const op_runtime::Argument& each : node_->instances) {
            if (each.slot == slot && item-- == 0) return &each;
        }
        return nullptr;
    }

    op_runtime::Node* node_;

private:
    static const CompileTimeTensorDesc* description_of(Input input) {
        return input == nullptr ? nullptr : &input->description;
    }
    const Tensor* tensor_of(Input input) const {
        return input == nullptr ? nullptr : &tensors_[input - node_->instances.data()];
    }

    RuntimeAttrs attributes_;
    ComputeNodeInfo info_;
    std::vector<Tensor> tensors_;
};

class InferShapeContext : public ExtendedKernelContext {
    static const Shape* shape_of(Input input) { return input == nullptr ? nullptr : &input->shape.GetStorageShape(); }

public:
    using ExtendedKernelContext::ExtendedKernelContext;

    OP_RUNTIME_INPUT_GETTERS(const Shape*, Shape, shape_of)
    Shape* GetOutputShape(const size_t index) {
        return has_output(index) ? &node_->outputs[index].shape.MutableStorageShape() : nullptr;
    }
};

class InferDataTypeContext : public ExtendedKernelContext {
    static ge::DataType type_of(Input input) {
        return input == nullptr ? ge::DT_UNDEFINED : input->description.GetDataType();
    }

public:
    using ExtendedKernelContext::ExtendedKernelContext;

    OP_RUNTIME_INPUT_GETTERS(ge::DataType, DataType, type_of)
    ge::DataType GetOutputDataType(const size_t index) const {
        return type_of(has_output(index) ? &node_->outputs[index] : nullptr);
    }
    ge::graphStatus SetOutputDataType(const size_t index, const ge::DataType datatype) {
        if (!has_output(index)) return ge::GRAPH_FAILED;
        node_->outputs[index].description.SetDataType(datatype);
        return ge::GRAPH_SUCCESS;
    }
};

class TilingParseContext : public ExtendedKernelContext {
public:
    using ExtendedKernelContext::ExtendedKernelContext;

    fe::PlatFormInfos* GetPlatformInfo() const { return &node_->platform; }
    template <typename T>
    T* GetCompiledInfo() const {
        return static_cast<T*>(node_->compile_info.get());
    }
};

class TilingContext : public ExtendedKernelContext {
    static const StorageShape* shape_of(Input input) { return input == nullptr ? nullptr : &input->shape; }

public:
    explicit TilingContext(op_runtime::Node& node) : ExtendedKernelContext(node), tiling_(node) {}

    OP_RUNTIME_INPUT_GETTERS(const StorageShape*, Shape, shape_of)
    template <typename T = void>
    const T* GetCompileInfo() const {
        return static_cast<const T*>(node_->compile_info.get());
    }
    const StorageShape* GetOutputShape(size_t index) const {
        return has_output(index) ? &node_->outputs[index].shape : nullptr;
    }
    fe::PlatFormInfos* GetPlatformInfo() const { return &node_->platform; }

    TilingData* GetRawTilingData() { return &tiling_; }
    template <typename T>
    T* GetTilingData() {
        if (tiling_.GetCapacity() < sizeof(T)) return nullptr;
#ifndef OP_RUNTIME_ZEROED_TILING
        // CANN's guide shows unset fields as 0, and outside operators rely on it. It is no promise, so ours may not.
        constexpr int kStaleByte = 0x7F;
        if (tiling_.GetDataSize() == 0) std::memset(tiling_.GetData(), kStaleByte, sizeof(T));
#endif
        tiling_.SetDataSize(sizeof(T));
        return static_cast<T*>(tiling_.GetData());
    }
    size_t* GetWorkspaceSizes(const size_t workspace_count) {
        node_->workspaces.resize(workspace_count);
        return node_->workspaces.data();
    }
    uint64_t GetTilingKey() const { return node_->tiling_key; }
    uint32_t GetBlockDim() const { return node_->blocks; }
    ge::graphStatus SetTilingKey(const uint64_t tiling_key) { return set(node_->tiling_key, tiling_key); }
    ge::graphStatus SetBlockDim(const uint32_t block_dim) { return set(node_->blocks, block_dim); }
    ge::graphStatus SetScheduleMode(const uint32_t schedule_mode) { return set(node_->schedule_mode, schedule_mode); }

private:
    template <typename T>
    static ge::graphStatus set(T& field, T value) {
        field = value;
        return ge::GRAPH_SUCCESS;
    }

    TilingData tiling_;
};

#undef OP_RUNTIME_INPUT_GETTERS

}  // namespace gert
