// Turns int8 tiles into fp16 on the cube, which has time to spare where the vector cores have none. It multiplies each
// strip by the identity, and Fixpipe converts the product on its way back to L1.
#pragma once

#include "../cube_unit.h"
#include "core_tiling.h"

namespace aa::flash {

template <typename Cube>
class Widener {
public:
    static constexpr int32_t kSide = 128;  // A tile has at most this many rows and columns.

    __aicore__ inline explicit Widener(Cube& cube) : cube_(cube) {}

    // The caller's flag for the left operands must cover this load.
    __aicore__ inline void load_identity(GM_ADDR identity) {
        if (!has_identity_) identity_tile().load(0, global_tensor<int8_t>(identity), kIdentitySide, kIdentitySide);
        has_identity_ = true;
    }
    __aicore__ inline bool has_identity() const { return has_identity_; }

    // Up to two tiles may wait to be used.
    __aicore__ inline void widen(const NzTile<int8_t>& streamed, int32_t part, int32_t parts) {
        static_assert(kIdentityInL1 + kIdentityBytes <= Chip::kL1Bytes && Strips::kEnd <= Chip::kL0cBytes);
        const NzTile<int8_t> tile = streamed.part(part, parts);
        const int32_t stacked_rows = tile.strips() * tile.rows;
        cube_.begin_part(part);
        const LocalTensor<int8_t> stacked =
            cube_.begin_left(NzTile<int8_t>{tile.data, stacked_rows, kIdentitySide}, 0, stacked_rows);
        cube_.end_part(part, parts);
        const LocalTensor<int8_t> identity = cube_.template begin_right<false>(identity_tile());
        const NzTile<half> wide{Tiles::at(tiles_.begin_fill()), tile.rows, tile.columns};
        for (int32_t column = 0; column < tile.columns; column += kIdentitySide) {
            const LocalTensor<int32_t> strip = Strips::at(strips_.begin_fill());
            multiply_tiles(strip, stacked[column * tile.rows], identity, tile.rows, kIdentitySide, kIdentitySide,
                           false);
            strips_.end_fill();
            strips_.begin_use();
            narrow_to_l1(wide.some_columns(column, smaller(kIdentitySide, tile.columns - column)), strip, kBitsOfOne,
                         false);
            strips_.end_use();
        }
        tiles_.end_fill();
        cube_.end_right();
        cube_.end_left();
    }

    // Makes the oldest tile, which has this shape, the cube's right operand.
    template <bool kRowsAreDepth>
    __aicore__ inline void use_as_right(int32_t rows, int32_t columns) {
        cube_.template begin_right<kRowsAreDepth>(NzTile<half>{Tiles::at(tiles_.begin_use()), rows, columns});
        tiles_.end_use();
    }

    __aicore__ inline void finish() {
        strips_.drain();
        tiles_.drain();
    }

private:
    using Tiles = Buffers<AscendC::TPosition::B1, half, Cube::kFreeL1, 2, kSide * kSide>;
    using Strips = Buffers<AscendC::TPosition::CO1, int32_t, Cube::kFreeL0c, 2, kSide * kIdentitySide>;
    static constexpr uint32_t kIdentityInL1 = Tiles::kEnd;
    static constexpr uint32_t kBitsOfOne = 0x3F800000;

    __aicore__ inline static NzTile<int8_t> identity_tile() {
        return {LocalTensor<int8_t>(AscendC::TPosition::B1, kIdentityInL1, kIdentityBytes), kIdentitySide,
                kIdentitySide};
    }

    Cube& cube_;
    OutOfL0c<Strips::kCount> strips_{Cube::kFreeL0cEventId};
    Pipeline<HardEvent::FIX_MTE1, HardEvent::MTE1_FIX, Tiles::kCount> tiles_{0};
    bool has_identity_ = false;
};

}  // namespace aa::flash
