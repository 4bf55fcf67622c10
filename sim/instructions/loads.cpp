// Loads of fractals, which can transpose them.
#include "paths.h"

namespace ascendsim {
namespace {

// A square of 4-bit data is four fractals high.
void transpose_nibbles(Machine& machine, const Route& route, const FractalGrid& grid) {
    constexpr int64_t kSide = 64;
    for (int64_t square = 0; square < grid.rows * grid.columns; ++square) {
        const int64_t row = square / grid.columns;
        const int64_t column = square % grid.columns;
        Bytes from[4] = {};
        Bytes to[4] = {};
        for (int64_t i = 0; i < 4; ++i) {
            from[i] = machine.read(route.src,
                                   row * grid.src_row_step + column * grid.src_column_step + i * grid.src_pair_step,
                                   kFractalBytes);
            to[i] = machine.write(route.dst,
                                  row * grid.dst_row_step + column * grid.dst_column_step + i * grid.dst_pair_step,
                                  kFractalBytes);
        }
        const auto find = [](const Bytes* fractals, int64_t y, int64_t x) {
            return fractals[y / 16] + (y % 16 * kBlockBytes + x / 2);
        };
        for (int64_t y = 0; y < kSide; ++y) {
            for (int64_t x = 0; x < kSide; x += 2) {
                const Bytes low = find(from, x, y);
                const Bytes high = find(from, x + 1, y);
                const int64_t shift = y % 2 * 4;
                *find(to, y, x).data = (*low.data >> shift & 0xFU) | (*high.data >> shift) << 4;
                find(to, y, x).mark(1, low.defined(1) && high.defined(1));
            }
        }
    }
}

template <int64_t kElement>
void transpose(const Bytes* to, const Bytes* from) {
    constexpr int64_t kWidth = kBlockBytes / kElement;
    constexpr int64_t kSquare = std::max<int64_t>(16, kWidth);
    // A square of 8-bit data is two fractals high, and one of 32-bit data two wide.
    const auto find = [](const Bytes* square, int64_t row, int64_t column) {
        return square[row / 16 + column / kWidth] + (row % 16 * kBlockBytes + column % kWidth * kElement);
    };
    for (int64_t i = 0; i < kSquare; ++i) {
        for (int64_t j = 0; j < kSquare; ++j) find(to, j, i).assign(find(from, i, j), kElement);
    }
}

}  // namespace

void load_fractals(const Call& call, const Address& dst, const Address& src, const FractalGrid& grid) {
    Machine& machine = Machine::current();
    const Route route = begin_copy(machine, call, dst, src, 1);
    const bool to_l0 = dst.memory == Memory::kL0a || dst.memory == Memory::kL0b;
    if (!to_l0 && (src.memory != Memory::kGlobal || dst.memory != Memory::kL1)) {
        machine.fail("unsupported", text("fractals cannot be loaded from ", src.memory, " to ", dst.memory));
    }
    if (grid.transpose && src.memory != Memory::kL1) machine.fail("unsupported", "only loads from L1 can transpose");
    const int64_t element = size_of(src.type);
    if (element > 4) machine.fail("unsupported", text("fractals cannot hold ", src.type));
    if (is_nibble(src.type) && grid.transpose) {
        transpose_nibbles(machine, route, grid);
        return charge_copy(machine, route, dst, src, {grid.rows * grid.columns * 4, kFractalBytes, 0, 0});
    }
    const int64_t fractals = grid.transpose && element != 2 ? 2 : 1;
    uint8_t spare[2][kFractalBytes];
    const Bytes nothing{spare[0], spare[1]};
    if (grid.ends_in_half_square) nothing.poison(kFractalBytes);
    for (int64_t row = 0; row < grid.rows; ++row) {
        for (int64_t column = 0; column < grid.columns; ++column) {
            const int64_t src_offset = row * grid.src_row_step + column * grid.src_column_step;
            const int64_t dst_offset = row * grid.dst_row_step + column * grid.dst_column_step;
            Bytes from[2] = {};
            Bytes to[2] = {};
            for (int64_t i = 0; i < fractals; ++i) {
                const bool absent = i == 1 && grid.ends_in_half_square && column + 1 == grid.columns;
                from[i] =
                    absent ? nothing : machine.read(route.src, src_offset + i * grid.src_pair_step, kFractalBytes);
                to[i] = machine.write(route.dst, dst_offset + i * grid.dst_pair_step, kFractalBytes);
            }
            if (!grid.transpose) {
                to[0].assign(from[0], kFractalBytes);
                continue;
            }
            (element == 1 ? transpose<1> : element == 2 ? transpose<2> : transpose<4>)(to, from);
        }
    }
    charge_copy(machine, route, dst, src,
                {grid.rows * grid.columns * fractals, kFractalBytes, 0, grid.src_column_step});
}

}  // namespace ascendsim
