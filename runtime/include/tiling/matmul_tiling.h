// Tiling for the Matmul object. The tiles and the split over cores are legal ones, but not the vendor's choice.
#pragma once

#include <algorithm>
#include <tuple>

#include "op_runtime/host_tilings.h"
#include "tiling/platform/platform_ascendc.h"

namespace matmul_tiling {

enum class TPosition : uint8_t {
    GM,
    A1,
    A2,
    B1,
    B2,
    C1,
    C2,
    CO1,
    CO2,
    VECIN,
    VECOUT,
    VECCALC,
    SPM,
    TSCM,
    LCM = VECCALC
};
enum class CubeFormat : uint8_t { ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR, COLUMN_MAJOR, ROW_MAJOR = ND };
enum class MatrixTraverse : uint8_t { NOSET, FIRSTM, FIRSTN };
enum class MatrixMadType : uint8_t { NORMAL, HF32 };
enum class DequantType : uint8_t { SCALAR, TENSOR };
enum class ScheduleType : uint8_t { INNER_PRODUCT, OUTER_PRODUCT };
#define OP_RUNTIME_ROW(name, code, ...) DT_##name = (code),
enum class DataType : uint8_t { OP_RUNTIME_NAMED_DTYPES(OP_RUNTIME_ROW) DT_BFLOAT16 = DT_BF16 };
#undef OP_RUNTIME_ROW

struct PlatformInfo {
    platform_ascendc::SocVersion socVersion;
    uint64_t l1Size, l0CSize, ubSize, l0ASize, l0BSize;
};

struct MatmulConfigParams {
    MatmulConfigParams(int32_t type = 1, bool cachesUb = false, ScheduleType schedule = ScheduleType::INNER_PRODUCT,
                       MatrixTraverse order = MatrixTraverse::NOSET, bool convertsInUb = false)
        : mmConfigType(type),
          enableL1CacheUB(cachesUb),
          scheduleType(schedule),
          traverse(order),
          enVecND2NZ(convertsInUb) {}
    int32_t mmConfigType;
    bool enableL1CacheUB;
    ScheduleType scheduleType;
    MatrixTraverse traverse;
    bool enVecND2NZ;
};

class MatmulApiTilingBase {
public:
    MatmulApiTilingBase() = default;
    explicit MatmulApiTilingBase(const platform_ascendc::PlatformAscendC& platform) {
        platform.GetCoreMemSize(platform_ascendc::CoreMemType::L0_C, l0c_bytes_);
    }
    explicit MatmulApiTilingBase(const PlatformInfo& platform) : l0c_bytes_(platform.l0CSize) {}

    int32_t SetAType(TPosition, CubeFormat, DataType dataType, bool isTrans = false) {
        const int32_t bytes = ge::GetSizeByDataType(static_cast<ge::DataType>(dataType));
        block_ = dataType == DataType::DT_INT4 ? 64 : 32 / std::max(bytes, 1);
        m_.runs_along_rows = isTrans;
        return 0;
    }
    int32_t SetBType(TPosition, CubeFormat, DataType, bool isTrans = false) {
        n_.runs_along_rows = !isTrans;
        return 0;
    }
    int32_t SetCType(TPosition, CubeFormat, DataType) { return 0; }
    int32_t SetBiasType(TPosition, CubeFormat, DataType) { return 0; }
    int32_t SetDequantType(DequantType) { return 0; }
    int32_t SetMadType(MatrixMadType) { return 0; }
    int32_t SetDoubleBuffer(bool, bool, bool, bool, bool = true, bool = true) { return 0; }
    int32_t SetBufferSpace(int32_t = -1, int32_t l0CSize = -1, int32_t = -1, int32_t = -1) {
        if (l0CSize != -1) l0c_bytes_ = std::min<uint64_t>(l0c_bytes_, l0CSize);
        return 0;
    }
    int32_t SetBias(bool isBiasIn = false) { return set({&plan_.isBias}, {isBiasIn ? 1 : 0}); }
    int32_t EnableBias(bool isBiasIn = false) { return SetBias(isBiasIn); }
    int32_t SetTraverse(MatrixTraverse traverse) {
        return set({&plan_.iterateOrder}, {traverse == MatrixTraverse::FIRSTN ? 1 : 0});
    }
    void SetMatmulConfigParams(const MatmulConfigParams& params) {
        if (params.traverse != MatrixTraverse::NOSET) SetTraverse(params.traverse);
    }
    template <typename... Options>
    void SetMatmulConfigParams(int32_t mmConfigType = 1, Options... options) {
        SetMatmulConfigParams(MatmulConfigParams(mmConfigType, options...));
    }
    int32_t SetShape(int32_t m, int32_t n, int32_t k) { return set({&m_.size, &n_.size, &k_.size}, {m, n, k}); }
    int32_t SetOrgShape(int32_t m, int32_t n, int32_t k) { return SetOrgShape(m, n, k, k); }
    int32_t SetOrgShape(int32_t m, int32_t n, int32_t ka, int32_t kb) {
        return set({&plan_.M, &plan_.N, &plan_.Ka, &plan_.Kb}, {m, n, ka, kb});
    }
    int32_t SetFixSplit(int32_t m = -1, int32_t n = -1, int32_t k = -1) {
        if (!is_tile_side(m) || !is_tile_side(n)) return -1;
        return set({&m_.base, &n_.base, &k_.base}, {m, n, k});
    }
    int32_t SetALayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d) {
        return set(
            {&plan_.ALayoutInfoB, &plan_.ALayoutInfoS, &plan_.ALayoutInfoN, &plan_.ALayoutInfoG, &plan_.ALayoutInfoD},
            {b, s, n, g, d});
    }
    int32_t SetBLayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d) {
        return set(
            {&plan_.BLayoutInfoB, &plan_.BLayoutInfoS, &plan_.BLayoutInfoN, &plan_.BLayoutInfoG, &plan_.BLayoutInfoD},
            {b, s, n, g, d});
    }
    int32_t SetCLayout(int32_t b, int32_t s, int32_t n, int32_t g, int32_t d) {
        return set(
            {&plan_.CLayoutInfoB, &plan_.CLayoutInfoS1, &plan_.CLayoutInfoN, &plan_.CLayoutInfoG, &plan_.CLayoutInfoS2},
            {b, s, n, g, d});
    }
    int32_t SetBatchInfoForNormal(int32_t batchA, int32_t batchB, int32_t m, int32_t n, int32_t k) {
        SetALayout(batchA, m, 1, 1, k);
        SetBLayout(batchB, n, 1, 1, k);
        return SetCLayout(std::max(batchA, batchB), m, 1, 1, n);
    }
    int32_t SetBatchNum(int32_t batch) { return set({&plan_.BatchNum}, {batch}); }

    int32_t GetBaseM() const { return plan_.baseM; }
    int32_t GetBaseN() const { return plan_.baseN; }
    int32_t GetBaseK() const { return plan_.baseK; }

    template <typename Tiling>
    int64_t GetTiling(Tiling& tiling) {
        if (m_.size <= 0) SetShape(plan_.M, plan_.N, plan_.Ka);
        if (plan_.M <= 0) SetOrgShape(m_.size, n_.size, k_.size);
        if (m_.size <= 0 || n_.size <= 0 || k_.size <= 0 || cores_ <= 0) return -1;
        split_over_cores();
        if (!choose_tile()) return -1;
        op_runtime::hand_over(tiling, plan_);
        return 0;
    }

protected:
    // What the caller has asked of M, N or K. -1 leaves the choice to us.
    struct Axis {
        int32_t size = -1;
        int32_t single = -1;
        int32_t base = -1;
        int32_t unit = -1;
        bool runs_along_rows = false;  // In memory, so that a core's share must be whole blocks.
    };

    static int32_t set(std::initializer_list<int32_t*> fields, std::initializer_list<int32_t> values) {
        for (size_t i = 0; i < fields.size(); ++i) *fields.begin()[i] = values.begin()[i];
        return 0;
    }
    static int32_t parts(int32_t size, int32_t unit) { return (size - 1) / unit + 1; }

    AscendC::tiling::TCubeTiling plan_;
    Axis m_, n_, k_;
    int32_t cores_ = 1;
    bool splits_k_ = false;

private:
    static constexpr int32_t kUsualRows = 128;
    static constexpr int32_t kUsualColumns = 256;
    static constexpr int32_t kL0Blocks = 2048;

    static bool is_tile_side(int32_t side) { return side == -1 || (side > 0 && side % 16 == 0); }
    static int32_t whole(int32_t size, int32_t unit) { return parts(size, unit) * unit; }
    int32_t unit_of(const Axis& axis) const { return axis.runs_along_rows ? std::max(block_, 16) : 16; }
    int32_t share(const Axis& axis, int32_t cores) const {
        if (axis.single > 0) return axis.single;
        const int32_t unit = axis.unit > 0 ? axis.unit : std::max(axis.base, unit_of(axis));
        return std::min(axis.size, whole(parts(axis.size, cores), unit));
    }

    // Of the grids that the cores can form: the least work for each, then the least to load tile by tile. The last
    // two rules break ties as the vendor's tutorials expect.
    void split_over_cores() {
        const int32_t tile_m = m_.base > 0 ? m_.base : kUsualRows;
        const int32_t tile_n = n_.base > 0 ? n_.base : kUsualColumns;
        auto best = std::make_tuple(INT64_MAX, INT64_MAX, 0, 0);
        for (int32_t rows = 1; rows <= cores_; ++rows) {
            const int32_t m = share(m_, rows);
            const int32_t n = share(n_, cores_ / rows);
            const auto cost =
                std::make_tuple(int64_t{m} * n, int64_t{m} * parts(n, tile_n) + int64_t{n} * parts(m, tile_m),
                                parts(m_.size, m) * tile_m + parts(n_.size, n) * tile_n, m);
            if (cost >= best) continue;
            best = cost;
            set({&plan_.singleCoreM, &plan_.singleCoreN}, {m, n});
        }
        const int64_t grid = int64_t{parts(m_.size, plan_.singleCoreM)} * parts(n_.size, plan_.singleCoreN);
        plan_.usedCoreNum = static_cast<int32_t>(std::min<int64_t>(cores_, grid));
        k_.runs_along_rows = true;
        plan_.singleCoreK = share(k_, splits_k_ ? cores_ / plan_.usedCoreNum : 1);
        if (splits_k_) plan_.usedCoreNum = std::min(cores_, plan_.usedCoreNum * parts(k_.size, plan_.singleCoreK));
    }

    bool choose_tile() {
        const auto sums = static_cast<int32_t>(l0c_bytes_ / 4);
        const auto side = [&](const Axis& axis, int32_t single, int32_t usual, int32_t other) {
            const int32_t unit = unit_of(axis);
            return axis.base > 0 ? axis.base : std::min({usual, whole(single, unit), sums / other / unit * unit});
        };
        plan_.baseM = side(m_, plan_.singleCoreM, kUsualRows, std::max(n_.base, unit_of(n_)));
        if (plan_.baseM == 0) return false;
        plan_.baseN = side(n_, plan_.singleCoreN, kUsualColumns, plan_.baseM);
        if (plan_.baseN == 0) return false;
        const int32_t deepest = kL0Blocks / std::max(plan_.baseM, plan_.baseN) * block_;
        const int32_t unit = unit_of(k_);
        plan_.baseK =
            k_.base > 0 ? k_.base : std::min(std::max(deepest / 2 / unit, 1) * unit, whole(plan_.singleCoreK, unit));
        plan_.stepM = plan_.stepN = plan_.stepKa = plan_.stepKb = plan_.dbL0C = 1;
        plan_.depthA1 = plan_.depthB1 = 2;
        plan_.dbL0A = plan_.dbL0B = 2 * plan_.baseK <= deepest ? 2 : 1;
        return int64_t{plan_.baseM} * plan_.baseN <= sums && plan_.baseK <= deepest;
    }

    uint64_t l0c_bytes_ = 128 << 10;
    int32_t block_ = 16;  // In elements.
};

class MatmulApiTiling : public MatmulApiTilingBase {
public:
    using MatmulApiTilingBase::MatmulApiTilingBase;
};

class BatchMatmulTiling : public MatmulApiTilingBase {
public:
    using MatmulApiTilingBase::MatmulApiTilingBase;
};

class MultiCoreMatmulTiling : public MatmulApiTilingBase {
public:
    using MatmulApiTilingBase::MatmulApiTilingBase;

    int32_t SetDim(int32_t dim) { return set({&cores_}, {dim}); }
    int32_t SetSingleShape(int32_t m = -1, int32_t n = -1, int32_t k = -1) {
        return set({&m_.single, &n_.single, &k_.single}, {m, n, k});
    }
    int32_t SetAlignSplit(int32_t alignM, int32_t alignN, int32_t alignK) {
        return set({&m_.unit, &n_.unit, &k_.unit}, {alignM, alignN, alignK});
    }
    void EnableMultiCoreSplitK(bool flag) { splits_k_ = flag; }
    void SetSplitK(bool flag) { splits_k_ = flag; }

    int32_t GetSingleShape(int32_t& shapeM, int32_t& shapeN, int32_t& shapeK) const {
        return set({&shapeM, &shapeN, &shapeK}, {plan_.singleCoreM, plan_.singleCoreN, plan_.singleCoreK});
    }
    int32_t GetCoreNum(int32_t& dim, int32_t& mDim, int32_t& nDim) const {
        if (plan_.usedCoreNum == 0) return -1;
        return set({&dim, &mDim, &nDim},
                   {plan_.usedCoreNum, parts(m_.size, plan_.singleCoreM), parts(n_.size, plan_.singleCoreN)});
    }
};

}  // namespace matmul_tiling
