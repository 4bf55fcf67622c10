// Sums the heads on the cube: products go back to L1 as fp16, and a second Mmad multiplies the weights by them.
#pragma once

#include "summing_memory.h"

namespace aa::indexer {

// The heads of a group of rows against one tile of keys.
struct Product {
    LocalTensor<half> weights;  // Of its first row, in L0A.
    int32_t keys;               // A multiple of 16.
    int32_t rows;
    int32_t first_line;  // The lines of the weights that its rows use.
    int32_t lines;
    int64_t worker;
    int32_t place;  // Of its first row's sums, in the ring's slot.
    bool opens_round;
    bool closes_round;
};

// What is the same for all products.
struct SumFormat {
    uint32_t scale_bits;  // Of the float by which products are multiplied on their way to fp16, if the chip can.
    int32_t row_columns;  // From one row's weights to the next's, within a group.
    int32_t row_lines;    // That the ring has room for.
};

template <typename Memory>
class CubeSum {
public:
    // Takes the event ids from these on.
    __aicore__ inline CubeSum(const Arguments& arguments, const SumFormat& format, int32_t first_l0_id,
                              int32_t first_l0c_id)
        : arguments_(arguments),
          format_(format),
          heads_(arguments.tiling.heads_per_group),
          padded_heads_(round_up(heads_, kFractalSide)),
          ring_(arguments.tiling.ring_depth),
          in_l0b_(first_l0_id),
          sums_(first_l0c_id) {}

    // Applies ReLU and narrows `exact`, which is [keys][rows][padded heads].
    template <typename Sum>
    __aicore__ inline void accept(const Product& product, const LocalTensor<Sum>& exact) {
        const int32_t slot = in_l1_.begin_fill();
        narrow_to_l1(tile_of(product, slot), exact, format_.scale_bits, true);
        in_l1_.end_fill();
        waiting_[slot] = product;
        ++waiting_count_;
    }

    __aicore__ inline void sum_all_but(int32_t newest) {
        for (; waiting_count_ > newest; --waiting_count_) sum_oldest();
    }

    __aicore__ inline void finish() {
        sum_all_but(0);
        ring_.drain();
        in_l1_.drain();
        in_l0b_.drain();
        sums_.drain();
    }

private:
    using ProductsInL1 = typename Memory::ProductsInL1;
    using ProductsInL0b = typename Memory::ProductsInL0b;
    using SumsInL0c = typename Memory::SumsInL0c;

    __aicore__ inline NzTile<half> tile_of(const Product& product, int32_t slot) const {
        return {ProductsInL1::at(slot), product.keys, product.rows * padded_heads_};
    }

    __aicore__ inline void sum_oldest() {
        const int32_t slot = in_l1_.begin_use();
        const Product& product = waiting_[slot];
        const LocalTensor<half> operand = ProductsInL0b::at(in_l0b_.begin_fill());
        tile_of(product, slot).to_l0b_transposed(operand);
        in_l1_.end_use();
        in_l0b_.end_fill();

        in_l0b_.begin_use();
        const LocalTensor<float> sums = SumsInL0c::at(sums_.begin_fill());
        // One Mmad could serve all rows, but a NaN in one row's products would then reach the others.
        for (int32_t row = 0; row < product.rows; ++row) {
            multiply_tiles(sums[row * kFractalSide * product.keys],
                           product.weights[row * kFractalSide * format_.row_columns],
                           operand[row * padded_heads_ * product.keys], kFractalSide, product.keys, heads_, false);
        }
        in_l0b_.end_use();
        sums_.end_fill();

        if (product.opens_round) ring_slot_ = ring_.begin_fill();
        sums_.begin_use();
        store(product, sums[product.first_line * kFractalSide]);
        sums_.end_use();
        if (product.closes_round) ring_.end_fill();
    }

    __aicore__ inline void store(const Product& product, const LocalTensor<float>& sums) const {
        const int32_t row_floats = format_.row_lines * kKeyTile;
#if defined(__NPU_ARCH__) && __NPU_ARCH__ == 3510
        AscendC::FixpipeParamsArch3510<AscendC::CO2Layout::ROW_MAJOR> params;
        params.params.ndNum = product.rows;
        params.params.srcNdStride = product.keys;  // Lines of 16 floats here, and fractals on the 910B.
        params.params.dstNdStride = row_floats;
#else
        AscendC::FixpipeParamsV220 params;
        params.ndNum = product.rows;
        params.srcNdStride = product.keys / kFractalSide;
        params.dstNdStride = row_floats;
#endif
        params.nSize = product.keys;
        params.mSize = product.lines;
        params.srcStride = kFractalSide;
        params.dstStride = kKeyTile;
        AscendC::Fixpipe(arguments_.ring_slot(product.worker, ring_slot_)[product.place], sums, params);
    }

    const Arguments& arguments_;
    SumFormat format_;
    int32_t heads_;
    int32_t padded_heads_;
    CubeToVectorRing ring_;
    int32_t ring_slot_ = 0;
    Pipeline<HardEvent::FIX_MTE1, HardEvent::MTE1_FIX, ProductsInL1::kCount> in_l1_{0};
    IntoL0<ProductsInL0b::kCount> in_l0b_;
    OutOfL0c<SumsInL0c::kCount> sums_;
    Product waiting_[ProductsInL1::kCount] = {};
    int32_t waiting_count_ = 0;
};

}  // namespace aa::indexer
