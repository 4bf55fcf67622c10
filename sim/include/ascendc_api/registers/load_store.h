// The 950's register API: moves between UB and registers, under their present names and their earlier ones.
#pragma once

#include "pairs.h"

namespace AscendC::Reg {

// Each value holds a Distribution's kind, element and ratio.
#define ASCENDSIM_DIST(name, kind, element, ratio) \
    DIST_##name = ascendsim::Distribution::kind << 8 | (element) << 4 | (ratio)
// clang-format off
enum class LoadDist : uint16_t {
    ASCENDSIM_DIST(NORM, kPlain, 0, 1),            ASCENDSIM_DIST(BLK, kBlock, 1, 1),
    ASCENDSIM_DIST(BRC_B8, kOne, 1, 1),            ASCENDSIM_DIST(BRC_B16, kOne, 2, 1),
    ASCENDSIM_DIST(BRC_B32, kOne, 4, 1),           ASCENDSIM_DIST(US_B8, kTwice, 1, 2),
    ASCENDSIM_DIST(US_B16, kTwice, 2, 2),          ASCENDSIM_DIST(DS_B8, kEveryOther, 1, 1),
    ASCENDSIM_DIST(DS_B16, kEveryOther, 2, 1),     ASCENDSIM_DIST(UNPACK_B8, kWidened, 1, 2),
    ASCENDSIM_DIST(UNPACK_B16, kWidened, 2, 2),    ASCENDSIM_DIST(UNPACK_B32, kWidened, 4, 2),
    ASCENDSIM_DIST(UNPACK4_B8, kWidened, 1, 4),    ASCENDSIM_DIST(E2B_B16, kToBlocks, 2, 1),
    ASCENDSIM_DIST(E2B_B32, kToBlocks, 4, 1),      ASCENDSIM_DIST(DINTLV_B8, kAlternating, 1, 1),
    ASCENDSIM_DIST(DINTLV_B16, kAlternating, 2, 1), ASCENDSIM_DIST(DINTLV_B32, kAlternating, 4, 1),
};
enum class StoreDist : uint16_t {
    ASCENDSIM_DIST(NORM, kPlain, 0, 1),            ASCENDSIM_DIST(NORM_B8, kPlain, 1, 1),
    ASCENDSIM_DIST(NORM_B16, kPlain, 2, 1),        ASCENDSIM_DIST(NORM_B32, kPlain, 4, 1),
    ASCENDSIM_DIST(FIRST_ELEMENT_B8, kOne, 1, 1),  ASCENDSIM_DIST(FIRST_ELEMENT_B16, kOne, 2, 1),
    ASCENDSIM_DIST(FIRST_ELEMENT_B32, kOne, 4, 1), ASCENDSIM_DIST(PACK_B16, kWidened, 1, 2),
    ASCENDSIM_DIST(PACK_B32, kWidened, 2, 2),      ASCENDSIM_DIST(PACK_B64, kWidened, 4, 2),
    ASCENDSIM_DIST(PACK4_B32, kWidened, 1, 4),     ASCENDSIM_DIST(INTLV_B8, kAlternating, 1, 1),
    ASCENDSIM_DIST(INTLV_B16, kAlternating, 2, 1), ASCENDSIM_DIST(INTLV_B32, kAlternating, 4, 1),
};
// clang-format on
#undef ASCENDSIM_DIST
enum class MaskDist : int8_t { DIST_DS = -1, DIST_NORM, DIST_US, DIST_PACK };
enum class PostLiteral : uint8_t { POST_MODE_NORMAL, POST_MODE_UPDATE };
enum class DataCopyMode : uint8_t { DATA_BLOCK_COPY };

}  // namespace AscendC::Reg

namespace ascendsim {

template <typename T, typename Dist>
constexpr Distribution distribution_of(Dist dist) {
    const int code = static_cast<int>(dist);
    const int element = code >> 4 & 15;
    return {static_cast<Distribution::Kind>(code >> 8), element == 0 ? int{sizeof(T)} : element, code & 15};
}

// A pointer into UB holds an offset, as on the card.
inline int64_t offset_of(const volatile void* pointer) { return reinterpret_cast<intptr_t>(pointer); }

// Unlike a tensor, a pointer to 4-bit numbers counts their pairs.
template <typename T>
constexpr int64_t step_of(int64_t elements) {
    return elements * int64_t{sizeof(T)};
}

// Gives the address to use now.
template <AscendC::Reg::PostLiteral kMode, typename T>
int64_t advance(T*& pointer, int64_t bytes) {
    const int64_t address = offset_of(pointer);
    if (kMode == AscendC::Reg::PostLiteral::POST_MODE_NORMAL) return address + bytes;
    pointer = bit_cast<T*>(address + bytes);
    return address;
}

template <typename U>
using IfTensor = typename U::ActualT;

}  // namespace ascendsim

namespace AscendC::Reg {

#define ASCENDSIM_LOADS(Name)                                                                                         \
    template <typename T = DefaultType, LoadDist dist = LoadDist::DIST_NORM, typename U,                              \
              typename = ascendsim::IfTensor<U>>                                                                      \
    void Name(U& dstReg, T* srcAddr, AddrReg offset = {}, ASCENDSIM_SITE) {                                           \
        using namespace ascendsim;                                                                                    \
        register_load({#Name, site}, dstReg, nullptr, offset_of(srcAddr) + offset.bytes, distribution_of<T>(dist));   \
    }                                                                                                                 \
    template <typename T = DefaultType, PostLiteral postMode, LoadDist dist = LoadDist::DIST_NORM, typename U,        \
              typename = ascendsim::IfTensor<U>>                                                                      \
    void Name(U& dstReg, T*& srcAddr, int32_t postUpdateStride, ASCENDSIM_SITE) {                                     \
        using namespace ascendsim;                                                                                    \
        register_load({#Name, site}, dstReg, nullptr, advance<postMode>(srcAddr, step_of<T>(postUpdateStride)),       \
                      distribution_of<T>(dist));                                                                      \
    }                                                                                                                 \
    template <typename T = DefaultType, LoadDist dist, typename U>                                                    \
    void Name(U& dstReg0, U& dstReg1, T* srcAddr, AddrReg offset = {}, ASCENDSIM_SITE) {                              \
        using namespace ascendsim;                                                                                    \
        register_load({#Name, site}, dstReg0, &dstReg1, offset_of(srcAddr) + offset.bytes, distribution_of<T>(dist)); \
    }                                                                                                                 \
    template <typename T = DefaultType, PostLiteral postMode, LoadDist dist, typename U>                              \
    void Name(U& dstReg0, U& dstReg1, T*& srcAddr, int32_t postUpdateStride, ASCENDSIM_SITE) {                        \
        using namespace ascendsim;                                                                                    \
        register_load({#Name, site}, dstReg0, &dstReg1, advance<postMode>(srcAddr, step_of<T>(postUpdateStride)),     \
                      distribution_of<T>(dist));                                                                      \
    }                                                                                                                 \
    template <typename T = DefaultType, DataCopyMode, typename U>                                                     \
    void Name(U& dstReg, T* srcAddr, uint32_t dataBlockStride, MaskReg& mask, ASCENDSIM_SITE) {                       \
        using namespace ascendsim;                                                                                    \
        register_gather(                                                                                              \
            {#Name, site}, dstReg,                                                                                    \
            {offset_of(srcAddr), kBlockBytes, kBlockBytes, dataBlockStride * kBlockBytes, nullptr, 0, &mask});        \
    }                                                                                                                 \
    template <typename T = DefaultType, DataCopyMode dataMode, PostLiteral postMode, typename U>                      \
    void Name(U& dstReg, T*& srcAddr, uint32_t dataBlockStride, uint32_t repeatStride, MaskReg& mask,                 \
              ASCENDSIM_SITE) {                                                                                       \
        using namespace ascendsim;                                                                                    \
        Name<T, dataMode>(dstReg, bit_cast<T*>(advance<postMode>(srcAddr, repeatStride * kBlockBytes)),               \
                          dataBlockStride, mask, site);                                                               \
    }                                                                                                                 \
    template <typename T, MaskDist dist = MaskDist::DIST_NORM>                                                        \
    void Name(MaskReg& mask, T* srcAddr, AddrReg offset = {}, ASCENDSIM_SITE) {                                       \
        ascendsim::load_mask({#Name, site}, mask, ascendsim::offset_of(srcAddr) + offset.bytes,                       \
                             static_cast<int>(dist));                                                                 \
    }                                                                                                                 \
    template <typename T, PostLiteral postMode, MaskDist dist = MaskDist::DIST_NORM>                                  \
    void Name(MaskReg& mask, T*& srcAddr, int32_t offset, ASCENDSIM_SITE) {                                           \
        ascendsim::load_mask({#Name, site}, mask, ascendsim::advance<postMode>(srcAddr, offset),                      \
                             static_cast<int>(dist));                                                                 \
    }
ASCENDSIM_LOADS(LoadAlign)
ASCENDSIM_LOADS(DataCopy)
#undef ASCENDSIM_LOADS

#define ASCENDSIM_STORES(Name)                                                                                         \
    template <typename T = DefaultType, StoreDist dist = StoreDist::DIST_NORM, typename U,                             \
              typename = ascendsim::IfTensor<U>>                                                                       \
    void Name(T* dstAddr, U& srcReg, AddrReg offset, MaskReg& mask, ASCENDSIM_SITE) {                                  \
        using namespace ascendsim;                                                                                     \
        register_store({#Name, site}, offset_of(dstAddr) + offset.bytes, srcReg, nullptr, mask,                        \
                       distribution_of<T>(dist));                                                                      \
    }                                                                                                                  \
    template <typename T = DefaultType, StoreDist dist = StoreDist::DIST_NORM, typename U,                             \
              typename = ascendsim::IfTensor<U>>                                                                       \
    void Name(T* dstAddr, U& srcReg, MaskReg& mask, ASCENDSIM_SITE) {                                                  \
        Name<T, dist>(dstAddr, srcReg, AddrReg{}, mask, site);                                                         \
    }                                                                                                                  \
    template <typename T = DefaultType, PostLiteral postMode, StoreDist dist = StoreDist::DIST_NORM, typename U>       \
    void Name(T*& dstAddr, U& srcReg, int32_t postUpdateStride, MaskReg& mask, ASCENDSIM_SITE) {                       \
        using namespace ascendsim;                                                                                     \
        Name<T, dist>(bit_cast<T*>(advance<postMode>(dstAddr, step_of<T>(postUpdateStride))), srcReg, mask, site);     \
    }                                                                                                                  \
    template <typename T = DefaultType, StoreDist dist, typename U>                                                    \
    void Name(T* dstAddr, U& srcReg0, U& srcReg1, AddrReg offset, MaskReg& mask, ASCENDSIM_SITE) {                     \
        using namespace ascendsim;                                                                                     \
        register_store({#Name, site}, offset_of(dstAddr) + offset.bytes, srcReg0, &srcReg1, mask,                      \
                       distribution_of<T>(dist));                                                                      \
    }                                                                                                                  \
    template <typename T = DefaultType, StoreDist dist, typename U>                                                    \
    void Name(T* dstAddr, U& srcReg0, U& srcReg1, MaskReg& mask, ASCENDSIM_SITE) {                                     \
        Name<T, dist>(dstAddr, srcReg0, srcReg1, AddrReg{}, mask, site);                                               \
    }                                                                                                                  \
    template <typename T = DefaultType, DataCopyMode, typename U>                                                      \
    void Name(T* dstAddr, U& srcReg, uint32_t dataBlockStride, MaskReg& mask, ASCENDSIM_SITE) {                        \
        using namespace ascendsim;                                                                                     \
        register_scatter(                                                                                              \
            {#Name, site}, srcReg,                                                                                     \
            {offset_of(dstAddr), kBlockBytes, kBlockBytes, dataBlockStride * kBlockBytes, nullptr, sizeof(T), &mask}); \
    }                                                                                                                  \
    template <typename T = DefaultType, DataCopyMode dataMode, PostLiteral postMode, typename U>                       \
    void Name(T*& dstAddr, U& srcReg, uint32_t dataBlockStride, uint32_t repeatStride, MaskReg& mask,                  \
              ASCENDSIM_SITE) {                                                                                        \
        using namespace ascendsim;                                                                                     \
        Name<T, dataMode>(bit_cast<T*>(advance<postMode>(dstAddr, repeatStride * kBlockBytes)), srcReg,                \
                          dataBlockStride, mask, site);                                                                \
    }                                                                                                                  \
    template <typename T, MaskDist dist = MaskDist::DIST_NORM>                                                         \
    void Name(T* dstAddr, MaskReg& mask, AddrReg offset = {}, ASCENDSIM_SITE) {                                        \
        ascendsim::store_mask({#Name, site}, ascendsim::offset_of(dstAddr) + offset.bytes, mask,                       \
                              dist == MaskDist::DIST_NORM ? 1 : 2);                                                    \
    }                                                                                                                  \
    template <typename T, PostLiteral postMode, MaskDist dist = MaskDist::DIST_NORM>                                   \
    void Name(T*& dstAddr, MaskReg& mask, int32_t offset, ASCENDSIM_SITE) {                                            \
        Name<T, dist>(ascendsim::bit_cast<T*>(ascendsim::advance<postMode>(dstAddr, offset)), mask, AddrReg{}, site);  \
    }
ASCENDSIM_STORES(StoreAlign)
ASCENDSIM_STORES(DataCopy)
#undef ASCENDSIM_STORES

#define ASCENDSIM_UNALIGNED(Pre, Load, Store, Post)                                                                   \
    template <typename T>                                                                                             \
    void Pre(UnalignReg& ureg, T*, AddrReg = {}, ASCENDSIM_SITE) {                                                    \
        ascendsim::load_head({#Pre, site}, ureg);                                                                     \
    }                                                                                                                 \
    template <typename T = DefaultType, typename U>                                                                   \
    void Load(U& dstReg, UnalignReg& ureg, T* srcAddr, AddrReg areg = {}, uint32_t = 0, ASCENDSIM_SITE) {             \
        using namespace ascendsim;                                                                                    \
        load_unaligned({#Load, site}, dstReg, offset_of(srcAddr) + areg.bytes, sizeof(T), ureg);                      \
    }                                                                                                                 \
    template <typename T = DefaultType, PostLiteral postMode = PostLiteral::POST_MODE_UPDATE, typename U>             \
    void Load(U& dstReg, UnalignReg& ureg, T*& srcAddr, uint32_t postUpdateStride, ASCENDSIM_SITE) {                  \
        using namespace ascendsim;                                                                                    \
        Load<T>(dstReg, ureg, bit_cast<T*>(advance<postMode>(srcAddr, step_of<T>(postUpdateStride))), AddrReg{}, 0,   \
                site);                                                                                                \
    }                                                                                                                 \
    template <typename T = DefaultType, PostLiteral postMode = PostLiteral::POST_MODE_UPDATE, typename U>             \
    void Store(T*& dstAddr, U& srcReg, UnalignReg& ureg, uint32_t postUpdateStride, ASCENDSIM_SITE) {                 \
        using namespace ascendsim;                                                                                    \
        const int64_t bytes = step_of<T>(postUpdateStride);                                                           \
        store_unaligned({#Store, site}, advance<PostLiteral::POST_MODE_UPDATE>(dstAddr, bytes), srcReg, bytes, ureg); \
    }                                                                                                                 \
    template <typename T = DefaultType, PostLiteral = PostLiteral::POST_MODE_UPDATE, typename U>                      \
    void Store(T* dstAddr, U& srcReg, UnalignReg& ureg, AddrReg areg, ASCENDSIM_SITE) {                               \
        ascendsim::store_unaligned({#Store, site}, ascendsim::offset_of(dstAddr) + areg.bytes, srcReg,                \
                                   VECTOR_REG_WIDTH, ureg);                                                           \
    }                                                                                                                 \
    template <typename T = DefaultType, PostLiteral = PostLiteral::POST_MODE_UPDATE, typename U,                      \
              typename = ascendsim::IfTensor<U>>                                                                      \
    void Store(T* dstAddr, U& srcReg, UnalignReg& ureg, ASCENDSIM_SITE) {                                             \
        ascendsim::store_squeezed({#Store, site}, ascendsim::offset_of(dstAddr), srcReg, ureg);                       \
    }                                                                                                                 \
    template <typename T>                                                                                             \
    void Store(T*& dstAddr, MaskReg& mask, UnalignReg& ureg, ASCENDSIM_SITE) {                                        \
        using namespace ascendsim;                                                                                    \
        constexpr int64_t kBytes = kBlockBytes / sizeof(T);                                                           \
        VectorRegister bits;                                                                                          \
        mask_to_bits({#Store, site}, bits, mask, sizeof(T));                                                          \
        store_unaligned({#Store, site}, advance<PostLiteral::POST_MODE_UPDATE>(dstAddr, kBytes), bits, kBytes, ureg); \
    }                                                                                                                 \
    template <typename T>                                                                                             \
    void Post(T*, UnalignReg& ureg, AddrReg = {}, ASCENDSIM_SITE) {                                                   \
        ascendsim::store_tail({#Post, site}, ureg);                                                                   \
    }                                                                                                                 \
    template <typename T, PostLiteral postMode = PostLiteral::POST_MODE_UPDATE>                                       \
    void Post(T*& dstAddr, UnalignReg& ureg, int32_t postUpdateStride, ASCENDSIM_SITE) {                              \
        ascendsim::advance<postMode>(dstAddr, ascendsim::step_of<T>(postUpdateStride));                               \
        ascendsim::store_tail({#Post, site}, ureg);                                                                   \
    }
ASCENDSIM_UNALIGNED(LoadUnAlignPre, LoadUnAlign, StoreUnAlign, StoreUnAlignPost)
ASCENDSIM_UNALIGNED(DataCopyUnAlignPre, DataCopyUnAlign, DataCopyUnAlign, DataCopyUnAlignPost)
#undef ASCENDSIM_UNALIGNED

template <typename T = DefaultType, typename U>
void Load(U& dstReg, T* srcAddr, ASCENDSIM_SITE) {
    UnalignReg ureg;
    LoadUnAlignPre(ureg, srcAddr, AddrReg{}, site);
    LoadUnAlign<T>(dstReg, ureg, srcAddr, AddrReg{}, 0, site);
}

template <typename T = DefaultType, typename U>
void Store(T* dstAddr, U& srcReg, uint32_t count = VECTOR_REG_WIDTH / sizeof(T), ASCENDSIM_SITE) {
    UnalignReg ureg;
    StoreUnAlign(dstAddr, srcReg, ureg, count, site);
    StoreUnAlignPost(dstAddr, ureg, 0, site);
}

#define ASCENDSIM_SCATTERED(Gather, GatherB, Scatter)                                                                  \
    template <typename T0 = DefaultType, typename T1, typename T2 = DefaultType, typename T3, typename T4>             \
    void Gather(T3& dstReg, T1* baseAddr, T4& index, MaskReg& mask, ASCENDSIM_SITE) {                                  \
        using namespace ascendsim;                                                                                     \
        register_gather(                                                                                               \
            {#Gather, site}, dstReg,                                                                                   \
            {offset_of(baseAddr), sizeof(IfTensor<T3>), sizeof(T1), sizeof(T1), &index, sizeof(IfTensor<T4>), &mask}); \
    }                                                                                                                  \
    template <typename T = DefaultType, typename U, typename S>                                                        \
    void GatherB(U& dstReg, T* baseAddr, S& index, MaskReg& mask, ASCENDSIM_SITE) {                                    \
        using namespace ascendsim;                                                                                     \
        register_gather({#GatherB, site}, dstReg,                                                                      \
                        {offset_of(baseAddr), kBlockBytes, kBlockBytes, 1, &index, 4, &mask});                         \
    }                                                                                                                  \
    template <typename T = DefaultType, typename U = DefaultType, typename S, typename V>                              \
    void Scatter(T* baseAddr, S& srcReg, V& index, MaskReg& mask, ASCENDSIM_SITE) {                                    \
        using namespace ascendsim;                                                                                     \
        constexpr int64_t kIndex = sizeof(IfTensor<V>);                                                                \
        register_scatter(                                                                                              \
            {#Scatter, site}, srcReg,                                                                                  \
            {offset_of(baseAddr), sizeof(T) == 1 ? kIndex : sizeof(T), sizeof(T), sizeof(T), &index, kIndex, &mask});  \
    }
ASCENDSIM_SCATTERED(Gather, GatherB, Scatter)
ASCENDSIM_SCATTERED(DataCopyGather, DataCopyGatherB, DataCopyScatter)
#undef ASCENDSIM_SCATTERED

}  // namespace AscendC::Reg
