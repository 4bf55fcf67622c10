// The one table of dtypes. The host headers, the simulator, CMake and Python all take theirs from it.
#pragma once

// CANN's name after DT_ and its code; torch's name; bytes; the type in a kernel; the simulator's name after k.
// clang-format off
#define OP_RUNTIME_INSTRUCTION_DTYPES(ROW)            \
    ROW(INT8,    2,  int8,     1, int8_t,     Int8)   \
    ROW(UINT8,   4,  uint8,    1, uint8_t,    Uint8)  \
    ROW(INT16,   6,  int16,    2, int16_t,    Int16)  \
    ROW(UINT16,  7,  uint16,   2, uint16_t,   Uint16) \
    ROW(FLOAT16, 1,  float16,  2, half,       Half)   \
    ROW(BF16,    27, bfloat16, 2, bfloat16_t, Bf16)   \
    ROW(INT32,   3,  int32,    4, int32_t,    Int32)  \
    ROW(UINT32,  8,  uint32,   4, uint32_t,   Uint32) \
    ROW(FLOAT,   0,  float32,  4, float,      Float)  \
    ROW(INT64,   9,  int64,    8, int64_t,    Int64)  \
    ROW(UINT64,  10, uint64,   8, uint64_t,   Uint64)

// With those that a tensor can have, but that no instruction computes on.
#define OP_RUNTIME_DTYPES(ROW)                        \
    OP_RUNTIME_INSTRUCTION_DTYPES(ROW)                \
    ROW(DOUBLE,  11, float64,  8, double,     Double) \
    ROW(BOOL,    12, bool,     1, bool,       Bool)
// clang-format on
