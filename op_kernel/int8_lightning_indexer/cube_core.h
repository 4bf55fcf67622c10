// The cube core: loads keys two steps ahead, and multiplies each tile of them by each row's heads.
#pragma once

#include "head_sum.h"

namespace aa::int8_lightning_indexer {

// Queries and keys move as bytes, and only the cube takes them as `T`.
template <typename T, typename Sum>
class CubeCore {
public:
    __aicore__ inline explicit CubeCore(const Arguments& arguments)
        : arguments_(arguments),
          tiling_(arguments.tiling.indexer),
          tile_keys_(tiling_.head_dim * kMaxTileKeys <= kTileBytes ? kMaxTileKeys : kMaxTileKeys / 2),
          padded_heads_(round_up(tiling_.heads_per_group, kFractalSide)),
          query_bytes_(padded_heads_ * round_up(tiling_.head_dim, kBlockBytes)),
          group_rows_(smaller(kMaxGroupRows, kProductHeads / padded_heads_)),
          head_sum_(arguments, KeysInL0a::kCount + 1, ProductsInL0c::kCount) {}

    __aicore__ inline void run(const Shares& shares) {
        // Two ahead, HBM stays busy while the core first fetches the code that multiplies.
        Load older = {};
        Load newer = {};
        for (Rounds rounds(arguments_.shared.requests(), shares, AscendC::GetBlockIdx()); rounds.active();
             rounds.advance()) {
            bool opens_round = true;
            for (int32_t vector = 0; vector < kVectorsPerCube; ++vector) {
                const Lane& lane = rounds.lanes[vector];
                if (!lane.active()) continue;
                const bool is_last = vector + 1 == kVectorsPerCube || !rounds.lanes[vector + 1].active();
                for (int32_t first = 0; first < lane.key_count(); first += kTilesPerLoad * tile_keys_) {
                    const int32_t count = smaller(kTilesPerLoad * tile_keys_, lane.key_count() - first);
                    const Load next{lane.worker,
                                    lane.piece(),
                                    lane.block().rows,
                                    first,
                                    count,
                                    opens_round,
                                    is_last && first + count == lane.key_count(),
                                    lane.starts_piece() && first == 0 && lane.block().rows > 1};
                    load(next, lane, opens_round && WeightsSignal::is_due(rounds));
                    if (older.count > 0) multiply(older);
                    older = newer;
                    newer = next;
                    opens_round = false;
                }
            }
        }
        if (older.count > 0) multiply(older);
        if (newer.count > 0) multiply(newer);
        head_sum_.finish();
        loads_.drain();
        keys_.drain();
        queries_.drain();
        products_.drain();
    }

private:
    // `count` keys of a step, from `first` on.
    struct Load {
        int64_t worker;
        int64_t piece;
        int32_t rows;
        int32_t first;
        int32_t count;
        bool opens_round;
        bool closes_round;
        bool counts_bands;
    };

    __aicore__ inline NzTile<int8_t> keys_in_l1(int32_t slot, const Load& load) const {
        return {KeysInL1::at(slot), round_up(load.count, kFractalSide), tiling_.head_dim};
    }
    // The group that starts with this row.
    __aicore__ inline NzTile<int8_t> group_in_l1(int32_t slot, const Load& load, int32_t row) const {
        return {QueriesInL1::at(slot)[row * query_bytes_], smaller(group_rows_, load.rows - row) * padded_heads_,
                tiling_.head_dim};
    }
    __aicore__ inline static NzTile<half> weights_in_l1(int32_t slot, const Load& load) {
        return {WeightsInL1::at(slot), kFractalSide, load.rows * kMaxHeadsPerGroup};
    }

    // Queries and weights come again with every load, from L2, so that all three can share a buffer's flags.
    __aicore__ inline void load(const Load& load, const Lane& lane, bool awaits_weights) {
        const int32_t slot = loads_.begin_fill();
        arguments_.shared.load_keys(keys_in_l1(slot, load), lane.block(), lane.first_key() + load.first, load.count);
        for (int32_t row = 0; row < load.rows; ++row) {
            const int32_t place = row % group_rows_;
            arguments_.shared.load_query(group_in_l1(slot, load, row - place), place * padded_heads_, lane.block(),
                                         row);
        }
        if (awaits_weights) WeightsSignal::await();
        // The 950's scalar unit cannot wait for another core itself. The 910B's cube core lacks this event.
        if (Chip::kWaitHoldsOnePipe && load.counts_bands) AscendC::SetFlag<HardEvent::MTE2_S>(slot);
        const NzTile<half> weights = weights_in_l1(slot, load);
        weights.load(0, global_tensor<half>(weights_of(load) + kWeightsHeaderBytes), arguments_.tiling.bands,
                     weights.columns);
        loads_.end_fill();
    }

    __aicore__ inline GM_ADDR weights_of(const Load& load) const {
        return arguments_.piece_weights(load.worker, load.piece);
    }

    // Storing bands that no row uses would keep Fixpipe busier than the cube. A lone row waits for its keys anyway.
    __aicore__ inline int32_t bands_of(const Load& load, int32_t slot) {
        int32_t& bands = bands_[load.worker % kVectorsPerCube];
        if (load.counts_bands) {
            const GlobalTensor<int32_t> header = global_tensor<int32_t>(weights_of(load));
            if constexpr (Chip::kWaitHoldsOnePipe) AscendC::WaitFlag<HardEvent::MTE2_S>(slot);
            AscendC::DataCacheCleanAndInvalid<int32_t, AscendC::CacheLine::SINGLE_CACHE_LINE,
                                              AscendC::DcciDst::CACHELINE_OUT>(header);
            bands = header.GetValue(0);
        }
        return load.rows > 1 ? bands : arguments_.tiling.bands;
    }

    __aicore__ inline void multiply(const Load& load) {
        const int32_t slot = loads_.begin_use();
        const int32_t bands = bands_of(load, slot);
        const NzTile<int8_t> keys = keys_in_l1(slot, load);
        const LocalTensor<int8_t> queries = QueriesInL0b::at(0);
        const LocalTensor<half> weights = WeightsInL0a::at(weights_slot_);
        weights_slot_ = (weights_slot_ + 1) % WeightsInL0a::kCount;
        for (int32_t first = 0; first < keys.rows; first += tile_keys_) {
            const int32_t count = smaller(tile_keys_, keys.rows - first);
            const LocalTensor<int8_t> tile = KeysInL0a::at(keys_.begin_fill());
            to_l0a_by_strips(tile, keys, first, count);
            keys_.end_fill();
            keys_.begin_use();
            // These have to wait for the last load's last product, and so come after the keys.
            if (first == 0) take_queries_and_weights(load, slot, weights);
            for (int32_t row = 0; row < load.rows; row += group_rows_) {
                const int32_t rows = smaller(group_rows_, load.rows - row);
                const LocalTensor<int32_t> buffer = ProductsInL0c::at(products_.begin_fill());
                const LocalTensor<Sum> exact = buffer.ReinterpretCast<Sum>();
                multiply_tiles(exact, tile.ReinterpretCast<T>(), queries[row * query_bytes_].ReinterpretCast<T>(),
                               count, rows * padded_heads_, tiling_.head_dim, false);
                products_.end_fill();
                products_.begin_use();
                const bool is_last = first + count == keys.rows && row + rows == load.rows;
                if (is_last) queries_.end_use();
                if (row + rows == load.rows) keys_.end_use();
                head_sum_.accept({weights[row * kRowWeights], count, rows, bands, load.worker,
                                  row * arguments_.tiling.bands * kKeyTile + load.first + first,
                                  load.opens_round && first == 0 && row == 0, load.closes_round && is_last},
                                 exact);
                products_.end_use();
                head_sum_.sum_all_but(kLag);
            }
        }
        loads_.end_use();
    }

    __aicore__ inline void take_queries_and_weights(const Load& load, int32_t slot, const LocalTensor<half>& weights) {
        const LocalTensor<int8_t> queries = QueriesInL0b::at(queries_.begin_fill());
        for (int32_t row = 0; row < load.rows; row += group_rows_) {
            group_in_l1(slot, load, row).to_l0b_transposed(queries[row * query_bytes_]);
        }
        queries_.end_fill();
        queries_.begin_use();
        // Once the last load's queries are free, so are the weights of any that came kLag + 1 before it. The flag of
        // the products that these multiply covers them.
        weights_in_l1(slot, load).to_l0a(weights, 0, kFractalSide);
    }

    // As NzTile::to_l0a. A tile is taller than wide, so on the 910B this order needs fewer instructions.
    __aicore__ inline static void to_l0a_by_strips(const LocalTensor<int8_t>& l0a, const NzTile<int8_t>& keys,
                                                   int32_t first, int32_t count) {
        if constexpr (Chip::kL0aIsNz) {
            keys.to_l0a(l0a, first, count);
        } else {
            const AscendC::LoadData2DParams one_strip(0, count / kFractalSide, 1, 0, keys.strips() - 1, false, 0);
            for (int32_t strip = 0; strip < keys.strips(); ++strip) {
                AscendC::LoadData(l0a[strip * kFractalSide * kBlockBytes],
                                  keys.data[(strip * keys.rows + first) * kBlockBytes], one_strip);
            }
        }
    }

    const Arguments& arguments_;
    const indexer::Tiling& tiling_;
    int32_t tile_keys_;
    int32_t padded_heads_;
    int32_t query_bytes_;  // Of one row.
    int32_t group_rows_;
    int32_t weights_slot_ = 0;
    int32_t bands_[kVectorsPerCube] = {};  // Of each worker's piece.
    IntoL1<KeysInL1::kCount> loads_{0};
    IntoL0<KeysInL0a::kCount> keys_{0};
    IntoL0<1> queries_{KeysInL0a::kCount};
    OutOfL0c<ProductsInL0c::kCount> products_{0};
    HeadSum head_sum_;
};

__aicore__ inline void run_cube_core(const Arguments& arguments, const Shares& shares) {
#if defined(__NPU_ARCH__) && __NPU_ARCH__ == 3510
    if (arguments.tiling.data == Element::kFp8) {
        CubeCore<fp8_e4m3fn_t, float>(arguments).run(shares);
        return;
    }
#endif
    CubeCore<int8_t, int32_t>(arguments).run(shares);
}

}  // namespace aa::int8_lightning_indexer
