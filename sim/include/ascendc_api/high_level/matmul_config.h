// The types and options of the Matmul object. Most options only steer the vendor's choice of instructions.
#pragma once

#include "../tensor.h"
#include "library_tilings.h"

enum class CubeFormat : uint8_t { ND, NZ, ZN, ZZ, NN, ND_ALIGN, SCALAR, VECTOR, COLUMN_MAJOR, ROW_MAJOR = ND };
enum class LayoutMode : uint8_t { NONE, BSNGD, SBNGD, BNGS1S2, NORMAL };
enum class BatchMode : uint8_t { NONE, BATCH_LESS_THAN_L1, BATCH_LARGE_THAN_L1, SINGLE_LARGE_THAN_L1 };
enum class IterateOrder : uint8_t { ORDER_M, ORDER_N, UNDEF };
enum class ScheduleType : uint8_t { INNER_PRODUCT, OUTER_PRODUCT };
enum BatchOutMode : uint8_t { SINGLE_BATCH, MULTI_BATCH, DYNAMIC };
enum IterateMode : uint8_t {
    ITERATE_MODE_NORMAL = 1,
    ITERATE_MODE_ALL = 2,
    ITERATE_MODE_BATCH = 4,
    ITERATE_MODE_N_BATCH = 8,
    ITERATE_MODE_DEFAULT = 0xFF
};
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
    uint8_t iterateMode = ITERATE_MODE_DEFAULT;
    bool enableReuse = true, enableUBReuse = false, enableL1CacheUB = false, intraBlockPartSum = false;
    IterateOrder iterateOrder = IterateOrder::UNDEF;
    ScheduleType scheduleType = ScheduleType::INNER_PRODUCT;
    bool enableDoubleCache = false, isBiasBatch = true, enableStaticPadZeros = false, isPartialOutput = false,
         enableMixDualMaster = false, isA2B2Shared = false, isEnableChannelSplit = false, enableKdimReorderLoad = false,
         isCO1Shared = false;
    uint32_t sharedCO1BufferSize = 64 << 10;
    BatchOutMode bmmOutMode = SINGLE_BATCH;
    bool enableL1BankConflictOptimise = false, enableRelu = false;
};

struct MatmulShapeParams {
    uint32_t singleCoreM, singleCoreN, singleCoreK, basicM, basicN, basicK;
};
struct MatmulQuantParams {
    bool isPerTensor = false, hasAntiQuantOffset = false;
};
struct MatmulBatchParams {
    bool isNBatch = false;
    BatchMode batchMode = BatchMode::NONE;
    bool isBiasBatch = true;
    BatchOutMode bmmOutMode = SINGLE_BATCH;
};
struct MatmulFuncParams {
    bool intrinsicsCheck = false, enVecND2NZ = false, enableDoubleCache = false, enableL1CacheUB = false;
    uint32_t doMTE2Preload = 0;
    IterateOrder iterateOrder = IterateOrder::ORDER_M;
    ScheduleType scheduleType = ScheduleType::INNER_PRODUCT;
    bool enableReuse = true, enableUBReuse = false, isPartialOutput = false, isA2B2Shared = false,
         isEnableChannelSplit = false, enableKdimReorderLoad = false, enableL1BankConflictOptimise = false,
         enableRelu = false;
};
struct MatmulBiasParams {
    bool enableSetBias = true;
};

// These keep only the options that can change a result.
namespace ascendsim {

constexpr void configure(MatmulConfig& config, const MatmulShapeParams& shape) {
    config.singleCoreM = shape.singleCoreM;
    config.singleCoreN = shape.singleCoreN;
    config.singleCoreK = shape.singleCoreK;
    config.basicM = shape.basicM;
    config.basicN = shape.basicN;
    config.basicK = shape.basicK;
}
constexpr void configure(MatmulConfig&, const MatmulQuantParams&) {}
constexpr void configure(MatmulConfig& config, const MatmulBatchParams& batch) {
    config.isBiasBatch = batch.isBiasBatch;
}
constexpr void configure(MatmulConfig& config, const MatmulFuncParams& options) {
    config.scheduleType = options.scheduleType;
    config.isPartialOutput = options.isPartialOutput;
    config.isEnableChannelSplit = options.isEnableChannelSplit;
    config.enableRelu = options.enableRelu;
}
constexpr void configure(MatmulConfig& config, const MatmulBiasParams& bias) {
    config.enableSetBias = bias.enableSetBias;
}

}  // namespace ascendsim

constexpr MatmulConfig GetNormalConfig(bool = false, bool = false, bool = false, BatchMode = BatchMode::NONE,
                                       bool = true, IterateOrder = IterateOrder::UNDEF,
                                       ScheduleType scheduleType = ScheduleType::INNER_PRODUCT, bool = true,
                                       bool enableMixDualMaster = false, BatchOutMode = SINGLE_BATCH) {
    MatmulConfig config{true};
    config.scheduleType = scheduleType;
    config.enableMixDualMaster = enableMixDualMaster;
    return config;
}
constexpr MatmulConfig GetMDLConfig(bool = false, bool = false, uint32_t = 0, bool = false, bool = false, bool = false,
                                    bool = false, bool = true, bool = true, bool = false,
                                    bool enableMixDualMaster = false, bool = false, bool = false) {
    MatmulConfig config{false, false, true};
    config.enableMixDualMaster = enableMixDualMaster;
    return config;
}
constexpr MatmulConfig GetSpecialMDLConfig(bool = false, bool = false, uint32_t = 0, bool = false, bool = false,
                                           bool = false) {
    MatmulConfig config;
    config.doSpecialMDL = true;
    return config;
}
constexpr MatmulConfig GetIBShareNormConfig(bool = false, bool = false, bool = false, BatchMode = BatchMode::NONE,
                                            bool = false, bool = true) {
    MatmulConfig config;
    config.doIBShareNorm = true;
    return config;
}
constexpr MatmulConfig GetBasicConfig(uint32_t basicM, uint32_t basicN, uint32_t basicK, bool = false, bool = false,
                                      BatchMode = BatchMode::NONE) {
    return {false, true, false, basicM, basicN, basicK};
}
inline constexpr MatmulConfig CFG_NORM = GetNormalConfig();
inline constexpr MatmulConfig CFG_MDL = GetMDLConfig();
inline constexpr MatmulConfig CFG_IBSHARE_NORM = GetIBShareNormConfig();
inline constexpr MatmulConfig MM_CFG_BB = GetBasicConfig(128, 128, 128);

template <MatmulConfigMode configMode, typename... Params>
constexpr MatmulConfig GetMMConfig(const Params&... params) {
    constexpr MatmulConfig kModes[] = {CFG_NORM, CFG_MDL, GetSpecialMDLConfig(), CFG_IBSHARE_NORM};
    MatmulConfig config = kModes[static_cast<int>(configMode)];
    (ascendsim::configure(config, params), ...);
    return config;
}

// What the compiler is to know of a tiling. -1 leaves a field to the tiling that is passed in.
struct MatmulApiStaticTiling {
#define ASCENDSIM_FIELD(Type, name) Type name = -1;
    OP_RUNTIME_FIELDS_TCubeTiling(ASCENDSIM_FIELD)
#undef ASCENDSIM_FIELD
        MatmulConfig cfg = CFG_NORM;
};

namespace ascendsim {

constexpr MatmulApiStaticTiling static_tiling(const MatmulApiStaticTiling& tiling) { return tiling; }
constexpr MatmulApiStaticTiling static_tiling(const MatmulConfig& config) {
    const auto known = [](uint32_t size) { return size == 0 ? -1 : static_cast<int32_t>(size); };
    MatmulApiStaticTiling tiling;
    tiling.singleCoreM = known(config.singleCoreM);
    tiling.singleCoreN = known(config.singleCoreN);
    tiling.singleCoreK = known(config.singleCoreK);
    tiling.baseM = known(config.basicM);
    tiling.baseN = known(config.basicN);
    tiling.baseK = known(config.basicK);
    tiling.cfg = config;
    return tiling;
}

}  // namespace ascendsim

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
    MatmulApiStaticTiling tiling = ascendsim::static_tiling(mmCFG);
    if (tiling.baseM != -1) tiling.isBias = mmCFG.enableSetBias ? 1 : 0;
    tiling.M = tiling.singleCoreM;
    tiling.N = tiling.singleCoreN;
    tiling.Ka = tiling.Kb = tiling.singleCoreK;
    return tiling;
}

template <auto kCopyOut = nullptr, auto kCopyA = nullptr, auto kCopyB = nullptr>
struct MatmulCallBackFunc {
    static constexpr bool kIsEmpty = kCopyOut == nullptr && kCopyA == nullptr && kCopyB == nullptr;
};

}  // namespace AscendC
