// What a compiled kernel tells the runtime. As in CANN, each chip generation and dtype column is a binary of its own.
#pragma once

#include <cstdint>
#include <utility>

#include "export.h"

// The linker defines these if the kernel has __BLOCK_LOCAL__ variables.
extern "C" char ascendsim_core_local_begin[] asm("__start_ascendsim_core_local") __attribute__((weak));
extern "C" char ascendsim_core_local_end[] asm("__stop_ascendsim_core_local") __attribute__((weak));

namespace ascendsim {

enum class KernelType : uint8_t { kVector, kCube, kSyncedVector, kSyncedCube, kMixedOneToOne, kMixedOneToTwo, kUnset };

struct KernelBinary {
    void (*entry)(uint8_t** arguments) = nullptr;
    int argument_count = 0;
    KernelType declared_type = KernelType::kUnset;
    KernelType type_of_its_key = KernelType::kUnset;
    char* core_local_begin = nullptr;  // The variables of which each core has its own.
    char* core_local_end = nullptr;
    bool uses_cube = false;
    bool uses_vector = false;

    // Without a declaration, CANN infers the type from the instructions in the binary.
    KernelType type() const {
        if (type_of_its_key != KernelType::kUnset) return type_of_its_key;
        if (declared_type != KernelType::kUnset) return declared_type;
        if (!uses_cube) return KernelType::kSyncedVector;
        return uses_vector ? KernelType::kMixedOneToTwo : KernelType::kSyncedCube;
    }
};

inline KernelBinary this_binary;

// Naming one of these anywhere in a kernel records the fact when the binary loads, before the kernel runs.
template <KernelType kType>
inline const bool kDeclaresType = (this_binary.declared_type = kType, true);
template <bool kIsItsKey, KernelType kType>
inline const bool kDeclaresKeyedType = kIsItsKey && (this_binary.type_of_its_key = kType, true);
template <typename>
inline const bool kUsesCube = (this_binary.uses_cube = true);
template <typename>
inline const bool kUsesVector = (this_binary.uses_vector = true);

template <typename... Arguments, size_t... kIndex>
void call_kernel(void (*kernel)(Arguments...), uint8_t** arguments, std::index_sequence<kIndex...>) {
    kernel(reinterpret_cast<Arguments>(arguments[kIndex])...);
}

template <typename... Arguments>
constexpr int count_arguments(void (*)(Arguments...)) {
    return sizeof...(Arguments);
}

template <auto kKernel>
const KernelBinary* describe_kernel() {
    constexpr int kCount = count_arguments(kKernel);
    this_binary.argument_count = kCount;
    this_binary.core_local_begin = ascendsim_core_local_begin;
    this_binary.core_local_end = ascendsim_core_local_end;
    this_binary.entry = [](uint8_t** arguments) {
        call_kernel(kKernel, arguments, std::make_index_sequence<kCount>());
    };
    return &this_binary;
}

}  // namespace ascendsim
