// One buffer or global tensor: its bytes, which of them hold defined values, and who touched them last.
#pragma once

#include <algorithm>
#include <cstring>
#include <string>
#include <vector>

#include "ascendsim/launch.h"
#include "instruction.h"
#include "lazy_array.h"

namespace ascendsim {

// A byte's state. They combine by bitwise and.
constexpr uint8_t kNeverWritten = 0;
constexpr uint8_t kUndefined = 1;
constexpr uint8_t kDefined = 0xFF;

// NaN in every floating-point type, and a wild index in every integer type.
constexpr uint8_t kPoisonPattern[2] = {0xFE, 0x7F};

struct Bytes {
    uint8_t* data;
    uint8_t* state;  // Null for an input, which is defined throughout.

    Bytes operator+(int64_t offset) const { return {data + offset, state == nullptr ? nullptr : state + offset}; }

    bool defined(int64_t count) const {
        if (state == nullptr) return true;
        uint8_t all = kDefined;
        for (int64_t i = 0; i < count; ++i) all &= state[i];
        return all == kDefined;
    }
    void mark(int64_t count, bool is_defined) const { std::memset(state, is_defined ? kDefined : kUndefined, count); }
    void poison(int64_t count) const {
        uint8_t* const to = data;
        for (int64_t i = 0; i + 1 < count; i += 2) std::memcpy(to + i, kPoisonPattern, 2);
        if (count % 2 != 0) to[count - 1] = kPoisonPattern[0];
        mark(count, false);
    }
    void assign(const Bytes& from, int64_t count) const {
        std::memmove(data, from.data, count);
        if (from.state == nullptr) return mark(count, true);
        // A byte store could change a member, and the loop would not be vectorised.
        uint8_t* const to = state;
        const uint8_t* const known = from.state;
        for (int64_t i = 0; i < count; ++i) to[i] = known[i] | kUndefined;
    }
    template <typename T>
    T get(int64_t index) const {
        T value;
        std::memcpy(static_cast<void*>(&value), data + index * sizeof(T), sizeof(T));
        return value;
    }
};

// An access to some bytes of one block, one bit each.
struct Touch {
    Stamp by;
    uint32_t bytes;
};

struct Access {
    Touch touch;
    bool writes;
    bool hidden = false;  // A later read of the same pipe stands for it, except against that instruction's own write.
};

// The accesses to a block that a later one could still race with. Nearly always one write and one read.
struct History {
    Touch write;
    Touch read;
    Touch hidden_read;  // The read that `read` replaced.

    // A block with more accesses keeps all of them in Storage::overflow. Its index takes the unused place of a mask,
    // because histories are most of a launch's memory.
    static History overflowing(uint32_t index) { return {{}, {}, {{}, index}}; }
    bool overflows() const { return hidden_read.by.id == 0 && hidden_read.bytes != 0; }
    uint32_t overflow_index() const { return hidden_read.bytes; }  // From 1.
};

class Storage {
public:
    static constexpr int64_t kPageBytes = 4096;

    // On chip.
    Storage(std::string name, int64_t bytes) : Storage(Region{std::move(name), nullptr, bytes, kScratch}, 0) {}

    Storage(Region from, uint64_t at)
        : region(std::move(from)),
          model_address(at),
          history(read_only() ? 0 : region.bytes / kBlockBytes + 1),
          own_data_(region.data == nullptr ? region.bytes : 0),
          data_(region.data == nullptr ? own_data_.data() : static_cast<uint8_t*>(region.data)),
          state_(read_only() ? 0 : region.bytes),
          page_ready_(read_only() ? 0 : region.bytes / kPageBytes + 1) {}

    // Nothing writes an input, so it cannot race and costs the checker no memory.
    bool read_only() const { return region.role == Region::Role::kInput; }

    bool touched(int64_t offset) const { return page_ready_[offset / kPageBytes] != 0; }

    Bytes at(int64_t offset, int64_t count) {
        if (read_only()) return {data_ + offset, nullptr};
        for (int64_t page = offset / kPageBytes; page * kPageBytes < offset + count; ++page) {
            if (page_ready_[page] == 0) prepare(page);
        }
        return {data_ + offset, state_.data() + offset};
    }

    const Region region;
    const uint64_t model_address;
    LazyArray<History> history;
    std::vector<std::vector<Access>> overflow;
    std::vector<uint32_t> free_overflow;

private:
    static constexpr Region::Role kScratch = Region::Role::kWorkspace;

    void prepare(int64_t page) {
        page_ready_[page] = 1;
        const int64_t begin = page * kPageBytes;
        const int64_t count = std::min(kPageBytes, region.bytes - begin);
        const Bytes bytes{data_ + begin, state_.data() + begin};
        if (region.role == Region::Role::kInPlace) return bytes.mark(count, true);
        bytes.poison(count);
        std::memset(bytes.state, kNeverWritten, count);
    }

    LazyArray<uint8_t> own_data_;
    uint8_t* data_;
    LazyArray<uint8_t> state_;
    std::vector<uint8_t> page_ready_;
};

}  // namespace ascendsim
