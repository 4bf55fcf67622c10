// Blocks of ordered rows that were done in pieces: each piece leaves its lists in the workspace, and a tree merges
// them, four at a time.
#pragma once

#include "../merge_tree.h"
#include "output.h"

namespace aa::indexer {

template <typename T>
class SortedPieces {
public:
    __aicore__ inline SortedPieces(const Arguments& arguments, const Shares& shares, int64_t worker)
        : arguments_(arguments),
          tiling_(arguments.tiling),
          worker_(worker),
          tree_(shares, worker, kMergeWays),
          windows_(ub_tensor<float>(tiling_.merging.windows, tiling_.merging.floats)),
          merged_(ub_tensor<float>(tiling_.merging.merged, tiling_.merging.floats)) {}

    // `keys` is how many the list was chosen from.
    __aicore__ inline void save(const Block& block, int32_t row, const PairList& list, int32_t keys) {
        store(saved(tree_.keep(block), row), list, keys, tiling_.scoring.header);
    }

    // Every worker takes part, with or without pieces.
    __aicore__ inline void merge_all() {
        for (int64_t distance = 1; tree_.has_level(distance); distance *= kMergeWays) {
            meet_vector_cores();
            for (const Block& block : tree_.blocks) {
                for (int32_t row = 0; row < block.rows; ++row) {
                    if (tree_.takes_row(block, row, distance)) merge_row(block, row, distance);
                }
            }
        }
    }

private:
    // What is left of a saved list.
    struct Input {
        GlobalTensor<float> pairs;
        int32_t length;
        int32_t weight;  // The share of the next results that it is likely to give.
    };

    __aicore__ inline GlobalTensor<float> list_at(int64_t index) const {
        return global_tensor<float>(arguments_.workspace +
                                    tiling_.partials_offset)[index * (kHeaderFloats + tiling_.list_floats)];
    }
    // The workers' spare lists come first.
    __aicore__ inline GlobalTensor<float> saved(int64_t slot, int32_t row) const {
        return list_at(AscendC::GetBlockNum() * kVectorsPerCube + slot * tiling_.work.block_rows + row);
    }

    __aicore__ inline static void store(const GlobalTensor<float>& target, const PairList& list, int32_t keys,
                                        uint32_t header_address) {
        const LocalTensor<int32_t> header = ub_tensor<int32_t>(header_address, kHeaderFloats);
        AscendC::Duplicate(header, list.length, kFloatsPerBlock);
        AscendC::Duplicate(header[kFloatsPerBlock], keys, kFloatsPerBlock);
        order_pipes<HardEvent::V_MTE3>();
        AscendC::DataCopy(target, header.ReinterpretCast<float>(), kHeaderFloats);
        AscendC::DataCopy(target[kHeaderFloats], list.data, list.padded_floats());
        order_pipes<HardEvent::MTE3_V>();
    }

    __aicore__ inline static AscendC::DataCopyExtParams pairs(int32_t count) {
        return {1, static_cast<uint32_t>(count * kFloatsPerPair * sizeof(float)), 0, 0, 0};
    }
    __aicore__ inline static void load(const PairList& target, const GlobalTensor<float>& source) {
        AscendC::DataCopyPad(target.data, source, pairs(target.length), AscendC::DataCopyPadExtParams<float>());
    }

    // Later pieces hold later positions, so they lose ties.
    __aicore__ inline void merge_row(const Block& block, int32_t row, int64_t distance) {
        Input inputs[kMergeWays] = {};
        open(block, row, distance, inputs);
        int32_t length = 0;
        int32_t keys = 0;
        for (const Input& input : inputs) {
            length += input.length;
            keys += input.weight;
        }
        const PairList best{merged_, smaller(length, tiling_.sparse_count)};
        if (best.length > 0) merge(inputs, best);
        if (tree_.completes(block, distance)) {
            OutputWriter<T>(arguments_, windows_).write(block, row, best);
        } else {
            store(saved(tree_.input_slot(block, distance, 0), row), best, keys, tiling_.merging.header);
        }
    }

    __aicore__ inline void open(const Block& block, int32_t row, int64_t distance, Input* inputs) const {
        const LocalTensor<int32_t> headers = ub_tensor<int32_t>(tiling_.merging.headers, kMergeWays * kHeaderFloats);
        const int32_t count = tree_.inputs(block, distance);
        order_pipes<HardEvent::S_MTE2>();
        for (int32_t i = 0; i < count; ++i) {
            const GlobalTensor<float> list = saved(tree_.input_slot(block, distance, i), row);
            AscendC::DataCopy(headers[i * kHeaderFloats].ReinterpretCast<float>(), list, kHeaderFloats);
            inputs[i].pairs = list[kHeaderFloats];
        }
        order_pipes<HardEvent::MTE2_S>();
        for (int32_t i = 0; i < count; ++i) {
            inputs[i].length = headers.GetValue(i * kHeaderFloats);
            inputs[i].weight = headers.GetValue(i * kHeaderFloats + kFloatsPerBlock);
        }
    }

    // One pass is the rule. The results of several meet in the workspace, as in UB each would have to start on a block.
    __aicore__ inline void merge(Input* inputs, const PairList& best) const {
        const GlobalTensor<float> spare = list_at(worker_);
        for (int32_t done = 0; done < best.length;) {
            const int32_t count = merge_windows(inputs, best.length - done);
            if (count == best.length) return;
            order_pipes<HardEvent::V_MTE3>();
            AscendC::DataCopyPad(spare[done * kFloatsPerPair], merged_, pairs(count));
            order_pipes<HardEvent::MTE3_MTE2>();
            done += count;
        }
        load(best, spare);
        order_pipes<HardEvent::MTE2_V>();
    }

    // Merges the front of each list until one of these windows runs out. Returns how many of `wanted` that gave.
    __aicore__ inline int32_t merge_windows(Input* inputs, int32_t wanted) const {
        int64_t weights = 0;
        for (int32_t i = 0; i < kMergeWays; ++i) weights += inputs[i].length > 0 ? inputs[i].weight : 0;
        PairList windows[kMergeWays];
        Input* sources[kMergeWays] = {};
        uint16_t taken[kMergeWays] = {};
        int32_t count = 0;
        bool is_partial = false;
        order_pipes<HardEvent::V_MTE2>();
        for (int32_t i = 0, used = 0; i < kMergeWays; ++i) {
            if (inputs[i].length == 0) continue;
            const auto likely = static_cast<int32_t>(int64_t{wanted} * inputs[i].weight / weights);
            const int32_t length = smaller(smaller(likely + kWindowMargin, kMaxMergedList), inputs[i].length);
            is_partial = is_partial || length < smaller(inputs[i].length, wanted);
            windows[count] = {windows_[used], length};
            load(windows[count], inputs[i].pairs);
            used += windows[count].padded_floats();
            taken[count] = length;
            sources[count++] = &inputs[i];
        }
        order_pipes<HardEvent::MTE2_V>();
        merge_lists(merged_, windows, count, 1, is_partial);
        if (!is_partial) return wanted;
        if (count > 1) AscendC::GetMrgSortResult(taken[0], taken[1], taken[2], taken[3]);
        int32_t merged = 0;
        for (int32_t i = 0; i < count; ++i) {
            Input& source = *sources[i];
            source = {source.pairs[taken[i] * kFloatsPerPair], source.length - taken[i], taken[i] + 1};
            merged += taken[i];
        }
        return smaller(merged, wanted);
    }

    const Arguments& arguments_;
    const Tiling& tiling_;
    int64_t worker_;
    MergeTree tree_;
    LocalTensor<float> windows_;
    LocalTensor<float> merged_;
};

}  // namespace aa::indexer
