// The bounds-checked C functions that CANN's host code uses.
#pragma once

#include <cstdio>
#include <cstring>

using errno_t = int;
constexpr errno_t EOK = 0;

inline errno_t memcpy_s(void* dest, size_t destMax, const void* src, size_t count) {
    if (count > destMax) return 1;
    std::memcpy(dest, src, count);
    return EOK;
}

inline errno_t memset_s(void* dest, size_t destMax, int c, size_t count) {
    if (count > destMax) return 1;
    std::memset(dest, c, count);
    return EOK;
}

template <typename... Values>
int snprintf_s(char* strDest, size_t destMax, size_t count, const char* format, Values... values) {
    const size_t room = count < destMax ? count + 1 : destMax;
    const int length = std::snprintf(strDest, room, format, values...);
    return static_cast<size_t>(length) < room ? length : -1;
}
