// A zeroed array that takes memory only where it is touched.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <new>

namespace ascendsim {

template <typename T>
class LazyArray {
public:
    explicit LazyArray(size_t count) : bytes_(count * sizeof(T)) {
        if (bytes_ == 0) return;
        void* pages = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (pages == MAP_FAILED) throw std::bad_alloc();
        data_ = static_cast<T*>(pages);
    }
    LazyArray(const LazyArray&) = delete;
    LazyArray& operator=(const LazyArray&) = delete;
    ~LazyArray() {
        if (data_ != nullptr) munmap(data_, bytes_);
    }

    T* data() const { return data_; }
    T& operator[](size_t index) const { return data_[index]; }

private:
    size_t bytes_;
    T* data_ = nullptr;
};

}  // namespace ascendsim
