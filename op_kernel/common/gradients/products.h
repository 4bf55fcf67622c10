// The cube's pipeline for a backward pass, whose products take either operand as it is or transposed.
#pragma once

#include "../cube_buffers.h"
#include "../cube_tiles.h"
#include "tiling.h"

namespace aa::gradients {

// Which side of an operand's tile a product sums over.
enum class Over : uint8_t { kRows, kColumns };

// No side of a tile is longer than kTileSide.
template <typename T>
class Products {
    using Position = AscendC::TPosition;

    static constexpr uint32_t kElements = kTileSide * kTileSide;
    using Ring = Buffers<Position::A1, T, 0, 4, kElements>;
    using Left = Buffers<Position::A2, T, 0, 2, kElements>;
    using Right = Buffers<Position::B2, T, 0, 2, kElements>;
    using Sums = Buffers<Position::CO1, float, 0, 2, kElements>;
    static_assert(Left::kEnd <= Chip::kL0aBytes && Right::kEnd <= Chip::kL0bBytes && Sums::kEnd <= Chip::kL0cBytes);

public:
    // What is left to the caller of L1, and of the event ids into it.
    static constexpr uint32_t kFreeL1 = Ring::kEnd;
    static constexpr int32_t kFreeEventId = Ring::kCount;

    // Up to four tiles are held at once, and they are released in the order of their loads.
    __aicore__ inline NzTile<T> load(const GlobalTensor<T>& source, int32_t rows, int32_t columns, int64_t stride) {
        const int32_t slot = loaded_;
        loaded_ = (loaded_ + 1) % Ring::kCount;
        const NzTile<T> tile{Ring::at(slot), round_up(rows, kFractalSide), columns};
        ring_[slot].begin_fill();
        tile.load(0, source, rows, stride);
        ring_[slot].end_fill();
        ring_[slot].begin_use();
        return tile;
    }
    __aicore__ inline void release() {
        ring_[released_].end_use();
        released_ = (released_ + 1) % Ring::kCount;
    }

    // Starts a product, or adds to the one at hand. Only the first `depth` rows or columns of each tile count.
    template <Over kLeft, Over kRight>
    __aicore__ inline void multiply(const NzTile<T>& left, const NzTile<T>& right, int32_t depth, bool accumulate) {
        const int32_t slot = operands_.begin_fill();
        if constexpr (kLeft == Over::kColumns) {
            left.to_l0a(Left::at(slot), 0, left.rows);
        } else {
            to_l0a_transposed(Left::at(slot), left);
        }
        if constexpr (kRight == Over::kRows) {
            right.to_l0b(Right::at(slot));
        } else {
            right.to_l0b_transposed(Right::at(slot));
        }
        operands_.end_fill();
        operands_.begin_use();
        if (!accumulate) sums_slot_ = sums_.begin_fill();
        rows_ = kLeft == Over::kColumns ? left.rows : round_up(left.columns, kFractalSide);
        columns_ = kRight == Over::kColumns ? right.rows : round_up(right.columns, kFractalSide);
        multiply_tiles(Sums::at(sums_slot_), Left::at(slot), Right::at(slot), rows_, columns_, depth, accumulate);
        operands_.end_use();
    }

    // Ends the product, and writes its first rows `stride` elements apart. `Out` is float or T.
    template <typename Out>
    __aicore__ inline void store(const GlobalTensor<Out>& target, int32_t rows, int32_t stride) {
        sums_.end_fill();
        sums_.begin_use();
        AscendC::FixpipeParamsV220 params(columns_, rows, rows_, stride, false);
        if constexpr (sizeof(Out) == sizeof(T)) {
            params.quantPre = AscendC::IsSameType<T, half>::value ? QuantMode_t::F322F16 : QuantMode_t::F322BF16;
        }
        AscendC::Fixpipe(target, Sums::at(sums_slot_), params);
        sums_.end_use();
    }

    // The same in fp32, as strips of `width` columns that each hold all rows together.
    __aicore__ inline void store_in_strips(const GlobalTensor<float>& target, int32_t rows, int32_t width, bool relu) {
        sums_.end_fill();
        sums_.begin_use();
        for (int32_t first = 0; first < columns_; first += width) {
            AscendC::Fixpipe(target[first * rows], Sums::at(sums_slot_)[first * rows_],
                             AscendC::FixpipeParamsV220(smaller(width, columns_ - first), rows, rows_, width, relu));
        }
        sums_.end_use();
    }

    __aicore__ inline void finish() {
        for (int32_t slot = 0; slot < Ring::kCount; ++slot) ring_[slot].drain();
        operands_.drain();
        sums_.drain();
    }

private:
    // A tile's Nz order is the Zz order of its transpose, once each fractal is turned.
    __aicore__ inline static void to_l0a_transposed(const LocalTensor<T>& l0a, const NzTile<T>& tile) {
        const int32_t high = tile.rows / kFractalSide;
        const int32_t wide = tile.strips();
        if constexpr (Chip::kL0aIsNz) {
            AscendC::LoadData(l0a, tile.data, AscendC::LoadData2DParamsV2(0, 0, high, wide, high, wide, true, 0));
        } else {
            AscendC::LoadData(l0a, tile.data, AscendC::LoadData2DParams(0, high * wide, 1, 0, 0, true, 0));
        }
    }

    IntoL1<1> ring_[Ring::kCount] = {IntoL1<1>(0), IntoL1<1>(1), IntoL1<1>(2), IntoL1<1>(3)};
    IntoL0<Left::kCount> operands_{0};
    OutOfL0c<Sums::kCount> sums_{0};
    int32_t loaded_ = 0;
    int32_t released_ = 0;
    int32_t sums_slot_ = 0;
    int32_t rows_ = 0;
    int32_t columns_ = 0;
};

}  // namespace aa::gradients
