// A cube core's pipeline. Right operands stream from global memory through L1; the caller keeps the left ones in L1.
#pragma once

#include "cube_buffers.h"
#include "cube_tiles.h"

namespace aa {

template <typename T>
struct ProductOf {
    using Type = float;
};
template <>
struct ProductOf<int8_t> {
    using Type = int32_t;
};

template <uint32_t kHeldBytes = 64 * 1024, uint32_t kProductBytes = 64 * 1024>
class CubeUnit {
    using Position = AscendC::TPosition;

    static constexpr uint32_t kOperandBytes = 32 * 1024;
    static constexpr int32_t kStreamBuffers = 4;
    static constexpr int32_t kL0Buffers = 2;

    static constexpr uint32_t kStreamInL1 = 0;
    static constexpr uint32_t kHeldInL1 = kStreamInL1 + kStreamBuffers * kOperandBytes;

public:
    // What is left to the caller starts here. Its pipelines into L1 and out of L0C take these event ids and the next.
    static constexpr uint32_t kFreeL1 = kHeldInL1 + 2 * kHeldBytes;
    static constexpr uint32_t kFreeL0c = kL0Buffers * kProductBytes;
    static constexpr int32_t kHeldEventId = kStreamBuffers;
    static constexpr int32_t kFreeL0cEventId = kL0Buffers;
    static_assert(kFreeL1 <= Chip::kL1Bytes && kFreeL0c <= Chip::kL0cBytes);
    static_assert(kL0Buffers * kOperandBytes <= Chip::kL0aBytes);
    static_assert(kL0Buffers * kOperandBytes <= Chip::kL0bBytes);

    // One of two buffers for left operands.
    template <typename T>
    __aicore__ inline static NzTile<T> held_tile(int32_t slot, int32_t rows, int32_t columns) {
        return {buffer<T>(Position::A1, kHeldInL1, kHeldBytes, slot), round_up(rows, kFractalSide), columns};
    }

    // A tile for the caller to load. Tiles are used in the order of their loads, each in equal parts of its columns.
    template <typename T>
    __aicore__ inline NzTile<T> begin_stream(int32_t rows, int32_t columns) {
        return stream_tile<T>(stream_.begin_fill(), rows, columns);
    }
    __aicore__ inline void end_stream() {
        // Its first part waits for this.
        stream_.end_fill();
    }
    // The tile that was loaded after `number` others.
    template <typename T>
    __aicore__ inline static NzTile<T> stream_tile(int64_t number, int32_t rows, int32_t columns) {
        return {buffer<T>(Position::B1, kStreamInL1, kOperandBytes, number % kStreamBuffers), rows, columns};
    }
    __aicore__ inline void begin_part(int32_t part) {
        if (part == 0) stream_.begin_use();
    }
    __aicore__ inline void end_part(int32_t part, int32_t parts) {
        if (part + 1 == parts) stream_.end_use();
    }

    // The tile's rows become the columns of the product, or with kRowsAreDepth what it sums over.
    template <bool kRowsAreDepth, typename T>
    __aicore__ inline LocalTensor<T> begin_right(const NzTile<T>& tile) {
        right_slot_ = right_.begin_fill();
        if constexpr (kRowsAreDepth) {
            tile.to_l0b(right_operand<T>());
        } else {
            tile.to_l0b_transposed(right_operand<T>());
        }
        right_.end_fill();
        right_.begin_use();
        return right_operand<T>();
    }
    // The same for a part of the streamed tile.
    template <bool kRowsAreDepth = false, typename T>
    __aicore__ inline void use_as_right(const NzTile<T>& tile, int32_t part = 0, int32_t parts = 1) {
        begin_part(part);
        begin_right<kRowsAreDepth>(tile.part(part, parts));
        end_part(part, parts);
    }
    __aicore__ inline void end_right() {
        // The next tile but one may now overwrite it.
        right_.end_use();
    }

    template <typename T>
    __aicore__ inline LocalTensor<T> begin_left(const NzTile<T>& tile, int32_t first_row, int32_t rows) {
        const LocalTensor<T> operand = buffer<T>(Position::A2, 0, kOperandBytes, left_.begin_fill());
        tile.to_l0a(operand, first_row, rows);
        left_.end_fill();
        left_.begin_use();
        return operand;
    }
    __aicore__ inline void end_left() {
        // The next left operand but one may now overwrite it.
        left_.end_use();
    }

    // Multiplies `rows` rows of `left`, from `first_row` on and over all its columns, by the right operand.
    // Products of one size may share a buffer as its parts, begun in order.
    template <typename T>
    __aicore__ inline void multiply(const NzTile<T>& left, int32_t first_row, int32_t rows, int32_t columns,
                                    bool accumulate, int32_t part = 0) {
        const int32_t padded_rows = round_up(rows, kFractalSide);
        const LocalTensor<T> left_operand = begin_left(left, first_row, padded_rows);
        if (!accumulate && part == 0) product_slot_ = products_.begin_fill();
        multiply_tiles(product<typename ProductOf<T>::Type>()[part * padded_rows * columns], left_operand,
                       right_operand<T>(), padded_rows, columns, left.columns, accumulate);
        end_left();
    }

    // Writes the product row by row, `stride` elements apart.
    template <typename Sum>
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
    template <typename Sum>
    __aicore__ inline void store_part(const GlobalTensor<Sum>& target, int32_t part, int32_t rows, int32_t columns,
                                      int32_t stride, bool relu) const {
        const int32_t padded_rows = round_up(rows, kFractalSide);
        AscendC::Fixpipe(target, product<Sum>()[part * padded_rows * columns],
                         AscendC::FixpipeParamsV220(columns, rows, padded_rows, stride, relu));
    }
    // The whole product, rounded to fp16 or bf16.
    template <typename T>
    __aicore__ inline void store_narrowed(const GlobalTensor<T>& target, int32_t rows, int32_t columns,
                                          int32_t stride) const {
        AscendC::FixpipeParamsV220 params(columns, rows, round_up(rows, kFractalSide), stride, false);
        params.quantPre = AscendC::IsSameType<T, half>::value ? QuantMode_t::F322F16 : QuantMode_t::F322BF16;
        AscendC::Fixpipe(target, product<float>(), params);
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
    template <typename T>
    __aicore__ inline LocalTensor<T> right_operand() const {
        return buffer<T>(Position::B2, 0, kOperandBytes, right_slot_);
    }
    template <typename Sum>
    __aicore__ inline LocalTensor<Sum> product() const {
        return buffer<Sum>(Position::CO1, 0, kProductBytes, product_slot_);
    }

    IntoL1<kStreamBuffers> stream_{0};
    IntoL0<kL0Buffers> left_{0};
    IntoL0<kL0Buffers> right_{kL0Buffers};
    OutOfL0c<kL0Buffers> products_{0};
    int32_t right_slot_ = 0;
    int32_t product_slot_ = 0;
};

}  // namespace aa
