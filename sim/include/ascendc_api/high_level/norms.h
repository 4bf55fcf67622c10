// RmsNorm and LayerNorm.
#pragma once

#include "library_tilings.h"
#include "workbench.h"

namespace ascendsim {

// It fits in the least temporary space that the vendor's RmsNorm asks for, where rows have 64 values or more.
struct Norm {
    Matrix dst;  // With the padding of its rows, which is written too.
    Address src;
    int64_t columns;
    float epsilon;
    Address gamma;
    bool centres = false;
    // Each may be absent.
    Address beta = {};
    Address mean = {};
    Address variance = {};
    Address reciprocal_deviation = {};

    void run(Workbench& bench) const {
        const int64_t spare = dst.stride > Workbench::kLanes ? dst.stride : Workbench::kLanes;
        const int64_t floats = (src.type == DType::kFloat ? 0 : dst.stride) + 8 + spare;
        bench.in_runs(dst.rows, floats, 1, AscendC::MAX_REPEAT_TIMES,
                      [&](int64_t first, int64_t count) { run_rows(bench, first, count); });
    }

private:
    void run_rows(Workbench& bench, int64_t first, int64_t count) const {
        const Matrix out = dst.part(first, count);
        Matrix x = bench.widened(Matrix{src, dst.rows, dst.columns, dst.stride}.part(first, count));
        const Matrix result = src.type == DType::kFloat ? out : x;
        const Matrix sums = bench.take(1, count);
        const Matrix spare = bench.take_like(x);  // All later steps take turns in it.
        const auto keep = [&](const Address& all, const Matrix& values) {
            if (all.memory != Memory::kNone)
                bench.store_anywhere({Matrix{all, 1, 0, 0}.find(0, first), 1, count, count}, values);
        };
        const auto average = [&](const Matrix& values, const Address& kept) {
            bench.reduce_rows(VectorOp::kAdd, sums, {values.at, count, columns, values.stride}, spare);
            bench.map(VectorOp::kMul, sums, sums, 1.0F / static_cast<float>(columns));
            bench.release(spare);
            keep(kept, sums);
        };
        const auto apply_weights = [&](VectorOp op, const Address& weights) {
            bench.release(spare);
            if (weights.memory != Memory::kNone)
                bench.combine(op, result, result, bench.widened({weights, 1, dst.columns, dst.stride}));
        };
        if (centres) {
            average(x, mean);
            bench.combine_rows(VectorOp::kSub, result, x, sums);
            x = result;
        }
        bench.combine(VectorOp::kMul, spare, x, x);
        average(spare, variance);
        bench.map(VectorOp::kAdd, sums, sums, epsilon);
        bench.map(VectorOp::kSqrt, sums, sums);
        const Matrix ones = bench.take_like(sums);
        bench.map(VectorOp::kDuplicate, ones, {}, 1);
        bench.combine(VectorOp::kDiv, sums, ones, sums);
        bench.release(spare);
        keep(reciprocal_deviation, sums);
        bench.combine_rows(VectorOp::kMul, result, x, sums);
        apply_weights(VectorOp::kMul, gamma);
        apply_weights(VectorOp::kAdd, beta);
        bench.store(out, result);
    }
};

template <typename T, typename Tiling>
Norm tiled_norm(const AscendC::LocalTensor<T>& dst, const AscendC::LocalTensor<T>& src,
                const AscendC::LocalTensor<T>& gamma, T epsilon, const Tiling& tiling) {
    static_assert(AscendC::SupportType<T, half, float>(), "This call takes half or float");
    const Matrix rows = as_matrix(dst, int64_t{tiling.bLength} * tiling.sLength, tiling.hLength, tiling.hLength);
    return {rows, at(src), tiling.originalHLength, static_cast<float>(epsilon), at(gamma)};
}

}  // namespace ascendsim

namespace AscendC {

struct LayerNormConfig {
    bool isNoBeta = false;
    bool isNoGamma = false;
    bool isOnlyOutput = false;
    bool isOutputRstd = true;
};
inline constexpr LayerNormConfig LNCFG_NORM{};

struct LayerNormPara {
    uint32_t aLength;
    uint32_t rLength;
    uint32_t rLengthWithPadding;
};

ASCENDSIM_WITH_SPACE(RmsNorm, (typename T, bool isBasicBlock = false),
                     (const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<T>& gamma),
                     (const T epsilon, const RmsNormTiling& tiling, ASCENDSIM_SITE),
                     ascendsim::tiled_norm(dst, src, gamma, epsilon, tiling).run(bench))

ASCENDSIM_WITH_SPACE(LayerNorm, (typename T, bool isReuseSource = false),
                     (const LocalTensor<T>& dst, const LocalTensor<T>& mean, const LocalTensor<T>& variance,
                      const LocalTensor<T>& src, const LocalTensor<T>& gamma, const LocalTensor<T>& beta),
                     (const T epsilon, const LayerNormTiling& tiling, ASCENDSIM_SITE), {
                         ascendsim::Norm norm = ascendsim::tiled_norm(dst, src, gamma, epsilon, tiling);
                         norm.centres = true;
                         norm.beta = ascendsim::at(beta);
                         norm.mean = ascendsim::at(mean);
                         norm.variance = ascendsim::at(variance);
                         norm.run(bench);
                     })

ASCENDSIM_WITH_SPACE(
    LayerNorm,
    (typename U, typename T, bool isReuseSource = false, ASCENDSIM_CONFIG(LayerNormConfig) config = LNCFG_NORM),
    (const LocalTensor<T>& dst, const LocalTensor<float>& mean, const LocalTensor<float>& rstd,
     const LocalTensor<T>& src, const LocalTensor<U>& gamma, const LocalTensor<U>& beta, const float epsilon),
    (const LayerNormPara& para, const LayerNormSeparateTiling&, ASCENDSIM_SITE), {
        using namespace ascendsim;
        const auto unless = [](bool is_absent, const Address& address) { return is_absent ? Address{} : address; };
        const int64_t stride = whole(para.rLength, kBlockBytes / sizeof(T));
        const Norm norm{as_matrix(dst, para.aLength, para.rLength, stride),
                        at(src),
                        para.rLength,
                        epsilon,
                        unless(config.isNoGamma, at(gamma)),
                        true,
                        unless(config.isNoBeta, at(beta)),
                        unless(config.isOnlyOutput, at(mean)),
                        unless(config.isOnlyOutput || config.isOutputRstd, at(rstd)),
                        unless(config.isOnlyOutput || !config.isOutputRstd, at(rstd))};
        norm.run(bench);
    })

}  // namespace AscendC
