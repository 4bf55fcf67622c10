// Where the rows of a cache write go. Plain data, shared by the host and the device.
#pragma once

#include <cstdint>

namespace aa {

// A call's indices: for each row a slot, or a page and a row in it.
struct SlotList {
    int64_t rows;
    int64_t limit;      // How many slots there are; or with pairs, how many pages.
    int64_t page_size;  // 0 without pairs.
    int32_t index_bytes;
    int32_t numbers;  // For each row: 1 or 2.
};

// Where a tensor keeps each slot.
struct SlotMap {
    int64_t slot_bytes;
    int64_t slots_per_page;  // 0 if the pages follow each other without a gap.
    int64_t page_bytes;
};

}  // namespace aa
