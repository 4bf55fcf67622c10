// The 950's register API: calls in which lanes meet.
#pragma once

#include "compute.h"

namespace ascendsim {

template <typename To, typename From>
void reduce_register(const Call& call, AscendC::ReduceType type, Reduction::Span span, To& dst, const From& src,
                     const VectorRegister& mask) {
    constexpr VectorOp kOps[] = {VectorOp::kAdd, VectorOp::kMax, VectorOp::kMin};
    register_reduce(call, {kOps[static_cast<int>(type)], lane_type<From>(), &dst, &src, nullptr, 0, &mask},
                    lane_type<To>(), span);
}

}  // namespace ascendsim

namespace AscendC::Reg {

#define ASCENDSIM_REDUCE(Name, Lead, type, span)                                                               \
    template <Lead typename T = DefaultType, typename U = DefaultType, MaskMergeMode = MaskMergeMode::ZEROING, \
              typename S, typename V>                                                                          \
    void Name(S& dstReg, const V& srcReg, const MaskReg& mask, ASCENDSIM_SITE) {                               \
        ascendsim::reduce_register({#Name, site}, type, ascendsim::Reduction::span, dstReg, srcReg, mask);     \
    }
#define ASCENDSIM_ANY_TYPE ReduceType type = ReduceType::SUM,
#define ASCENDSIM_PAIR_TYPE PairReduce = PairReduce::SUM,
ASCENDSIM_REDUCE(Reduce, ASCENDSIM_ANY_TYPE, type, kRepeat)
ASCENDSIM_REDUCE(ReduceDataBlock, ASCENDSIM_ANY_TYPE, type, kBlock)
ASCENDSIM_REDUCE(PairReduceElem, ASCENDSIM_PAIR_TYPE, ReduceType::SUM, kPair)
ASCENDSIM_REDUCE(PairReduceSum, , ReduceType::SUM, kPair)
ASCENDSIM_REDUCE(ReduceSum, , ReduceType::SUM, kRepeat)
ASCENDSIM_REDUCE(ReduceMax, , ReduceType::MAX, kRepeat)
ASCENDSIM_REDUCE(ReduceMin, , ReduceType::MIN, kRepeat)
ASCENDSIM_REDUCE(ReduceSumWithDataBlock, , ReduceType::SUM, kBlock)
ASCENDSIM_REDUCE(ReduceMaxWithDataBlock, , ReduceType::MAX, kBlock)
ASCENDSIM_REDUCE(ReduceMinWithDataBlock, , ReduceType::MIN, kBlock)
#undef ASCENDSIM_PAIR_TYPE
#undef ASCENDSIM_ANY_TYPE
#undef ASCENDSIM_REDUCE

#define ASCENDSIM_INTERLEAVE(Name, kind)                                                                    \
    template <typename T = DefaultType, typename U>                                                         \
    void Name(U& dstReg0, U& dstReg1, U& srcReg0, U& srcReg1, ASCENDSIM_SITE) {                             \
        using namespace ascendsim;                                                                          \
        const DType type = std::is_same_v<U, MaskReg> ? dtype_of<T>() : lane_type<U>();                     \
        register_shuffle({#Name, site}, {Shuffle::kind, type, {&dstReg0, &dstReg1}, {&srcReg0, &srcReg1}}); \
    }
ASCENDSIM_INTERLEAVE(Interleave, kInterleave)
ASCENDSIM_INTERLEAVE(DeInterleave, kDeinterleave)
#undef ASCENDSIM_INTERLEAVE

#define ASCENDSIM_PACK(Name, kind, Narrow)                                                                            \
    template <typename T = DefaultType, typename U = DefaultType, HighLowPart part = HighLowPart::LOWEST, typename S, \
              typename V>                                                                                             \
    void Name(S& dstReg, V& srcReg, ASCENDSIM_SITE) {                                                                 \
        using namespace ascendsim;                                                                                    \
        register_shuffle({#Name, site}, {part == HighLowPart::LOWEST ? Shuffle::kind##Low : Shuffle::kind##High,      \
                                         lane_type<Narrow>(),                                                         \
                                         {&dstReg},                                                                   \
                                         {&srcReg}});                                                                 \
    }                                                                                                                 \
    template <HighLowPart part>                                                                                       \
    void Name(MaskReg& dst, MaskReg& src, ASCENDSIM_SITE) {                                                           \
        Name<DefaultType, DefaultType, part>(dst, src, site);                                                         \
    }
ASCENDSIM_PACK(Pack, kPack, S)
ASCENDSIM_PACK(UnPack, kUnpack, V)
#undef ASCENDSIM_PACK

#define ASCENDSIM_SQUEEZE(Squeeze, Unsqueeze)                                                                 \
    template <typename T = DefaultType, GatherMaskMode store = GatherMaskMode::NO_STORE_REG, typename U>      \
    void Squeeze(U& dstReg, U& srcReg, MaskReg& mask, ASCENDSIM_SITE) {                                       \
        using namespace ascendsim;                                                                            \
        register_shuffle({#Squeeze, site},                                                                    \
                         {store == GatherMaskMode::STORE_REG ? Shuffle::kSqueezeAndCount : Shuffle::kSqueeze, \
                          lane_type<U>(),                                                                     \
                          {&dstReg},                                                                          \
                          {&srcReg},                                                                          \
                          &mask});                                                                            \
    }                                                                                                         \
    template <typename T = DefaultType, typename U>                                                           \
    void Unsqueeze(U& dstReg, MaskReg& mask, ASCENDSIM_SITE) {                                                \
        using namespace ascendsim;                                                                            \
        register_shuffle({#Unsqueeze, site}, {Shuffle::kCountBefore, lane_type<U>(), {&dstReg}, {}, &mask});  \
    }
ASCENDSIM_SQUEEZE(Squeeze, Unsqueeze)
ASCENDSIM_SQUEEZE(GatherMask, PrefixSum)
#undef ASCENDSIM_SQUEEZE

template <typename T = DefaultType, typename U = DefaultType, typename S, typename V>
void Gather(S& dstReg, S& srcReg, V& indexReg, ASCENDSIM_SITE) {
    using namespace ascendsim;
    register_shuffle({"Gather", site}, {Shuffle::kPermute, lane_type<S>(), {&dstReg}, {&srcReg, &indexReg}});
}

template <typename T = DefaultType, typename U = DefaultType, HistogramsBinType mode, HistogramsType type, typename S,
          typename V>
void Histograms(V& dstReg, S& srcReg, MaskReg& mask, ASCENDSIM_SITE) {
    ascendsim::register_histogram({"Histograms", site}, dstReg, srcReg, mask, mode == HistogramsBinType::BIN0 ? 0 : 128,
                                  type == HistogramsType::ACCUMULATE);
}

// The earlier names of the calls on masks.
#define ASCENDSIM_ALIAS(Earlier, Present) \
    template <typename... Masks>          \
    void Earlier(Masks&&... masks) {      \
        Present(masks...);                \
    }
ASCENDSIM_ALIAS(MaskNot, Not)
ASCENDSIM_ALIAS(MaskAnd, And)
ASCENDSIM_ALIAS(MaskOr, Or)
ASCENDSIM_ALIAS(MaskXor, Xor)
ASCENDSIM_ALIAS(MaskMov, Move)
ASCENDSIM_ALIAS(MaskSel, Select)
#undef ASCENDSIM_ALIAS

template <typename T>
void MaskInterleave(MaskReg& dst0, MaskReg& dst1, MaskReg& src0, MaskReg& src1, ASCENDSIM_SITE) {
    Interleave<T>(dst0, dst1, src0, src1, site);
}
template <typename T>
void MaskDeInterleave(MaskReg& dst0, MaskReg& dst1, MaskReg& src0, MaskReg& src1, ASCENDSIM_SITE) {
    DeInterleave<T>(dst0, dst1, src0, src1, site);
}

}  // namespace AscendC::Reg
