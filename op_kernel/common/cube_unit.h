// A cube core's pipeline. Right operands stream from global memory through L1; the caller keeps the left ones in L1.
#pragma once

#include "cube_buffers.h"
#include "cube_tiles.h"

namespace aa {

template <typename T, typename Sum, uint32_t kHeldBytes = 64 * 1024>
class CubeUnit {
    using Position = AscendC::TPosition;

    static constexpr uint32_t kOperandBytes = 32 * 1024;
    static constexpr uint32_t kProductBytes = 64 * 1024;
    static constexpr int32_t kStreamBuffers = 4;
    static constexpr int32_t kL0Buffers = 2;

    static constexpr uint32_t kStreamInL1 = 0;
    static constexpr uint32_t kHeldInL1 = kStreamInL1 + kStreamBuffers * kOperandBytes;
    static_assert(kHeldInL1 + 2 * kHeldBytes <= Chip::kL1Bytes);
    static_assert(kL0Buffers * kOperandBytes <= Chip::kL0aBytes);
    static_assert(kL0Buffers * kOperandBytes <= Chip::kL0bBytes);
    static_assert(kL0Buffers * kProductBytes <= Chip::kL0cBytes);

public:
    // The caller's pipelines into L1 take this event id and the next.
    static constexpr int32_t kHeldEventId = kStreamBuffers;

    // One of two buffers for left operands.
    __aicore__ inline static NzTile<T> held_tile(int32_t slot, int32_t rows, int32_t columns) {
        return {buffer<T>(Position::A1, kHeldInL1, kHeldBytes, slot), round_up(rows, kFractalSide), columns};
    }

    // A tile for the caller to load, and then to hand to one of the two functions below.
    __aicore__ inline NzTile<T> begin_right(int32_t rows, int32_t columns) {
        return {buffer<T>(Position::B1, kStreamInL1, kOperandBytes, stream_.begin_fill()), rows, columns};
    }

    // The tile's rows become the columns of the product, or with kRowsAreDepth what it sums over. Its columns may be
    // used in equal parts, in order.
    template <bool kRowsAreDepth = false>
    __aicore__ inline void use_as_right(const NzTile<T>& tile, int32_t part = 0, int32_t parts = 1) {
        if (part == 0) {
            stream_.end_fill();
            stream_.begin_use();
        }
        const NzTile<T> used = tile.some_columns(part * tile.columns / parts, tile.columns / parts);
        right_operand_ = buffer<T>(Position::B2, 0, kOperandBytes, right_.begin_fill());
        if constexpr (kRowsAreDepth) {
            used.to_l0b(right_operand_);
        } else {
            used.to_l0b_transposed(right_operand_);
        }
        if (part + 1 == parts) stream_.end_use();
        right_.end_fill();
        right_.begin_use();
    }
    __aicore__ inline void end_right() {
        // The next tile but one may now overwrite it.
        right_.end_use();
    }

    // Multiplies `rows` rows of `left`, from `first_row` on and over all its columns, by the right operand.
    // Products of one size may share a buffer as its parts, begun in order.
    __aicore__ inline void multiply(const NzTile<T>& left, int32_t first_row, int32_t rows, int32_t columns,
                                    bool accumulate, int32_t part = 0) {
        const int32_t padded_rows = round_up(rows, kFractalSide);
        const LocalTensor<T> left_operand = buffer<T>(Position::A2, 0, kOperandBytes, left_.begin_fill());
        left.to_l0a(left_operand, first_row, padded_rows);
        left_.end_fill();
        left_.begin_use();
        if (!accumulate && part == 0) product_ = buffer<Sum>(Position::CO1, 0, kProductBytes, products_.begin_fill());
        multiply_tiles(product_[part * padded_rows * columns], left_operand, right_operand_, padded_rows, columns,
                       left.columns, accumulate);
        left_.end_use();
    }

    // Writes the product row by row, `stride` elements apart.
    __aicore__ inline void store(const GlobalTensor<Sum>& target, int32_t rows, int32_t columns, int32_t stride,
                                 bool relu) {
        begin_store();
        store_part(target, 0, rows, columns, stride, relu);
        end_store();
    }

    __aicore__ inline void begin_store() {
        products_.end_fill();
        products_.begin_use();
    }
    __aicore__ inline void store_part(const GlobalTensor<Sum>& target, int32_t part, int32_t rows, int32_t columns,
                                      int32_t stride, bool relu) const {
        const int32_t padded_rows = round_up(rows, kFractalSide);
        AscendC::Fixpipe(target, product_[part * padded_rows * columns],
                         AscendC::FixpipeParamsV220(columns, rows, padded_rows, stride, relu));
    }
    __aicore__ inline void end_store() {
        // The next product but one may now overwrite it.
        products_.end_use();
    }

    __aicore__ inline void finish() {
        stream_.drain();
        left_.drain();
        right_.drain();
        products_.drain();
    }

private:
    template <typename Item>
    __aicore__ inline static LocalTensor<Item> buffer(Position position, uint32_t first, uint32_t bytes, int32_t slot) {
        return LocalTensor<Item>(position, first + slot * bytes, bytes / sizeof(Item));
    }

    IntoL1<kStreamBuffers> stream_{0};
    IntoL0<kL0Buffers> left_{0};
    IntoL0<kL0Buffers> right_{kL0Buffers};
    OutOfL0c<kL0Buffers> products_{0};
    LocalTensor<T> right_operand_;
    LocalTensor<Sum> product_;
};

}  // namespace aa
