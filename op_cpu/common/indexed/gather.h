// Where a block of a task's keys lies.
#pragma once

#include "op_cpu/common/indexed/attention.h"
#include "op_cpu/common/indexed/block_kernels.h"
#include "op_cpu/common/schedule.h"

namespace aa::cpu {

// A task's keys are numbered through its own, which are listed or a window, and on through its entries.
struct TaskKeys {
    TaskKeys(const IndexedProblem& problem, const Request& request, Range rows);

    // Of the kSliceWords keys from `first` on, a bit for each that one of the task's rows cannot see.
    uint64_t hidden_from(const TaskKeys& row, int64_t first) const;

    Range window;
    int64_t own;
    int64_t visible_entries;
    int64_t count;
};

class Gather {
public:
    Gather(const IndexedProblem& problem, const IndexedTensors& tensors);

    // Takes keys from the front of `remaining` until the block is full. Listed ones that the row cannot see are passed
    // over.
    void take(const Task& task, const TaskKeys& keys, Range& remaining);
    // Turns packed rows into 16-bit ones, which last until `buffer` is used again.
    void unpack(const BlockKernels& kernels, char* buffer);

    int64_t first() const { return first_; }
    int size() const { return size_; }
    GatheredRows keys() const { return {keys_, size_, key_width_}; }
    GatheredRows ropes() const {
        return {ropes_, size_, static_cast<int>(problem_.head_dim + problem_.rope_dim) - key_width_};
    }
    GatheredRows values() const {
        return {value_is_key_ ? keys_ : values_, size_, static_cast<int>(problem_.head_dim)};
    }
    // Runs through all that the block reads.
    Prefetcher prefetcher() const { return {pieces_, pieces_ + piece_count_, piece_bytes_, 0}; }

private:
    static constexpr int kMaxPiecesPerKey = 2 * kLatentDim / kRopeDim + 1;

    void take_own(const Task& task, const TaskKeys& keys, Range& remaining);
    void take_entries(const Task& task, const TaskKeys& keys, Range& remaining);
    const char* locate(const char* cache, int64_t page_stride, int64_t width, Place place, int64_t key_head) const;
    void add(Place place, int64_t key_head);
    void list_pieces(const char* const* rows, int64_t row_bytes);

    const IndexedProblem& problem_;
    const IndexedTensors& tensors_;
    bool is_packed_;
    bool value_is_key_;
    int key_width_;         // With the rope part, if that lies in the same row.
    int64_t stored_width_;  // Of a row of the cache, in its elements.
    int64_t element_bytes_;
    int64_t piece_bytes_;  // A prefetcher takes rows of one size, so all are cut to the shortest.
    int64_t first_ = 0;
    int size_ = 0;
    int piece_count_ = 0;
    const char* keys_[kSliceWords];
    const char* ropes_[kSliceWords];
    const char* values_[kSliceWords];
    const char* pieces_[kSliceWords * kMaxPiecesPerKey];
};

}  // namespace aa::cpu
