// A vector core copies a step's listed tokens from the caches to the workspace. The cube core could read them where
// they lie, but would pay a transfer for each, twice, and there are only half as many of it.
#pragma once

#include "../common/flash/online_softmax.h"
#include "arguments.h"

namespace aa::indexed_flash_attention {

class Gather {
public:
    __aicore__ inline explicit Gather(const Arguments& arguments)
        : arguments_(arguments),
          keys_(arguments.plan.keys()),
          absent_(ub_tensor<float>(arguments.tiling.memory.outgoing_bias, kKeyTile)),
          batches_(ub_tensor<Bits>(arguments.tiling.memory.batches, kSlots * arguments.tiling.batch_elements)) {
        const IndexedProblem& problem = arguments.tiling.problem;
        add_part(arguments.key, problem.page_strides.key, problem.head_dim);
        if (problem.rope_dim > 0) add_part(arguments.key_rope, problem.page_strides.key_rope, problem.rope_dim);
        if (!arguments.value_is_key()) add_part(arguments.value, problem.page_strides.value, problem.head_dim);
        batch_keys_ = arguments.tiling.batch_elements / token_width_;
    }

    // A team's members take a part of the step each.
    __aicore__ inline void run(const Lane& lane, int64_t round) {
        const int32_t team = arguments_.tiling.core.team;
        const int32_t share = round_up(ceil_div(lane.key_count(), team), kFloatLanes);
        const auto begin = static_cast<int32_t>(lane.worker % team) * share;
        const int32_t end = smaller(begin + share, lane.key_count());
        if (begin >= end) return;
        departures_.begin_fill();
        absent_.begin(begin);
        for (int32_t first = begin; first < end; first += batch_keys_) {
            const int32_t count = smaller(batch_keys_, end - first);
            const LocalTensor<Bits> batch = batches_[pipeline_.begin_fill() * arguments_.tiling.batch_elements];
            fill(batch, lane, first, count);
            pipeline_.end_fill();
            pipeline_.begin_use();
            store(batch, lane.worker, round, first, count);
            pipeline_.end_use();
        }
        absent_.end(end);
        const LocalTensor<float> bias = absent_.bias()[begin];
        departures_.end_fill();
        departures_.begin_use();
        AscendC::DataCopy(arguments_.gathered_bias(lane.worker, round)[begin], bias,
                          round_up(end - begin, kFloatLanes));
        departures_.end_use();
    }

    __aicore__ inline void finish() {
        pipeline_.drain();
        departures_.drain();
    }

private:
    using Bits = int16_t;
    static constexpr int32_t kElementBytes = sizeof(Bits);
    static constexpr int32_t kPerBlock = kBlockBytes / kElementBytes;
    static constexpr int32_t kPanel = kPanelBytes / kElementBytes;

    // In a batch, each part holds all its tokens together.
    struct Part {
        GlobalTensor<uint8_t> cache;
        int64_t page_stride;
        int32_t column;
        int32_t width;
    };

    __aicore__ inline void add_part(GM_ADDR cache, int64_t page_stride, int64_t width) {
        GlobalTensor<uint8_t> tensor = global_tensor<uint8_t>(cache);
        if (arguments_.tiling.bypasses_l2 != 0) tensor.SetL2CacheHint(AscendC::CacheMode::CACHE_MODE_DISABLE);
        parts_[part_count_++] = {tensor, page_stride, token_width_, static_cast<int32_t>(width)};
        token_width_ += static_cast<int32_t>(width);
    }
    __aicore__ inline int32_t place(const Part& part, int32_t token) const {
        return part.column * batch_keys_ + token * part.width;
    }

    __aicore__ inline void fill(const LocalTensor<Bits>& batch, const Lane& lane, int32_t first, int32_t count) {
        int32_t filled = 0;
        for (int32_t done = 0; done < count;) {
            const KeyRun run = keys_.run_at(lane, first + done, first + count);
            if (run.present) {
                clear(batch, filled, done);
                load(batch, done, run, lane.block().key_head / arguments_.tiling.core.key_sharers);
                absent_.note_present(first + done, run.count);
                filled = done + run.count;
            }
            done += run.count;
        }
        clear(batch, filled, count);
    }

    __aicore__ inline void load(const LocalTensor<Bits>& batch, int32_t token, const KeyRun& run, int64_t head) const {
        for (int32_t i = 0; i < part_count_; ++i) {
            const Part& part = parts_[i];
            const int64_t stride = arguments_.tiling.problem.key_heads * part.width;
            const RowCopy rows{kElementBytes, run.count, part.width, stride, part.width * kElementBytes};
            rows.load(batch[place(part, token)].ReinterpretCast<uint8_t>(), part.cache,
                      run.offset(part.page_stride, stride) + head * part.width);
        }
    }

    // An absent token's probability is 0, but 0 times a stale NaN is not.
    __aicore__ inline void clear(const LocalTensor<Bits>& batch, int32_t begin, int32_t end) const {
        if (begin == end) return;
        order_pipes<HardEvent::MTE3_V>();
        for (int32_t i = 0; i < part_count_; ++i) {
            AscendC::Duplicate(batch[place(parts_[i], begin)], Bits{0}, (end - begin) * parts_[i].width);
        }
        order_pipes<HardEvent::V_MTE3>();
    }

    __aicore__ inline void store(const LocalTensor<Bits>& batch, int64_t worker, int64_t round, int32_t first,
                                 int32_t count) const {
        for (int32_t i = 0; i < part_count_; ++i) {
            const Part& part = parts_[i];
            for (int32_t column = 0; column < part.width; column += kPanel) {
                const int32_t columns = smaller(kPanel, part.width - column);
                const GlobalTensor<Bits> panel = arguments_.gathered_panel<Bits>(worker, round, part.column + column);
                AscendC::DataCopy(
                    panel[first * columns], batch[place(part, 0) + column],
                    AscendC::DataCopyParams(count, columns / kPerBlock, (part.width - columns) / kPerBlock, 0));
            }
        }
    }

    const Arguments& arguments_;
    KeySource keys_;
    AbsentKeys absent_;
    LocalTensor<Bits> batches_;
    Part parts_[3] = {};
    int32_t part_count_ = 0;
    int32_t token_width_ = 0;
    int32_t batch_keys_ = 0;
    Pipeline<HardEvent::MTE2_MTE3, HardEvent::MTE3_MTE2, kSlots> pipeline_{0};
    OutOfUb<1> departures_{1};  // Of the bias. The probabilities have id 0.
};

}  // namespace aa::indexed_flash_attention
