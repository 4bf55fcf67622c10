// OpDef: an operator's inputs, outputs, attributes and chips.
#pragma once

#include <list>
#include <utility>

#include "register/op_impl_registry.h"

namespace ops {

enum Option { IGNORE = 0, OPTIONAL = 1, REQUIRED = op_runtime::kRequired, DYNAMIC = op_runtime::kDynamic };

enum class DependScope : uint32_t { ALL, TILING };

class OpParamDef {
public:
    explicit OpParamDef(const char* name) { spec_.name = name; }

    OpParamDef& ParamType(Option param_type) { return set(spec_.option, static_cast<int>(param_type)); }
    OpParamDef& DataType(std::vector<ge::DataType> types) { return set(spec_.types, std::move(types)); }
    OpParamDef& DataTypeList(std::vector<ge::DataType> types) {
        return DataType(std::move(types)).set(spec_.types_are_a_list, true);
    }
    OpParamDef& Format(std::vector<ge::Format> formats) { return set(spec_.formats, std::move(formats)); }
    OpParamDef& FormatList(std::vector<ge::Format> formats) { return Format(std::move(formats)); }
    OpParamDef& UnknownShapeFormat(const std::vector<ge::Format>&) { return *this; }
    OpParamDef& AutoContiguous() { return set(spec_.auto_contiguous, true); }
    OpParamDef& IgnoreContiguous() { return set(spec_.ignore_contiguous, true); }
    OpParamDef& ValueDepend(Option, DependScope = DependScope::ALL) { return set(spec_.value_depend, true); }
    OpParamDef& Version(uint32_t version) { return set(spec_.version, version); }
    OpParamDef& Follow(const char* paramName) { return set(spec_.follows, std::string(paramName)); }

private:
    friend class OpDef;
    friend class OpAICoreConfig;
    friend class OpAICoreDef;
    template <typename T>
    OpParamDef& set(T& field, T value) {
        field = std::move(value);
        return *this;
    }

    op_runtime::ParameterSpec spec_;
};

class OpAttrDef {
    using Kind = op_runtime::AttributeValue::Kind;

public:
    explicit OpAttrDef(const char* name) { spec_.name = name; }

    OpAttrDef& AttrType(Option attr_type) {
        spec_.required = attr_type == REQUIRED;
        return *this;
    }
    OpAttrDef& Version(uint32_t version) {
        spec_.version = version;
        return *this;
    }
    OpAttrDef& Int(int64_t value = 0) { return set(Kind::kInt, spec_.default_value.integer, value); }
    OpAttrDef& Float(float value = 0) { return set(Kind::kFloat, spec_.default_value.real, value); }
    OpAttrDef& Bool(bool value = false) { return set(Kind::kBool, spec_.default_value.boolean, value); }
    OpAttrDef& String(const char* value = "") {
        return set(Kind::kString, spec_.default_value.text, std::string(value));
    }
    OpAttrDef& ListInt(const std::vector<int64_t>& value = {}) { return set_list(Kind::kIntList, value); }
    OpAttrDef& ListFloat(const std::vector<float>& value = {}) { return set_list(Kind::kFloatList, value); }
    OpAttrDef& ListBool(const std::vector<bool>& value = {}) {
        return set_list(Kind::kBoolList, std::vector<uint8_t>(value.begin(), value.end()));
    }

private:
    friend class OpDef;
    template <typename T>
    OpAttrDef& set(Kind kind, T& field, T value) {
        spec_.default_value.kind = kind;
        field = std::move(value);
        return *this;
    }

    template <typename T>
    OpAttrDef& set_list(Kind kind, const std::vector<T>& values) {
        return set(kind, spec_.default_value.list, gert::ContinuousVector(values.data(), values.size()));
    }

    op_runtime::AttributeSpec spec_;
};

class OpAICoreConfig {
public:
    OpParamDef& Input(const char* name) { return find_or_add(inputs_, name); }
    OpParamDef& Output(const char* name) { return find_or_add(outputs_, name); }
    OpAICoreConfig& DynamicCompileStaticFlag(bool flag) { return set("DynamicCompileStatic", flag); }
    OpAICoreConfig& DynamicFormatFlag(bool flag) { return set("DynamicFormat", flag); }
    OpAICoreConfig& DynamicRankSupportFlag(bool flag) { return set("DynamicRankSupport", flag); }
    OpAICoreConfig& DynamicShapeSupportFlag(bool flag) { return set("DynamicShapeSupport", flag); }
    OpAICoreConfig& NeedCheckSupportFlag(bool flag) { return set("NeedCheckSupport", flag); }
    OpAICoreConfig& PrecisionReduceFlag(bool flag) { return set("PrecisionReduce", flag); }
    // These steer CANN's compiler only.
    OpAICoreConfig& ExtendCfgInfo(const char*, const char*) { return *this; }

private:
    friend class OpAICoreDef;
    OpAICoreConfig& set(const char* name, bool flag) {
        flags_[name] = flag;
        return *this;
    }

    static OpParamDef& find_or_add(std::list<OpParamDef>& defs, const char* name) {
        for (OpParamDef& def : defs) {
            if (def.spec_.name == name) return def;
        }
        defs.emplace_back(name);
        return defs.back();
    }

    std::map<std::string, bool> flags_;
    std::list<OpParamDef> inputs_;
    std::list<OpParamDef> outputs_;
};

class OpAICoreDef {
public:
    explicit OpAICoreDef(op_runtime::OperatorSpec& spec) : spec_(&spec) {}

    OpAICoreDef& SetTiling(gert::OpImplRegisterV2::TilingKernelFunc func) {
        spec_->tile = func;
        return *this;
    }
    OpAICoreDef& AddConfig(const char* soc) {
        OpAICoreConfig defaults;
        return AddConfig(soc, defaults);
    }
    OpAICoreDef& AddConfig(const char* soc, OpAICoreConfig& aicore_config) {
        op_runtime::ChipConfig& config = spec_->configs[soc] = {aicore_config.flags_, {}, {}};
        for (const OpParamDef& each : aicore_config.inputs_) config.inputs.push_back(each.spec_);
        for (const OpParamDef& each : aicore_config.outputs_) config.outputs.push_back(each.spec_);
        return *this;
    }

private:
    op_runtime::OperatorSpec* spec_;
};

class OpDef {
public:
    explicit OpDef(const char* type) : spec_(&op_runtime::registry().operators[type]), aicore_(*spec_) {}
    OpDef(const OpDef&) = delete;
    OpDef& operator=(const OpDef&) = delete;

    OpParamDef& Input(const char* name) { return find_or_add(inputs_, spec_->inputs, name); }
    OpParamDef& Output(const char* name) { return find_or_add(outputs_, spec_->outputs, name); }
    OpAttrDef& Attr(const char* name) { return find_or_add(attributes_, spec_->attributes, name); }
    OpAICoreDef& AICore() { return aicore_; }
    OpDef& SetInferShape(gert::OpImplRegisterV2::InferShapeKernelFunc func) {
        spec_->infer_shape = func;
        return *this;
    }
    OpDef& SetInferDataType(gert::OpImplRegisterV2::InferDataTypeKernelFunc func) {
        spec_->infer_dtype = func;
        return *this;
    }

private:
    template <typename Def, typename Spec>
    static Def& find_or_add(std::list<Def>& defs, std::vector<const Spec*>& specs, const char* name) {
        for (Def& def : defs) {
            if (def.spec_.name == name) return def;
        }
        defs.emplace_back(name);
        specs.push_back(&defs.back().spec_);
        return defs.back();
    }

    op_runtime::OperatorSpec* spec_;
    OpAICoreDef aicore_;
    std::list<OpParamDef> inputs_;
    std::list<OpParamDef> outputs_;
    std::list<OpAttrDef> attributes_;
};

}  // namespace ops

#define OP_ADD(type, ...) static const type op_runtime_op_def_##type(#type)
