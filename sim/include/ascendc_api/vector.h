// Lane-by-lane vector instructions. Each comes with a count, with a number of leading lanes, and with a bit mask.
#pragma once

#include "modes.h"

namespace AscendC {

enum class CMPMODE : uint8_t { LT, GT, EQ, LE, GE, NE };
enum class SELMODE : uint8_t { VSEL_CMPMASK_SPR, VSEL_TENSOR_SCALAR_MODE, VSEL_TENSOR_TENSOR_MODE };
enum class MaskMode : uint8_t { NORMAL, COUNTER };

struct UnaryRepeatParams {
    UnaryRepeatParams() = default;
    UnaryRepeatParams(uint16_t dstBlk, uint16_t srcBlk, uint8_t dstRep, uint8_t srcRep)
        : dstBlkStride(dstBlk), srcBlkStride(srcBlk), dstRepStride(dstRep), srcRepStride(srcRep) {}
    uint16_t dstBlkStride = 1;
    uint16_t srcBlkStride = 1;
    uint8_t dstRepStride = 8;
    uint8_t srcRepStride = 8;
};

struct CopyRepeatParams {
    CopyRepeatParams() = default;
    CopyRepeatParams(uint16_t dst, uint16_t src, uint16_t dstRepeat, uint16_t srcRepeat)
        : dstStride(dst), srcStride(src), dstRepeatSize(dstRepeat), srcRepeatSize(srcRepeat) {}
    uint16_t dstStride = 1;
    uint16_t srcStride = 1;
    uint16_t dstRepeatSize = 8;
    uint16_t srcRepeatSize = 8;
};

struct BinaryRepeatParams {
    BinaryRepeatParams() = default;
    BinaryRepeatParams(uint8_t dstBlk, uint8_t src0Blk, uint8_t src1Blk, uint8_t dstRep, uint8_t src0Rep,
                       uint8_t src1Rep)
        : dstBlkStride(dstBlk),
          src0BlkStride(src0Blk),
          src1BlkStride(src1Blk),
          dstRepStride(dstRep),
          src0RepStride(src0Rep),
          src1RepStride(src1Rep) {}
    uint32_t blockNumber = 8;
    uint8_t dstBlkStride = 1;
    uint8_t src0BlkStride = 1;
    uint8_t src1BlkStride = 1;
    uint8_t dstRepStride = 8;
    uint8_t src0RepStride = 8;
    uint8_t src1RepStride = 8;
};

}  // namespace AscendC

namespace ascendsim {

// Either form of the mask argument.
class Mask {
public:
    template <typename T, typename = std::enable_if_t<std::is_arithmetic_v<T> || std::is_enum_v<T>>>
    Mask(T leading) : lanes_{Lanes::Kind::kLeading, static_cast<uint64_t>(leading)} {}
    Mask(const uint64_t* bits) : lanes_{Lanes::Kind::kBits, bits[0], bits[1]} {}

    Lanes over(int64_t repeats, bool is_set = true) const {
        return {is_set ? lanes_.kind : Lanes::Kind::kRegister, lanes_.low, lanes_.high, repeats};
    }

private:
    Lanes lanes_;
};

// The operands' strides; the default is contiguous.
struct Strides {
    Strides() = default;
    Strides(const AscendC::UnaryRepeatParams& p)
        : block{p.dstBlkStride, p.srcBlkStride, 1}, repeat{p.dstRepStride, p.srcRepStride, -1} {}
    Strides(const AscendC::CopyRepeatParams& p)
        : block{p.dstStride, p.srcStride, 1}, repeat{p.dstRepeatSize, p.srcRepeatSize, -1} {}
    Strides(const AscendC::BinaryRepeatParams& p)
        : block{p.dstBlkStride, p.src0BlkStride, p.src1BlkStride},
          repeat{p.dstRepStride, p.src0RepStride, p.src1RepStride} {}
    int64_t block[3] = {1, 1, 1};
    int64_t repeat[3] = {-1, -1, -1};
};

// Without `is_set`, the 910B runs one repeat under the register, or as many as its count needs.
inline Lanes first(int64_t count, bool is_set = true) {
    if (!is_set && kChip.every_call_sets_mask) return {Lanes::Kind::kRegister, 0, 0, 1};
    return {Lanes::Kind::kCount, static_cast<uint64_t>(count)};
}

inline Address as_bits(Address address) {
    address.type = DType::kBit;
    return address;
}

// The second source: a tensor, a scalar, or nothing.
struct Source {
    Source() = default;
    template <typename T>
    Source(const AscendC::LocalTensor<T>& tensor) : address(at(tensor)), is_tensor(true) {}
    template <typename T>
    Source(const T& value) : scalar(bits_of(value)) {}
    Address address;
    uint64_t scalar = 0;
    bool is_tensor = false;
    bool comes_first = false;
    Address scalar_at;
};

template <typename T>
void run(const Call& call, VectorOp op, const Address& dst, const Address& src0, const Source& src1, const Lanes& lanes,
         const Strides& strides = {}, uint8_t mode = 0, const Operand& selector = {}) {
    static_cast<void>(kUsesVector<T>);
    if (op == VectorOp::kIndex && kChip.vec_index_needs_tpipe && identity().tpipe == nullptr) {
        reject(call, "on the 910B this takes an event id from the TPipe, and this core has no TPipe");
    }
    if (src1.is_tensor && src1.address.memory == Memory::kNone) reject(call, "a tensor was never given an address");
    const Operand to = dst.type == DType::kBit ? Operand{dst} : Operand{dst, strides.block[0], strides.repeat[0]};
    vector_op(call, {op,
                     lanes,
                     to,
                     {src0, strides.block[1], strides.repeat[1]},
                     {src1.address, strides.block[2], strides.repeat[2]},
                     src1.scalar,
                     mode,
                     selector,
                     src1.comes_first,
                     src1.scalar_at,
                     dst.type == DType::kBit ? dst.memory == Memory::kNone
                                             : selector.at.type == DType::kBit && selector.at.memory == Memory::kNone});
}

template <typename T>
void compare(const Call& call, const Address& dst, const Address& src0, const Source& src1, AscendC::CMPMODE mode,
             Lanes lanes, const Strides& strides = {}) {
    constexpr uint64_t kWidth = kRepeatBytes / sizeof(T);
    if (lanes.kind == Lanes::Kind::kCount && lanes.low % kWidth != 0)
        reject(call, "count is not a whole number of 256-byte repeats");
    if (!kChip.compare_obeys_mask) {
        lanes = {Lanes::Kind::kAll, 0, 0,
                 lanes.kind == Lanes::Kind::kCount ? static_cast<int64_t>(lanes.low / kWidth) : lanes.repeats};
    }
    run<T>(call, VectorOp::kCompare, as_bits(dst), src0, src1, lanes, strides, static_cast<uint8_t>(mode));
}

template <typename T>
void select(const Call& call, const Address& dst, const Address& bits, const Address& src0, const Source& src1,
            AscendC::SELMODE mode, const Lanes& lanes, const Strides& strides = {}) {
    if (src1.is_tensor == (mode == AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE))
        reject(call, "selMode does not fit the kind of src1");
    if (bits.memory == Memory::kNone) reject(call, "a tensor was never given an address");
    const Operand selector{as_bits(bits), 1, mode == AscendC::SELMODE::VSEL_CMPMASK_SPR ? 0 : -1};
    run<T>(call, VectorOp::kSelect, dst, src0, src1, lanes, strides, 0, selector);
}

}  // namespace ascendsim

namespace AscendC {

// `Types` are the template's type parameters; the destination is a tensor of T, and the rest follows it.
#define ASCENDSIM_LIST(...) __VA_ARGS__
#define ASCENDSIM_VECTOR_OP(Name, op, Types, Params, sources, second, mode)                                            \
    template <ASCENDSIM_LIST Types, bool isSetMask = true>                                                             \
    void Name(const LocalTensor<T>& dst, ASCENDSIM_LIST sources, const int32_t& count, ASCENDSIM_SITE) {               \
        using namespace ascendsim;                                                                                     \
        run<T>({#Name, site}, VectorOp::op, at(dst), at(src0), second, first(count, isSetMask), {}, mode);             \
    }                                                                                                                  \
    template <ASCENDSIM_LIST Types, bool isSetMask = true>                                                             \
    void Name(const LocalTensor<T>& dst, ASCENDSIM_LIST sources, ascendsim::Mask mask, const uint8_t repeatTime,       \
              const Params& repeatParams, ASCENDSIM_SITE) {                                                            \
        using namespace ascendsim;                                                                                     \
        run<T>({#Name, site}, VectorOp::op, at(dst), at(src0), second, mask.over(repeatTime, isSetMask), repeatParams, \
               mode);                                                                                                  \
    }
#define ASCENDSIM_UNARY(Name, op) \
    ASCENDSIM_VECTOR_OP(Name, op, (typename T), UnaryRepeatParams, (const LocalTensor<T>& src0), Source(), 0)
#define ASCENDSIM_BINARY(Name, op)                                  \
    ASCENDSIM_VECTOR_OP(Name, op, (typename T), BinaryRepeatParams, \
                        (const LocalTensor<T>& src0, const LocalTensor<T>& src1), src1, 0)
#define ASCENDSIM_MIXED(Name, op)                                               \
    ASCENDSIM_VECTOR_OP(Name, op, (typename T, typename U), BinaryRepeatParams, \
                        (const LocalTensor<U>& src0, const LocalTensor<U>& src1), src1, 0)
#define ASCENDSIM_WITH_SCALAR(Name, op)                                                                                \
    ASCENDSIM_VECTOR_OP(Name, op, (typename T), UnaryRepeatParams, (const LocalTensor<T>& src0, const T& scalarValue), \
                        scalarValue, 0)

ASCENDSIM_UNARY(Abs, kAbs)
ASCENDSIM_UNARY(Relu, kRelu)
ASCENDSIM_UNARY(Not, kNot)
ASCENDSIM_UNARY(Exp, kExp)
ASCENDSIM_UNARY(Ln, kLn)
ASCENDSIM_UNARY(Sqrt, kSqrt)
ASCENDSIM_UNARY(Reciprocal, kReciprocal)
ASCENDSIM_UNARY(Rsqrt, kRsqrt)

ASCENDSIM_BINARY(Add, kAdd)
ASCENDSIM_BINARY(Sub, kSub)
ASCENDSIM_BINARY(Mul, kMul)
ASCENDSIM_BINARY(Max, kMax)
ASCENDSIM_BINARY(Min, kMin)
ASCENDSIM_BINARY(And, kAnd)
ASCENDSIM_BINARY(Or, kOr)
ASCENDSIM_BINARY(AddRelu, kAddRelu)
ASCENDSIM_BINARY(SubRelu, kSubRelu)
ASCENDSIM_BINARY(FusedMulAdd, kScaleDst)
ASCENDSIM_BINARY(MulAddRelu, kScaleDstRelu)
ASCENDSIM_BINARY(FusedMulAddRelu, kScaleDstRelu)
ASCENDSIM_MIXED(MulAddDst, kMulAdd)
ASCENDSIM_MIXED(MulCast, kMul)
ASCENDSIM_MIXED(AddReluCast, kAddRelu)
ASCENDSIM_MIXED(SubReluCast, kSubRelu)
ASCENDSIM_MIXED(AddDeqRelu, kAddDeqRelu)
ASCENDSIM_WITH_SCALAR(Adds, kAdd)
ASCENDSIM_WITH_SCALAR(Muls, kMul)
ASCENDSIM_WITH_SCALAR(Maxs, kMax)
ASCENDSIM_WITH_SCALAR(Mins, kMin)
ASCENDSIM_WITH_SCALAR(LeakyRelu, kLeakyRelu)
ASCENDSIM_WITH_SCALAR(ShiftLeft, kShiftLeft)
ASCENDSIM_WITH_SCALAR(ShiftRight, kShiftRight)
ASCENDSIM_VECTOR_OP(Axpy, kMulAdd, (typename T, typename U), UnaryRepeatParams,
                    (const LocalTensor<U>& src0, const U& scalarValue), scalarValue, 0)
ASCENDSIM_VECTOR_OP(Cast, kCast, (typename T, typename U), UnaryRepeatParams,
                    (const LocalTensor<U>& src0, const RoundMode& roundMode), Source(), static_cast<uint8_t>(roundMode))

#if __NPU_ARCH__ == 3510
ASCENDSIM_UNARY(Neg, kNeg)
template <typename T, bool isSetMask = true>
void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t count, ASCENDSIM_SITE) {
    using namespace ascendsim;
    run<T>({"Copy", site}, VectorOp::kCopy, at(dst), at(src), {}, first(count));
}
ASCENDSIM_VECTOR_OP(ShiftLeft, kShiftLeft, (typename T, typename U), BinaryRepeatParams,
                    (const LocalTensor<T>& src0, const LocalTensor<U>& src1), src1, 0)
ASCENDSIM_VECTOR_OP(ShiftRight, kShiftRight, (typename T, typename U), BinaryRepeatParams,
                    (const LocalTensor<T>& src0, const LocalTensor<U>& src1), src1, 0)
template <typename T, RoundMode roundMode>
void Truncate(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t count, ASCENDSIM_SITE) {
    const ascendsim::Composite whole({"Truncate", site});
    Cast(dst, src, roundMode, count, site);
}
ASCENDSIM_BINARY(Prelu, kLeakyRelu)
ASCENDSIM_BINARY(AbsSub, kAbsSub)
ASCENDSIM_BINARY(FusedAbsSub, kAbsSub)
ASCENDSIM_MIXED(ExpSub, kExpSub)
ASCENDSIM_MIXED(FusedExpSub, kExpSub)
ASCENDSIM_WITH_SCALAR(Subs, kSub)
ASCENDSIM_WITH_SCALAR(Divs, kDiv)
ASCENDSIM_WITH_SCALAR(Ands, kAnd)
ASCENDSIM_WITH_SCALAR(Ors, kOr)

enum class DivAlgo : uint8_t {
    INTRINSIC,
    DIFF_COMPENSATION,
    PRECISION_1ULP_FTZ_TRUE,
    PRECISION_0ULP_FTZ_TRUE,
    PRECISION_0ULP_FTZ_FALSE,
    PRECISION_1ULP_FTZ_FALSE
};
struct DivConfig {
    DivAlgo algo = DivAlgo::INTRINSIC;
};
inline constexpr DivConfig DEFAULT_DIV_CONFIG;

constexpr uint8_t precision_of(DivAlgo algo) {
    const bool keeps_subnormals = algo >= DivAlgo::PRECISION_0ULP_FTZ_FALSE;
    const bool is_exact = algo == DivAlgo::DIFF_COMPENSATION || algo == DivAlgo::PRECISION_0ULP_FTZ_TRUE ||
                          algo == DivAlgo::PRECISION_0ULP_FTZ_FALSE;
    return (is_exact ? ascendsim::kDividesExactly : 0) | (keeps_subnormals ? ascendsim::kKeepsSubnormals : 0);
}

template <typename T, ASCENDSIM_CONFIG(DivConfig) config = DEFAULT_DIV_CONFIG>
void Div(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, const int32_t& count,
         ASCENDSIM_SITE) {
    using namespace ascendsim;
    run<T>({"Div", site}, VectorOp::kDiv, at(dst), at(src0), src1, first(count), {}, precision_of(config.algo));
}
template <typename T, bool isSetMask = true, ASCENDSIM_CONFIG(DivConfig) config = DEFAULT_DIV_CONFIG>
void Div(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, ascendsim::Mask mask,
         const uint8_t repeatTime, const BinaryRepeatParams& repeatParams, ASCENDSIM_SITE) {
    using namespace ascendsim;
    run<T>({"Div", site}, VectorOp::kDiv, at(dst), at(src0), src1, mask.over(repeatTime, isSetMask), repeatParams,
           precision_of(config.algo));
}
#else
ASCENDSIM_BINARY(Div, kDiv)
#endif

#undef ASCENDSIM_WITH_SCALAR
#undef ASCENDSIM_MIXED
#undef ASCENDSIM_BINARY
#undef ASCENDSIM_UNARY
#undef ASCENDSIM_VECTOR_OP
#undef ASCENDSIM_LIST

// Unlike elsewhere, in counter mode the count is that of each repeat.
template <typename T, bool isSetMask = true>
void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src, ascendsim::Mask mask, const uint8_t repeatTime,
          const CopyRepeatParams& p, ASCENDSIM_SITE) {
    using namespace ascendsim;
    const Call call{"Copy", site};
    if (read_register(call, Register::kMaskCounts) == 0)
        return run<T>(call, VectorOp::kCopy, at(dst), at(src), {}, mask.over(repeatTime, isSetMask), p);
    const CopyRepeatParams running_on(p.dstStride, p.srcStride, p.dstStride * DEFAULT_BLK_NUM,
                                      p.srcStride * DEFAULT_BLK_NUM);
    for (int64_t repeat = 0; repeat < repeatTime; ++repeat) {
        run<T>(call, VectorOp::kCopy, at(dst, repeat * p.dstRepeatSize * kBlockBytes),
               at(src, repeat * p.srcRepeatSize * kBlockBytes), {}, mask.over(1, isSetMask), running_on);
    }
}

#define ASCENDSIM_FILL(Name, op)                                                                         \
    template <typename T>                                                                                \
    void Name(const LocalTensor<T>& dst, const T& value, const int32_t& count, ASCENDSIM_SITE) {         \
        using namespace ascendsim;                                                                       \
        run<T>({#Name, site}, VectorOp::op, at(dst), {}, value, first(count));                           \
    }                                                                                                    \
    template <typename T, bool isSetMask = true>                                                         \
    void Name(const LocalTensor<T>& dst, const T& value, ascendsim::Mask mask, const uint8_t repeatTime, \
              const uint16_t dstBlockStride, const uint8_t dstRepeatStride, ASCENDSIM_SITE) {            \
        using namespace ascendsim;                                                                       \
        run<T>({#Name, site}, VectorOp::op, at(dst), {}, value, mask.over(repeatTime, isSetMask),        \
               UnaryRepeatParams(dstBlockStride, 1, dstRepeatStride, 8));                                \
    }
ASCENDSIM_FILL(Duplicate, kDuplicate)
ASCENDSIM_FILL(CreateVecIndex, kIndex)
#undef ASCENDSIM_FILL

#define ASCENDSIM_COMPARE(Name, Second, Params)                                                                      \
    template <typename T, typename U>                                                                                \
    void Name(const LocalTensor<U>& dst, const LocalTensor<T>& src0, const Second& src1, CMPMODE cmpMode,            \
              uint32_t count, ASCENDSIM_SITE) {                                                                      \
        using namespace ascendsim;                                                                                   \
        compare<T>({#Name, site}, at(dst), at(src0), src1, cmpMode, first(count));                                   \
    }                                                                                                                \
    template <typename T, typename U, bool isSetMask = true>                                                         \
    void Name(const LocalTensor<U>& dst, const LocalTensor<T>& src0, const Second& src1, CMPMODE cmpMode,            \
              ascendsim::Mask mask, uint8_t repeatTime, const Params& repeatParams, ASCENDSIM_SITE) {                \
        using namespace ascendsim;                                                                                   \
        compare<T>({#Name, site}, at(dst), at(src0), src1, cmpMode, mask.over(repeatTime, isSetMask), repeatParams); \
    }
ASCENDSIM_COMPARE(Compare, LocalTensor<T>, BinaryRepeatParams)
ASCENDSIM_COMPARE(Compares, T, UnaryRepeatParams)
ASCENDSIM_COMPARE(CompareScalar, T, UnaryRepeatParams)
#undef ASCENDSIM_COMPARE

// These two go through the comparison mask register.
template <typename T, bool isSetMask = true>
void Compare(const LocalTensor<T>& src0, const LocalTensor<T>& src1, CMPMODE cmpMode, ascendsim::Mask mask,
             const BinaryRepeatParams& repeatParams, ASCENDSIM_SITE) {
    using namespace ascendsim;
    run<T>({"Compare", site}, VectorOp::kCompare, as_bits({}), at(src0), src1, mask.over(1, isSetMask), repeatParams,
           static_cast<uint8_t>(cmpMode));
}
template <typename T, SELMODE selMode>
void Select(const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1, uint8_t repeatTime,
            const BinaryRepeatParams& repeatParams, ASCENDSIM_SITE) {
    using namespace ascendsim;
    if (selMode != SELMODE::VSEL_CMPMASK_SPR)
        not_implemented({"Select", site}, "a mask whose address is in the register");
    run<T>({"Select", site}, VectorOp::kSelect, at(dst), at(src0), src1, Mask(0).over(repeatTime, false), repeatParams,
           0, {as_bits({})});
}
template <typename T>
void GetCmpMask(const LocalTensor<T>& dst, ASCENDSIM_SITE) {
    ascendsim::move_compare_register({"GetCmpMask", site}, ascendsim::at(dst), false);
}
template <typename T>
void SetCmpMask(const LocalTensor<T>& src, ASCENDSIM_SITE) {
    ascendsim::move_compare_register({"SetCmpMask", site}, ascendsim::at(src), true);
}

#define ASCENDSIM_SELECT(Second)                                                                          \
    template <typename T, typename U>                                                                     \
    void Select(const LocalTensor<T>& dst, const LocalTensor<U>& selMask, const LocalTensor<T>& src0,     \
                const Second& src1, SELMODE selMode, uint32_t count, ASCENDSIM_SITE) {                    \
        using namespace ascendsim;                                                                        \
        select<T>({"Select", site}, at(dst), at(selMask), at(src0), src1, selMode, first(count));         \
    }                                                                                                     \
    template <typename T, typename U, bool isSetMask = true>                                              \
    void Select(const LocalTensor<T>& dst, const LocalTensor<U>& selMask, const LocalTensor<T>& src0,     \
                const Second& src1, SELMODE selMode, ascendsim::Mask mask, uint8_t repeatTime,            \
                const BinaryRepeatParams& repeatParams, ASCENDSIM_SITE) {                                 \
        using namespace ascendsim;                                                                        \
        select<T>({"Select", site}, at(dst), at(selMask), at(src0), src1, selMode, mask.over(repeatTime), \
                  repeatParams);                                                                          \
    }
ASCENDSIM_SELECT(LocalTensor<T>)
ASCENDSIM_SELECT(T)
#undef ASCENDSIM_SELECT

// `dst = a + b` computes at the assignment, over all of dst.
#define ASCENDSIM_OPERATOR(symbol, op)                                                                               \
    template <typename T>                                                                                            \
    ascendsim::Expression<LocalTensor<T>> operator symbol(const LocalTensor<T>& left, const LocalTensor<T>& right) { \
        return {[](const LocalTensor<T>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b) {                    \
                    op(dst, a, b, dst.GetSize());                                                                    \
                },                                                                                                   \
                left, right};                                                                                        \
    }
ASCENDSIM_OPERATOR(+, Add)
ASCENDSIM_OPERATOR(-, Sub)
ASCENDSIM_OPERATOR(*, Mul)
ASCENDSIM_OPERATOR(/, Div)
ASCENDSIM_OPERATOR(&, And)
ASCENDSIM_OPERATOR(|, Or)
#undef ASCENDSIM_OPERATOR

inline void SetMaskCount(ASCENDSIM_SITE) { set_register({"SetMaskCount", site}, ascendsim::Register::kMaskCounts, 1); }
inline void SetMaskNorm(ASCENDSIM_SITE) { set_register({"SetMaskNorm", site}, ascendsim::Register::kMaskCounts, 0); }

template <typename T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(const uint64_t maskHigh, const uint64_t maskLow, ASCENDSIM_SITE) {
    set_register({"SetVectorMask", site}, ascendsim::Register::kMaskHigh, maskHigh);
    set_register({"SetVectorMask", site}, ascendsim::Register::kMaskLow, maskLow);
}

template <typename T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(int32_t len, ASCENDSIM_SITE) {
    const auto ones = [](int32_t bits) {
        return bits >= 64 ? ~uint64_t{0} : (uint64_t{1} << (bits < 0 ? 0 : bits)) - 1;
    };
    if (mode == MaskMode::COUNTER) return SetVectorMask<T, mode>(0, len, site);
    SetVectorMask<T, mode>(ones(len - 64), ones(len), site);
}

inline void ResetMask(ASCENDSIM_SITE) { SetVectorMask<half>(~uint64_t{0}, ~uint64_t{0}, site); }

struct AscendCUtils {
    template <typename T>
    static void SetMask(int32_t len, ASCENDSIM_SITE) {
        SetVectorMask<T>(len, site);
    }
    template <typename T>
    static void SetMask(uint64_t maskHigh, uint64_t maskLow, ASCENDSIM_SITE) {
        SetVectorMask<T>(maskHigh, maskLow, site);
    }
    static void ResetMask(ASCENDSIM_SITE) { AscendC::ResetMask(site); }
    static int32_t GetC0Size() { return DEFAULT_C0_SIZE; }
    static int32_t GetC0Count(int32_t dtypeSize) { return DEFAULT_C0_SIZE / dtypeSize; }
    static void SetOverflow(uint64_t ctrlValue, ASCENDSIM_SITE) {
        SetCtrlSpr<ascendsim::kKeepsInfinityBit, ascendsim::kKeepsInfinityBit>(ctrlValue == 1 ? 1 : 0, site);
    }
};

}  // namespace AscendC
