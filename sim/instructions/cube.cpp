// Mmad, and the Fixpipe that takes its result out of L0C.
#include <cmath>

#include "paths.h"

#if defined(__x86_64__)
#define WIDEST_VECTORS __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define WIDEST_VECTORS
#endif

namespace ascendsim {
namespace {

constexpr int64_t kSide = 16;
constexpr int64_t kStripRowBytes = kSide * 4;  // L0C holds strips of 16 columns of 32-bit values.
constexpr int64_t kUnitBytes = 512;
constexpr int64_t kSelfOrderingFractals = 10;

// One strip: c[rows][16] += a[rows][depth] x b[depth][16], summed in order of depth. Rows come in fours.
template <typename T>
__attribute__((always_inline)) inline void multiply_strip_of(T* c, const T* a, const T* b, int64_t rows,
                                                             int64_t depth) {
    typedef T Row __attribute__((vector_size(kStripRowBytes), aligned(4), may_alias));
    for (int64_t row = 0; row < rows; row += 4) {
        Row* out = reinterpret_cast<Row*>(c) + row;
        Row sums[4] = {out[0], out[1], out[2], out[3]};
        for (int64_t k = 0; k < depth; ++k) {
            const Row right = reinterpret_cast<const Row*>(b)[k];
#pragma GCC unroll 4
            for (int i = 0; i < 4; ++i) sums[i] += a[(row + i) * depth + k] * right;
        }
        for (int i = 0; i < 4; ++i) out[i] = sums[i];
    }
}

WIDEST_VECTORS void multiply_strip(float* c, const float* a, const float* b, int64_t rows, int64_t depth) {
    multiply_strip_of(c, a, b, rows, depth);
}

// Unsigned, so that an overflowing accumulator wraps instead of being undefined on the host.
WIDEST_VECTORS void multiply_strip(uint32_t* c, const uint32_t* a, const uint32_t* b, int64_t rows, int64_t depth) {
    multiply_strip_of(c, a, b, rows, depth);
}

// Lines of an operand: rows of A, or columns of B. Both lie in fractals of 16 lines of one block each.
struct Lines {
    Bytes bytes;
    int64_t count;
    int64_t line_fractal_step;
    int64_t depth_step;
};

// Calls store(line, k, value), and returns which lines are defined throughout.
template <typename In, typename Store>
std::vector<uint8_t> unpack(const Lines& lines, int64_t depth, const Store& store) {
    constexpr int64_t kWidth = kBlockBytes / sizeof(In);
    std::vector<uint8_t> defined(round_up(lines.count, kSide), 0);
    for (int64_t line = 0; line < lines.count; ++line) {
        bool all = true;
        for (int64_t k = 0; k < depth; k += kWidth) {
            const Bytes block = lines.bytes + (line / kSide * lines.line_fractal_step + line % kSide * kBlockBytes +
                                               k / kWidth * lines.depth_step);
            const int64_t count = std::min(kWidth, depth - k);
            all &= block.defined(count * static_cast<int64_t>(sizeof(In)));
            for (int64_t i = 0; i < count; ++i) store(line, k + i, block.get<In>(i));
        }
        defined[line] = all;
    }
    return defined;
}

template <typename In, typename Sum>
void multiply_as(Machine& machine, const MatrixProduct& product) {
    const int64_t depth = product.k;
    const int64_t rows = round_up(product.m, kSide);
    const int64_t columns = round_up(product.n, kSide);
    const int64_t depth_fractals = ceil_div(depth * static_cast<int64_t>(sizeof(In)), kBlockBytes);
    const int64_t a_fractals =
        product.k_aligned_to_16 && sizeof(In) == 4 ? round_up(depth_fractals, 2) : depth_fractals;

    const Place a_place = machine.locate_in(Memory::kL0a, product.a, kFractalBytes);
    const Place b_place = machine.locate_in(Memory::kL0b, product.b, kFractalBytes);
    const Place c_place = machine.locate_in(Memory::kL0c, product.c, 2 * kFractalBytes);
    Lines a_lines{machine.read(a_place, 0, (product.a_is_vector ? 1 : rows) * a_fractals * kBlockBytes), product.m,
                  a_fractals * kFractalBytes, kFractalBytes};
    if (machine.chip.traits.l0a_is_nz) a_lines = {a_lines.bytes, product.m, kFractalBytes, rows * kBlockBytes};
    if (product.a_is_vector) a_lines.depth_step = kBlockBytes;
    const Lines b_lines{machine.read(b_place, 0, columns * depth_fractals * kBlockBytes), product.n, kFractalBytes,
                        columns * kBlockBytes};

    std::vector<Sum> a(rows * depth);
    std::vector<Sum> b(columns * depth);
    using Wide = std::conditional_t<std::is_integral_v<In>, int32_t, float>;
    const auto row_defined = unpack<In>(a_lines, depth, [&](int64_t row, int64_t k, In value) {
        a[row * depth + k] = static_cast<Sum>(static_cast<Wide>(value));
    });
    const auto column_defined = unpack<In>(b_lines, depth, [&](int64_t column, int64_t k, In value) {
        b[(column / kSide * depth + k) * kSide + column % kSide] = static_cast<Sum>(static_cast<Wide>(value));
    });

    const bool has_bias = product.bias.memory != Memory::kNone;
    Bytes bias{};
    if (has_bias) bias = machine.read(machine.locate_in(Memory::kBias, product.bias, kStripRowBytes), 0, product.n * 4);
    const Bytes c = machine.write(c_place, 0, rows * columns * 4);
    for (int64_t column = 0; column < columns; column += kSide) {
        const Bytes strip = c + column * rows * 4;
        uint8_t column_state[kStripRowBytes];
        for (int64_t i = 0; i < kStripRowBytes; ++i)
            column_state[i] = column_defined[column + i / 4] ? kDefined : kUndefined;
        if (!product.accumulate || has_bias) {
            std::memset(strip.data, 0, rows * kStripRowBytes);
            strip.mark(rows * kStripRowBytes, true);
        }
        for (int64_t row = 0; row < rows; ++row) {
            const Bytes line = strip + row * kStripRowBytes;
            if (has_bias) line.assign(bias + column * 4, std::min(kSide, product.n - column) * 4);
            if (!row_defined[row]) line.mark(kStripRowBytes, false);
            for (int64_t i = 0; i < kStripRowBytes; ++i) line.state[i] &= column_state[i];
        }
        multiply_strip(reinterpret_cast<Sum*>(strip.data), a.data(), b.data() + column * depth, rows, depth);
    }
}

// With unit flags, Mmad waits for empty blocks of L0C and Fixpipe for full ones; a value of 3 flips them. Each then
// also comes after all that the other had waited for.
class UnitFlags {
public:
    UnitFlags(Machine& machine, Instruction& instruction, int value) : machine_(machine), instruction_(instruction) {
        if (value == 1 || value > 3) machine.fail("parameter", text("unitFlag is ", value, "; allowed: 0, 2, 3"));
        machine.running.unit_flag = value;
    }

    void pass(int64_t begin, int64_t bytes) {
        const Stamp running = machine_.running;
        if (running.unit_flag == 0) return;
        Core& core = *machine_.core;
        const bool needs_full = instruction_.pipe == Pipe::kFixpipe;
        core.unit_flags.resize(machine_.chip.bytes_of(Memory::kL0c) / kUnitBytes);
        const int64_t end = std::min<int64_t>(ceil_div(begin + bytes, kUnitBytes), core.unit_flags.size());
        for (int64_t unit = begin / kUnitBytes; unit < end; ++unit) {
            UnitFlag& flag = core.unit_flags[unit];
            if (flag.changed_by.id == running.id) continue;
            if (flag.full != needs_full) {
                machine_.fail("deadlock", text("it waits for the unit flag of L0C byte ", unit * kUnitBytes,
                                               ", which no ", needs_full ? "Mmad has set" : "Fixpipe has cleared"));
            }
            if (flag.known && flag.changed_by.id != learnt_from_) core.learn(instruction_.pipe, *flag.known);
            learnt_from_ = flag.changed_by.id;
            instruction_.streams_from = std::max(instruction_.streams_from, flag.changed_by.id);
            if (running.unit_flag != 3) continue;
            if (!known_) known_ = std::make_shared<Clock>(core.clock(instruction_.pipe));
            flag = {!needs_full, running, known_};
        }
    }

private:
    Machine& machine_;
    Instruction& instruction_;
    InstructionId learnt_from_ = 0;
    std::shared_ptr<const Clock> known_;
};

// The hardware keeps ten bits of the scale's mantissa, and saturates the result.
float scaled_for_half(int32_t sum, uint64_t scale_bits) {
    constexpr float kLargestHalf = 65504;
    const auto scale = bit_cast<float>(static_cast<uint32_t>(scale_bits) & 0xFFFFE000U);
    return std::clamp(static_cast<float>(sum) * scale, -kLargestHalf, kLargestHalf);
}

void convert_row(const CopyOut& copy, const Bytes& to, const Bytes& from, int64_t count) {
    if (copy.quantisation == Quantisation::kNone) {
        to.assign(from, count * 4);
        if (!copy.relu) return;
        const bool is_float = copy.src.type == DType::kFloat;
        for (int64_t i = 0; i < count; ++i) {
            const auto bits = from.get<uint32_t>(i);
            const bool negative = bits >= 0x80000000U && (!is_float || bits <= 0xFF800000U);
            const uint32_t result = negative ? 0 : bits;
            std::memcpy(to.data + i * 4, &result, 4);
        }
        return;
    }
    for (int64_t i = 0; i < count; ++i) {
        auto value = from.get<float>(i);
        if (copy.quantisation == Quantisation::kScaledToHalf) {
            const auto sum = from.get<int32_t>(i);
            value = scaled_for_half(copy.relu ? std::max(sum, 0) : sum, copy.scale_bits);
        } else if (copy.relu && value <= 0) {
            value = 0;
        }
        const uint16_t bits = copy.dst.type == DType::kHalf ? HalfFormat::encode(value) : Bf16Format::encode(value);
        std::memcpy(to.data + i * 2, &bits, 2);
        (to + i * 2).mark(2, (from + i * 4).defined(4));
    }
}

void check_conversion(const Machine& machine, const Call& call, const CopyOut& copy) {
    if (copy.quantisation == Quantisation::kOther) not_implemented(call, "quantPre modes with a scale, except DEQF16");
    const bool is_scaled = copy.quantisation == Quantisation::kScaledToHalf;
    constexpr uint64_t kShiftFirst = uint64_t{1} << 36;
    if (is_scaled && machine.chip.traits.deq_scalar_has_shift && (copy.scale_bits & kShiftFirst) != 0)
        not_implemented(call, "deqScalar's shift");
    DType expected = copy.src.type;
    if (copy.quantisation != Quantisation::kNone) {
        expected = copy.quantisation == Quantisation::kToBf16 ? DType::kBf16 : DType::kHalf;
    }
    const bool valid_source = copy.src.type == DType::kInt32 ? is_scaled || copy.quantisation == Quantisation::kNone
                                                             : copy.src.type == DType::kFloat && !is_scaled;
    if (!valid_source || copy.dst.type != expected) {
        machine.fail("unsupported", text("this quantPre does not turn ", copy.src.type, " into ", copy.dst.type));
    }
    if (copy.dst.memory == Memory::kL1 && !machine.chip.traits.fixpipe_writes_any_form_to_l1 &&
        (size_of(expected) == 4 || copy.row_major)) {
        machine.fail("unsupported", text(machine.chip.name, " writes only 8-bit and 16-bit Nz data from L0C to L1"));
    }
}

}  // namespace

void multiply(const Call& call, const MatrixProduct& product) {
    Machine& machine = Machine::current();
    Instruction& instruction = machine.issue(call, Pipe::kCube);
    UnitFlags unit_flags(machine, instruction, product.unit_flag);
    const DType type = product.a.type;
    const bool is_float = type == DType::kHalf || type == DType::kBf16 || type == DType::kFloat;
    if (product.b.type != type || product.c.type != (is_float ? DType::kFloat : DType::kInt32) ||
        (!is_float && type != DType::kInt8)) {
        machine.fail("unsupported",
                     text("the cube does not multiply ", type, " by ", product.b.type, " into ", product.c.type));
    }
    if (product.m == 0 || product.n == 0 || product.k == 0) return;
    if (type == DType::kHalf) multiply_as<Half, float>(machine, product);
    if (type == DType::kBf16) multiply_as<Bf16, float>(machine, product);
    if (type == DType::kFloat) multiply_as<float, float>(machine, product);
    if (type == DType::kInt8) multiply_as<int8_t, uint32_t>(machine, product);

    const int64_t fractals = ceil_div(product.m, kSide) * ceil_div(product.n, kSide);
    instruction.bytes = fractals * kSide * kStripRowBytes;
    unit_flags.pass(product.c.offset, instruction.bytes);
    const double depth_per_cycle =
        type == DType::kFloat ? machine.chip.fp32_k_per_cycle : kBlockBytes / static_cast<double>(size_of(type));
    instruction.cycles =
        static_cast<float>(machine.chip.mmad_start +
                           static_cast<double>(fractals) * std::ceil(static_cast<double>(product.k) / depth_per_cycle));
    // The hardware orders an Mmad of this size before the next one by itself.
    if ((product.m / kSide) * (product.n / kSide) >= kSelfOrderingFractals) {
        machine.core->clock(Pipe::kCube)[machine.running.agent] = machine.running.id;
    }
}

void copy_out(const Call& call, const CopyOut& copy) {
    Machine& machine = Machine::current();
    const Route route = begin_copy(machine, call, copy.dst, copy.src, copy.row_major ? 1 : kBlockBytes);
    UnitFlags unit_flags(machine, route.instruction, copy.unit_flag);
    if (copy.src.memory != Memory::kL0c) machine.fail("unsupported", text("Fixpipe reads L0C, not ", copy.src.memory));
    check_conversion(machine, call, copy);
    if (copy.m == 0 || copy.n == 0) return;

    const Place second = copy.ub_target == UbTarget::kFirst
                             ? route.dst
                             : machine.locate(copy.dst, kBlockBytes, machine.vector_core(machine.core->group, 1));
    const int64_t element = size_of(copy.dst.type);
    // The part of the matrix from here on goes to the second vector core.
    const int64_t row_split = copy.ub_target == UbTarget::kSplitRows ? copy.m / 2 : 0;
    const int64_t column_split = copy.ub_target == UbTarget::kSplitColumns ? copy.n / 2 : 0;
    for (int64_t matrix = 0; matrix < copy.matrices; ++matrix) {
        for (int64_t column = 0; column < copy.n; column += kSide) {
            const int64_t strip_offset =
                matrix * copy.src_matrix_step + column / kSide * copy.src_rows * kStripRowBytes;
            const Bytes strip = machine.read(route.src, strip_offset, copy.m * kStripRowBytes);
            unit_flags.pass(copy.src.offset + strip_offset,
                            std::min(round_up(copy.m, kSide), std::max(copy.src_rows, copy.m)) * kStripRowBytes);
            const int64_t count = std::min(kSide, copy.n - column);
            for (int64_t row = 0; row < copy.m; ++row) {
                const bool in_second = row >= row_split && column >= column_split;
                const int64_t y = in_second ? row - row_split : row;
                const int64_t x = in_second ? column - column_split : column;
                const int64_t offset =
                    copy.row_major ? y * copy.dst_step + x * element : x / kSide * copy.dst_step + y * kSide * element;
                const Bytes to = machine.write(in_second ? second : route.dst, matrix * copy.dst_matrix_step + offset,
                                               count * element);
                convert_row(copy, to, strip + row * kStripRowBytes, count);
            }
        }
    }
    const Rows rows = copy.row_major ? Rows{copy.m, copy.n * element, copy.dst_step, 0}
                                     : Rows{ceil_div(copy.n, kSide), copy.m * kSide * element, copy.dst_step, 0};
    charge_copy(machine, route, copy.dst, copy.src, {rows.count * copy.matrices, rows.bytes, rows.dst_step, 0});
    const bool on_chip = copy.dst.memory != Memory::kGlobal;
    const bool half_rate = on_chip && element == 4 && row_split + column_split == 0;
    route.instruction.cycles = static_cast<float>(
        (on_chip ? machine.chip.fixpipe_start : 0) +
        static_cast<double>(copy.matrices * copy.m * copy.n * (half_rate ? 2 : 1)) / machine.chip.fixpipe_elements);
}

}  // namespace ascendsim
