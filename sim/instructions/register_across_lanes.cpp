// The 950's register instructions in which lanes meet: shuffles, reductions and histograms.
#include <cmath>
#include <limits>

#include "arithmetic.h"
#include "vector_function.h"

namespace ascendsim {
namespace {

double cycles_of(const RegisterShuffle& shuffle) {
    const Shuffle kind = shuffle.kind;
    if (kind == Shuffle::kSqueeze || kind == Shuffle::kSqueezeAndCount) return Machine::current().chip.compact_cycles;
    if (kind == Shuffle::kCountBefore || kind == Shuffle::kPermute) return 4;
    return kind <= Shuffle::kDeinterleave ? 2 : 1;
}

void squeeze(Machine& machine, const Call& call, const RegisterShuffle& shuffle, const Bytes& to) {
    const int64_t element = size_of(shuffle.type);
    int64_t kept = 0;
    for (int64_t at = 0; at < kRepeatBytes; at += element) {
        if (!is_known(shuffle.mask, at)) {
            if (shuffle.kind == Shuffle::kSqueeze) return (to + kept).poison(kRepeatBytes - kept);
            if (machine.options.check_uninitialised) {
                machine.report("uninitialised",
                               text("lane ", at / element, " of the mask depends on memory that was never written"));
            }
        }
        if (!is_on(shuffle.mask, at)) continue;
        (to + kept).assign(bytes_in(*shuffle.src[0]) + at, element);
        kept += element;
    }
    if (shuffle.kind == Shuffle::kSqueeze) return;
    if (std::exchange(machine.core->function.squeezed_bytes, kept) >= 0)
        machine.report("parameter", "no StoreUnAlign has followed the last Squeeze with STORE_REG");
    set_register(call, Register::kSqueezedBytes, read_register(call, Register::kSqueezedBytes) + kept);
}

// Fills one lane of one of the results.
void shuffle_lane(const RegisterShuffle& shuffle, int64_t result, int64_t lane, const Bytes& to) {
    const int64_t element = size_of(shuffle.type);
    const int64_t count = kRepeatBytes / element;
    const auto source = [&](int64_t index) { return bytes_in(*shuffle.src[index / count]) + index % count * element; };
    const int64_t half = count / 2;
    switch (shuffle.kind) {
        case Shuffle::kInterleave:
            return to.assign(source(lane % 2 * count + result * half + lane / 2), element);
        case Shuffle::kDeinterleave:
            return to.assign(source(2 * lane + result), element);
        case Shuffle::kPackLow:
        case Shuffle::kPackHigh:
            if ((lane >= half) == (shuffle.kind == Shuffle::kPackHigh)) to.assign(source(lane % half * 2), element);
            return;
        case Shuffle::kUnpackLow:
        case Shuffle::kUnpackHigh: {
            const Bytes from = source(lane / 2 + (shuffle.kind == Shuffle::kUnpackHigh ? half : 0));
            const bool is_signed =
                shuffle.type == DType::kInt8 || shuffle.type == DType::kInt16 || shuffle.type == DType::kInt32;
            to.assign(from, element);
            if (lane % 2 == 1) std::memset(to.data, is_signed && from.data[element - 1] >= 0x80 ? 0xFF : 0, element);
            return;
        }
        case Shuffle::kCountBefore: {
            uint64_t before = 0;
            for (int64_t i = 0; i < lane; ++i) before += is_on(shuffle.mask, i * element) ? 1 : 0;
            std::memcpy(to.data, &before, element);
            return;
        }
        case Shuffle::kPermute: {
            uint64_t index = 0;
            std::memcpy(&index, source(count + lane).data, element);
            to.assign(source(static_cast<int64_t>(index % count)), element);
            if (!source(count + lane).defined(element)) to.mark(element, false);
            return;
        }
        default:
            if (is_on(shuffle.mask, lane * element))
                to.assign(source(shuffle.kind == Shuffle::kSpreadLast ? count - 1 : 0), element);
    }
}

// A NaN beats any number, and -0 is less than 0.
template <typename T>
bool beats(VectorOp op, T value, T best) {
    const auto real = [](T each) { return static_cast<float>(each); };
    if (std::isnan(real(best)) || std::isnan(real(value))) return !std::isnan(real(best));
    if (op == VectorOp::kMin) std::swap(value, best);
    return value > best || (value == best && std::signbit(real(best)) && !std::signbit(real(value)));
}

// Sums go as a tree. Of equal extremes the first one wins.
template <typename To, typename From>
void reduce_lanes(const RegisterOp& op, int64_t first, int64_t count, const Bytes& to, bool with_index) {
    using Bounds = std::numeric_limits<std::conditional_t<std::is_integral_v<To>, To, float>>;
    const To lowest = std::is_integral_v<To> ? Bounds::min() : -Bounds::infinity();
    const To highest = std::is_integral_v<To> ? Bounds::max() : Bounds::infinity();
    To values[kRepeatBytes / sizeof(From)];
    bool defined = true;
    int64_t best = -1;
    for (int64_t i = 0; i < count; ++i) {
        const auto at = static_cast<int64_t>((first + i) * sizeof(From));
        defined &= is_known(op.mask, at);
        values[i] = op.op == VectorOp::kAdd ? To(0) : (op.op == VectorOp::kMax ? lowest : highest);
        if (!is_on(op.mask, at)) continue;
        values[i] = static_cast<To>(bytes_in(*op.src0).get<From>(first + i));
        defined &= (bytes_in(*op.src0) + at).defined(sizeof(From));
        if (best < 0 || beats(op.op, values[i], values[best])) best = i;
    }
    for (int64_t left = count / 2; left > 0 && op.op == VectorOp::kAdd; left /= 2) {
        for (int64_t i = 0; i < left; ++i) {
            if constexpr (std::is_integral_v<To>) {
                __builtin_add_overflow(values[2 * i], values[2 * i + 1], &values[i]);
            } else {
                values[i] = values[2 * i] + values[2 * i + 1];
            }
        }
    }
    best = op.op == VectorOp::kAdd ? 0 : std::max<int64_t>(best, 0);
    std::memcpy(to.data, &values[best], sizeof(To));
    if (with_index) std::memcpy(to.data + sizeof(To), &best, sizeof(To));
    to.mark((with_index ? 2 : 1) * sizeof(To), defined);
}

}  // namespace

void register_shuffle(const Call& call, const RegisterShuffle& shuffle) {
    Machine& machine = step(call, {0, 0, cycles_of(shuffle)}, {shuffle.src[0], shuffle.src[1], shuffle.mask});
    const int64_t element = size_of(shuffle.type);
    const int64_t results = shuffle.dst[1] == nullptr ? 1 : 2;
    Lanes256 staged[2];
    if (shuffle.kind == Shuffle::kSqueeze || shuffle.kind == Shuffle::kSqueezeAndCount) {
        squeeze(machine, call, shuffle, staged[0].bytes());
    } else {
        for (int64_t result = 0; result < results; ++result) {
            for (int64_t lane = 0; lane < kRepeatBytes / element; ++lane)
                shuffle_lane(shuffle, result, lane, staged[result].bytes() + lane * element);
        }
    }
    for (int64_t result = 0; result < results; ++result) staged[result].write_to(*shuffle.dst[result]);
}

void register_reduce(const Call& call, const RegisterOp& op, DType to, Reduction::Span span) {
    const int64_t element = size_of(op.type);
    const bool widens = op.op == VectorOp::kAdd && element == 2 && (to == DType::kInt32 || to == DType::kUint32);
    const Machine& machine =
        step(call, {0, 0, Machine::current().chip.reduce_cycles * (widens ? 2 : 1)}, {op.src0, op.mask});
    const int64_t lanes = kRepeatBytes / element;
    const int64_t count = span == Reduction::kPair ? 2 : (span == Reduction::kBlock ? kBlockBytes / element : lanes);
    auto* function = visit_type(op.type, [](auto zero) { return &reduce_lanes<decltype(zero), decltype(zero)>; });
    if (widens) function = op.type == DType::kInt16 ? reduce_lanes<int32_t, int16_t> : reduce_lanes<uint32_t, uint16_t>;
    if (element == 1 || op.type == DType::kBf16 || (to != op.type && !widens)) {
        machine.fail("unsupported", text(machine.chip.name, " does not reduce ", op.type, " to ", to));
    }
    Lanes256 result;
    for (int64_t group = 0; group < lanes / count; ++group) {
        function(op, group * count, count, result.bytes() + group * size_of(to),
                 count == lanes && op.op != VectorOp::kAdd);
    }
    result.write_to(*op.dst);
}

void register_histogram(const Call& call, VectorRegister& dst, const VectorRegister& src, const VectorRegister& mask,
                        int first_bin, bool is_cumulative) {
    step(call, {0, 0, 8}, {&dst, &src, &mask});
    uint16_t counts[256] = {};
    bool defined = true;
    for (int64_t lane = 0; lane < kRepeatBytes; ++lane) {
        counts[src.data[lane]] += mask.data[lane];
        defined &= is_known(&mask, lane) && (!is_on(&mask, lane) || src.state[lane] == kDefined);
    }
    for (int bin = 1; bin < 256 && is_cumulative; ++bin) counts[bin] += counts[bin - 1];
    for (int64_t lane = 0; lane < kRepeatBytes / 2; ++lane) {
        const uint16_t sum = bytes_in(dst).get<uint16_t>(lane) + counts[first_bin + lane];
        std::memcpy(result_in(dst).data + 2 * lane, &sum, 2);
    }
    if (!defined) bytes_in(dst).mark(kRepeatBytes, false);
}

}  // namespace ascendsim
