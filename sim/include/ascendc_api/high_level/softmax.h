// SoftMax, SimpleSoftMax and SoftmaxFlashV2.
#pragma once

#include "library_tilings.h"
#include "workbench.h"

namespace AscendC {

enum class SoftmaxMode : uint8_t { SOFTMAX_NORMAL, SOFTMAX_OUTPUT_WITHOUT_BRC };

struct SoftmaxConfig {
    bool isCheckTiling = true;
    uint32_t oriSrcM = 0;
    uint32_t oriSrcK = 0;
    SoftmaxMode mode = SoftmaxMode::SOFTMAX_NORMAL;
};
inline constexpr SoftmaxConfig SOFTMAX_DEFAULT_CFG;

struct SoftMaxShapeInfo {
    uint32_t srcM = 0;
    uint32_t srcK = 0;
    uint32_t oriSrcM = 0;
    uint32_t oriSrcK = 0;
};

constexpr SoftMaxTiling SoftMaxFlashV2TilingFunc(const SoftMaxShapeInfo& shapeInfo, uint32_t, uint32_t, uint32_t,
                                                 bool = false, bool = false, bool = false, bool = false) {
    return {shapeInfo.srcM, shapeInfo.srcK, shapeInfo.srcM * shapeInfo.srcK};
}

}  // namespace AscendC

namespace ascendsim {

// The statistics have a block for each row, or with `is_compact` a value. Those without an address are not wanted.
struct Softmax {
    enum Kind : uint8_t { kWhole, kFromStatistics, kFirstStep, kNextStep };

    Kind kind;
    Address dst;
    Address src;
    Address sum = {};
    Address max = {};
    Address decay = {};
    Address old_sum = {};
    Address old_max = {};
    bool is_compact = false;
    Address own_max = {};  // Of this step's values alone.

    void run(Workbench& bench, const SoftMaxTiling& tiling, AscendC::SoftMaxShapeInfo shape,
             const AscendC::SoftmaxConfig& config) const {
        if (shape.srcM == 0 || shape.srcK == 0) shape = {tiling.srcM, tiling.srcK, tiling.srcM, tiling.srcK};
        if (config.oriSrcM != 0 && config.oriSrcK != 0) shape.oriSrcK = config.oriSrcK;
        // The vendor's compact form begins with a barrier, so its callers need none.
        if (is_compact) barrier(bench.call(), Pipe::kVector);
        const int64_t floats = floats_per_row(shape);
        const int64_t unit = is_compact ? kBlockBytes / element_bytes(src.type) : 1;
        bench.in_runs(shape.srcM, floats, unit, AscendC::MAX_REPEAT_TIMES, [&](int64_t first, int64_t count) {
            const auto rows_of = [&](const Address& all) {
                return Matrix{all, shape.srcM, shape.srcK, shape.srcK}.part(first, count);
            };
            run_rows(bench, rows_of(dst), bench.widened(rows_of(src)), shape.oriSrcK, first);
        });
    }

private:
    int64_t floats_per_row(const AscendC::SoftMaxShapeInfo& shape) const {
        const int64_t for_widening = src.type == DType::kFloat ? 0 : 2 * shape.srcK;
        const int64_t for_reductions = shape.oriSrcK > Workbench::kLanes ? 2 * Workbench::kLanes : 0;
        // Statistics take space for eight rows, even in a run of one.
        return for_widening + for_reductions + (is_compact ? 16 : 8 * 16);
    }

    Matrix statistics(const Address& all, int64_t first, int64_t count) const {
        Matrix values{all, 1, count, count};
        if (is_compact) return {values.find(0, first), 1, count, count};
        values.columns = values.stride = kBlockBytes / values.element();
        return values.part(first, count);
    }
    Matrix read(Workbench& bench, const Address& all, int64_t first, int64_t count) const {
        Matrix values = statistics(all, first, count);
        if (is_compact) return bench.widened(values);
        values.columns = 8;
        return bench.reduce_rows(VectorOp::kMax, bench.widened(values));
    }
    void write(Workbench& bench, const Address& all, int64_t first, const Matrix& vector) const {
        if (all.memory == Memory::kNone) return;
        const Matrix out = statistics(all, first, vector.columns);
        if (is_compact) return bench.store(out, vector);
        Matrix narrow = bench.take_like(vector);
        narrow.at.type = all.type;
        bench.store(narrow, vector);
        bench.store(out, bench.to_blocks(narrow));
        bench.release(narrow);
    }

    // The padding after `width` is left out of the statistics, but is computed and stored like the rest.
    void run_rows(Workbench& bench, const Matrix& out, const Matrix& x, int64_t width, int64_t first) const {
        const auto reduce_rows = [&](VectorOp op, const Matrix& values) {
            return bench.reduce_rows(op, {values.at, values.rows, width, values.stride});
        };
        const auto combine_rows = [&](VectorOp op, const Matrix& to, const Matrix& from, const Matrix& vector) {
            const Matrix free = bench.take(0, 0);
            bench.combine_rows(op, to, from, vector);
            bench.release(free);
        };
        const bool is_given = kind == kFromStatistics;
        const Matrix peak = is_given ? read(bench, max, first, x.rows) : reduce_rows(VectorOp::kMax, x);
        const Matrix faded = bench.take_like(peak);
        if (kind == kNextStep) {
            write(bench, own_max, first, peak);
            const Matrix before = read(bench, old_max, first, x.rows);
            bench.combine(VectorOp::kMax, peak, peak, before);
            bench.combine(VectorOp::kSub, faded, before, peak);
            bench.map(VectorOp::kExp, faded, faded);
        }
        const Matrix weights = bench.target_for(out);
        combine_rows(VectorOp::kSub, weights, x, peak);
        bench.map(VectorOp::kExp, weights, weights);
        const Matrix total = is_given ? read(bench, sum, first, x.rows) : reduce_rows(VectorOp::kAdd, weights);
        if (kind == kNextStep) {
            bench.combine(VectorOp::kMulAdd, total, faded, read(bench, old_sum, first, x.rows));
            write(bench, decay, first, faded);
        }
        if (kind <= kFromStatistics) combine_rows(VectorOp::kDiv, weights, weights, total);
        bench.store(out, weights);
        if (is_given) return;
        write(bench, max, first, peak);
        write(bench, sum, first, total);
    }
};

}  // namespace ascendsim

namespace AscendC {

#define ASCENDSIM_SHAPE const SoftMaxTiling &tiling, const SoftMaxShapeInfo &shape = {}, ASCENDSIM_SITE
#define ASCENDSIM_OPTIONS                                                               \
    bool isReuseSource = false, bool isBasicBlock = false, bool isDataFormatNZ = false, \
         ASCENDSIM_CONFIG(SoftmaxConfig) config = SOFTMAX_DEFAULT_CFG, typename S
#define ASCENDSIM_RUN(...)                                                                 \
    using namespace ascendsim;                                                             \
    static_assert(!isDataFormatNZ, "The simulator does not implement softmax on Nz data"); \
    Softmax{__VA_ARGS__}.run(bench, tiling, shape, config)

ASCENDSIM_WITH_SPACE(SoftMax,
                     (typename T, bool isReuseSource = false, bool isBasicBlock = false,
                      ASCENDSIM_CONFIG(SoftmaxConfig) config = SOFTMAX_DEFAULT_CFG),
                     (const LocalTensor<T>& dst, const LocalTensor<T>& src), (ASCENDSIM_SHAPE),
                     constexpr bool isDataFormatNZ = false;
                     ASCENDSIM_RUN(Softmax::kWhole, at(dst), at(src)))
ASCENDSIM_WITH_SPACE(SoftMax, (typename T, ASCENDSIM_OPTIONS),
                     (const LocalTensor<T>& dst, const LocalTensor<S>& sum, const LocalTensor<S>& max,
                      const LocalTensor<T>& src),
                     (ASCENDSIM_SHAPE), ASCENDSIM_RUN(Softmax::kWhole, at(dst), at(src), at(sum), at(max)))
ASCENDSIM_WITH_SPACE(SimpleSoftMax, (typename T, ASCENDSIM_OPTIONS),
                     (const LocalTensor<T>& dst, const LocalTensor<S>& sum, const LocalTensor<S>& max,
                      const LocalTensor<T>& src),
                     (ASCENDSIM_SHAPE), ASCENDSIM_RUN(Softmax::kFromStatistics, at(dst), at(src), at(sum), at(max)))
ASCENDSIM_WITH_SPACE(SoftmaxFlashV2, (typename T, bool isUpdate = false, ASCENDSIM_OPTIONS),
                     (const LocalTensor<T>& dst, const LocalTensor<S>& sum, const LocalTensor<S>& max,
                      const LocalTensor<T>& src, const LocalTensor<T>& expMax, const LocalTensor<S>& inSum,
                      const LocalTensor<S>& inMax),
                     (ASCENDSIM_SHAPE),
                     ASCENDSIM_RUN(isUpdate ? Softmax::kNextStep : Softmax::kFirstStep, at(dst), at(src), at(sum),
                                   at(max), at(expMax), at(inSum), at(inMax),
                                   config.mode == SoftmaxMode::SOFTMAX_OUTPUT_WITHOUT_BRC))
// This form does nothing in the normal mode.
ASCENDSIM_WITH_SPACE(SoftmaxFlashV2, (typename T, bool isUpdate = false, ASCENDSIM_OPTIONS),
                     (const LocalTensor<T>& dst, const LocalTensor<S>& outReduceMax, const LocalTensor<T>& sum,
                      const LocalTensor<T>& max, const LocalTensor<T>& src, const LocalTensor<T>& expMax,
                      const LocalTensor<T>& inSum, const LocalTensor<T>& inMax),
                     (ASCENDSIM_SHAPE), if (config.mode == SoftmaxMode::SOFTMAX_NORMAL) return;
                     ASCENDSIM_RUN(isUpdate ? Softmax::kNextStep : Softmax::kFirstStep, at(dst), at(src), at(sum),
                                   at(max), at(expMax), at(inSum), at(inMax), true, at(outReduceMax)))
#undef ASCENDSIM_RUN
#undef ASCENDSIM_OPTIONS
#undef ASCENDSIM_SHAPE

}  // namespace AscendC
