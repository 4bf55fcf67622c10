// The contexts that CANN hands to shape inference and tiling.
#pragma once

#include <cstring>
#include <string>
#include <vector>

#include "exe_graph/runtime/shape.h"
#include "platform/platform_info.h"

namespace op_runtime {

struct AttributeValue {
    enum class Kind : uint8_t { kInt, kFloat, kBool, kString };
    Kind kind = Kind::kInt;
    int64_t integer = 0;
    float real = 0;
    bool boolean = false;
    std::string text;

    const void* data() const {
        if (kind == Kind::kString) return text.c_str();
        if (kind == Kind::kFloat) return &real;
        return kind == Kind::kBool ? static_cast<const void*>(&boolean) : &integer;
    }
};

// One call of an operator, shared by its contexts.
struct Node {
    std::string type;
    std::vector<Argument> inputs;
    std::vector<Argument> outputs;
    std::vector<AttributeValue> attributes;
    fe::PlatFormInfos platform;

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

// As in CANN, GetInput... counts only the inputs that are present, and GetOptionalInput... counts all of the OpDef's.
class ExtendedKernelContext {
public:
    explicit ExtendedKernelContext(op_runtime::Node& node) : node_(&node), attributes_(node) {
        tensors_.reserve(node.inputs.size());
        for (const op_runtime::Argument& input : node.inputs) tensors_.emplace_back(input);
    }

    const char* GetNodeName() const { return node_->type.c_str(); }
    const char* GetNodeType() const { return node_->type.c_str(); }
    const RuntimeAttrs* GetAttrs() const { return &attributes_; }

    const CompileTimeTensorDesc* GetInputDesc(const size_t index) const { return GetOptionalInputDesc(slot_of(index)); }
    const CompileTimeTensorDesc* GetOptionalInputDesc(const size_t ir_index) const {
        return has_input(ir_index) ? &node_->inputs[ir_index].description : nullptr;
    }
    const CompileTimeTensorDesc* GetOutputDesc(const size_t index) const {
        return has_output(index) ? &node_->outputs[index].description : nullptr;
    }

protected:
    bool has_input(size_t slot) const { return slot < node_->inputs.size() && node_->inputs[slot].present; }
    bool has_output(size_t slot) const { return slot < node_->outputs.size(); }
    size_t slot_of(size_t index) const {
        size_t slot = 0;
        for (; slot < node_->inputs.size(); ++slot) {
            if (node_->inputs[slot].present && index-- == 0) break;
        }
        return slot;
    }
    const Tensor* tensor_at(size_t slot) const { return has_input(slot) ? &tensors_[slot] : nullptr; }

    op_runtime::Node* node_;

private:
    RuntimeAttrs attributes_;
    std::vector<Tensor> tensors_;
};

class InferShapeContext : public ExtendedKernelContext {
public:
    using ExtendedKernelContext::ExtendedKernelContext;

    const Shape* GetInputShape(const size_t index) const { return GetOptionalInputShape(slot_of(index)); }
    const Shape* GetOptionalInputShape(const size_t ir_index) const {
        return has_input(ir_index) ? &node_->inputs[ir_index].shape.GetStorageShape() : nullptr;
    }
    const Tensor* GetInputTensor(const size_t index) const { return tensor_at(slot_of(index)); }
    const Tensor* GetOptionalInputTensor(const size_t ir_index) const { return tensor_at(ir_index); }
    Shape* GetOutputShape(const size_t index) {
        return has_output(index) ? &node_->outputs[index].shape.MutableStorageShape() : nullptr;
    }
};

class InferDataTypeContext : public ExtendedKernelContext {
public:
    using ExtendedKernelContext::ExtendedKernelContext;

    ge::DataType GetInputDataType(const size_t index) const { return GetOptionalInputDataType(slot_of(index)); }
    ge::DataType GetOptionalInputDataType(const size_t ir_index) const {
        return has_input(ir_index) ? node_->inputs[ir_index].description.GetDataType() : ge::DT_UNDEFINED;
    }
    ge::graphStatus SetOutputDataType(const size_t index, const ge::DataType datatype) {
        if (!has_output(index)) return ge::GRAPH_FAILED;
        node_->outputs[index].description.SetDataType(datatype);
        return ge::GRAPH_SUCCESS;
    }
};

class TilingContext : public ExtendedKernelContext {
public:
    explicit TilingContext(op_runtime::Node& node) : ExtendedKernelContext(node), tiling_(node) {}

    const StorageShape* GetInputShape(const size_t index) const { return GetOptionalInputShape(slot_of(index)); }
    const StorageShape* GetOptionalInputShape(const size_t ir_index) const {
        return has_input(ir_index) ? &node_->inputs[ir_index].shape : nullptr;
    }
    const Tensor* GetInputTensor(const size_t index) const { return tensor_at(slot_of(index)); }
    const Tensor* GetOptionalInputTensor(const size_t ir_index) const { return tensor_at(ir_index); }
    const StorageShape* GetOutputShape(size_t index) const {
        return has_output(index) ? &node_->outputs[index].shape : nullptr;
    }
    fe::PlatFormInfos* GetPlatformInfo() const { return &node_->platform; }

    TilingData* GetRawTilingData() { return &tiling_; }
    template <typename T>
    T* GetTilingData() {
        if (tiling_.GetCapacity() < sizeof(T)) return nullptr;
        // CANN promises no cleared buffer, so a field that the tiling leaves unset must not read as 0.
        constexpr int kStaleByte = 0x7F;
        if (tiling_.GetDataSize() == 0) std::memset(tiling_.GetData(), kStaleByte, sizeof(T));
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

// Only named, in the signatures of parse functions, which the simulator does not call.
class TilingParseContext;

}  // namespace gert
