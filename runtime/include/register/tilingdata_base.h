// Tiling structs declared by macros. CANN generates the kernel's copy of each from these; so does the operator builder.
#pragma once

#include <cstring>

#include "base/err_msg.h"
#include "op_runtime/registry.h"

namespace optiling {

class TilingDef {
public:
    size_t GetDataSize() const { return (bytes_.size() + 7) / 8 * 8; }
    void SaveToBuffer(void* pdata, size_t capacity) const {
        if (capacity < GetDataSize()) return op_runtime::report_error("the tiling data does not fit its buffer");
        std::memcpy(pdata, bytes_.data(), bytes_.size());
    }

protected:
    size_t add_field(const std::string& declaration, size_t element, size_t count) {
        const size_t offset = (bytes_.size() + element - 1) / element * element;
        bytes_.resize(offset + element * count);
        fields_.push_back(declaration);
        return offset;
    }

    std::vector<uint8_t> bytes_;
    std::vector<std::string> fields_;
};

}  // namespace optiling

#define BEGIN_TILING_DATA_DEF(Name)                                            \
    class Name : public optiling::TilingDef {                                  \
    public:                                                                    \
        bool op_runtime_register(const char* type) const {                     \
            op_runtime::registry().tiling_structs.push_back({#Name, fields_}); \
            op_runtime::registry().operators[type].tiling_struct = #Name;      \
            return true;                                                       \
        }

#define TILING_DATA_FIELD_DEF(Type, name)                                                   \
    void set_##name(Type value) { std::memcpy(&bytes_[name##_at_], &value, sizeof(Type)); } \
    Type get_##name() const { return *reinterpret_cast<const Type*>(&bytes_[name##_at_]); } \
    size_t name##_at_ = add_field(#Type " " #name, sizeof(Type), 1);

#define TILING_DATA_FIELD_DEF_ARR(Type, count, name)                                                          \
    void set_##name(const Type* values) { std::memcpy(&bytes_[name##_at_], values, sizeof(Type) * (count)); } \
    Type* get_##name() { return reinterpret_cast<Type*>(&bytes_[name##_at_]); }                               \
    size_t name##_at_ = add_field(#Type " " #name "[" + std::to_string(count) + "]", sizeof(Type), count);

#define END_TILING_DATA_DEF \
    }                       \
    ;

#define REGISTER_TILING_DATA_CLASS(type, Name) \
    static const bool op_runtime_tiling_data_##type __attribute__((unused)) = Name().op_runtime_register(#type);
