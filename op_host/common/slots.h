// Reads a cache write's indices on the host.
#pragma once

#include "../../op_kernel/common/slots.h"

namespace aa {

constexpr int64_t kSkippedSlot = -1;

inline int64_t index_at(const SlotList& list, const void* indices, int64_t at) {
    if (list.index_bytes == sizeof(int64_t)) return static_cast<const int64_t*>(indices)[at];
    return static_cast<const int32_t*>(indices)[at];
}

// For indices that have passed check_slots.
inline int64_t slot_at(const SlotList& list, const void* indices, int64_t row) {
    if (list.numbers == 1) return index_at(list, indices, row);
    const int64_t page = index_at(list, indices, 2 * row);
    const int64_t offset = index_at(list, indices, 2 * row + 1);
    return page < 0 || offset < 0 ? kSkippedSlot : page * list.page_size + offset;
}

}  // namespace aa
