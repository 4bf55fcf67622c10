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

    // A transfer only steps forwards.
    __aicore__ inline KeySeries rising() const {
        if (page_step > 0 || (page_step == 0 && row_step >= 0)) return *this;
        return {page + (count - 1) * page_step, row + (count - 1) * row_step, -page_step, -row_step, count};
    }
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
        int32_t filled = begin;
        for (int32_t column = begin;;) {
            KeySeries keys = {};
            bool is_present = false;
            for (; column < end; column += keys.count) {
                is_present = find(column, end, keys);
                if (is_present) break;
            }
            if (filled < column) {
                batch.clear(filled, column);
                absent.mark(filled, column);
            }
            if (!is_present) return;
            batch.load(column, keys);
            filled = column += keys.count;
        }
    }

private:
    // The keys from this column on that one transfer brings, or that are absent. The scalar unit's time for a key
    // bounds many calls, so it reads two positions at once.
    __aicore__ inline bool find(int32_t column, int32_t end, KeySeries& keys) const {
        constexpr int64_t kOneInBoth = (int64_t{1} << 32) + 1;
        const int32_t place = column - segment.begin;
        const bool has_positions = segment.kind == Segment::Kind::kPositions;
        if (has_positions && place % 2 == 0 && column + 1 < end) {
            const LocalTensor<int64_t> pairs = positions.ReinterpretCast<int64_t>();
            const int64_t pair = pairs.GetValue(place / 2);
            const KeyRun first = segment.keys_at(static_cast<int32_t>(pair), end - column);
            const KeyRun second = segment.keys_at(pair >> 32, 1);
            if (first.present == second.present) {
                keys = {first.page, first.row, second.page - first.page, second.row - first.row, 2};
                if (second.position == first.position + 1) {
                    while (keys.count + 1 < first.count &&
                           pairs.GetValue((place + keys.count) / 2) == pair + keys.count * kOneInBoth) {
                        keys.count += 2;
                    }
                }
                if (!keeps_order) keys = keys.rising();
                return first.present;
            }
        }
        const KeyRun run = has_positions ? segment.keys_at(positions.GetValue(place), 1) : segment.run_at(column, end);
        keys = {run.page, run.row, 0, 1, run.count};
        return run.present;
    }
};

}  // namespace aa::flash
