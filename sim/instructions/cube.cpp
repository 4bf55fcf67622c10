// Mmad.
#include <cmath>

#include "unit_flags.h"

#if defined(__x86_64__)
#define WIDEST_VECTORS __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define WIDEST_VECTORS
#endif

namespace ascendsim {
namespace {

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
    constexpr int64_t kWidth = elements_in<In>(kBlockBytes);
    std::vector<uint8_t> defined(round_up(lines.count, kSide), 0);
    for (int64_t line = 0; line < lines.count; ++line) {
        bool all = true;
        for (int64_t k = 0; k < depth; k += kWidth) {
            const Bytes block = lines.bytes + (line / kSide * lines.line_fractal_step + line % kSide * kBlockBytes +
                                               k / kWidth * lines.depth_step);
            const int64_t count = std::min(kWidth, depth - k);
            all &= block.defined(bytes_of<In>(count));
            for (int64_t i = 0; i < count; ++i) {
                if constexpr (std::is_same_v<In, int4b_t>) {
                    store(line, k + i, int4b_t(block.data[i / 2] >> (i % 2 * 4)));
                } else {
                    store(line, k + i, block.get<In>(i));
                }
            }
        }
        defined[line] = all;
    }
    return defined;
}

void round_to_hf32(Machine& machine, std::vector<float>& values) {
    const int dropped = 23 - machine.chip.traits.hf32_mantissa_bits;
    const bool ties_to_even = machine.core->state(Register::kHf32Rounding).value == 0;
    for (float& value : values) {
        const auto bits = bit_cast<uint32_t>(value);
        const uint32_t half_step = (1U << (dropped - 1)) - 1 + (ties_to_even ? bits >> dropped & 1U : 0U);
        if (std::isfinite(value)) value = bit_cast<float>((bits + half_step) >> dropped << dropped);
    }
}

template <typename In, typename Sum, typename Right = In>
void multiply_as(Machine& machine, const MatrixProduct& product) {
    const int64_t depth = product.k;
    const int64_t rows = round_up(product.m, kSide);
    const int64_t columns = round_up(product.n, kSide);
    const int64_t depth_fractals = ceil_div(depth, elements_in<In>(kBlockBytes));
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
    using Wide = std::conditional_t<std::is_integral_v<Sum>, int32_t, float>;
    const auto row_defined = unpack<In>(a_lines, depth, [&](int64_t row, int64_t k, In value) {
        a[row * depth + k] = static_cast<Sum>(static_cast<Wide>(value));
    });
    const auto column_defined = unpack<Right>(b_lines, depth, [&](int64_t column, int64_t k, Right value) {
        b[(column / kSide * depth + k) * kSide + column % kSide] = static_cast<Sum>(static_cast<Wide>(value));
    });

    if constexpr (std::is_same_v<In, float>) {
        if (machine.core->state(Register::kHf32).value != 0) {
            for (std::vector<float>* operand : {&a, &b}) round_to_hf32(machine, *operand);
        }
    }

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

struct Operands {
    DType a;
    DType b;
    DType c;
    bool Capabilities::* needs;
    void (*multiply)(Machine&, const MatrixProduct&);
};

using D = DType;
constexpr Operands kOperands[] = {
    {D::kHalf, D::kHalf, D::kFloat, nullptr, multiply_as<Half, float>},
    {D::kBf16, D::kBf16, D::kFloat, nullptr, multiply_as<Bf16, float>},
    {D::kFloat, D::kFloat, D::kFloat, nullptr, multiply_as<float, float>},
    {D::kInt8, D::kInt8, D::kInt32, nullptr, multiply_as<int8_t, uint32_t>},
    {D::kInt4, D::kInt4, D::kInt32, &Capabilities::multiplies_int4, multiply_as<int4b_t, uint32_t>},
    {D::kE4m3, D::kE4m3, D::kFloat, &Capabilities::multiplies_fp8, multiply_as<fp8_e4m3fn_t, float>},
    {D::kE5m2, D::kE5m2, D::kFloat, &Capabilities::multiplies_fp8, multiply_as<fp8_e5m2_t, float>},
    {D::kE4m3, D::kE5m2, D::kFloat, &Capabilities::multiplies_fp8, multiply_as<fp8_e4m3fn_t, float, fp8_e5m2_t>},
    {D::kE5m2, D::kE4m3, D::kFloat, &Capabilities::multiplies_fp8, multiply_as<fp8_e5m2_t, float, fp8_e4m3fn_t>},
};

double depth_per_cycle(const Machine& machine, DType type) {
    if (type == DType::kInt4) return 2 * kBlockBytes;
    if (type != DType::kFloat) return kBlockBytes / static_cast<double>(size_of(type));
    return machine.core->state(Register::kHf32).value != 0 ? machine.chip.hf32_k_per_cycle
                                                           : machine.chip.fp32_k_per_cycle;
}

}  // namespace

void multiply(const Call& call, const MatrixProduct& product) {
    Machine& machine = Machine::current();
    Instruction& instruction = machine.issue(call, Pipe::kCube);
    UnitFlags unit_flags(machine, instruction, product.unit_flag);
    const DType type = product.a.type;
    if (type == DType::kOpaque) not_implemented(call, "Mmad of hifloat8 or fp4");
    const auto* operands = std::find_if(std::begin(kOperands), std::end(kOperands), [&](const Operands& each) {
        return each.a == type && each.b == product.b.type && each.c == product.c.type &&
               (each.needs == nullptr || machine.chip.traits.*each.needs);
    });
    if (operands == std::end(kOperands)) {
        machine.fail("unsupported",
                     text("the cube does not multiply ", type, " by ", product.b.type, " into ", product.c.type));
    }
    if (product.m == 0 || product.n == 0 || product.k == 0) return;
    operands->multiply(machine, product);

    const int64_t fractals = ceil_div(product.m, kSide) * ceil_div(product.n, kSide);
    instruction.bytes = fractals * kSide * kStripRowBytes;
    unit_flags.pass(product.c.offset, instruction.bytes);
    instruction.cycles = static_cast<float>(
        machine.chip.mmad_start +
        static_cast<double>(fractals) * std::ceil(static_cast<double>(product.k) / depth_per_cycle(machine, type)));
    // The hardware orders an Mmad of this size before the next one by itself.
    if ((product.m / kSide) * (product.n / kSide) >= kSelfOrderingFractals) {
        machine.core->clock(Pipe::kCube)[machine.running.agent] = machine.running.id;
    }
}

}  // namespace ascendsim
