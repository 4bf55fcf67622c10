// Shares the rows of a cache write among threads, so that the last row for a slot wins.
#pragma once

#include <algorithm>

#include "op_cpu/common/arena.h"
#include "op_cpu/common/parallel.h"
#include "op_cpu/simd/vector.h"
#include "op_host/common/slots.h"

namespace aa::cpu {

inline char* find_slot(char* tensor, const SlotMap& map, int64_t slot) {
    if (map.slots_per_page == 0) return tensor + slot * map.slot_bytes;
    return tensor + slot / map.slots_per_page * map.page_bytes + slot % map.slots_per_page * map.slot_bytes;
}

// The start of a slot is enough: the hardware follows a longer one by itself. One under a cache line gains nothing.
AA_INLINE void fetch_slot(const char* slot, const SlotMap& map) {
    const int64_t bytes = std::min<int64_t>(map.slot_bytes, 1024);
    for (int64_t at = 0; at + 64 <= bytes; at += 64) __builtin_prefetch(slot + at, 1);
}

// The slots again, with all but the last of equal ones skipped. Threads can then write the rows in any order.
class LastWrites {
public:
    LastWrites(int64_t rows, Arena& arena) : slots_(arena.take<int64_t>(rows)) {
        while ((int64_t{1} << bits_) < 4 * rows) ++bits_;
        seen_ = arena.take<int64_t>(int64_t{1} << bits_);
    }

    const int64_t* find(const SlotList& list, const void* indices) {
        std::fill_n(seen_, int64_t{1} << bits_, kSkippedSlot);
        for (int64_t row = list.rows; row-- > 0;) {
            const int64_t slot = slot_at(list, indices, row);
            slots_[row] = slot != kSkippedSlot && is_new(slot) ? slot : kSkippedSlot;
        }
        return slots_;
    }

private:
    bool is_new(int64_t slot) {
        constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15ULL;
        uint64_t at = static_cast<uint64_t>(slot) * kGoldenRatio >> (64 - bits_);
        for (; seen_[at] != kSkippedSlot; at = (at + 1) & ((uint64_t{1} << bits_) - 1)) {
            if (seen_[at] == slot) return false;
        }
        seen_[at] = slot;
        return true;
    }

    int64_t* slots_;
    int64_t* seen_;  // A hash set.
    int bits_ = 1;
};

class Scatter {
public:
    Scatter(const SlotList& list, int64_t row_bytes, int threads)
        : list_(list), row_bytes_(row_bytes), threads_(threads) {}

    size_t scratch_bytes() const {
        Arena arena;
        if (uses_threads()) static_cast<void>(LastWrites(list_.rows, arena));
        return arena.used();
    }

    // Calls `write(row, slot, next_slot)`. The last is a slot of the cache that is worth fetching meanwhile.
    template <class Write>
    void run(const void* indices, void* scratch, const Write& write) const {
        if (!uses_threads()) return run_in_order(indices, write);
        Arena arena(scratch);
        const int64_t* slots = LastWrites(list_.rows, arena).find(list_, indices);
        for_each_piece(list_.rows, divide_up(kBytesPerTask, row_bytes_), threads_,
                       [&](int64_t begin, int64_t end) { write_rows(slots, begin, end, write); });
    }

private:
    static constexpr int64_t kBytesPerTask = 1 << 17;
    // Finding the duplicates of narrower rows would take longer than threads save.
    static constexpr int64_t kLeastSharedRowBytes = 128;

    bool uses_threads() const {
        return threads_ > 1 && row_bytes_ >= kLeastSharedRowBytes && list_.rows * row_bytes_ > 2 * kBytesPerTask;
    }

    struct Pairs {
        SlotList list;
        const void* indices;

        int64_t operator[](int64_t row) const { return slot_at(list, indices, row); }
    };

    // A loop for each kind of indices, since the narrowest rows would feel a test in it.
    template <class Write>
    void run_in_order(const void* indices, const Write& write) const {
        if (list_.numbers == 2) {
            write_rows(Pairs{list_, indices}, 0, list_.rows, write);
        } else if (list_.index_bytes == sizeof(int64_t)) {
            write_rows(static_cast<const int64_t*>(indices), 0, list_.rows, write);
        } else {
            write_rows(static_cast<const int32_t*>(indices), 0, list_.rows, write);
        }
    }

    template <class Slots, class Write>
    static void write_rows(Slots slots, int64_t begin, int64_t end, const Write& write) {
        for (int64_t row = begin; row < end; ++row) {
            const int64_t slot = slots[row];
            if (slot == kSkippedSlot) continue;
            const int64_t next = row + 1 < end ? slots[row + 1] : kSkippedSlot;
            write(row, slot, next == kSkippedSlot ? slot : next);
        }
    }

    SlotList list_;
    int64_t row_bytes_;
    int threads_;
};

}  // namespace aa::cpu
