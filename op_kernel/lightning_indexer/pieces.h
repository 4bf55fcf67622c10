// Blocks that were done in pieces: each piece leaves its lists in the workspace, and a binary tree merges them.
#pragma once

#include "output.h"

namespace aa::indexer {

template <typename T>
class Pieces {
public:
    __aicore__ inline Pieces(const Arguments& arguments, const Shares& shares, int64_t worker)
        : arguments_(arguments), tiling_(arguments.tiling), tree_(shares, worker) {}

    __aicore__ inline void save(const Block& block, int32_t row, const PairList& list, uint32_t header_address) {
        const LocalTensor<int32_t> header = ub_tensor<int32_t>(header_address, kHeaderFloats);
        const GlobalTensor<float> target = saved(tree_.keep(block), row);
        AscendC::Duplicate(header, list.length, kHeaderFloats);
        order_pipes<HardEvent::V_MTE3>();
        AscendC::DataCopy(target, header.ReinterpretCast<float>(), kHeaderFloats);
        AscendC::DataCopy(target[kHeaderFloats], list.data, list.padded_floats());
        order_pipes<HardEvent::MTE3_V>();
    }

    // Every worker takes part, with or without pieces.
    __aicore__ inline void merge_all() {
        for (int64_t distance = 1; tree_.has_level(distance); distance *= 2) {
            meet_vector_cores();
            for (const Block& block : tree_.blocks) {
                if (!tree_.takes_in(block, distance)) continue;
                for (int32_t row = 0; row < block.rows; ++row) merge_row(block, row, distance);
            }
        }
    }

private:
    __aicore__ inline GlobalTensor<float> saved(int64_t slot, int32_t row) const {
        return global_tensor<float>(
            arguments_.workspace +
            tiling_.partials_offset)[(slot * tiling_.work.block_rows + row) * (kHeaderFloats + tiling_.list_floats)];
    }

    // The other piece holds later positions, so it loses ties.
    __aicore__ inline void merge_row(const Block& block, int32_t row, int64_t distance) {
        const MergingMemory& memory = tiling_.merging;
        const LocalTensor<float> headers = ub_tensor<float>(memory.lengths, 2 * kHeaderFloats);
        const LocalTensor<float> incoming = ub_tensor<float>(memory.incoming, kMergePiece * kFloatsPerPair);
        const LocalTensor<float> scratch =
            ub_tensor<float>(memory.scratch, tiling_.list_floats + kMergePiece * kFloatsPerPair);
        const GlobalTensor<float> own = saved(tree_.own_slot(block), row);
        const GlobalTensor<float> other = saved(tree_.other_slot(distance), row);

        order_pipes<HardEvent::S_MTE2>();
        AscendC::DataCopy(headers, own, kHeaderFloats);
        AscendC::DataCopy(headers[kHeaderFloats], other, kHeaderFloats);
        order_pipes<HardEvent::MTE2_S>();
        PairList best{ub_tensor<float>(memory.best, tiling_.list_floats),
                      headers.ReinterpretCast<int32_t>().GetValue(0)};
        const int32_t other_length = headers.ReinterpretCast<int32_t>().GetValue(kHeaderFloats);

        // One pass even for an empty list, to load `best`.
        for (int32_t first = 0; first == 0 || first < other_length; first += kMergePiece) {
            const PairList part{incoming, smaller(kMergePiece, other_length - first)};
            order_pipes<HardEvent::V_MTE2>();
            if (first == 0) AscendC::DataCopy(best.data, own[kHeaderFloats], best.padded_floats());
            AscendC::DataCopy(incoming, other[kHeaderFloats + first * kFloatsPerPair], part.padded_floats());
            order_pipes<HardEvent::MTE2_V>();
            if (part.length > 0) merge_into(best, part, tiling_.sparse_count, scratch);
        }
        if (tree_.completes(block, distance)) {
            OutputWriter<T>(arguments_, scratch).write(block.group(row, tiling_.work.key_heads), best);
        } else {
            save(block, row, best, memory.header);
        }
    }

    const Arguments& arguments_;
    const Tiling& tiling_;
    MergeTree tree_;
};

}  // namespace aa::indexer
