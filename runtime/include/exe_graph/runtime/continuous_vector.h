// The value of a list attribute.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace gert {

class ContinuousVector {
public:
    ContinuousVector() = default;
    template <typename T>
    ContinuousVector(const T* values, size_t size)
        : bytes_(reinterpret_cast<const char*>(values), reinterpret_cast<const char*>(values + size)), size_(size) {}

    size_t GetSize() const { return size_; }
    const void* GetData() const { return bytes_.data(); }

private:
    std::vector<char> bytes_;
    size_t size_ = 0;
};

template <typename T>
class TypedContinuousVector : public ContinuousVector {
public:
    // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): as in CANN.
    const T* GetData() const { return static_cast<const T*>(ContinuousVector::GetData()); }
};

}  // namespace gert
