// Walks the keys that a vector core gathers, and finds those that one transfer can bring.
#pragma once

#include "vector_memory.h"

namespace aa::flash {

// Keys at even distances in a cache: neighbours, or any two.
struct KeySeries {
    int64_t page;
    int64_t row;
    int64_t page_step;
    int64_t row_step;
    int32_t count;
};

// What each token has in one cache, in bytes.
struct TokenPart {
    GlobalTensor<uint8_t> cache;
    int64_t page_stride;
    int64_t row_stride;
    int32_t bytes;

    // Each token's part starts on a block.
    __aicore__ inline int32_t pitch() const { return round_up(bytes, kBlockBytes); }

    __aicore__ inline void load(const Bytes& target, const KeySeries& keys, int64_t offset) const {
        const int64_t first = keys.page * page_stride + keys.row * row_stride + offset;
        const int64_t step = keys.page_step * page_stride + keys.row_step * row_stride;
        // The instruction's gap is unsigned and has 32 bits.
        if (static_cast<uint64_t>(step - bytes) <= UINT32_MAX) return copy(target, first, keys.count, step - bytes);
        for (int32_t key = 0; key < keys.count; ++key) copy(target[key * pitch()], first + key * step, 1, 0);
    }

    __aicore__ inline void copy(const Bytes& target, int64_t first, int32_t count, uint32_t gap) const {
        AscendC::DataCopyPad(target, cache[first], AscendC::DataCopyExtParams(count, bytes, gap, 0, 0),
                             AscendC::DataCopyPadExtParams<uint8_t>());
    }
};

// From global memory, the scalar unit would wait for each line of the list.
__aicore__ inline void load_list(const LocalTensor<int32_t>& positions, const Segment& segment) {
    if (segment.begin == segment.end) return;
    order_pipes<HardEvent::S_MTE2>();
    AscendC::DataCopyPad(positions, segment.list[segment.origin + segment.begin],
                         AscendC::DataCopyExtParams(1, (segment.end - segment.begin) * sizeof(int32_t), 0, 0, 0),
                         AscendC::DataCopyPadExtParams<int32_t>());
    order_pipes<HardEvent::MTE2_S>();
}

// A part of a step, on its way to the workspace.
struct Haul {
    const Lane& lane;
    int64_t round;
    const Segment& segment;
    const LocalTensor<int32_t>& positions;  // Its list, if that is one of positions.
    bool of_entries;
    bool keeps_order;  // Unless a mask refers to the columns, present keys may change places.
    AbsentKeys& absent;

    // Has `batch` load the present keys of these columns, and clear the places of the others: their probability is 0,
    // but 0 times a stale NaN is not.
    template <typename Batch>
    __aicore__ inline void fill(const Batch& batch, int32_t begin, int32_t end) const {
        const int32_t last_pair = segment.kind == Segment::Kind::kPositions ? end - 1 : 0;
        int32_t filled = begin;
        for (int32_t column = begin; column < end;) {
            KeySeries keys = {};
            if ((column < last_pair && find_pair(column, end, keys)) || find_run(column, end, keys)) {
                if (filled < column) skip(batch, filled, column);
                batch.load(column, keys);
                filled = column + keys.count;
            }
            column += keys.count;
        }
        if (filled < end) skip(batch, filled, end);
    }

private:
    // Two present keys, and more if they are neighbours. The scalar unit's time for a key bounds many calls, so it
    // reads two positions at once, and has few branches.
    __aicore__ inline bool find_pair(int32_t column, int32_t end, KeySeries& keys) const {
        constexpr int64_t kUpperOne = int64_t{1} << 32;
        const int32_t place = column - segment.begin;
        if (place % 2 != 0) return false;
        const LocalTensor<int64_t> pairs = positions.ReinterpretCast<int64_t>();
        const int64_t pair = pairs.GetValue(place / 2);
        const int64_t lower = static_cast<int32_t>(pair);
        const int64_t upper = pair >> 32;
        if (larger(segment.distance_of(lower), segment.distance_of(upper)) >= segment.reach()) return false;
        const KeyRun first = segment.locator.run_at(segment.request, lower, end - column);
        const KeyRun second = segment.locator.run_at(segment.request, upper, 1);
        if (!first.present || !second.present) return false;
        // A transfer only steps forwards.
        const int64_t pages = second.page - first.page;
        const int64_t rows = second.row - first.row;
        const int64_t swaps = (keeps_order ? 0 : pages * kUpperOne + rows) < 0 ? 1 : 0;
        keys = {first.page + swaps * pages, first.row + swaps * rows, (1 - 2 * swaps) * pages, (1 - 2 * swaps) * rows,
                2};
        if (upper != lower + 1) return true;
        const int64_t most = smaller<int64_t>(first.count, segment.visible.end - lower);
        while (keys.count + 2 <= most &&
               pairs.GetValue((place + keys.count) / 2) == pair + keys.count * (kUpperOne + 1)) {
            keys.count += 2;
        }
        return true;
    }

    // Returns whether its keys are present.
    __aicore__ inline bool find_run(int32_t column, int32_t end, KeySeries& keys) const {
        const KeyRun run = segment.kind == Segment::Kind::kPositions
                               ? segment.key_at(positions.GetValue(column - segment.begin))
                               : segment.run_at(column, end);
        keys = {run.page, run.row, 0, 1, run.count};
        return run.present;
    }

    template <typename Batch>
    __aicore__ inline void skip(const Batch& batch, int32_t begin, int32_t end) const {
        batch.clear(begin, end);
        absent.mark(begin, end);
    }
};

}  // namespace aa::flash
