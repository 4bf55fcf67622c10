// Copies tokens as they are from the caches to the workspace, a batch at a time through UB.
#pragma once

#include "haul.h"

namespace aa::flash {

// A token has up to kMostParts parts, each from a cache of its own. In a batch, each part holds all its tokens
// together.
template <int32_t kMostParts>
class Batches {
public:
    __aicore__ inline Batches(uint32_t address, int32_t bytes)
        : buffers_(ub_tensor<uint8_t>(address, bytes)), buffer_bytes_(bytes / kBuffers / kBlockBytes * kBlockBytes) {}

    // Strides count bytes. A row of the cache holds `bytes` for each head.
    __aicore__ inline void add_part(const GlobalTensor<uint8_t>& cache, int64_t page_stride, int64_t heads,
                                    int32_t bytes) {
        parts_[part_count_] = {cache, page_stride, heads * bytes, bytes};
        starts_[part_count_ + 1] = starts_[part_count_] + parts_[part_count_].pitch();
        ++part_count_;
    }

    // Calls store(where the part starts in a token, its pitch, its tokens, their first column, their number).
    template <typename Target>
    __aicore__ inline void move(const Haul& haul, int64_t head, int32_t begin, int32_t end, const Target& target) {
        // Most transfers bring two keys.
        const int32_t most = buffer_bytes_ / starts_[part_count_];
        const int32_t keys = larger(most / 2 * 2, 1);
        for (int32_t first = begin; first < end; first += keys) {
            const int32_t count = smaller(keys, end - first);
            const Batch batch{*this, buffers_[pipeline_.begin_fill() * buffer_bytes_], first, count, head};
            haul.fill(batch, first, first + count);
            pipeline_.end_fill();
            pipeline_.begin_use();
            for (int32_t i = 0; i < part_count_; ++i) {
                target.store(starts_[i], parts_[i].pitch(), batch.at(i, first), first, count);
            }
            pipeline_.end_use();
        }
    }

    __aicore__ inline void finish() { pipeline_.drain(); }

private:
    // One is being requested, one is on its way in, and one on its way out.
    static constexpr int32_t kBuffers = 3;

    struct Batch {
        const Batches& batches;
        Bytes data;
        int32_t first;
        int32_t count;
        int64_t head;

        __aicore__ inline Bytes at(int32_t part, int32_t column) const {
            return data[batches.starts_[part] * count + (column - first) * batches.parts_[part].pitch()];
        }

        __aicore__ inline void load(int32_t column, const KeySeries& keys) const {
            for (int32_t i = 0; i < batches.part_count_; ++i) {
                batches.parts_[i].load(at(i, column), keys, head * batches.parts_[i].bytes);
            }
        }

        __aicore__ inline void clear(int32_t begin, int32_t end) const {
            order_pipes<HardEvent::MTE3_V>();
            for (int32_t i = 0; i < batches.part_count_; ++i) {
                AscendC::Duplicate(at(i, begin).template ReinterpretCast<int16_t>(), int16_t{0},
                                   (end - begin) * batches.parts_[i].pitch() / 2);
            }
            order_pipes<HardEvent::V_MTE3>();
        }
    };

    Bytes buffers_;
    int32_t buffer_bytes_;
    TokenPart parts_[kMostParts] = {};
    int32_t starts_[kMostParts + 1] = {};
    int32_t part_count_ = 0;
    Pipeline<HardEvent::MTE2_MTE3, HardEvent::MTE3_MTE2, kBuffers> pipeline_{0};
};

}  // namespace aa::flash
