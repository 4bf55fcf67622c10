// Reads a row's list of picks.
#pragma once

#include <algorithm>
#include <cstdint>

#include "op_cpu/common/requests.h"

namespace aa::cpu {

struct PickList {
    const int32_t* entries;
    Range visible;
    int64_t block_size = 1;  // The keys that an entry stands for. A power of two.

    // Takes listed keys from the front of `remaining` until `most` visible ones are found. Writes their positions, and
    // returns how many they are.
    int take(Range& remaining, int most, int32_t* positions) const {
        const Range wanted = remaining.within({remaining.begin, remaining.begin + most});
        if (block_size == 1 && copy_if_all_visible(wanted, positions)) {
            remaining.begin += wanted.size();
            return static_cast<int>(wanted.size());
        }
        const int shift = __builtin_ctzll(block_size);
        int count = 0;
        int64_t at = remaining.begin;
        for (; at < remaining.end && count < most; ++at) {
            const int64_t position = entries[at >> shift] * block_size + (at & (block_size - 1));
            positions[count] = static_cast<int32_t>(position);
            count += static_cast<int>(position >= visible.begin && position < visible.end);
        }
        remaining.begin = at;
        return count;
    }

private:
    // What an indexer returns passes, and this loop runs on vectors.
    bool copy_if_all_visible(Range wanted, int32_t* positions) const {
        const auto first = static_cast<uint32_t>(visible.begin);
        const auto count = static_cast<uint32_t>(visible.size());
        uint32_t any_hidden = 0;
        for (int64_t i = 0; i < wanted.size(); ++i) {
            positions[i] = entries[wanted.begin + i];
            any_hidden |= static_cast<uint32_t>(static_cast<uint32_t>(positions[i]) - first >= count);
        }
        return any_hidden == 0;
    }
};

// The rows of a task take turns, a block of picks each. Neighbouring rows pick mostly the same keys, so with lists in
// rising position a row finds its keys in L2, where the row before left them.
constexpr int64_t kMaxRowsInTurns = 32;

// Calls `take_block(row, remaining)`, which must shorten `remaining`, until every row has been through `entries`.
template <class TakeBlock>
void take_turns(int64_t rows, Range entries, TakeBlock take_block) {
    Range remaining[kMaxRowsInTurns];
    std::fill_n(remaining, rows, entries);
    for (bool is_done = false; !is_done;) {
        is_done = true;
        for (int64_t row = 0; row < rows; ++row) {
            if (remaining[row].size() == 0) continue;
            take_block(row, remaining[row]);
            is_done = false;
        }
    }
}

}  // namespace aa::cpu
