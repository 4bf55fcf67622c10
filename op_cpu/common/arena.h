// Carves arrays out of the caller's scratch memory.
#pragma once

#include <cstddef>
#include <cstdint>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

namespace aa::cpu {

// An arena without memory only measures, so that one piece of code both sizes and lays out the scratch.
class Arena {
public:
    explicit Arena(void* memory = nullptr) : memory_(static_cast<char*>(memory)) {}
#ifdef __SANITIZE_ADDRESS__
    ~Arena() {
        if (memory_ != nullptr) ASAN_UNPOISON_MEMORY_REGION(memory_, used_);
    }
#endif

    template <class Element>
    Element* take(int64_t count) {
        void* start = memory_ == nullptr ? nullptr : memory_ + used_;
        used_ += (static_cast<size_t>(count) * sizeof(Element) + kAlignment - 1) / kAlignment * kAlignment;
#ifdef __SANITIZE_ADDRESS__
        // A fence after each array, or running into the next one would go unseen.
        if (memory_ != nullptr) ASAN_POISON_MEMORY_REGION(memory_ + used_, kAlignment);
        used_ += kAlignment;
#endif
        return static_cast<Element*>(start);
    }

    size_t used() const { return used_; }

private:
    static constexpr size_t kAlignment = 64;

    char* memory_;
    size_t used_ = 0;
};

}  // namespace aa::cpu
