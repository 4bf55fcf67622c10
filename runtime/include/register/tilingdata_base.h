// Tiling structs declared by macros. CANN generates the kernel's copy of each from these; so does the operator builder.
#pragma once

#include <cstring>

#include "base/err_msg.h"
#include "op_runtime/registry.h"

// Tiling code often opens this namespace without using anything in it.
namespace AscendC {}

namespace optiling {

class TilingDef {
public:
    size_t GetDataSize() const { return (bytes_.size() + 7) / 8 * 8; }
    void SaveToBuffer(void* pdata, size_t capacity) const {
        if (capacity < GetDataSize()) return op_runtime::report_error("the tiling data does not fit its buffer");
        std::memcpy(pdata, bytes_.data(), bytes_.size());
        for (const Member& each : members_) {
            member(each).SaveToBuffer(static_cast<char*>(pdata) + each.offset, capacity - each.offset);
        }
    }
    bool op_runtime_register(const char* type) const {
        op_runtime::registry().tiling_struct_of[type] = name_;
        declare();
        return true;
    }

protected:
    explicit TilingDef(const char* name) : name_(name) {}

    size_t add_field(const std::string& declaration, size_t element, size_t count) {
        const size_t offset = (bytes_.size() + element - 1) / element * element;
        bytes_.resize(offset + element * count);
        fields_.push_back(declaration);
        return offset;
    }
    bool add_member(const char* name, const TilingDef& nested) {
        const size_t offset = add_field(std::string(nested.name_) + " " + name, 8, nested.GetDataSize() / 8);
        members_.push_back({reinterpret_cast<const char*>(&nested) - reinterpret_cast<const char*>(this), offset});
        return true;
    }

    std::vector<uint8_t> bytes_;

private:
    struct Member {
        ptrdiff_t distance;  // From this object, so that a copy finds its own.
        size_t offset;
    };

    const TilingDef& member(const Member& which) const {
        return *reinterpret_cast<const TilingDef*>(reinterpret_cast<const char*>(this) + which.distance);
    }
    void declare() const {
        op_runtime::registry().tiling_structs[name_] = fields_;
        for (const Member& each : members_) member(each).declare();
    }

    const char* name_;
    std::vector<std::string> fields_;
    std::vector<Member> members_;
};

}  // namespace optiling

#define BEGIN_TILING_DATA_DEF(Name)           \
    class Name : public optiling::TilingDef { \
    public:                                   \
        Name() : TilingDef(#Name) {}

#define TILING_DATA_FIELD_DEF_STRUCT(Type, name) \
    Type name;                                   \
    bool name##_added_ = add_member(#name, name);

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

#define REGISTER_TILING_DATA_CLASS(type, Name)                                         \
    static const bool op_runtime_tiling_data_##type##_##Name __attribute__((unused)) = \
        Name().op_runtime_register(#type);
