// The cube core: the shared one that sums the heads, with each band of a row's weights on a line of its own.
#pragma once

#include "../common/indexer/summing_cube.h"
#include "arguments.h"

namespace aa::int8_lightning_indexer {

class BandedWeights {
public:
    // Queries and keys move as bytes.
    using Memory = indexer::SummingMemory<int8_t, 128, 3, indexer::kMaxBlockRows * kMaxHeadsPerGroup>;

    __aicore__ inline explicit BandedWeights(const Arguments& arguments) : arguments_(arguments) {}

    __aicore__ inline indexer::SumFormat format() const {
        return {bits_of_power_of_two(-arguments_.tiling.product_shift), kMaxHeadsPerGroup, arguments_.tiling.bands};
    }
    __aicore__ inline static int32_t columns(int32_t rows) { return rows * kMaxHeadsPerGroup; }
    __aicore__ inline static indexer::WeightsPlace place(int32_t row) { return {0, columns(row)}; }

    __aicore__ inline void fetch(const NzTile<half>& tile, const indexer::Load& load, int32_t slot) {
        if (load.awaits_weights) WeightsSignal::await();
        // At the very start, the scalar unit has code to fetch before it waits for a count.
        bool& is_due = is_count_due_[load.worker % kVectorsPerCube];
        if (load.starts_piece) is_due = load.rows > 1;
        counts_bands_[slot] = is_due && !(load.starts_piece && load.piece == 0);
        if (counts_bands_[slot]) {
            is_due = false;
            // The 950's scalar unit cannot wait for another core itself. The 910B's cube core lacks this event.
            if constexpr (Chip::kWaitHoldsOnePipe) AscendC::SetFlag<HardEvent::MTE2_S>(slot);
        }
        tile.load(0, global_tensor<half>(weights_of(load) + kWeightsHeaderBytes), arguments_.tiling.bands,
                  tile.columns);
    }

    // Storing bands that no row uses would keep Fixpipe busier than the cube. A lone row waits for its keys anyway.
    __aicore__ inline int32_t lines(const indexer::Load& load, int32_t slot) {
        int32_t& bands = bands_[load.worker % kVectorsPerCube];
        if (load.starts_piece) bands = arguments_.tiling.bands;
        if (counts_bands_[slot]) {
            const GlobalTensor<int32_t> header = global_tensor<int32_t>(weights_of(load));
            if constexpr (Chip::kWaitHoldsOnePipe) AscendC::WaitFlag<HardEvent::MTE2_S>(slot);
            AscendC::DataCacheCleanAndInvalid<int32_t, AscendC::CacheLine::SINGLE_CACHE_LINE,
                                              AscendC::DcciDst::CACHELINE_OUT>(header);
            bands = header.GetValue(0);
        }
        return bands;
    }

private:
    __aicore__ inline GM_ADDR weights_of(const indexer::Load& load) const {
        return arguments_.piece_weights(load.worker, load.piece);
    }

    const Arguments& arguments_;
    int32_t bands_[kVectorsPerCube] = {};  // Of each worker's piece.
    bool is_count_due_[kVectorsPerCube] = {};
    bool counts_bands_[Memory::KeysInL1::kCount] = {};  // Whether the load in that slot does.
};

__aicore__ inline void run_cube_core(const Arguments& arguments, const Shares& shares) {
    BandedWeights weights(arguments);
#if defined(__NPU_ARCH__) && __NPU_ARCH__ == 3510
    if (arguments.tiling.data == Element::kFp8) {
        indexer::SummingCube<fp8_e4m3fn_t, float, BandedWeights>(arguments.shared, weights).run(shares);
        return;
    }
#endif
    indexer::SummingCube<int8_t, int32_t, BandedWeights>(arguments.shared, weights).run(shares);
}

}  // namespace aa::int8_lightning_indexer
