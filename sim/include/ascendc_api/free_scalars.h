// On the 950, a scalar operand may stand on either side, and may be the first element of a tensor.
#pragma once

#include "vector.h"

namespace AscendC {

struct BinaryDefaultType {};
struct BinaryConfig {
    int8_t scalarTensorIndex = 1;  // Of two tensors, the one that is the scalar.
};
inline constexpr BinaryConfig DEFAULT_BINARY_CONFIG;

}  // namespace AscendC

namespace ascendsim {

// The plain forms take a tensor and then a value, so these are for a tensor in second place.
struct FreeScalar {
    template <typename Left, typename T>
    FreeScalar(const Left& left, const AscendC::LocalTensor<T>& right, int8_t scalar_index) : tensor(at(right)) {
        if constexpr (std::is_same_v<Left, AscendC::LocalTensor<T>>) {
            scalar.scalar_at = at(scalar_index == 0 ? left : right);
            tensor = at(scalar_index == 0 ? right : left);
            scalar.comes_first = scalar_index == 0;
        } else {
            scalar = static_cast<T>(left);
            scalar.comes_first = true;
        }
    }

    Address tensor;
    Source scalar;
};

}  // namespace ascendsim

namespace AscendC {

#define ASCENDSIM_WITH_SCALAR(Name, op)                                                                      \
    template <typename = BinaryDefaultType, bool isSetMask = true,                                           \
              ASCENDSIM_CONFIG(BinaryConfig) config = DEFAULT_BINARY_CONFIG, typename T, typename Left>      \
    void Name(const LocalTensor<T>& dst, const Left& src0, const LocalTensor<T>& src1, const int32_t& count, \
              ASCENDSIM_SITE) {                                                                              \
        using namespace ascendsim;                                                                           \
        const FreeScalar sources(src0, src1, config.scalarTensorIndex);                                      \
        run<T>({#Name, site}, VectorOp::op, at(dst), sources.tensor, sources.scalar, first(count));          \
    }
ASCENDSIM_WITH_SCALAR(Adds, kAdd)
ASCENDSIM_WITH_SCALAR(Subs, kSub)
ASCENDSIM_WITH_SCALAR(Muls, kMul)
ASCENDSIM_WITH_SCALAR(Divs, kDiv)
ASCENDSIM_WITH_SCALAR(Maxs, kMax)
ASCENDSIM_WITH_SCALAR(Mins, kMin)
ASCENDSIM_WITH_SCALAR(Ands, kAnd)
ASCENDSIM_WITH_SCALAR(Ors, kOr)
#undef ASCENDSIM_WITH_SCALAR

template <typename T>
void Duplicate(const LocalTensor<T>& dst, const LocalTensor<T>& src, const int32_t& count, ASCENDSIM_SITE) {
    using namespace ascendsim;
    Source scalar;
    scalar.scalar_at = at(src);
    run<T>({"Duplicate", site}, VectorOp::kDuplicate, at(dst), {}, scalar, first(count));
}

template <typename = BinaryDefaultType, typename = BinaryDefaultType, bool isSetMask = true,
          ASCENDSIM_CONFIG(BinaryConfig) config = DEFAULT_BINARY_CONFIG, typename T, typename U, typename Left>
void Compares(const LocalTensor<U>& dst, const Left& src0, const LocalTensor<T>& src1, CMPMODE cmpMode, uint32_t count,
              ASCENDSIM_SITE) {
    using namespace ascendsim;
    const FreeScalar sources(src0, src1, config.scalarTensorIndex);
    compare<T>({"Compares", site}, at(dst), sources.tensor, sources.scalar, cmpMode, first(count));
}

template <typename, typename U, ASCENDSIM_CONFIG(BinaryConfig) config, typename T, typename Left>
void Select(const LocalTensor<T>& dst, const LocalTensor<U>& selMask, const Left& src0, const LocalTensor<T>& src1,
            SELMODE selMode, uint32_t count, ASCENDSIM_SITE) {
    using namespace ascendsim;
    const FreeScalar sources(src0, src1, config.scalarTensorIndex);
    select<T>({"Select", site}, at(dst), at(selMask), sources.tensor, sources.scalar, selMode, first(count));
}

}  // namespace AscendC
