// Tiling for the Matmul object. The tiles and the split over cores are legal ones, but not the vendor's choice.
#pragma once

#include "op_runtime/plain_tilings.h"
#include "register/tilingdata_base.h"
#include "tiling/platform/platform_ascendc.h"

namespace optiling {

#define OP_RUNTIME_STRUCT(Name) \
    BEGIN_TILING_DATA_DEF(Name) OP_RUNTIME_FIELDS_##Name(TILING_DATA_FIELD_DEF) END_TILING_DATA_DEF
OP_RUNTIME_LIBRARY_TILINGS(OP_RUNTIME_STRUCT)
#undef OP_RUNTIME_STRUCT

}  // namespace optiling

namespace matmul_tiling {

enum class TPosition : uint8_t { GM, A1, A2, B1, B2, C1, C2, CO1, CO2, VECIN, VECOUT, VECCALC, LCM = VECCALC, TSCM };
enum class CubeFormat : uint8_t { ND, NZ };
enum class MatrixTraverse : uint8_t { NOSET, FIRSTM, FIRSTN };
enum class DequantType : uint8_t { SCALAR, TENSOR };
#define OP_RUNTIME_ROW(name, code, ...) DT_##name = (code),
enum class DataType : uint8_t { OP_RUNTIME_NAMED_DTYPES(OP_RUNTIME_ROW) DT_BFLOAT16 = DT_BF16 };
#undef OP_RUNTIME_ROW

struct PlatformInfo {
    platform_ascendc::SocVersion socVersion;
    uint64_t l1Size, l0CSize, ubSize, l0ASize, l0BSize;
};

class MatmulApiTiling {
public:
    MatmulApiTiling() = default;
    explicit MatmulApiTiling(const platform_ascendc::PlatformAscendC&) {}
    explicit MatmulApiTiling(const PlatformInfo&) {}

    int32_t SetAType(TPosition, CubeFormat, DataType dataType, bool = false) {
        element_ = std::max(ge::GetSizeByDataType(static_cast<ge::DataType>(dataType)), 1);
        return 0;
    }
    int32_t SetBType(TPosition, CubeFormat, DataType, bool = false) { return 0; }
    int32_t SetCType(TPosition, CubeFormat, DataType) { return 0; }
    int32_t SetBiasType(TPosition, CubeFormat, DataType) { return 0; }
    int32_t SetDequantType(DequantType) { return 0; }
    int32_t SetBufferSpace(int32_t = -1, int32_t = -1, int32_t = -1, int32_t = -1) { return 0; }
    int32_t SetBias(bool isBiasIn = false) { return set({&plan_.isBias}, {isBiasIn ? 1 : 0}); }
    int32_t EnableBias(bool isBiasIn = false) { return SetBias(isBiasIn); }
    int32_t SetTraverse(MatrixTraverse traverse) {
        return set({&plan_.iterateOrder}, {traverse == MatrixTraverse::FIRSTN ? 1 : 0});
    }
    int32_t SetShape(int32_t m, int32_t n, int32_t k) { return set({&m_, &n_, &plan_.singleCoreK}, {m, n, k}); }
    int32_t SetOrgShape(int32_t m, int32_t n, int32_t k) { return SetOrgShape(m, n, k, k); }
    int32_t SetOrgShape(int32_t m, int32_t n, int32_t ka, int32_t kb) {
        return set({&plan_.M, &plan_.N, &plan_.Ka, &plan_.Kb}, {m, n, ka, kb});
    }
    int32_t SetFixSplit(int32_t m = -1, int32_t n = -1, int32_t k = -1) {
        return set({&plan_.baseM, &plan_.baseN, &plan_.baseK}, {m, n, k});
    }

    int32_t GetBaseM() const { return plan_.baseM; }
    int32_t GetBaseN() const { return plan_.baseN; }
    int32_t GetBaseK() const { return plan_.baseK; }

    int64_t GetTiling(AscendC::tiling::TCubeTiling& tiling) {
        if (m_ <= 0) SetShape(plan_.M, plan_.N, plan_.Ka);
        if (plan_.M <= 0) SetOrgShape(m_, n_, plan_.singleCoreK);
        if (m_ <= 0 || n_ <= 0 || plan_.singleCoreK <= 0) return -1;
        split_over_cores();
        if (plan_.baseM <= 0) plan_.baseM = std::min(128, whole(plan_.singleCoreM, 16));
        if (plan_.baseN <= 0)
            plan_.baseN = std::min(32768 / plan_.baseM / 16 * 16, std::min(256, whole(plan_.singleCoreN, 16)));
        if (plan_.baseK <= 0) plan_.baseK = std::min(128 / element_, whole(plan_.singleCoreK, 32));
        plan_.stepM = plan_.stepN = plan_.stepKa = plan_.stepKb = plan_.dbL0C = 1;
        plan_.depthA1 = plan_.depthB1 = plan_.dbL0A = plan_.dbL0B = 2;
        tiling = plan_;
        return 0;
    }
    int64_t GetTiling(optiling::TCubeTiling& tiling) {
        AscendC::tiling::TCubeTiling plain;
        if (GetTiling(plain) != 0) return -1;
#define OP_RUNTIME_FIELD(Type, name) tiling.set_##name(plain.name);
        OP_RUNTIME_FIELDS_TCubeTiling(OP_RUNTIME_FIELD)
#undef OP_RUNTIME_FIELD
            return 0;
    }

protected:
    static int32_t set(std::initializer_list<int32_t*> fields, std::initializer_list<int32_t> values) {
        for (size_t i = 0; i < fields.size(); ++i) *fields.begin()[i] = values.begin()[i];
        return 0;
    }

    AscendC::tiling::TCubeTiling plan_;
    int32_t cores_ = 1;

private:
    static int32_t parts(int32_t size, int32_t unit) { return (size + unit - 1) / unit; }
    static int32_t whole(int32_t size, int32_t unit) { return parts(size, unit) * unit; }

    // Of the grids that the cores can form, the one with the least work, and then the least to load, for each.
    void split_over_cores() {
        const bool is_given = plan_.singleCoreM > 0 && plan_.singleCoreN > 0;
        std::pair<int64_t, int64_t> best(INT64_MAX, 0);
        for (int32_t rows = 1; rows <= cores_ && !is_given; ++rows) {
            const int32_t m = std::min(m_, whole(parts(m_, rows), std::max(plan_.baseM, 16)));
            const int32_t n = std::min(n_, whole(parts(n_, cores_ / rows), std::max(plan_.baseN, 32)));
            const std::pair<int64_t, int64_t> cost(int64_t{m} * n, m + n);
            if (cost >= best) continue;
            best = cost;
            set({&plan_.singleCoreM, &plan_.singleCoreN}, {m, n});
        }
        plan_.usedCoreNum = std::min(cores_, parts(m_, plan_.singleCoreM) * parts(n_, plan_.singleCoreN));
    }

    int32_t m_ = 0;
    int32_t n_ = 0;
    int32_t element_ = 2;
};

class MultiCoreMatmulTiling : public MatmulApiTiling {
public:
    using MatmulApiTiling::MatmulApiTiling;

    int32_t SetDim(int32_t dim) { return set({&cores_}, {dim}); }
    int32_t SetSingleShape(int32_t m = -1, int32_t n = -1, int32_t = -1) {
        return set({&plan_.singleCoreM, &plan_.singleCoreN}, {m, n});
    }
};

}  // namespace matmul_tiling
