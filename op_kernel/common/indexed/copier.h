// Gathers 16-bit tokens as they are, a batch at a time through UB.
#pragma once

#include "gather.h"

namespace aa::indexed {

class Copier {
public:
    __aicore__ inline Copier(const Arguments& arguments, const Scratch&)
        : arguments_(arguments),
          batch_keys_(arguments.tiling.batch_keys),
          batches_(ub_tensor<Bits>(arguments.tiling.memory.batches, kSlots * arguments.tiling.batch_elements)) {
        const IndexedProblem& problem = arguments.tiling.problem;
        if (problem.sparse_count == kNotListed) {
            add_part(arguments.entries, problem.page_strides.entries, problem.head_dim);
            return;
        }
        add_part(arguments.key, problem.page_strides.key, problem.head_dim);
        if (problem.rope_dim > 0) add_part(arguments.key_rope, problem.page_strides.key_rope, problem.rope_dim);
        if (!arguments.value_is_key()) add_part(arguments.value, problem.page_strides.value, problem.head_dim);
        batch_keys_ = arguments.tiling.batch_elements / token_width_;
    }

    __aicore__ inline void move(const Haul& haul, int32_t begin, int32_t end) {
        const int64_t head = haul.lane.block().key_head / arguments_.tiling.core.key_sharers;
        for (int32_t first = begin; first < end; first += batch_keys_) {
            const int32_t count = smaller(batch_keys_, end - first);
            const Batch batch{*this, batches_[pipeline_.begin_fill() * arguments_.tiling.batch_elements], first, head};
            haul.fill(batch, first, first + count);
            pipeline_.end_fill();
            pipeline_.begin_use();
            store(batch, haul, count);
            pipeline_.end_use();
        }
    }

    __aicore__ inline void finish() { pipeline_.drain(); }

private:
    using Bits = int16_t;
    static constexpr int32_t kElementBytes = sizeof(Bits);
    static constexpr int32_t kPerBlock = kBlockBytes / kElementBytes;

    // In a batch, each part holds all its tokens together.
    struct Part {
        GlobalTensor<Bits> cache;
        GM_ADDR address;
        int64_t page_stride;
        int64_t row_stride;
        int32_t column;
        int32_t width;
    };

    struct Batch {
        const Copier& copier;
        LocalTensor<Bits> data;
        int32_t first;
        int64_t head;

        __aicore__ inline LocalTensor<Bits> at(const Part& part, int32_t column) const {
            return data[part.column * copier.batch_keys_ + (column - first) * part.width];
        }

        template <bool kSingleKey>
        __aicore__ inline void load(int32_t column, const KeyRun& run) const {
            for (int32_t i = 0; i < copier.part_count_; ++i) {
                const Part& part = copier.parts_[i];
                const int64_t offset = run.offset(part.page_stride, part.row_stride) + head * part.width;
                if constexpr (kSingleKey) {
                    AscendC::DataCopy(at(part, column), part.cache[offset], part.width);
                } else {
                    const RowCopy rows{kElementBytes, run.count, part.width, part.row_stride,
                                       part.width * kElementBytes};
                    rows.load(at(part, column).ReinterpretCast<uint8_t>(),
                              copier.arguments_.cache<uint8_t>(part.address), offset);
                }
            }
        }

        __aicore__ inline void clear(int32_t begin, int32_t end) const {
            order_pipes<HardEvent::MTE3_V>();
            for (int32_t i = 0; i < copier.part_count_; ++i) {
                AscendC::Duplicate(at(copier.parts_[i], begin), Bits{0}, (end - begin) * copier.parts_[i].width);
            }
            order_pipes<HardEvent::V_MTE3>();
        }
    };

    __aicore__ inline void add_part(GM_ADDR cache, int64_t page_stride, int64_t width) {
        parts_[part_count_++] = {arguments_.cache<Bits>(cache),
                                 cache,
                                 page_stride,
                                 arguments_.tiling.problem.key_heads * width,
                                 token_width_,
                                 static_cast<int32_t>(width)};
        token_width_ += static_cast<int32_t>(width);
    }

    __aicore__ inline void store(const Batch& batch, const Haul& haul, int32_t count) const {
        for (int32_t i = 0; i < part_count_; ++i) {
            const Part& part = parts_[i];
            for (int32_t column = 0; column < part.width; column += kPanelColumns) {
                const int32_t columns = smaller(kPanelColumns, part.width - column);
                const auto panel = arguments_.gathered_panel<Bits>(haul.lane.worker, haul.round, part.column + column);
                AscendC::DataCopy(
                    panel[batch.first * columns], batch.at(part, batch.first)[column],
                    AscendC::DataCopyParams(count, columns / kPerBlock, (part.width - columns) / kPerBlock, 0));
            }
        }
    }

    const Arguments& arguments_;
    int32_t batch_keys_;
    LocalTensor<Bits> batches_;
    Part parts_[3] = {};
    int32_t part_count_ = 0;
    int32_t token_width_ = 0;
    Pipeline<HardEvent::MTE2_MTE3, HardEvent::MTE3_MTE2, kSlots> pipeline_{0};
};

}  // namespace aa::indexed
