// Casts in the 950's vector registers, where each narrow element has a place within a wide one.
#include <cmath>

#include "arithmetic.h"
#include "vector_function.h"

namespace ascendsim {
namespace {

constexpr unsigned kFloat4Sign = 8;

// There is no infinity or NaN, so the one saturates and the other becomes zero.
template <int kMantissa>
uint8_t to_float4(float value, Rounding rounding) {
    if (std::isnan(value)) return 0;
    const bool is_negative = std::signbit(value);
    const float size = std::fabs(value);
    unsigned code = kFloat4Sign - 1;
    while (Float4Pair<kMantissa>::decode(code) > size) --code;
    const float below = Float4Pair<kMantissa>::decode(code);
    if (size > below && code + 1 < kFloat4Sign) {
        const float middle = (below + Float4Pair<kMantissa>::decode(code + 1)) / 2;
        const bool is_nearest = rounding == Rounding::kNearestEven || rounding == Rounding::kNearestAway;
        const bool tie_goes_up = rounding == Rounding::kNearestAway || code % 2 == 1;
        if (is_nearest ? size > middle || (size == middle && tie_goes_up)
                       : rounding == (is_negative ? Rounding::kDown : Rounding::kUp))
            ++code;
    }
    return code | (is_negative ? kFloat4Sign : 0);
}

template <int kMantissa>
void cast_float4(const VectorInstruction& instruction, const LaneArrays& lanes) {
    const auto rounding = static_cast<Rounding>(instruction.mode & kRoundingBits);
    for (int64_t i = 0; i < lanes.count; ++i) {
        if (instruction.dst.at.type == DType::kBf16) {
            static_cast<Bf16*>(lanes.dst)[i] =
                Float4Pair<kMantissa>::decode(static_cast<const uint8_t*>(lanes.src0)[i]);
        } else {
            static_cast<uint8_t*>(lanes.dst)[i] =
                to_float4<kMantissa>(static_cast<const Bf16*>(lanes.src0)[i], rounding);
        }
    }
}

// Only registers convert fp4.
LaneFunction find_float4_cast(const RegisterCast& cast) {
    const bool rounds = cast.rounding != Rounding::kNone && cast.rounding != Rounding::kOdd;
    if (cast.to != DType::kBf16 && !(cast.from == DType::kBf16 && rounds)) return nullptr;
    const DType other = cast.to == DType::kBf16 ? cast.from : cast.to;
    return other == DType::kE2m1 ? cast_float4<1> : (other == DType::kE1m2 ? cast_float4<2> : nullptr);
}

// Also fills in the instruction that the function takes.
LaneFunction find_function(Machine& machine, const RegisterCast& cast, VectorInstruction& instruction) {
    instruction.dst.at.type = cast.to;
    instruction.src0.at.type = cast.from;
    instruction.mode = static_cast<uint8_t>(cast.rounding);
    if (const LaneFunction function = find_float4_cast(cast)) return function;
    // A conversion that is exact has no use for the trait's rounding.
    const bool may_be_exact = size_of(cast.to) > size_of(cast.from) || is_integer(cast.from);
    if (may_be_exact && find_cast(instruction, machine.chip.traits) == nullptr) instruction.mode = 0;
    const LaneFunction function = find_cast(instruction, machine.chip.traits);
    if (function == nullptr) {
        machine.fail("unsupported",
                     text(machine.chip.name, " has no cast from ", cast.from, " to ", cast.to, " with this roundMode"));
    }
    Core& core = *machine.core;
    const bool is_global = core.control_bit(kOverridesSatModeBit);
    if (is_global ? core.control_bit(kWrapsIntegersBit) : !cast.saturates) instruction.mode |= kWrapsIntegers;
    if (is_global ? !core.control_bit(kKeepsInfinityBit) : cast.saturates) instruction.mode |= kSaturatesFloats;
    return function;
}

// One side of a cast. It goes in units of one element, or of two where the other side or this one has nibbles.
struct Side {
    Side(DType type, int64_t per_unit)
        : has_nibbles(is_nibble(type)), dense_bytes(per_unit * size_of(type)), bytes(has_nibbles ? 1 : dense_bytes) {}

    // In a dense array, a nibble takes a byte.
    void spread(const Bytes& dense, const Bytes& held) const {
        if (!has_nibbles) return dense.assign(held, bytes);
        dense.data[0] = *held.data & 0xFU;
        dense.data[1] = *held.data >> 4U;
    }
    void pack(const Bytes& held, const Bytes& dense) const {
        held.assign(dense, bytes);
        if (has_nibbles) *held.data = (dense.data[0] & 0xFU) | dense.data[1] << 4U;
    }

    bool has_nibbles;
    int64_t dense_bytes;
    int64_t bytes;
};

double cycles_of(const RegisterCast& cast) {
    if (cast.is_fused) return 0;
    const bool is_quick = !is_integer(cast.to) && !is_integer(cast.from) && size_of(cast.to) + size_of(cast.from) == 6;
    return (is_quick ? 1 : 2) * kDualIssue;
}

}  // namespace

void register_cast(const Call& call, VectorRegister& dst, const VectorRegister& src, const VectorRegister& mask,
                   const RegisterCast& cast) {
    Machine& machine = step(call, {0, 0, cycles_of(cast)}, {&src, &mask});
    if (cast.to == DType::kOpaque || cast.from == DType::kOpaque) not_implemented(call, "a register Cast of hifloat8");
    VectorInstruction instruction{VectorOp::kCast, {}, {}};
    const LaneFunction function = find_function(machine, cast, instruction);

    const int64_t per_unit = is_nibble(cast.to) || is_nibble(cast.from) ? 2 : 1;
    const Side to(cast.to, per_unit);
    const Side from(cast.from, per_unit);
    const int64_t wide = std::max(to.bytes, from.bytes);
    const int64_t places = wide / std::min(to.bytes, from.bytes);
    if (places > 1) require_range(call, "the trait's layoutMode", cast.position, 0, places - 1);
    const auto start_of = [&](const Side& side, int64_t unit) {
        return unit * wide + (side.bytes < wide ? cast.position * side.bytes : 0);
    };

    const int64_t units = kRepeatBytes / wide;
    Lanes256 dense;
    Lanes256 converted;
    Lanes256 result;
    for (int64_t unit = 0; unit < units; ++unit)
        from.spread(dense.bytes() + unit * from.dense_bytes, bytes_in(src) + start_of(from, unit));
    function(instruction, {converted.data, dense.data, nullptr, nullptr, units * per_unit, 0});
    for (int64_t unit = 0; unit < units; ++unit) {
        const int64_t source = start_of(from, unit);
        const Bytes target = result.bytes() + start_of(to, unit);
        const bool on = is_on(&mask, source);
        if (on) to.pack(target, converted.bytes() + unit * to.dense_bytes);
        target.mark(to.bytes, is_known(&mask, source) && (!on || (bytes_in(src) + source).defined(from.bytes)));
    }
    result.write_to(dst);
}

}  // namespace ascendsim
