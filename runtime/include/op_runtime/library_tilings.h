// The fields of the high-level API's tiling structs, for the host's and the kernel's forms of each.
#pragma once

// clang-format off
#define OP_RUNTIME_FIELDS_TCubeTiling(FIELD) \
    FIELD(int32_t, usedCoreNum) FIELD(int32_t, M) FIELD(int32_t, N) FIELD(int32_t, Ka) FIELD(int32_t, Kb) \
    FIELD(int32_t, singleCoreM) FIELD(int32_t, singleCoreN) FIELD(int32_t, singleCoreK) FIELD(int32_t, baseM) \
    FIELD(int32_t, baseN) FIELD(int32_t, baseK) FIELD(int32_t, depthA1) FIELD(int32_t, depthB1) FIELD(int32_t, stepM) \
    FIELD(int32_t, stepN) FIELD(int32_t, isBias) FIELD(int32_t, transLength) FIELD(int32_t, iterateOrder) \
    FIELD(int32_t, shareMode) FIELD(int32_t, shareL1Size) FIELD(int32_t, shareL0CSize) FIELD(int32_t, shareUbSize) \
    FIELD(int32_t, batchM) FIELD(int32_t, batchN) FIELD(int32_t, singleBatchM) FIELD(int32_t, singleBatchN) \
    FIELD(int32_t, stepKa) FIELD(int32_t, stepKb) FIELD(int32_t, depthAL1CacheUB) FIELD(int32_t, depthBL1CacheUB) \
    FIELD(int32_t, dbL0A) FIELD(int32_t, dbL0B) FIELD(int32_t, dbL0C) FIELD(int32_t, ALayoutInfoB) \
    FIELD(int32_t, ALayoutInfoS) FIELD(int32_t, ALayoutInfoN) FIELD(int32_t, ALayoutInfoG) \
    FIELD(int32_t, ALayoutInfoD) FIELD(int32_t, BLayoutInfoB) FIELD(int32_t, BLayoutInfoS) \
    FIELD(int32_t, BLayoutInfoN) FIELD(int32_t, BLayoutInfoG) FIELD(int32_t, BLayoutInfoD) \
    FIELD(int32_t, CLayoutInfoB) FIELD(int32_t, CLayoutInfoS1) FIELD(int32_t, CLayoutInfoN) \
    FIELD(int32_t, CLayoutInfoG) FIELD(int32_t, CLayoutInfoS2) FIELD(int32_t, BatchNum) FIELD(int32_t, mxTypePara)

#define OP_RUNTIME_FIELDS_SoftMaxTiling(FIELD) \
    FIELD(uint32_t, srcM) FIELD(uint32_t, srcK) FIELD(uint32_t, srcSize) FIELD(uint32_t, outMaxM) \
    FIELD(uint32_t, outMaxK) FIELD(uint32_t, outMaxSize) FIELD(uint32_t, splitM) FIELD(uint32_t, splitK) \
    FIELD(uint32_t, splitSize) FIELD(uint32_t, reduceM) FIELD(uint32_t, reduceK) FIELD(uint32_t, reduceSize) \
    FIELD(uint32_t, rangeM) FIELD(uint32_t, tailM) FIELD(uint32_t, tailSplitSize) FIELD(uint32_t, tailReduceSize)

#define OP_RUNTIME_FIELDS_RmsNormTiling(FIELD) \
    FIELD(uint32_t, bLength) FIELD(uint32_t, sLength) FIELD(uint32_t, hLength) FIELD(uint32_t, originalHLength) \
    FIELD(float, reciprocalOfHLength) FIELD(uint32_t, mainBshLength) FIELD(uint32_t, mainBsLength) \
    FIELD(uint32_t, mainBsLengthAlign) FIELD(uint32_t, loopRound) FIELD(uint32_t, inputTailPos) \
    FIELD(uint32_t, tailBshLength) FIELD(uint32_t, tailBsLength)

#define OP_RUNTIME_FIELDS_LayerNormTiling(FIELD) \
    FIELD(uint32_t, bLength) FIELD(uint32_t, sLength) FIELD(uint32_t, hLength) FIELD(uint32_t, originalHLength) \
    FIELD(uint32_t, inputXSize) FIELD(uint32_t, meanVarSize) FIELD(uint32_t, numberOfTmpBuf) \
    FIELD(uint32_t, meanTmpTensorPos) FIELD(uint32_t, meanTmpTensorSize) FIELD(uint32_t, varianceTmpTensorPos) \
    FIELD(uint32_t, varianceTmpTensorSize) FIELD(uint32_t, tmpBufSize) FIELD(uint32_t, oneTmpSize) \
    FIELD(uint32_t, firstTmpStartPos) FIELD(uint32_t, secondTmpStartPos) FIELD(uint32_t, thirdTmpStartPos) \
    FIELD(uint32_t, loopRound) FIELD(uint32_t, inputRoundSize) FIELD(uint32_t, inputTailSize) \
    FIELD(uint32_t, inputTailPos) FIELD(uint32_t, meanVarRoundSize) FIELD(uint32_t, meanVarTailSize) \
    FIELD(uint32_t, meanVarTailPos) FIELD(uint32_t, bshCurLength) FIELD(uint32_t, bsCurLength) \
    FIELD(float, lastDimValueBack)

#define OP_RUNTIME_FIELDS_ConfusionTransposeTiling(FIELD) \
    FIELD(uint32_t, param0) FIELD(uint32_t, param1) FIELD(uint32_t, param2) FIELD(uint32_t, param3) \
    FIELD(uint32_t, param4) FIELD(uint32_t, param5) FIELD(uint32_t, param6) FIELD(uint32_t, param7) \
    FIELD(uint32_t, param8) FIELD(uint32_t, param9) FIELD(uint32_t, param10) FIELD(uint32_t, param11) \
    FIELD(uint32_t, param12) FIELD(uint32_t, param13) FIELD(uint32_t, param14) FIELD(uint32_t, param15) \
    FIELD(uint32_t, param16) FIELD(uint32_t, param17)

#define OP_RUNTIME_FIELDS_LayerNormSeparateTiling(FIELD) \
    FIELD(uint32_t, aLength) FIELD(uint32_t, rLength) FIELD(uint32_t, halfAddRepeatTimes) \
    FIELD(uint32_t, rHeadLength) FIELD(float, k2Rec) FIELD(float, k2RRec) FIELD(uint32_t, inputXSize) \
    FIELD(uint32_t, meanVarSize) FIELD(uint32_t, numberOfTmpBuf) FIELD(uint32_t, varianceTmpTensorPos) \
    FIELD(uint32_t, varianceTmpTensorSize) FIELD(uint32_t, tmpBufSize) FIELD(uint32_t, oneTmpSize) \
    FIELD(uint32_t, firstTmpStartPos) FIELD(uint32_t, secondTmpStartPos) FIELD(uint32_t, thirdTmpStartPos) \
    FIELD(uint32_t, loopRound) FIELD(uint32_t, inputRoundSize) FIELD(uint32_t, inputTailSize) \
    FIELD(uint32_t, inputTailPos) FIELD(uint32_t, meanVarRoundSize) FIELD(uint32_t, meanVarTailSize) \
    FIELD(uint32_t, meanVarTailPos) FIELD(uint32_t, arCurLength) FIELD(uint32_t, aCurLength) FIELD(float, rValueBack)

#define OP_RUNTIME_LIBRARY_TILINGS(STRUCT) \
    STRUCT(TCubeTiling) STRUCT(SoftMaxTiling) STRUCT(RmsNormTiling) STRUCT(LayerNormTiling) \
    STRUCT(ConfusionTransposeTiling) STRUCT(LayerNormSeparateTiling)
// clang-format on
