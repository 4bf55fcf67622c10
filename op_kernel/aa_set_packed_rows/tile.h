// A tile of rows in UB, and the steps that both layouts take with it.
#pragma once

#include "../common/packed_rows.h"
#include "../set_rows/row_batch.h"

namespace aa::set_packed_rows {

constexpr int32_t kTileRows = 16;
constexpr int32_t kRowFloats = 512;  // That a row takes while it is quantised.
constexpr int32_t kGroups = kRowFloats / kFloatLanes;
constexpr int32_t kRopeBytes = kRopeDim * sizeof(half);

// How far apart rows lie as they arrive, and as they leave.
template <typename Layout>
constexpr int32_t kInPitch = Layout::kLatents * sizeof(half) + kRopeBytes;
template <typename Layout>
constexpr int32_t kOutPitch = (Layout::kBytes + kBlockBytes - 1) / kBlockBytes * kBlockBytes;

struct Memory {
    static constexpr uint32_t kFloatsBytes = kTileRows * kRowFloats * sizeof(float);
    static constexpr uint32_t kSpreadBytes = kTileRows * kGroups * kBlockBytes;
    static constexpr uint32_t kArrivalBytes = kTileRows * kInPitch<Row656>;
    static constexpr uint32_t kDepartureBytes = kTileRows * kOutPitch<Row656>;

    static constexpr uint32_t kValues = 0;
    static constexpr uint32_t kWork = kValues + kFloatsBytes;
    static constexpr uint32_t kSpread = kWork + kFloatsBytes;
    static constexpr uint32_t kLargest = kSpread + kSpreadBytes;
    static constexpr uint32_t kScales = kLargest + kSpreadBytes;
    static constexpr uint32_t kArrivals = kScales + kSpreadBytes;
    static constexpr uint32_t kDepartures = kArrivals + 2 * kArrivalBytes;
    static_assert(set_rows::OwnedRows::kScratchBytes <= kWork &&
                  kDepartures + 2 * kDepartureBytes <= set_rows::OwnedRows::kBegin);

    __aicore__ inline static LocalTensor<float> values() { return ub_tensor<float>(kValues, kTileRows * kRowFloats); }
    __aicore__ inline static Bytes work() { return ub_tensor<uint8_t>(kWork, kFloatsBytes); }
    __aicore__ inline static Bytes arrival(int32_t buffer) {
        return ub_tensor<uint8_t>(kArrivals + buffer * kArrivalBytes, kArrivalBytes);
    }
    __aicore__ inline static Bytes departure(int32_t buffer) {
        return ub_tensor<uint8_t>(kDepartures + buffer * kDepartureBytes, kDepartureBytes);
    }
    // For kSpread, kLargest and kScales: room for a block for each group of 64 values.
    __aicore__ inline static LocalTensor<float> small(uint32_t address) {
        return ub_tensor<float>(address, kSpreadBytes / sizeof(float));
    }
};

// Some bytes of each row of a tile.
struct Strip {
    Bytes first;
    int32_t pitch;

    __aicore__ inline uint16_t blocks() const { return pitch / kBlockBytes; }
};

__aicore__ inline void copy_strip(const Strip& target, const Strip& source, int32_t bytes, int32_t rows) {
    constexpr int32_t kRepeatBytes = kFloatLanes * sizeof(float);
    const AscendC::CopyRepeatParams strides(1, 1, target.blocks(), source.blocks());
    vector_barrier();
    for (int32_t at = 0; at < bytes; at += kRepeatBytes) {
        const uint64_t lanes = smaller(bytes - at, kRepeatBytes) / sizeof(int32_t);
        AscendC::Copy(target.first[at].ReinterpretCast<int32_t>(), source.first[at].ReinterpretCast<int32_t>(), lanes,
                      rows, strides);
    }
}

// The largest magnitude in each group of 64 of Memory::values, side by side. Spoils the work and spread buffers.
__aicore__ inline LocalTensor<float> largest_of_groups(int32_t rows) {
    const LocalTensor<float> sizes = Memory::work().ReinterpretCast<float>();
    const LocalTensor<float> of_blocks = Memory::small(Memory::kSpread);
    const LocalTensor<float> largest = Memory::small(Memory::kLargest);
    vector_barrier();
    AscendC::Abs(sizes, Memory::values(), rows * kRowFloats);
    vector_barrier();
    AscendC::BlockReduceMax(of_blocks, sizes, rows * kGroups, kFloatLanes, 1, 1, 8);
    vector_barrier();
    AscendC::BlockReduceMax(largest, of_blocks, rows, kFloatLanes, 1, 1, 8);
    return largest;
}

// Rounds Memory::values to 8 bits, and puts each row's latents in their place.
template <typename Layout>
__aicore__ inline void place_latents(const Bytes& packed, Element element, int32_t rows) {
    from_float(Memory::work(), Memory::values(), element, rows * kRowFloats, AscendC::RoundMode::CAST_RINT);
    copy_strip({packed[Layout::kLatentsAt], kOutPitch<Layout>}, {Memory::work(), kRowFloats}, Layout::kLatents, rows);
}

}  // namespace aa::set_packed_rows
