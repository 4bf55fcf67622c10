// Sums the heads on the cube: products go back to L1 as fp16, and a second Mmad multiplies the weights by them.
#pragma once

#include "cube_memory.h"

namespace aa::int8_lightning_indexer {

// One row's heads against one tile of keys.
struct Product {
    LocalTensor<half> weights;  // In L0A.
    int32_t keys;               // A multiple of 16.
    int64_t worker;
    int32_t place;  // Of its sums, in the ring's slot.
    bool opens_round;
    bool closes_round;
};

class HeadSum {
public:
    // Takes the event ids from these on.
    __aicore__ inline HeadSum(const Arguments& arguments, int32_t first_l0_id, int32_t first_l0c_id)
        : arguments_(arguments),
          heads_(arguments.tiling.indexer.heads_per_group),
          ring_(arguments.tiling.indexer.ring_depth),
          in_l0b_(first_l0_id),
          sums_(first_l0c_id) {}

    // Applies ReLU and narrows `exact`, which is [keys][heads].
    template <typename Sum>
    __aicore__ inline void accept(const Product& product, const LocalTensor<Sum>& exact) {
        const int32_t slot = in_l1_.begin_fill();
        narrow_to_l1({ProductsInL1::at(slot), product.keys, heads_}, exact,
                     bits_of_power_of_two(-arguments_.tiling.product_shift), true);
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
    __aicore__ inline void sum_oldest() {
        const int32_t slot = in_l1_.begin_use();
        const Product& product = waiting_[slot];
        const LocalTensor<half> operand = ProductsInL0b::at(in_l0b_.begin_fill());
        NzTile<half>{ProductsInL1::at(slot), product.keys, heads_}.to_l0b_transposed(operand);
        in_l1_.end_use();
        in_l0b_.end_fill();

        in_l0b_.begin_use();
        const LocalTensor<float> sums = SumsInL0c::at(sums_.begin_fill());
        multiply_tiles(sums, product.weights, operand, kFractalSide, product.keys, heads_, false);
        in_l0b_.end_use();
        sums_.end_fill();

        if (product.opens_round) ring_slot_ = ring_.begin_fill();
        sums_.begin_use();
        AscendC::Fixpipe(
            arguments_.shared.ring_slot(product.worker, ring_slot_)[product.place], sums,
            AscendC::FixpipeParamsV220(product.keys, arguments_.tiling.bands, kFractalSide, kKeyTile, false));
        sums_.end_use();
        if (product.closes_round) ring_.end_fill();
    }

    const Arguments& arguments_;
    int32_t heads_;
    CubeToVectorRing ring_;
    int32_t ring_slot_ = 0;
    Pipeline<HardEvent::FIX_MTE1, HardEvent::MTE1_FIX, ProductsInL1::kCount> in_l1_{0};
    IntoL0<ProductsInL0b::kCount> in_l0b_;
    OutOfL0c<SumsInL0c::kCount> sums_;
    Product waiting_[ProductsInL1::kCount] = {};
    int32_t waiting_count_ = 0;
};

}  // namespace aa::int8_lightning_indexer
