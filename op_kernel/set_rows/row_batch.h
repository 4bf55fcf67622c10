// A core's next few rows, and the stores that take them to their slots.
#pragma once

#include "owned_rows.h"

namespace aa::set_rows {

// Stores overlap each other, so a second one to a place needs a barrier first. This remembers the places by a hash
// of their offsets; a false match costs only a needless barrier.
class StoreOrder {
public:
    __aicore__ inline void before_storing_at(int64_t offset) {
        constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15ULL;
        const uint64_t hash = static_cast<uint64_t>(offset) * kGoldenRatio >> 55;
        const uint64_t bit = uint64_t{1} << (hash % 64);
        if ((in_flight_[hash / 64] & bit) != 0) {
            AscendC::PipeBarrier<PIPE_MTE3>();
            for (uint64_t& word : in_flight_) word = 0;
        }
        in_flight_[hash / 64] |= bit;
    }

private:
    uint64_t in_flight_[8] = {};
};

class RowBatch {
public:
    __aicore__ inline RowBatch(GM_ADDR indices, const SlotList& list) : owned_(indices, list) {}

    // Takes at most so many further rows, and no more than kMaxTileRows.
    __aicore__ inline void take(int32_t most) {
        count_ = 0;
        while (count_ < most && owned_.next(moves_[count_])) ++count_;
    }

    __aicore__ inline void drain() { owned_.drain(); }

    __aicore__ inline int32_t count() const { return count_; }
    __aicore__ inline int64_t row(int32_t index) const { return moves_[index].row; }

    // `copy` describes one row's share, which goes to its slot from the element `first` on.
    __aicore__ inline void scatter(const RowCopy& copy, const Bytes& tile, GM_ADDR tensor, const SlotMap& map,
                                   int64_t first) {
        for (int32_t i = 0; i < count_; ++i) {
            const int64_t offset = offset_of(map, moves_[i].slot) + first * copy.element_bytes;
            order_.before_storing_at(offset);
            copy.store(tensor + offset, 0, tile[i * copy.rows * copy.ub_pitch_bytes]);
        }
    }

private:
    __aicore__ inline static int64_t offset_of(const SlotMap& map, int64_t slot) {
        if (map.slots_per_page == 0) return slot * map.slot_bytes;
        return slot / map.slots_per_page * map.page_bytes + slot % map.slots_per_page * map.slot_bytes;
    }

    OwnedRows owned_;
    StoreOrder order_;
    Move moves_[kMaxTileRows] = {};
    int32_t count_ = 0;
};

}  // namespace aa::set_rows
