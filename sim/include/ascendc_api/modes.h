// Calls that set a core's lasting state, apart from the vector mask.
#pragma once

#include "tensor.h"

namespace ascendsim {

template <typename T>
void set_atomic(const Call& call, AtomicOp op) {
    static_assert(AscendC::SupportType<T, int8_t, int16_t, int32_t, half, bfloat16_t, float>(),
                  "No atomic write has this type");
    if (op != AtomicOp::kNone) set_register(call, Register::kAtomicOp, static_cast<uint64_t>(op));
    set_register(call, Register::kAtomicType, static_cast<uint64_t>(dtype_of<T>()));
}

constexpr uint64_t bit_field(int first, int last) { return ~uint64_t{0} >> (63 - last + first) << first; }

inline void set_control(const Call& call, uint64_t field, uint64_t bits) {
    const uint64_t others = read_register(call, Register::kControlFlips) & ~field;
    set_register(call, Register::kControlFlips, others | ((bits ^ kUsualControl) & field));
}

}  // namespace ascendsim

namespace AscendC {

#define ASCENDSIM_ATOMIC(Name, op)                                        \
    template <typename T>                                                 \
    void Name(ASCENDSIM_SITE) {                                           \
        ascendsim::set_atomic<T>({#Name, site}, ascendsim::AtomicOp::op); \
    }
ASCENDSIM_ATOMIC(SetAtomicType, kNone)
ASCENDSIM_ATOMIC(SetAtomicAdd, kAdd)
ASCENDSIM_ATOMIC(SetAtomicMax, kMax)
ASCENDSIM_ATOMIC(SetAtomicMin, kMin)
#undef ASCENDSIM_ATOMIC

inline void SetAtomicNone(ASCENDSIM_SITE) { set_register({"SetAtomicNone", site}, ascendsim::Register::kAtomicOp, 0); }
inline void DisableDmaAtomic(ASCENDSIM_SITE) { SetAtomicNone(site); }

enum class HF32Mode : uint8_t { ENABLE, DISABLE };
enum class HF32TransMode : uint8_t { NEAREST_ZERO, NEAREST_EVEN };

inline void SetHF32Mode(bool hf32Mode, ASCENDSIM_SITE) {
    set_register({"SetHF32Mode", site}, ascendsim::Register::kHf32, hf32Mode ? 1 : 0);
}
inline void SetHF32TransMode(bool hf32TransMode, ASCENDSIM_SITE) {
    set_register({"SetHF32TransMode", site}, ascendsim::Register::kHf32Rounding, hf32TransMode ? 1 : 0);
}
inline void SetHF32Mode(HF32Mode mode, ASCENDSIM_SITE) { SetHF32Mode(mode == HF32Mode::ENABLE, site); }
inline void SetHF32TransMode(HF32TransMode mode, ASCENDSIM_SITE) {
    SetHF32TransMode(mode == HF32TransMode::NEAREST_ZERO, site);
}

inline void SetDeqScale(half scale, ASCENDSIM_SITE) {
    set_register({"SetDeqScale", site}, ascendsim::Register::kDeqScale, ascendsim::bits_of(scale));
}

template <typename T, TPosition pos = TPosition::MAX>
void SetPadValue(T paddingValue, ASCENDSIM_SITE) {
    set_register({"SetPadValue", site}, ascendsim::Register::kPadValue, ascendsim::bits_of(paddingValue));
}

inline void SetFixpipePreQuantFlag(uint64_t config, ASCENDSIM_SITE) {
    set_register({"SetFixpipePreQuantFlag", site}, ascendsim::Register::kFixpipeScale, config);
}

template <typename T, bool setRelu = false>
void SetFixPipeConfig(const LocalTensor<T>& preData, bool isUnitFlag = false, ASCENDSIM_SITE) {
    if (setRelu) ascendsim::not_implemented({"SetFixPipeConfig", site}, "a tensor of ReLU slopes");
    set_register({"SetFixPipeConfig", site}, ascendsim::Register::kFixpipeScales, ascendsim::at(preData).offset);
    if (isUnitFlag) ascendsim::clear_unit_flags({"SetFixPipeConfig", site});
}
template <typename T>
void SetFixPipeConfig([[maybe_unused]] const LocalTensor<T>& reluPre, const LocalTensor<T>& quantPre,
                      bool isUnitFlag = false, ASCENDSIM_SITE) {
    SetFixPipeConfig(quantPre, isUnitFlag, site);
}

template <int8_t startBit, int8_t endBit>
void SetCtrlSpr(int64_t value, ASCENDSIM_SITE) {
    using namespace ascendsim;
    set_control({"SetCtrlSpr", site}, bit_field(startBit, endBit), static_cast<uint64_t>(value) << startBit);
}
template <int8_t startBit, int8_t endBit>
void ResetCtrlSpr(ASCENDSIM_SITE) {
    using namespace ascendsim;
    set_control({"ResetCtrlSpr", site}, bit_field(startBit, endBit), uint64_t{1} << kOverridesSatModeBit);
}
template <int8_t startBit, int8_t endBit>
int64_t GetCtrlSpr(ASCENDSIM_SITE) {
    using namespace ascendsim;
    const uint64_t control = read_register({"GetCtrlSpr", site}, Register::kControlFlips) ^ kUsualControl;
    return static_cast<int64_t>((control & bit_field(startBit, endBit)) >> startBit);
}

#if __NPU_ARCH__ == 2201
enum class SaturationMode : uint8_t { FLOAT, CAST };

template <SaturationMode mode>
void SetSaturationFlag(bool enableSat, ASCENDSIM_SITE) {
    constexpr int8_t kBit = mode == SaturationMode::FLOAT ? ascendsim::kKeepsInfinityBit : ascendsim::kWrapsIntegersBit;
    SetCtrlSpr<kBit, kBit>(enableSat ? 0 : 1, site);
}
template <SaturationMode mode>
bool GetSaturationFlag(ASCENDSIM_SITE) {
    constexpr int8_t kBit = mode == SaturationMode::FLOAT ? ascendsim::kKeepsInfinityBit : ascendsim::kWrapsIntegersBit;
    return GetCtrlSpr<kBit, kBit>(site) == 0;
}
#else
enum class DataCopyMVType : uint8_t { UB_TO_OUT, OUT_TO_UB };

struct LoopModeParams {
    uint32_t loop1Size = 0;
    uint32_t loop2Size = 0;
    uint64_t loop1SrcStride = 0;
    uint64_t loop1DstStride = 0;
    uint64_t loop2SrcStride = 0;
    uint64_t loop2DstStride = 0;
};

inline void SetLoopModePara(const LoopModeParams& p, DataCopyMVType type, ASCENDSIM_SITE) {
    using namespace ascendsim;
    const Call call{"SetLoopModePara", site};
    const bool inward = type == DataCopyMVType::OUT_TO_UB;
    if ((inward ? p.loop1DstStride | p.loop2DstStride : p.loop1SrcStride | p.loop2SrcStride) % kBlockBytes != 0)
        reject(call, "a stride in UB is no multiple of 32 bytes");
    const auto step = [](uint64_t stride) { return static_cast<int64_t>(stride); };
    set_copy_loops(call, inward ? Register::kLoopIn : Register::kLoopOut,
                   {{p.loop1Size, p.loop2Size},
                    {step(p.loop1DstStride), step(p.loop2DstStride)},
                    {step(p.loop1SrcStride), step(p.loop2SrcStride)}});
}
inline void ResetLoopModePara(DataCopyMVType type, ASCENDSIM_SITE) { SetLoopModePara({1, 1}, type, site); }

enum class SpecialPurposeReg : uint8_t { AR };

template <SpecialPurposeReg>
void ClearSpr(ASCENDSIM_SITE) {
    set_register({"ClearSpr", site}, ascendsim::Register::kSqueezedBytes, 0);
}
template <SpecialPurposeReg>
int64_t GetSpr(ASCENDSIM_SITE) {
    ascendsim::drain({"GetSpr", site}, ascendsim::Pipe::kVector);
    return static_cast<int64_t>(read_register({"GetSpr", site}, ascendsim::Register::kSqueezedBytes));
}
#endif

}  // namespace AscendC
