#pragma once

#include <cstdint>

// In the order of PROBES in conftest.py.
enum class ProbeKind : uint32_t {
    kWidenInPlace,
    kReduce,
    kHelpers,
    kInt8Product,
    kFloatProduct,
    kThroughUb,
    kRepeatedAdd,
    kStream,
    kRowsToL1,
    kPlainLoop,
    kInheritMask
};

struct ProbeTiling {
    ProbeKind kind;
    uint32_t a_bytes;
    uint32_t out_bytes;
    int32_t options[4];
};
