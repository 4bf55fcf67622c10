// Sums, maxima and minima of each pair, block or repeat, or of everything.
#include <bitset>
#include <cmath>
#include <limits>

#include "vector_unit.h"

namespace ascendsim {
namespace {

constexpr int64_t kMaxLanes = kRepeatBytes / 2;

// One repeat of the source. Lanes outside the mask hold the operation's neutral value.
struct Repeat {
    std::array<float, kMaxLanes> values;
    std::bitset<kMaxLanes> active;
    std::bitset<kMaxLanes> undefined;
};

struct Result {
    float value = 0;
    uint32_t lane = 0;
    bool any_active = false;
    bool defined = true;
};

float neutral_value(VectorOp op) {
    constexpr float kInfinity = std::numeric_limits<float>::infinity();
    if (op == VectorOp::kAdd) return 0;
    return op == VectorOp::kMax ? -kInfinity : kInfinity;
}

Repeat load(Machine& machine, const VectorOperand& src, int64_t index, const std::vector<Run>& runs, VectorOp op) {
    Repeat repeat;
    repeat.values.fill(neutral_value(op));
    const int64_t element = src.element;
    const auto take = [&](int64_t offset, int64_t at, int64_t count) {
        const Bytes piece = machine.read(src.place, offset, count);
        for (int64_t i = 0; i < count / element; ++i) {
            const int64_t lane = at / element + i;
            repeat.values[lane] = element == 2 ? static_cast<float>(piece.get<Half>(i)) : piece.get<float>(i);
            repeat.active[lane] = true;
            repeat.undefined[lane] = !(piece + i * element).defined(element);
        }
    };
    for (const Run& run : runs) src.for_each_piece(index, run.begin * element, run.end * element, take);
    return repeat;
}

// Neighbours are added in pairs, level by level, and each sum is rounded to the operand's type.
float sum_as_tree(float* values, int64_t count, bool is_half) {
    for (; count > 1; count /= 2) {
        for (int64_t i = 0; i < count / 2; ++i) {
            const float sum = values[2 * i] + values[2 * i + 1];
            values[i] = is_half ? static_cast<float>(Half(sum)) : sum;
        }
    }
    return values[0];
}

// Of equal extremes the first one wins, and a NaN beats any number.
bool beats(float value, const Result& best, VectorOp op) {
    const bool better = std::isnan(value) || (op == VectorOp::kMax ? value > best.value : value < best.value);
    return !best.any_active || (better && !std::isnan(best.value));
}

Result reduce_lanes(Repeat& repeat, int64_t first, int64_t count, VectorOp op, bool is_half) {
    Result result{neutral_value(op)};
    for (int64_t lane = first; lane < first + count; ++lane) {
        if (!repeat.active[lane]) continue;
        const float value = repeat.values[lane];
        if (beats(value, result, op)) {
            result.value = value;
            result.lane = lane;
        }
        result.any_active = true;
        result.defined &= !repeat.undefined[lane];
    }
    if (op == VectorOp::kAdd) result.value = sum_as_tree(&repeat.values[first], count, is_half);
    return result;
}

void accumulate(Result& total, const Result& part, int64_t first_lane, VectorOp op, bool is_half) {
    if (!part.any_active) return;
    if (op == VectorOp::kAdd) {
        total.value = is_half ? static_cast<float>(Half(total.value + part.value)) : total.value + part.value;
    } else if (beats(part.value, total, op)) {
        total.value = part.value;
        total.lane = first_lane + part.lane;
    }
    total.any_active = true;
    total.defined &= part.defined;
}

int64_t result_bytes(ResultForm form, int64_t element) {
    if (form == ResultForm::kValue) return element;
    return form == ResultForm::kIndex ? 4 : 2 * element;
}

void store(const Bytes& to, const Result& result, ResultForm form, int64_t element) {
    const uint64_t value = element == 2 ? bits_of(Half(result.value)) : bits_of(result.value);
    const uint64_t index = result.lane;
    const uint64_t forms[] = {value | index << (element * 8), index | value << (element * 8), value, index};
    std::memcpy(to.data, &forms[static_cast<int>(form)], result_bytes(form, element));
    to.mark(result_bytes(form, element), result.defined);
}

void check_types(const Machine& machine, const Call& call, DType to, DType from) {
    if (to == from && (from == DType::kHalf || from == DType::kFloat)) return;
    const bool is_integer = from != DType::kHalf && from != DType::kFloat && from != DType::kBf16;
    if (machine.chip.traits.has_more_vector_types && is_integer) not_implemented(call, "reductions of integers");
    machine.fail("unsupported", text(machine.chip.name, " does not reduce ", from, " to ", to));
}

}  // namespace

void reduce(const Call& call, const Reduction& reduction) {
    Machine& machine = Machine::current();
    Instruction& record = machine.issue(call, Pipe::kVector);
    check_types(machine, call, reduction.dst.type, reduction.src.at.type);
    const int64_t element = size_of(reduction.dst.type);
    const int64_t width = kRepeatBytes / element;
    const bool spans_all = reduction.span == Reduction::kAll;
    const int64_t groups =
        reduction.span == Reduction::kPair ? width / 2 : (reduction.span == Reduction::kBlock ? kBlocksPerRepeat : 1);
    const int64_t each = result_bytes(reduction.form, element);
    const Place to =
        machine.locate_in(Memory::kUb, reduction.dst, spans_all ? element : std::min(groups * each, kBlockBytes));
    machine.locate(reduction.src.at, 1);
    const VectorOperand src(machine, reduction.src, width);
    const Coverage coverage = cover(machine, reduction.lanes, width);
    if (coverage.repeats == 0) return;

    std::bitset<8192> written;
    Result total{neutral_value(reduction.op)};
    for (int64_t index = 0; index < coverage.repeats; ++index) {
        Repeat repeat = load(machine, src, index, coverage.of(index), reduction.op);
        for (int64_t block = 0; block * kBlockBytes < coverage.of(index).back().end * element; ++block) {
            if (!written[src.block_address(index, block) / kBlockBytes % written.size()]) continue;
            machine.fail("parameter", text("repeat ", index, " reads what an earlier repeat wrote"));
        }
        for (int64_t group = 0; group < groups; ++group) {
            const Result result =
                reduce_lanes(repeat, group * width / groups, width / groups, reduction.op, element == 2);
            accumulate(total, result, index * width, reduction.op, element == 2);
            if (spans_all) continue;
            // For a block outside the mask, the 950 writes the neutral value and the 910B nothing.
            if (!result.any_active && !machine.chip.traits.reduction_writes_masked_blocks) continue;
            const int64_t offset = (index * reduction.dst_stride * groups + group) * each;
            store(machine.write(to, offset, each), result, reduction.form, element);
            written[(to.offset + offset) / kBlockBytes % written.size()] = true;
        }
    }
    if (spans_all) store(machine.write(to, 0, each), total, reduction.form, element);
    set_register(call, Register::kReduced,
                 (element == 2 ? bits_of(Half(total.value)) : bits_of(total.value)) | uint64_t{total.lane} << 32);
    const bool is_quick = reduction.span == Reduction::kPair || (reduction.span == Reduction::kBlock && element == 4);
    const double per_repeat = is_quick ? 1 : machine.chip.reduce_cycles;
    charge_vector(machine, record, per_repeat * static_cast<double>(coverage.repeats),
                  coverage.repeats * groups * each);
}

}  // namespace ascendsim
