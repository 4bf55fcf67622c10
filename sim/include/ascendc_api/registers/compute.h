// The 950's register API: computing, under the present names and the earlier ones.
#pragma once

#include "pairs.h"

namespace AscendC::Reg {

enum class GatherMaskMode : uint8_t { NO_STORE_REG, STORE_REG };
enum class HistogramsBinType : uint8_t { BIN0, BIN1 };
enum class HistogramsType : uint8_t { FREQUENCY, ACCUMULATE };
enum class PairReduce : uint8_t { SUM };

struct CastTrait {
    RegLayout layoutMode = RegLayout::UNKNOWN;
    SatMode satMode = SatMode::UNKNOWN;
    MaskMergeMode mrgMode = MaskMergeMode::UNKNOWN;
    RoundMode roundMode = RoundMode::UNKNOWN;
};
inline constexpr CastTrait castTrait;

struct DivSpecificMode {
    MaskMergeMode mrgMode = MaskMergeMode::ZEROING;
    bool precisionMode = false;
    DivAlgo algo = DivAlgo::INTRINSIC;
};
struct SqrtSpecificMode {
    MaskMergeMode mrgMode = MaskMergeMode::ZEROING;
    bool precisionMode = false;
    SqrtAlgo algo = SqrtAlgo::INTRINSIC;
};
struct ExpSpecificMode {
    MaskMergeMode mrgMode = MaskMergeMode::ZEROING;
    ExpAlgo algo = ExpAlgo::INTRINSIC;
};
using LnSpecificMode = ExpSpecificMode;
using LogSpecificMode = ExpSpecificMode;

}  // namespace AscendC::Reg

namespace AscendC {

// The vendor's examples borrow these from its headers: one to widen, and one to narrow.
inline constexpr Reg::CastTrait layoutZMrgZ{Reg::RegLayout::ZERO, Reg::SatMode::UNKNOWN, Reg::MaskMergeMode::ZEROING};
inline constexpr Reg::CastTrait LayoutZMrgZRndRSatNS{Reg::RegLayout::ZERO, Reg::SatMode::NO_SAT,
                                                     Reg::MaskMergeMode::ZEROING, RoundMode::CAST_RINT};

}  // namespace AscendC

namespace ascendsim {

// What a call's `mode` says. It is a MaskMergeMode, or points to one of the structs above.
struct LaneMode {
    using Merge = AscendC::Reg::MaskMergeMode;

    constexpr LaneMode(Merge merge, uint8_t bits = 0) : merges(merge == Merge::MERGING), bits(bits) {}
    constexpr LaneMode(const AscendC::Reg::DivSpecificMode* mode)
        : LaneMode(mode->mrgMode, AscendC::precision_of(mode->algo) | (mode->precisionMode ? kDividesExactly : 0)) {}
    constexpr LaneMode(const AscendC::Reg::SqrtSpecificMode* mode)
        : LaneMode(mode->mrgMode, mode->algo == AscendC::SqrtAlgo::INTRINSIC ||
                                          mode->algo == AscendC::SqrtAlgo::PRECISION_1ULP_FTZ_TRUE
                                      ? 0
                                      : kKeepsSubnormals) {}
    constexpr LaneMode(const AscendC::Reg::ExpSpecificMode* mode)
        : LaneMode(mode->mrgMode, mode->algo == AscendC::ExpAlgo::PRECISION_1ULP_FTZ_FALSE ? kKeepsSubnormals : 0) {}

    bool merges;
    uint8_t bits;
};

template <typename Held>
constexpr DType lane_type() {
    if constexpr (std::is_same_v<Held, AscendC::Reg::MaskReg>)
        return DType::kUint8;
    else if constexpr (std::is_same_v<typename Held::ActualT, int4x2_t>)
        return DType::kInt4;
    else
        return dtype_of<typename Held::ActualT>();
}

// `second` is a register or a scalar.
template <typename Held, typename Second>
std::enable_if_t<!kIsPair<Held>> compute(const Call& call, VectorOp op, VectorRegister& dst, const Held* first,
                                         const Second& second, const VectorRegister* mask, LaneMode mode) {
    // The functions on masks are no templates, so every kernel would seem to use them.
    if constexpr (!std::is_same_v<Held, AscendC::Reg::MaskReg>) static_cast<void>(kUsesVector<Held>);
    RegisterOp lanes{op, lane_type<Held>(), &dst, first, nullptr, 0, mask, mode.merges, mode.bits};
    if constexpr (std::is_base_of_v<VectorRegister, Second>)
        lanes.src1 = &second;
    else
        lanes.scalar = bits_of(static_cast<typename Held::ActualT>(second));
    register_op(call, lanes);
}

// The result is another pair, or a mask.
template <typename Held, typename Result, typename Second>
std::enable_if_t<kIsPair<Held>> compute(const Call& call, VectorOp op, Result& dst, const Held* first,
                                        const Second& second, const VectorRegister* mask, LaneMode mode) {
    if (op == VectorOp::kIndex) not_implemented(call, "Arange into a pair of registers");
    VectorRegister masks[2];
    for (const int half : {0, 1}) {
        if (mask != nullptr) masks[half] = half_mask(call, *mask, half);
        VectorRegister* result = &masks[half];
        if constexpr (kIsPair<Result>) result = &dst.halves[half];
        compute(call, op, *result, first == nullptr ? nullptr : &first->halves[half], half_of(second, half),
                mask == nullptr ? nullptr : &masks[half], mode);
    }
    if constexpr (!kIsPair<Result>)
        register_shuffle(call, {Shuffle::kDeinterleave, DType::kUint8, {&dst}, {&masks[0], &masks[1]}});
}

// To merge, the vendor casts and then moves under the same mask, which the result's lanes may read otherwise.
template <typename To, typename From>
void cast(const Call& call, To& dst, const From& src, const VectorRegister& mask, const AscendC::Reg::CastTrait& trait,
          bool is_fused = false) {
    using namespace AscendC::Reg;
    const bool rounds = trait.roundMode <= AscendC::RoundMode::CAST_ODD;
    const RegisterCast how{lane_type<To>(),
                           lane_type<From>(),
                           static_cast<int>(trait.layoutMode),
                           rounds ? static_cast<Rounding>(trait.roundMode) : Rounding::kNone,
                           trait.satMode == SatMode::SAT,
                           is_fused};
    if (trait.mrgMode != MaskMergeMode::MERGING) return register_cast(call, dst, src, mask, how);
    To converted;
    register_cast(call, converted, src, mask, how);
    compute(call, VectorOp::kCopy, dst, &converted, converted, &mask, MaskMergeMode::MERGING);
}

}  // namespace ascendsim

namespace AscendC::Reg {

#define ASCENDSIM_UNARY(Name, op)                                                                         \
    template <typename T = DefaultType, auto mode = MaskMergeMode::ZEROING, typename U>                   \
    void Name(U& dstReg, U& srcReg, MaskReg& mask, ASCENDSIM_SITE) {                                      \
        ascendsim::compute({#Name, site}, ascendsim::VectorOp::op, dstReg, &srcReg, srcReg, &mask, mode); \
    }
#define ASCENDSIM_BINARY(Name, op)                                                                          \
    template <typename T = DefaultType, auto mode = MaskMergeMode::ZEROING, typename U>                     \
    void Name(U& dstReg, U& srcReg0, U& srcReg1, MaskReg& mask, ASCENDSIM_SITE) {                           \
        ascendsim::compute({#Name, site}, ascendsim::VectorOp::op, dstReg, &srcReg0, srcReg1, &mask, mode); \
    }
#define ASCENDSIM_WITH_SCALAR(Name, op)                                                                        \
    template <typename T = DefaultType, typename U, MaskMergeMode mode = MaskMergeMode::ZEROING, typename S>   \
    void Name(S& dstReg, S& srcReg, U scalarValue, MaskReg& mask, ASCENDSIM_SITE) {                            \
        ascendsim::compute({#Name, site}, ascendsim::VectorOp::op, dstReg, &srcReg, scalarValue, &mask, mode); \
    }
#define ASCENDSIM_SHIFT(Name, op)                                                                              \
    template <typename T = DefaultType, typename U = DefaultType, MaskMergeMode mode = MaskMergeMode::ZEROING, \
              typename S, typename V>                                                                          \
    void Name(S& dstReg, S& srcReg0, V& srcReg1, MaskReg& mask, ASCENDSIM_SITE) {                              \
        ascendsim::compute({#Name, site}, ascendsim::VectorOp::op, dstReg, &srcReg0, srcReg1, &mask, mode);    \
    }
ASCENDSIM_UNARY(Abs, kAbs)
ASCENDSIM_UNARY(Relu, kRelu)
ASCENDSIM_UNARY(Neg, kNeg)
ASCENDSIM_UNARY(Not, kNot)
ASCENDSIM_UNARY(Exp, kExp)
ASCENDSIM_UNARY(Sqrt, kSqrt)
ASCENDSIM_UNARY(Ln, kLn)
ASCENDSIM_UNARY(Log, kLn)
ASCENDSIM_UNARY(Log2, kLog2)
ASCENDSIM_UNARY(Log10, kLog10)
ASCENDSIM_BINARY(Add, kAdd)
ASCENDSIM_BINARY(Sub, kSub)
ASCENDSIM_BINARY(Mul, kMul)
ASCENDSIM_BINARY(Div, kDiv)
ASCENDSIM_BINARY(Max, kMax)
ASCENDSIM_BINARY(Min, kMin)
ASCENDSIM_BINARY(And, kAnd)
ASCENDSIM_BINARY(Or, kOr)
ASCENDSIM_BINARY(Xor, kXor)
ASCENDSIM_BINARY(Prelu, kLeakyRelu)
ASCENDSIM_BINARY(Select, kSelect)
ASCENDSIM_BINARY(MulAddDst, kMulAdd)
ASCENDSIM_BINARY(MulDstAdd, kScaleDst)
ASCENDSIM_BINARY(FusedMulDstAdd, kScaleDst)
ASCENDSIM_BINARY(AbsSub, kAbsSub)
ASCENDSIM_BINARY(FusedAbsSub, kAbsSub)
ASCENDSIM_WITH_SCALAR(Adds, kAdd)
ASCENDSIM_WITH_SCALAR(Muls, kMul)
ASCENDSIM_WITH_SCALAR(Maxs, kMax)
ASCENDSIM_WITH_SCALAR(Mins, kMin)
ASCENDSIM_WITH_SCALAR(ShiftLefts, kShiftLeft)
ASCENDSIM_WITH_SCALAR(ShiftRights, kShiftRight)
ASCENDSIM_WITH_SCALAR(LeakyRelu, kLeakyRelu)
ASCENDSIM_WITH_SCALAR(Axpy, kMulAdd)
ASCENDSIM_SHIFT(ShiftLeft, kShiftLeft)
ASCENDSIM_SHIFT(ShiftRight, kShiftRight)
#undef ASCENDSIM_UNARY
#undef ASCENDSIM_BINARY
#undef ASCENDSIM_WITH_SCALAR
#undef ASCENDSIM_SHIFT

// A subtraction carries where it does not borrow.
#define ASCENDSIM_CARRYING(Name, Chained, op)                                                                    \
    template <typename T = DefaultType, typename U>                                                              \
    void Name(MaskReg& carry, U& dstReg, U& srcReg0, U& srcReg1, MaskReg& mask, ASCENDSIM_SITE) {                \
        using namespace ascendsim;                                                                               \
        register_wide_op({#Name, site},                                                                          \
                         {VectorOp::op, lane_type<U>(), &dstReg, &carry, &srcReg0, &srcReg1, nullptr, &mask});   \
    }                                                                                                            \
    template <typename T = DefaultType, typename U>                                                              \
    void Chained(MaskReg& carry, U& dstReg, U& srcReg0, U& srcReg1, MaskReg& carrySrc, MaskReg& mask,            \
                 ASCENDSIM_SITE) {                                                                               \
        using namespace ascendsim;                                                                               \
        register_wide_op({#Chained, site},                                                                       \
                         {VectorOp::op, lane_type<U>(), &dstReg, &carry, &srcReg0, &srcReg1, &carrySrc, &mask}); \
    }
ASCENDSIM_CARRYING(Add, AddC, kAdd)
ASCENDSIM_CARRYING(Sub, SubC, kSub)
#undef ASCENDSIM_CARRYING

template <typename T = DefaultType, typename U>
void Mull(U& dstReg0, U& dstReg1, U& srcReg0, U& srcReg1, MaskReg& mask, ASCENDSIM_SITE) {
    using namespace ascendsim;
    register_wide_op({"Mull", site},
                     {VectorOp::kMul, lane_type<U>(), &dstReg0, &dstReg1, &srcReg0, &srcReg1, nullptr, &mask});
}

#define ASCENDSIM_MOVE(Name)                                                                            \
    template <typename T = DefaultType, MaskMergeMode mode = MaskMergeMode::MERGING, typename U>        \
    void Name(U& dstReg, U& srcReg, MaskReg& mask, ASCENDSIM_SITE) {                                    \
        const bool is_mask = std::is_same_v<U, MaskReg>;                                                \
        ascendsim::compute({#Name, site}, ascendsim::VectorOp::kCopy, dstReg, &srcReg, srcReg, &mask,   \
                           is_mask ? MaskMergeMode::ZEROING : mode);                                    \
    }                                                                                                   \
    template <typename T = DefaultType, typename U>                                                     \
    void Name(U& dstReg, U& srcReg, ASCENDSIM_SITE) {                                                   \
        ascendsim::compute({#Name, site}, ascendsim::VectorOp::kCopy, dstReg, &srcReg, srcReg, nullptr, \
                           MaskMergeMode::ZEROING);                                                     \
    }
ASCENDSIM_MOVE(Move)
ASCENDSIM_MOVE(Copy)
#undef ASCENDSIM_MOVE

// A mask's bits are held as 0 and 1, so to invert one is to differ from the lanes that are on.
inline void Not(MaskReg& dst, MaskReg& src, MaskReg& mask, ASCENDSIM_SITE) {
    ascendsim::compute({"Not", site}, ascendsim::VectorOp::kXor, dst, &src, mask, &mask, MaskMergeMode::ZEROING);
}

#define ASCENDSIM_COMPARE(Name)                                                                      \
    template <typename T = DefaultType, CMPMODE mode = CMPMODE::EQ, typename U, typename S>          \
    void Name(MaskReg& dst, U& srcReg, const S& other, MaskReg& mask, ASCENDSIM_SITE) {              \
        ascendsim::compute({#Name, site}, ascendsim::VectorOp::kCompare, dst, &srcReg, other, &mask, \
                           {MaskMergeMode::ZEROING, static_cast<uint8_t>(mode)});                    \
    }
ASCENDSIM_COMPARE(Compare)
ASCENDSIM_COMPARE(Compares)
ASCENDSIM_COMPARE(CompareScalar)
#undef ASCENDSIM_COMPARE

template <typename T = DefaultType, typename U, typename S>
void Duplicate(S& dstReg, U scalarValue, ASCENDSIM_SITE) {
    ascendsim::compute<S>({"Duplicate", site}, ascendsim::VectorOp::kDuplicate, dstReg, nullptr, scalarValue, nullptr,
                          MaskMergeMode::ZEROING);
}
template <typename T = DefaultType, MaskMergeMode mode = MaskMergeMode::ZEROING, typename U, typename S>
auto Duplicate(S& dstReg, U scalarValue, MaskReg& mask, ASCENDSIM_SITE) -> std::enable_if_t<!std::is_same_v<S, U>> {
    ascendsim::compute<S>({"Duplicate", site}, ascendsim::VectorOp::kDuplicate, dstReg, nullptr, scalarValue, &mask,
                          mode);
}
template <typename T = DefaultType, HighLowPart pos = HighLowPart::LOWEST, MaskMergeMode mode = MaskMergeMode::ZEROING,
          typename S>
void Duplicate(S& dstReg, S& srcReg, MaskReg& mask, ASCENDSIM_SITE) {
    using namespace ascendsim;
    S spread;
    register_shuffle({"Duplicate", site}, {pos == HighLowPart::LOWEST ? Shuffle::kSpreadFirst : Shuffle::kSpreadLast,
                                           lane_type<S>(),
                                           {mode == MaskMergeMode::MERGING ? &spread : &dstReg},
                                           {&srcReg},
                                           &mask});
    if (mode == MaskMergeMode::MERGING) Move(dstReg, spread, mask, site);
}

template <typename T = DefaultType, IndexOrder order = IndexOrder::INCREASE_ORDER, typename U, typename S>
void Arange(S& dstReg, U scalarValue, ASCENDSIM_SITE) {
    ascendsim::compute<S>({"Arange", site}, ascendsim::VectorOp::kIndex, dstReg, nullptr, scalarValue, nullptr,
                          {MaskMergeMode::ZEROING, static_cast<uint8_t>(order)});
}

template <typename T = DefaultType, typename U = DefaultType, ASCENDSIM_CONFIG(CastTrait) trait = castTrait, typename S,
          typename V>
void Cast(S& dstReg, V& srcReg, MaskReg& mask, ASCENDSIM_SITE) {
    ascendsim::cast({"Cast", site}, dstReg, srcReg, mask, trait);
}

template <typename T = DefaultType, RoundMode roundMode = RoundMode::CAST_NONE,
          MaskMergeMode mode = MaskMergeMode::ZEROING, typename S>
void Truncate(S& dstReg, S& srcReg, MaskReg& mask, ASCENDSIM_SITE) {
    ascendsim::cast({"Truncate", site}, dstReg, srcReg, mask, {RegLayout::UNKNOWN, SatMode::UNKNOWN, mode, roundMode});
}

#define ASCENDSIM_FUSED(ExpSub, MulsCast)                                                                              \
    template <typename T = DefaultType, typename U = DefaultType, RegLayout layout = RegLayout::ZERO,                  \
              MaskMergeMode mode = MaskMergeMode::ZEROING, typename S, typename V>                                     \
    void ExpSub(S& dstReg, V& srcReg0, V& srcReg1, MaskReg& mask, ASCENDSIM_SITE) {                                    \
        if constexpr (std::is_same_v<S, V>) {                                                                          \
            ascendsim::compute({#ExpSub, site}, ascendsim::VectorOp::kExpSub, dstReg, &srcReg0, srcReg1, &mask, mode); \
        } else {                                                                                                       \
            S wide[2];                                                                                                 \
            ascendsim::cast({#ExpSub, site}, wide[0], srcReg0, mask, {layout}, true);                                  \
            ascendsim::cast({#ExpSub, site}, wide[1], srcReg1, mask, {layout}, true);                                  \
            ExpSub<T, T, layout, mode>(dstReg, wide[0], wide[1], mask, site);                                          \
        }                                                                                                              \
    }                                                                                                                  \
    template <typename T0 = DefaultType, typename T1 = DefaultType, typename T2, RegLayout layout = RegLayout::ZERO,   \
              typename T3, typename T4>                                                                                \
    void MulsCast(T3& dstReg, T4& srcReg, T2 scalarValue, MaskReg& mask, ASCENDSIM_SITE) {                             \
        T4 product;                                                                                                    \
        Muls(product, srcReg, scalarValue, mask, site);                                                                \
        ascendsim::cast({#MulsCast, site}, dstReg, product, mask,                                                      \
                        {layout, SatMode::NO_SAT, MaskMergeMode::ZEROING, RoundMode::CAST_ROUND}, true);               \
    }
ASCENDSIM_FUSED(ExpSub, MulsCast)
ASCENDSIM_FUSED(FusedExpSub, FusedMulsCast)
#undef ASCENDSIM_FUSED

}  // namespace AscendC::Reg
