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

// The sums of the repeats are added as a tree too. Under a count, up to four repeats are first added lane by lane.
class TreeSum {
public:
    TreeSum(const Lanes& lanes, int64_t element)
        : is_half_(element == 2),
          by_lanes_(lanes.kind == Lanes::Kind::kCount &&
                    static_cast<int64_t>(lanes.low) * element <= 4 * kRepeatBytes) {}

    void add(Repeat repeat) {
        const int64_t width = is_half_ ? kMaxLanes : kMaxLanes / 2;
        if (!by_lanes_) return terms_.push_back(sum_as_tree(repeat.values.data(), width, is_half_));
        terms_.resize(width);
        for (size_t lane = 0; lane < terms_.size(); ++lane) {
            float pair[] = {terms_[lane], repeat.values[lane]};
            terms_[lane] = sum_as_tree(pair, 2, is_half_);
        }
    }
    float value() {
        while ((terms_.size() & (terms_.size() - 1)) != 0) terms_.push_back(0);
        return sum_as_tree(terms_.data(), static_cast<int64_t>(terms_.size()), is_half_);
    }

private:
    bool is_half_;
    bool by_lanes_;
    std::vector<float> terms_;
};

// A reduction of everything may have more repeats than one instruction can.
Coverage cover_repeats(Machine& machine, const Reduction& reduction, int64_t width) {
    Lanes lanes = reduction.lanes;
    const bool is_long =
        reduction.span == Reduction::kAll && lanes.repeats > 1 && machine.core->state(Register::kMaskCounts).value == 0;
    if (is_long) lanes.repeats = 1;
    Coverage coverage = cover(machine, lanes, width);
    if (is_long) coverage.repeats *= reduction.lanes.repeats;
    return coverage;
}

// Leaves undefined as much as the reference asks for: a sum for each repeat, or an extreme and its index.
void use_scratch(Machine& machine, const Reduction& reduction, int64_t repeats, int64_t element) {
    if (!machine.chip.traits.reduction_uses_scratch || reduction.scratch.memory == Memory::kNone || repeats == 1)
        return;
    if (reduction.lanes.kind == Lanes::Kind::kCount)
        repeats = static_cast<int64_t>(reduction.lanes.low) * element / kRepeatBytes;
    const int64_t bytes = repeats * element * (reduction.op == VectorOp::kAdd ? 1 : 2);
    machine.write(machine.locate_in(Memory::kUb, reduction.scratch, kBlockBytes), 0, bytes).poison(bytes);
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
    const Coverage coverage = cover_repeats(machine, reduction, width);
    if (coverage.repeats == 0) return;

    std::bitset<8192> written;
    const bool has_count =
        reduction.lanes.kind == Lanes::Kind::kCount || machine.core->state(Register::kMaskCounts).value != 0;
    const bool sums_in_order = has_count && machine.chip.traits.sums_counts_in_order;
    const bool sums_tree = spans_all && reduction.op == VectorOp::kAdd && !sums_in_order;
    TreeSum tree(reduction.lanes, element);
    Result total{neutral_value(reduction.op)};
    for (int64_t index = 0; index < coverage.repeats; ++index) {
        Repeat repeat = load(machine, src, index, coverage.of(index), reduction.op);
        if (sums_tree) tree.add(repeat);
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
    if (sums_tree) total.value = tree.value();
    if (reduction.op != VectorOp::kAdd || sums_tree) use_scratch(machine, reduction, coverage.repeats, element);
    if (spans_all) store(machine.write(to, 0, each), total, reduction.form, element);
    set_register(call, Register::kReduced,
                 (element == 2 ? bits_of(Half(total.value)) : bits_of(total.value)) | uint64_t{total.lane} << 32);
    const bool is_quick = reduction.span == Reduction::kPair || (reduction.span == Reduction::kBlock && element == 4);
    const double per_repeat = is_quick ? 1 : machine.chip.reduce_cycles;
    charge_vector(machine, record, per_repeat * static_cast<double>(coverage.repeats),
                  coverage.repeats * groups * each);
}

}  // namespace ascendsim
