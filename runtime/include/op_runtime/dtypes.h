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
    ROW(UINT64,  10, uint64,   8, uint64_t,   Uint64) \
    ROW(FLOAT8_E4M3FN, 36, float8_e4m3fn,  1, fp8_e4m3fn_t, E4m3) \
    ROW(FLOAT8_E5M2,   35, float8_e5m2,    1, fp8_e5m2_t,   E5m2) \
    ROW(FLOAT8_E8M0,   37, float8_e8m0fnu, 1, fp8_e8m0_t,   E8m0)

// With those that a tensor can have, but that no instruction computes on.
#define OP_RUNTIME_DTYPES(ROW)                        \
    OP_RUNTIME_INSTRUCTION_DTYPES(ROW)                \
    ROW(DOUBLE,  11, float64,  8, double,     Double) \
    ROW(BOOL,    12, bool,     1, bool,       Bool)

// With those that an OpDef may name, but that no tensor can have here. 0 bytes is less than one, or no fixed size.
#define OP_RUNTIME_NAMED_DTYPES(ROW)                                    \
    OP_RUNTIME_DTYPES(ROW)                                              \
    ROW(STRING,         13, string,         0,  void,         String)   \
    ROW(DUAL_SUB_INT8,  14, dual_sub_int8,  1,  void,         DualI8)   \
    ROW(DUAL_SUB_UINT8, 15, dual_sub_uint8, 1,  void,         DualU8)   \
    ROW(COMPLEX64,      16, cann_complex64, 8,  void,         C64)      \
    ROW(COMPLEX128,     17, cann_complex128, 16, void,        C128)     \
    ROW(QINT8,          18, cann_qint8,     1,  void,         Qi8)      \
    ROW(QINT16,         19, cann_qint16,    2,  void,         Qi16)     \
    ROW(QINT32,         20, cann_qint32,    4,  void,         Qi32)     \
    ROW(QUINT8,         21, cann_quint8,    1,  void,         Qu8)      \
    ROW(QUINT16,        22, cann_quint16,   2,  void,         Qu16)     \
    ROW(RESOURCE,       23, resource,       8,  void,         Resource) \
    ROW(STRING_REF,     24, string_ref,     0,  void,         Ref)      \
    ROW(DUAL,           25, dual,           5,  void,         Dual)     \
    ROW(VARIANT,        26, variant,        8,  void,         Variant)  \
    ROW(INT4,           29, cann_int4,      0,  int4b_t,      Int4)     \
    ROW(UINT1,          30, cann_uint1,     0,  void,         Uint1)    \
    ROW(INT2,           31, cann_int2,      0,  void,         Int2)     \
    ROW(UINT2,          32, cann_uint2,     0,  void,         Uint2)    \
    ROW(COMPLEX32,      33, cann_complex32, 4,  void,         C32)      \
    ROW(HIFLOAT8,       34, hifloat8,       1,  hifloat8_t,   Hif8)     \
    ROW(FLOAT6_E3M2,    38, float6_e3m2,    0,  void,         E3m2)     \
    ROW(FLOAT6_E2M3,    39, float6_e2m3,    0,  void,         E2m3)     \
    ROW(FLOAT4_E2M1,    40, float4_e2m1,    0,  fp4x2_e2m1_t, E2m1)     \
    ROW(FLOAT4_E1M2,    41, float4_e1m2,    0,  fp4x2_e1m2_t, E1m2)
// clang-format on
