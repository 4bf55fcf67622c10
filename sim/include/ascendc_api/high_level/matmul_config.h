// The types and options of the Matmul object. The options steer the vendor's choice of instructions, and change no
// result.
#pragma once

#include "../tensor.h"
#include "library_tilings.h"

enum class CubeFormat : uint8_t { ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR };
enum class LayoutMode : uint8_t { NONE, BSNGD, SBNGD, BNGS1S2, NORMAL };
enum class BatchMode : uint8_t { NONE, BATCH_LESS_THAN_L1, BATCH_LARGE_THAN_L1, SINGLE_LARGE_THAN_L1 };
enum class IterateOrder : uint8_t { ORDER_M, ORDER_N, UNDEF };
enum class ScheduleType : uint8_t { INNER_PRODUCT, OUTER_PRODUCT };
enum class MatmulConfigMode : uint8_t { CONFIG_NORM, CONFIG_MDL, CONFIG_SPECIALMDL, CONFIG_IBSHARE };

struct MatmulConfig {
    bool doNorm = false, doBasicBlock = false, doMultiDataLoad = false;
    uint32_t basicM = 0, basicN = 0, basicK = 0;
    bool intrinsicsCheck = false, isNBatch = false, enVecND2NZ = false, doSpecialBasicBlock = false;
    uint32_t doMTE2Preload = 0, singleCoreM = 0, singleCoreN = 0, singleCoreK = 0, stepM = 0, stepN = 0, baseMN = 0,
             singleCoreMN = 0;
    bool enUnitFlag = true, isPerTensor = false, hasAntiQuantOffset = false, doIBShareNorm = false,
         doSpecialMDL = false, enableInit = true;
    BatchMode batchMode = BatchMode::NONE;
    bool enableEnd = true, enableGetTensorC = true, enableSetOrgShape = true, enableSetBias = true,
         enableSetTail = true, enableQuantVector = true, enableSetDefineData = true;
    uint8_t iterateMode = 0xFF;
    bool enableReuse = true, enableUBReuse = false, enableL1CacheUB = false, intraBlockPartSum = false;
    IterateOrder iterateOrder = IterateOrder::UNDEF;
    ScheduleType scheduleType = ScheduleType::INNER_PRODUCT;
    bool enableDoubleCache = false, isBiasBatch = true, enableStaticPadZeros = false;
};

struct MatmulShapeParams {
    uint32_t singleCoreM, singleCoreN, singleCoreK, basicM, basicN, basicK;
};

template <typename... Options>
constexpr MatmulConfig GetNormalConfig(Options...) {
    return {true};
}
template <typename... Options>
constexpr MatmulConfig GetMDLConfig(Options...) {
    return {false, false, true};
}
template <typename... Options>
constexpr MatmulConfig GetBasicConfig(uint32_t basicM, uint32_t basicN, uint32_t basicK, Options...) {
    return {false, true, false, basicM, basicN, basicK};
}
template <MatmulConfigMode configMode>
constexpr MatmulConfig GetMMConfig(const MatmulShapeParams& shape) {
    MatmulConfig config{configMode == MatmulConfigMode::CONFIG_NORM,
                        false,
                        configMode == MatmulConfigMode::CONFIG_MDL,
                        shape.basicM,
                        shape.basicN,
                        shape.basicK};
    config.singleCoreM = shape.singleCoreM;
    config.singleCoreN = shape.singleCoreN;
    config.singleCoreK = shape.singleCoreK;
    return config;
}
inline constexpr MatmulConfig CFG_NORM = GetNormalConfig();
inline constexpr MatmulConfig CFG_MDL = GetMDLConfig();

// What the compiler is to know of a tiling. -1 leaves a field to the tiling that is passed in.
struct MatmulApiStaticTiling {
#define ASCENDSIM_FIELD(Type, name) Type name = -1;
    OP_RUNTIME_FIELDS_TCubeTiling(ASCENDSIM_FIELD)
#undef ASCENDSIM_FIELD
        MatmulConfig cfg = CFG_NORM;
};

namespace AscendC {

using ::CubeFormat;

template <TPosition POSITION, CubeFormat FORMAT, typename TYPE, bool ISTRANS = false,
          LayoutMode LAYOUT = LayoutMode::NONE, bool IBSHARE = false>
struct MatmulType {
    static constexpr TPosition pos = POSITION;
    static constexpr CubeFormat format = FORMAT;
    static constexpr bool isTrans = ISTRANS;
    static constexpr LayoutMode layout = LAYOUT;
    static constexpr bool ibShare = IBSHARE;
    using T = TYPE;
};

template <typename A, typename B, typename C, typename Bias>
constexpr MatmulApiStaticTiling GetMatmulApiTiling(const MatmulConfig& mmCFG, int32_t = 0) {
    const auto known = [](uint32_t size) { return size == 0 ? -1 : static_cast<int32_t>(size); };
    MatmulApiStaticTiling tiling;
    tiling.singleCoreM = known(mmCFG.singleCoreM);
    tiling.singleCoreN = known(mmCFG.singleCoreN);
    tiling.singleCoreK = known(mmCFG.singleCoreK);
    tiling.baseM = known(mmCFG.basicM);
    tiling.baseN = known(mmCFG.basicN);
    tiling.baseK = known(mmCFG.basicK);
    tiling.cfg = mmCFG;
    return tiling;
}

}  // namespace AscendC
