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
constexpr int64_t kScaledDepth = 64;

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
                } else if constexpr (kIsNibble<In>) {
                    store(line, k + i, In::decode(block.data[i / 2] >> (i % 2 * 4) & 0xFU));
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

// Calls scale(line, k, factor). A block holds two scales for each of 16 lines.
template <typename Scale>
void apply_scales(Machine& machine, const Address& operand, int64_t lines, int64_t depth, std::vector<uint8_t>& defined,
                  const Scale& scale) {
    const int64_t blocks = depth / kScaledDepth;
    const Bytes scales = machine.read(machine.locate(scales_beside(operand), kBlockBytes), 0,
                                      ceil_div(lines, kSide) * blocks * kBlockBytes);
    for (int64_t line = 0; line < lines; ++line) {
        for (int64_t k = 0; k < depth; ++k) {
            const Bytes factor =
                scales + ((line / kSide * blocks + k / kScaledDepth) * kBlockBytes + line % kSide * 2 + k / 32 % 2);
            if (!factor.defined(1)) defined[line] = 0;
            scale(line, k, static_cast<float>(factor.get<fp8_e8m0_t>(0)));
        }
    }
}

// Where an element of a sparse B belongs along k. The indices lie as B does, with two bits for each byte.
int64_t sparse_place(const Bytes& indices, int64_t columns, int64_t column, int64_t k) {
    const int64_t element = (k / kBlockBytes * columns + column) * kBlockBytes + k % kBlockBytes;
    return k / 2 * 4 + std::min<int64_t>(k % 2 + (indices.data[element / 4] >> (k % 4 * 2) & 3U), 3);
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
    const bool is_sparse = product.form == MatrixProduct::kSparse;
    const int64_t b_bytes = columns * depth_fractals * kBlockBytes / (is_sparse ? 2 : 1);
    const Lines b_lines{machine.read(b_place, 0, b_bytes), product.n, kFractalBytes, columns * kBlockBytes};
    Bytes indices{};
    if (is_sparse) indices = machine.read(machine.locate(indices_beside(product.b), kBlockBytes), 0, b_bytes / 4);

    std::vector<Sum> a(rows * depth);
    std::vector<Sum> b(columns * depth);
    using Wide = std::conditional_t<std::is_integral_v<Sum>, int32_t, float>;
    const auto in_b = [&](int64_t column, int64_t k) -> Sum& {
        return b[(column / kSide * depth + k) * kSide + column % kSide];
    };
    auto row_defined = unpack<In>(a_lines, depth, [&](int64_t row, int64_t k, auto value) {
        a[row * depth + k] = static_cast<Sum>(static_cast<Wide>(value));
    });
    const auto unpack_b = [&] {
        if constexpr (std::is_same_v<Right, int8_t>) {
            if (is_sparse) {
                return unpack<Right>(b_lines, depth / 2, [&](int64_t column, int64_t k, int8_t value) {
                    in_b(column, sparse_place(indices, columns, column, k)) += value;
                });
            }
        }
        return unpack<Right>(b_lines, depth, [&](int64_t column, int64_t k, auto value) {
            in_b(column, k) = static_cast<Sum>(static_cast<Wide>(value));
        });
    };
    auto column_defined = unpack_b();
    if (is_sparse && !indices.defined(b_bytes / 4)) std::fill(column_defined.begin(), column_defined.end(), 0);

    if constexpr (sizeof(In) == 1 && std::is_same_v<Sum, float>) {
        if (product.form == MatrixProduct::kScaled) {
            apply_scales(machine, product.a, product.m, depth, row_defined,
                         [&](int64_t row, int64_t k, float factor) { a[row * depth + k] *= factor; });
            apply_scales(machine, product.b, product.n, depth, column_defined,
                         [&](int64_t column, int64_t k, float factor) { in_b(column, k) *= factor; });
        }
    }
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
    {D::kE2m1, D::kE2m1, D::kFloat, &Capabilities::multiplies_fp8, multiply_as<Float4Pair<1>, float>},
    {D::kE1m2, D::kE1m2, D::kFloat, &Capabilities::multiplies_fp8, multiply_as<Float4Pair<2>, float>},
    {D::kE2m1, D::kE1m2, D::kFloat, &Capabilities::multiplies_fp8, multiply_as<Float4Pair<1>, float, Float4Pair<2>>},
    {D::kE1m2, D::kE2m1, D::kFloat, &Capabilities::multiplies_fp8, multiply_as<Float4Pair<2>, float, Float4Pair<1>>},
};

void check_form(Machine& machine, const Call& call, const MatrixProduct& product) {
    if (product.form == MatrixProduct::kPlain) return;
    if (product.form == MatrixProduct::kSparse) {
        if (product.a_is_vector) reject(call, "a sparse product cannot have m = 1");
        if (product.k % (2 * kBlockBytes) != 0) not_implemented(call, "a sparse product whose k is no multiple of 64");
        return;
    }
    if (size_of(product.a.type) != 1 || product.c.type != DType::kFloat)
        machine.fail("unsupported", "only fp4 and fp8 have scales");
    if (product.k % kScaledDepth != 0) reject(call, "k is no multiple of 64");
    if (product.a_is_vector) not_implemented(call, "a product with scales whose A is a vector; set disableGemv");
    for (const Address& operand : {product.a, product.b})
        machine.locate(operand, (is_nibble(operand.type) ? 1 : 2) * kFractalBytes);
}

double depth_per_cycle(const Machine& machine, const MatrixProduct& product) {
    const DType type = product.a.type;
    if (is_nibble(type) || product.form == MatrixProduct::kSparse) return 2 * kBlockBytes;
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
    if (type == DType::kOpaque) not_implemented(call, "Mmad of hifloat8");
    const auto* operands = std::find_if(std::begin(kOperands), std::end(kOperands), [&](const Operands& each) {
        return each.a == type && each.b == product.b.type && each.c == product.c.type &&
               (each.needs == nullptr || machine.chip.traits.*each.needs);
    });
    if (operands == std::end(kOperands)) {
        machine.fail("unsupported",
                     text("the cube does not multiply ", type, " by ", product.b.type, " into ", product.c.type));
    }
    if (product.m == 0 || product.n == 0 || product.k == 0) return;
    check_form(machine, call, product);
    operands->multiply(machine, product);

    const int64_t fractals = ceil_div(product.m, kSide) * ceil_div(product.n, kSide);
    instruction.bytes = fractals * kSide * kStripRowBytes;
    unit_flags.pass(product.c.offset, instruction.bytes);
    instruction.cycles = static_cast<float>(
        machine.chip.mmad_start +
        static_cast<double>(fractals) * std::ceil(static_cast<double>(product.k) / depth_per_cycle(machine, product)));
    // The hardware orders an Mmad of this size before the next one by itself.
    if ((product.m / kSide) * (product.n / kSide) >= kSelfOrderingFractals) {
        machine.core->clock(Pipe::kCube)[machine.running.agent] = machine.running.id;
    }
}

}  // namespace ascendsim
