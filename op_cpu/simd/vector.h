// What all SIMD levels share. Vectors are the compiler's own, so operators work on them directly.
//
// A level is a struct of vector types, register counts and the few operations that need intrinsics; portable.h
// documents them. Code built with a level's flags may call only AA_INLINE functions and templates of that level.
// Of any other inline function, std::min included, the linker could keep the AVX copy for every caller.
#pragma once

#include <cstdint>

#define AA_INLINE inline __attribute__((always_inline))
// Loops over an array of accumulators must vanish for the array to live in registers.
#define AA_UNROLL _Pragma("GCC unroll 32")

namespace aa::cpu {

// A kernel may touch this many elements past the end of a scratch array.
constexpr int kMaxLanes = 16;

template <class Value>
AA_INLINE Value load(const void* from) {
    Value value;
    __builtin_memcpy(&value, from, sizeof(value));
    return value;
}

template <class Value>
AA_INLINE void store(void* to, Value value) {
    __builtin_memcpy(to, &value, sizeof(value));
}

template <class To, class From>
AA_INLINE To bit_cast(From from) {
    static_assert(sizeof(To) == sizeof(From));
    return load<To>(&from);
}

// Subtracting zero changes no value, not even -0, so only the broadcast remains.
template <class Vector, class Scalar>
AA_INLINE Vector broadcast(Scalar value) {
    return value - Vector{};
}

}  // namespace aa::cpu
