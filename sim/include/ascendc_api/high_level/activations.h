// The high-level calls that work element by element.
#pragma once

#include "workbench.h"

namespace ascendsim {

// Calls formula(result, x, spare, first) on runs of the input, in fp32.
template <bool kTakesBf16 = false, typename T, typename Formula>
void pointwise(Workbench& bench, const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<T>& src, int64_t count,
               const Formula& formula) {
    static_assert(kTakesBf16 || AscendC::SupportType<T, half, float>(), "This call takes half or float");
    bench.in_runs(whole(count, 16), sizeof(T) == 4 ? 1 : 4, 16, 1 << 14, [&](int64_t first, int64_t run) {
        const Matrix out = as_vector(dst[first], smaller(run, count - first));
        const Matrix x = bench.widened(as_vector(src[first], out.columns));
        const Matrix result = bench.target_for(out);
        formula(result, x, bench.take_like(out), first);
        bench.store(out, result);
    });
}

// Leaves 1 + exp(-slope * x).
inline void sigmoid_divisor(Workbench& bench, const Matrix& into, const Matrix& x, float slope) {
    bench.map(VectorOp::kMul, into, x, -slope);
    bench.map(VectorOp::kExp, into, into);
    bench.map(VectorOp::kAdd, into, into, 1);
}

template <typename T>
void sigmoid(Workbench& bench, const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<T>& src, int64_t count) {
    pointwise(bench, dst, src, count, [&](const Matrix& result, const Matrix& x, const Matrix& spare, int64_t) {
        sigmoid_divisor(bench, spare, x, 1);
        bench.map(VectorOp::kDuplicate, result, {}, 1);
        bench.combine(VectorOp::kDiv, result, result, spare);
    });
}

template <typename T>
void tanh(Workbench& bench, const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<T>& src, int64_t count) {
    constexpr float kSaturated = 8.8F;
    pointwise(bench, dst, src, count, [&](const Matrix& result, const Matrix& x, const Matrix& spare, int64_t) {
        bench.map(VectorOp::kMin, spare, x, kSaturated);
        bench.map(VectorOp::kMul, spare, spare, 2);
        bench.map(VectorOp::kExp, spare, spare);
        bench.map(VectorOp::kAdd, result, spare, -1);
        bench.map(VectorOp::kAdd, spare, spare, 1);
        bench.combine(VectorOp::kDiv, result, result, spare);
    });
}

// Leaves x / divisor, times `factors` if there are any.
template <typename T>
void gate(Workbench& bench, const Matrix& result, const Matrix& x, const Matrix& divisor,
          const AscendC::LocalTensor<T>* factors, int64_t first) {
    bench.combine(VectorOp::kDiv, factors == nullptr ? result : divisor, x, divisor);
    if (factors != nullptr)
        bench.combine(VectorOp::kMul, result, divisor, bench.widened(as_vector((*factors)[first], x.columns)));
}

// The form with tanh, written as x * sigmoid(...).
template <typename T>
void gelu(Workbench& bench, const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<T>& src, int64_t count,
          const AscendC::LocalTensor<T>* factors = nullptr) {
    pointwise(bench, dst, src, count, [&](const Matrix& result, const Matrix& x, const Matrix& spare, int64_t first) {
        bench.combine(VectorOp::kMul, spare, x, x);
        bench.map(VectorOp::kMul, spare, spare, 0.044715F);
        bench.map(VectorOp::kAdd, spare, spare, 1);
        bench.combine(VectorOp::kMul, spare, spare, x);
        sigmoid_divisor(bench, spare, spare, 1.5957691216057308F);
        gate(bench, result, x, spare, factors, first);
    });
}

// x * sigmoid(slope * x).
template <typename T>
void swish(Workbench& bench, const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<T>& src, float slope,
           int64_t count, const AscendC::LocalTensor<T>* factors = nullptr) {
    pointwise(bench, dst, src, count, [&](const Matrix& result, const Matrix& x, const Matrix& spare, int64_t first) {
        sigmoid_divisor(bench, spare, x, slope);
        gate(bench, result, x, spare, factors, first);
    });
}

template <typename T>
void reglu(Workbench& bench, const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<T>& src, int64_t count,
           const AscendC::LocalTensor<T>& factors) {
    pointwise<true>(
        bench, dst, src, count, [&](const Matrix& result, const Matrix& x, const Matrix& spare, int64_t first) {
            bench.map(VectorOp::kMax, spare, x, 0);
            bench.combine(VectorOp::kMul, result, spare, bench.widened(as_vector(factors[first], x.columns)));
        });
}

}  // namespace ascendsim

namespace AscendC {

#define ASCENDSIM_ACTIVATION(Name, ...)                                                                            \
    ASCENDSIM_WITH_SPACE(Name, (typename T, bool = false, bool = false),                                           \
                         (const LocalTensor<T>& dst, const LocalTensor<T>& src),                                   \
                         (const uint32_t count, ASCENDSIM_SITE), __VA_ARGS__)                                      \
    ASCENDSIM_WITH_SPACE(Name, (typename T, bool = false), (const LocalTensor<T>& dst, const LocalTensor<T>& src), \
                         (ASCENDSIM_SITE), const uint32_t count = src.GetSize();                                   \
                         __VA_ARGS__)
ASCENDSIM_ACTIVATION(Sigmoid, ascendsim::sigmoid(bench, dst, src, count))
ASCENDSIM_ACTIVATION(Tanh, ascendsim::tanh(bench, dst, src, count))
ASCENDSIM_ACTIVATION(Gelu, ascendsim::gelu(bench, dst, src, count))
ASCENDSIM_ACTIVATION(FasterGelu, ascendsim::swish(bench, dst, src, 1.702F, count))
#undef ASCENDSIM_ACTIVATION

ASCENDSIM_WITH_SPACE(SwiGLU, (typename T, bool = false),
                     (const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
                      const float& scalarValue),
                     (const uint32_t calCount, ASCENDSIM_SITE),
                     ascendsim::swish(bench, dst, src1, scalarValue, calCount, &src0))
ASCENDSIM_WITH_SPACE(SwiGLU, (typename T, bool = false),
                     (const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1,
                      const float& scalarValue),
                     (ASCENDSIM_SITE), ascendsim::swish(bench, dst, src1, scalarValue, src0.GetSize(), &src0))

#define ASCENDSIM_GATED(Name, ...)                                                                            \
    ASCENDSIM_WITH_SPACE(Name, (typename T, bool = false),                                                    \
                         (const LocalTensor<T>& dst, const LocalTensor<T>& src0, const LocalTensor<T>& src1), \
                         __VA_ARGS__)
ASCENDSIM_GATED(GeGLU, (const uint32_t calCount, ASCENDSIM_SITE), ascendsim::gelu(bench, dst, src1, calCount, &src0))
ASCENDSIM_GATED(GeGLU, (ASCENDSIM_SITE), ascendsim::gelu(bench, dst, src1, src0.GetSize(), &src0))
ASCENDSIM_GATED(ReGlu, (const uint32_t calCount, ASCENDSIM_SITE), ascendsim::reglu(bench, dst, src1, calCount, src0))
#undef ASCENDSIM_GATED

// These need no temporary space, so the source and the destination must differ.
template <typename T, bool isReuseSource = false>
void Swish(const LocalTensor<T>& dstLocal, const LocalTensor<T>& srcLocal, uint32_t dataSize, const T& scalarValue,
           ASCENDSIM_SITE) {
    if (ascendsim::on_cube()) return;
    const ascendsim::Composite whole({"Swish", site}, ascendsim::Composite::kHighLevel);
    if (ascendsim::at(dstLocal).offset == ascendsim::at(srcLocal).offset)
        ascendsim::reject({"Swish", site}, "the source is the destination");
    Muls(dstLocal, srcLocal, T(-static_cast<float>(scalarValue)), dataSize);
    PipeBarrier<PIPE_V>();
    Exp(dstLocal, dstLocal, dataSize);
    PipeBarrier<PIPE_V>();
    Adds(dstLocal, dstLocal, T(1), dataSize);
    PipeBarrier<PIPE_V>();
    Div(dstLocal, srcLocal, dstLocal, dataSize);
}
template <typename T, bool isReuseSource = false>
void Silu(const LocalTensor<T>& dstLocal, const LocalTensor<T>& srcLocal, uint32_t dataSize, ASCENDSIM_SITE) {
    const ascendsim::Composite whole({"Silu", site}, ascendsim::Composite::kHighLevel);
    Swish(dstLocal, srcLocal, dataSize, T(1), site);
}

template <typename T, bool isReuseSource = false>
void Log(const LocalTensor<T>& dstTensor, const LocalTensor<T>& srcTensor, uint32_t calCount, ASCENDSIM_SITE) {
    if (!ascendsim::on_cube()) Ln(dstTensor, srcTensor, calCount, site);
}
template <typename T, bool isReuseSource = false>
void Log(const LocalTensor<T>& dstTensor, const LocalTensor<T>& srcTensor, ASCENDSIM_SITE) {
    Log(dstTensor, srcTensor, srcTensor.GetSize(), site);
}

}  // namespace AscendC
