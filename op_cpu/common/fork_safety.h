// Keeps the child of a fork from waiting for OpenMP threads that only its parent has.
#pragma once

#include <pthread.h>

namespace aa::cpu {

inline int usable_threads(int wanted) {
    static bool pool_is_lost = false;
    if (wanted <= 1 || pool_is_lost) return 1;
    [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { pool_is_lost = true; });
    return wanted;
}

}  // namespace aa::cpu
