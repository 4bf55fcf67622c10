// Fixpipe, which takes a product out of L0C.
#include <cmath>

#include "atomics.h"
#include "paths.h"
#include "unit_flags.h"

namespace ascendsim {
namespace {

// The fields of a deqScalar.
struct Scale {
    Scale(uint64_t bits, const Capabilities& chip)
        : factor(bit_cast<float>(static_cast<uint32_t>(bits) & 0xFFFFE000U)),
          shift(chip.deq_scalar_has_shift && (bits >> 36 & 1U) != 0 ? static_cast<int>(bits >> 32 & 15U) + 1 : 0),
          offset(static_cast<float>(static_cast<int>((bits >> 37 & 0x1FFU) ^ 0x100U) - 0x100)),
          is_signed((bits >> 46 & 1U) != 0) {}

    float factor;  // The hardware keeps ten bits of its mantissa.
    int shift;
    float offset;
    bool is_signed;
};

uint64_t encode(float value, DType type, const Scale& scale) {
    if (type == DType::kHalf) return bits_of(Half(value));
    if (type == DType::kBf16) return bits_of(Bf16(value));
    if (type == DType::kE4m3) return bits_of(fp8_e4m3fn_t(value));
    if (type == DType::kFloat) return bits_of(value);
    const float shifted = std::rint(std::clamp(std::isnan(value) ? 0 : value, -256.0F, 255.0F)) + scale.offset;
    return static_cast<int>(scale.is_signed ? std::clamp(shifted, -128.0F, 127.0F) : std::clamp(shifted, 0.0F, 255.0F));
}

void rectify(const Bytes& row, int64_t count, bool is_float) {
    for (int64_t i = 0; i < count; ++i) {
        const auto bits = row.get<uint32_t>(i);
        const bool negative = bits >= 0x80000000U && (!is_float || bits <= 0xFF800000U);
        const uint32_t result = negative ? 0 : bits;
        std::memcpy(row.data + i * 4, &result, 4);
    }
}

// `scales` has one for each column, if the mode does.
void convert_row(const Capabilities& chip, const CopyOut& copy, const Bytes& to, const Bytes& from, int64_t count,
                 const Bytes& scales) {
    const Quantisation& mode = copy.quantisation;
    if (mode.from == DType::kNone) {
        to.assign(from, count * 4);
        if (copy.relu) rectify(to, count, copy.src.type == DType::kFloat);
        return;
    }
    constexpr float kLargestHalf = 65504;
    const int64_t element = size_of(mode.to);
    const bool per_column = mode.scale == Quantisation::kScalePerColumn;
    for (int64_t i = 0; i < count; ++i) {
        const Scale scale(per_column ? scales.get<uint64_t>(i) : copy.scale_bits, chip);
        auto value = from.get<float>(i);
        if (mode.from == DType::kInt32) {
            const auto sum = from.get<int32_t>(i);
            value = static_cast<float>(scale.shift == 0 ? sum : std::clamp(sum >> scale.shift, -32768, 32767));
        }
        if (copy.relu && value <= 0) value = 0;
        if (mode.scale != Quantisation::kUnscaled) value *= scale.factor;
        if (mode.from == DType::kInt32 && mode.to == DType::kHalf)
            value = std::clamp(value, -kLargestHalf, kLargestHalf);
        const uint64_t bits = encode(value, mode.to, scale);
        std::memcpy(to.data + i * element, &bits, element);
        (to + i * element).mark(element, (from + i * 4).defined(4) && (!per_column || (scales + i * 8).defined(8)));
    }
}

void check_conversion(const Machine& machine, const Call& call, const CopyOut& copy) {
    const Quantisation& mode = copy.quantisation;
    const DType from = copy.src.type;
    const DType to = copy.dst.type == DType::kUint8 ? DType::kInt8 : copy.dst.type;
    if (mode.to == DType::kOpaque) not_implemented(call, "quantPre modes that give hifloat8");
    const bool fits = mode.from == DType::kNone ? to == from && (from == DType::kFloat || from == DType::kInt32)
                                                : from == mode.from && to == mode.to;
    if (!fits || (mode.only_on_950 && !machine.chip.traits.has_more_quant_modes)) {
        machine.fail("unsupported", text("this quantPre does not turn ", from, " into ", copy.dst.type));
    }
    if (copy.dst.memory == Memory::kL1 && !machine.chip.traits.fixpipe_writes_any_form_to_l1 &&
        (size_of(to) == 4 || copy.row_major)) {
        machine.fail("unsupported", text(machine.chip.name, " writes only 8-bit and 16-bit Nz data from L0C to L1"));
    }
    if (copy.splits_channels && (to != DType::kFloat || copy.row_major || copy.column_major || copy.unit_flag != 0 ||
                                 copy.dst.memory != Memory::kGlobal)) {
        machine.fail("parameter", "a channel split is only for fp32 that goes to GM as Nz, without unit flags");
    }
}

// Writes the part of row `y` that starts at column `x`. An Nz strip is 16 columns, but 32 of bytes and 8 if split.
void write_piece(const Writer& writer, const CopyOut& copy, const Place& place, int64_t base, int64_t y, int64_t x,
                 const Bytes& piece, int64_t count) {
    const int64_t element = size_of(copy.dst.type);
    if (copy.row_major) return writer.write(place, base + y * copy.dst_step + x * element, piece, count * element);
    const int64_t width = copy.splits_channels || element == 1 ? kBlockBytes / element : kSide;
    for (int64_t i = 0, run = 0; i < count; i += run) {
        run = copy.column_major ? 1 : std::min(width - (x + i) % width, count - i);
        const int64_t strip = (x + i) / width;
        const int64_t strip_width = std::min(width, copy.n - strip * width);
        const int64_t offset = copy.column_major
                                   ? (x + i) * copy.dst_step + y * element
                                   : strip * copy.dst_step + (y * strip_width + (x + i) % width) * element;
        writer.write(place, base + offset, piece + i * element, run * element);
    }
}

void charge(const Machine& machine, const Route& route, const CopyOut& copy, bool is_split) {
    const int64_t element = size_of(copy.dst.type);
    Rows rows{ceil_div(copy.n, kSide), copy.m * kSide * element, copy.dst_step, 0};
    if (copy.row_major) rows = {copy.m, copy.n * element, copy.dst_step, 0};
    if (copy.column_major) rows = {copy.n, copy.m * element, copy.dst_step, 0};
    rows.count *= copy.matrices;
    charge_copy(machine, route, copy.dst, copy.src, rows);
    const bool on_chip = copy.dst.memory != Memory::kGlobal;
    const bool half_rate = on_chip && element == 4 && !is_split;
    route.instruction.cycles = static_cast<float>(
        (on_chip ? machine.chip.fixpipe_start : 0) +
        static_cast<double>(copy.matrices * copy.m * copy.n * (half_rate ? 2 : 1)) / machine.chip.fixpipe_elements);
}

}  // namespace

void clear_unit_flags(const Call& call) {
    Machine& machine = Machine::current();
    machine.issue(call, Pipe::kFixpipe);
    machine.core->unit_flags.clear();
}

void copy_out(const Call& call, const CopyOut& copy) {
    Machine& machine = Machine::current();
    const Route route =
        begin_copy(machine, call, copy.dst, copy.src, copy.row_major || copy.column_major ? 1 : kBlockBytes);
    UnitFlags unit_flags(machine, route.instruction, copy.unit_flag);
    if (copy.src.memory != Memory::kL0c) machine.fail("unsupported", text("Fixpipe reads L0C, not ", copy.src.memory));
    check_conversion(machine, call, copy);
    if (copy.m == 0 || copy.n == 0) return;

    const Place second = copy.ub_target == UbTarget::kFirst
                             ? route.dst
                             : machine.locate(copy.dst, kBlockBytes, machine.vector_core(machine.core->group, 1));
    Bytes scales{};
    if (copy.quantisation.scale == Quantisation::kScalePerColumn) {
        scales = machine.read(machine.locate_in(Memory::kScales, copy.scales, kBlockBytes), 0, copy.n * 8);
    }
    const Writer writer(machine, copy.dst);
    // The part of the matrix from here on goes to the second vector core.
    const int64_t row_split = copy.ub_target == UbTarget::kSplitRows ? copy.m / 2 : 0;
    const int64_t column_split = copy.ub_target == UbTarget::kSplitColumns ? copy.n / 2 : 0;
    const int64_t element = size_of(copy.dst.type);
    std::vector<uint8_t> staged(2 * copy.n * element);
    const Bytes line{staged.data(), staged.data() + copy.n * element};
    for (int64_t matrix = 0; matrix < copy.matrices; ++matrix) {
        std::vector<Bytes> strips;
        for (int64_t column = 0; column < copy.n; column += kSide) {
            const int64_t offset = matrix * copy.src_matrix_step + column / kSide * copy.src_rows * kStripRowBytes;
            strips.push_back(machine.read(route.src, offset, copy.m * kStripRowBytes));
            unit_flags.pass(copy.src.offset + offset,
                            std::min(round_up(copy.m, kSide), std::max(copy.src_rows, copy.m)) * kStripRowBytes);
        }
        const int64_t base = matrix * copy.dst_matrix_step;
        for (int64_t row = 0; row < copy.m; ++row) {
            for (int64_t column = 0; column < copy.n; column += kSide) {
                convert_row(machine.chip.traits, copy, line + column * element,
                            strips[column / kSide] + row * kStripRowBytes, std::min(kSide, copy.n - column),
                            scales.data == nullptr ? scales : scales + column * 8);
            }
            const int64_t to_first = row < row_split ? copy.n : column_split;
            if (to_first > 0) write_piece(writer, copy, route.dst, base, row, 0, line, to_first);
            if (to_first == copy.n) continue;
            write_piece(writer, copy, second, base, row - row_split, 0, line + to_first * element, copy.n - to_first);
        }
    }
    charge(machine, route, copy, row_split + column_split != 0);
}

}  // namespace ascendsim
