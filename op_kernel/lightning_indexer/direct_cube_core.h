// The 950's cube core: relu(query . key) for every head, handed from L0C to the vector cores' UB. UB has room for one
// row of a step, so the step's keys stay in L1 and the rows go one by one.
#pragma once

#include "../common/cube_buffers.h"
#include "direct_slots.h"

namespace aa::lightning_indexer {

constexpr AscendC::FixpipeConfig kRowsToUb = {AscendC::CO2Layout::ROW_MAJOR, true};

template <typename T>
class DirectCubeCore {
public:
    __aicore__ inline DirectCubeCore(const Arguments& arguments, const HeadSumMemory& memory)
        : arguments_(arguments),
          tiling_(arguments.tiling),
          tile_keys_(tiling_.step_keys / kTilesPerStep),
          lines_(round_up(tiling_.heads_per_group, kFractalSide)),
          slots_{{memory, 0}, {memory, 1}} {}

    __aicore__ inline void run() {
        for (Rounds rounds(arguments_.requests(), arguments_.shares(), AscendC::GetBlockIdx()); rounds.active();
             rounds.advance()) {
            int32_t steps[kVectorsPerCube] = {};
            for (int32_t vector = 0; vector < kVectorsPerCube; ++vector) {
                if (rounds.lanes[vector].active()) steps[vector] = load_step(rounds.lanes[vector], vector);
            }
            // The two take turns, so that each can select while the other's slots fill.
            for (int32_t row = 0; row < tiling_.work.block_rows; ++row) {
                for (int32_t vector = 0; vector < kVectorsPerCube; ++vector) {
                    const Lane& lane = rounds.lanes[vector];
                    if (lane.active() && row < lane.block().rows) serve_row(lane, vector, row, steps[vector]);
                }
            }
        }
        for (int32_t vector = 0; vector < kVectorsPerCube; ++vector) {
            slots_[vector].drain();
            queries_[vector].drain();
        }
        for (IntoL1<1>& step : steps_) {
            step.drain();
        }
        heads_.drain();
        tiles_.drain();
        products_.drain();
    }

private:
    using Position = AscendC::TPosition;

    static constexpr int32_t kTilesPerStep = 4;
    static constexpr uint32_t kTileElements = kStepBytes / kTilesPerStep / sizeof(T);

    using StepsInL1 = Buffers<Position::B1, T, 0, 3, kStepBytes / sizeof(T)>;
    using QueriesInL1 = Buffers<Position::A1, T, StepsInL1::kEnd, kVectorsPerCube, kQueryBlockBytes / sizeof(T)>;
    using HeadsInL0a = Buffers<Position::A2, T, 0, 2, kTileElements>;
    using TilesInL0b = Buffers<Position::B2, T, 0, 2, kTileElements>;
    using ProductsInL0c = Buffers<Position::CO1, float, 0, 2, kMaxHeadsPerGroup * kKeyTile>;
    static_assert(QueriesInL1::kEnd <= Chip::kL1Bytes && ProductsInL0c::kEnd <= Chip::kL0cBytes);
    static_assert(HeadsInL0a::kEnd <= Chip::kL0aBytes && TilesInL0b::kEnd <= Chip::kL0bBytes);

    __aicore__ inline NzTile<T> key_tile(const LocalTensor<T>& step, int32_t first, int32_t keys) const {
        return {step[first * tiling_.head_dim], round_up(smaller(tile_keys_, keys - first), kFractalSide),
                tiling_.head_dim};
    }

    __aicore__ inline NzTile<T> query_tile(const Lane& lane, int32_t vector) const {
        return {QueriesInL1::at(vector), lane.block().rows * lines_, tiling_.head_dim};
    }

    // Returns the buffer that has the keys.
    __aicore__ inline int32_t load_step(const Lane& lane, int32_t vector) {
        const int32_t keys = lane.key_count();
        const int32_t step = next_step_;
        next_step_ = (step + 1) % StepsInL1::kCount;
        if (lane.starts_piece()) {
            queries_[vector].begin_fill();
            arguments_.load_queries(query_tile(lane, vector), lane.block(), lines_);
            queries_[vector].end_fill();
        }
        steps_[step].begin_fill();
        for (int32_t first = 0; first < keys; first += tile_keys_) {
            arguments_.load_keys(key_tile(StepsInL1::at(step), first, keys), lane.block(), lane.first_key() + first,
                                 smaller(tile_keys_, keys - first));
        }
        steps_[step].end_fill();
        return step;
    }

    __aicore__ inline void serve_row(const Lane& lane, int32_t vector, int32_t row, int32_t step) {
        if (row == 0) {
            steps_[step].begin_use();
        }
        if (row == 0 && lane.starts_piece()) {
            queries_[vector].begin_use();
        }
        const int32_t keys = lane.key_count();
        hand_over(multiply_row(query_tile(lane, vector), row, StepsInL1::at(step), keys), keys, vector);
        if (row + 1 < lane.block().rows) return;
        steps_[step].end_use();
        if (lane.ends_piece()) {
            queries_[vector].end_use();
        }
    }

    // The tiles' products, side by side, are one matrix of heads by keys.
    __aicore__ inline LocalTensor<float> multiply_row(const NzTile<T>& queries, int32_t row, const LocalTensor<T>& step,
                                                      int32_t keys) {
        const LocalTensor<T> heads = HeadsInL0a::at(heads_.begin_fill());
        queries.to_l0a(heads, row * lines_, lines_);
        heads_.end_fill();
        heads_.begin_use();
        const LocalTensor<float> product = ProductsInL0c::at(products_.begin_fill());
        for (int32_t first = 0; first < keys; first += tile_keys_) {
            const NzTile<T> tile = key_tile(step, first, keys);
            const LocalTensor<T> operand = TilesInL0b::at(tiles_.begin_fill());
            tile.to_l0b_transposed(operand);
            tiles_.end_fill();
            tiles_.begin_use();
            multiply_tiles(product[first * lines_], heads, operand, lines_, tile.rows, tile.columns, false);
            tiles_.end_use();
        }
        heads_.end_use();
        products_.end_fill();
        return product;
    }

    // Writing to both vector cores at once would be twice as fast, but cannot apply ReLU.
    __aicore__ inline void hand_over(const LocalTensor<float>& product, int32_t keys, int32_t vector) {
        AscendC::FixpipeParamsArch3510<AscendC::CO2Layout::ROW_MAJOR> params;
        params.nSize = round_up(keys, kFractalSide);
        params.srcStride = lines_;
        params.dstStride = kKeyTile;
        params.reluEn = true;
        params.subBlockId = vector == 1;
        products_.begin_use();
        for (int32_t head = 0; head < tiling_.heads_per_group; head += kSlotHeads) {
            params.mSize = smaller(kSlotHeads, tiling_.heads_per_group - head);
            slots_[vector].begin_fill();
            AscendC::Fixpipe<float, float, kRowsToUb>(slots_[vector].current(), product[head * kFractalSide], params);
            slots_[vector].end_fill();
        }
        products_.end_use();
    }

    const Arguments& arguments_;
    const Tiling& tiling_;
    int32_t tile_keys_;
    int32_t lines_;  // Of one row's heads.
    DirectSlots slots_[kVectorsPerCube];
    int32_t next_step_ = 0;
    IntoL1<1> steps_[StepsInL1::kCount] = {IntoL1<1>(0), IntoL1<1>(1), IntoL1<1>(2)};
    IntoL1<1> queries_[kVectorsPerCube] = {IntoL1<1>(StepsInL1::kCount), IntoL1<1>(StepsInL1::kCount + 1)};
    IntoL0<HeadsInL0a::kCount> heads_{0};
    IntoL0<TilesInL0b::kCount> tiles_{HeadsInL0a::kCount};
    OutOfL0c<ProductsInL0c::kCount> products_{0};
};

}  // namespace aa::lightning_indexer
