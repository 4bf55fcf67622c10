// Where a block of listed keys lies.
#pragma once

#include "op_cpu/common/schedule.h"
#include "op_cpu/indexed_flash_attention/attention.h"
#include "op_cpu/indexed_flash_attention/block_kernels.h"

namespace aa::cpu {

class Gather {
public:
    Gather(const IndexedProblem& problem, const IndexedTensors& tensors);

    // Takes keys from the front of `remaining`, which counts the keys that the task's row lists, until the block is
    // full. Those that the row cannot see are passed over.
    void take(const Task& task, Range& remaining);

    int size() const { return size_; }
    GatheredRows keys() const { return {keys_, size_, static_cast<int>(problem_.head_dim)}; }
    GatheredRows ropes() const { return {ropes_, size_, static_cast<int>(problem_.rope_dim)}; }
    GatheredRows values() const { return {values_, size_, static_cast<int>(problem_.head_dim)}; }
    // Runs through all that the block reads.
    Prefetcher prefetcher() const { return {pieces_, pieces_ + piece_count_, piece_bytes_, 0}; }

private:
    static constexpr int kMaxPiecesPerKey = 2 * kLatentDim / kRopeDim + 1;

    void add(const Task& task, int32_t position);
    void list_pieces(const GatheredRows& rows);

    const IndexedProblem& problem_;
    const IndexedTensors& tensors_;
    int64_t piece_bytes_;  // A prefetcher takes rows of one size, so all are cut to the shortest.
    int size_ = 0;
    int piece_count_ = 0;
    const char* keys_[kSliceWords];
    const char* ropes_[kSliceWords];
    const char* values_[kSliceWords];
    const char* pieces_[kSliceWords * kMaxPiecesPerKey];
};

}  // namespace aa::cpu
