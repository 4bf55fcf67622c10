// The keys' scales, fetched a step ahead: in decode each small load waits long for HBM.
#pragma once

#include "../common/convert.h"
#include "arguments.h"

namespace aa::int8_lightning_indexer {

class KeyScales {
public:
    __aicore__ inline KeyScales(const Arguments& arguments, const Lane& first_step)
        : arguments_(arguments),
          memory_(arguments.tiling.memory),
          element_(arguments.tiling.key_scale),
          key_heads_(arguments.tiling.indexer.work.key_heads),
          lie_apart_(arguments.tiling.scales_lie_apart != 0),
          locator_(arguments.tiling.indexer.work.sequences, arguments.shared.block_table),
          offsets_(ub_tensor<int32_t>(memory_.scale_offsets, kKeyTile)),
          next_(first_step) {
        if (!lie_apart_) return;
        count_up(offsets_, kKeyTile);
        AscendC::Muls(offsets_, offsets_, kBlockBytes, kKeyTile);
    }

    // Starts to load the scales of the next step that has none yet.
    __aicore__ inline void fetch() {
        if (!next_.active()) return;
        const Bytes raw = buffer(fetches_.begin_fill());
        const Block& block = next_.block();
        const int32_t size = size_of(element_);
        for (int32_t done = 0; done < next_.key_count();) {
            const KeyRun run = locator_.run_at(block.request, next_.first_key() + done, next_.key_count() - done);
            const int64_t first = run.offset(arguments_.tiling.key_scale_page_stride, key_heads_) + block.key_head;
            if (run.present && !lie_apart_) {
                RowCopy{size, 1, run.count, run.count, run.count * size}.load(raw[done * size], arguments_.key_scale,
                                                                              first);
            } else if (run.present) {
                RowCopy{size, run.count, 1, key_heads_, kBlockBytes}.load(raw[done * kBlockBytes], arguments_.key_scale,
                                                                          first);
            }
            done += run.count;
        }
        fetches_.end_fill();
        next_.advance();
    }

    // This step's scales. With only one buffer, the next step's must wait for them.
    __aicore__ inline LocalTensor<float> take_and_fetch(int32_t count) {
        if (memory_.scale_buffers > 1) fetch();
        const LocalTensor<float> scales = take(count);
        if (memory_.scale_buffers == 1) {
            order_pipes<HardEvent::V_MTE2>();
            fetch();
        }
        return scales;
    }

    __aicore__ inline void finish() { fetches_.drain(); }

private:
    // The oldest step's scales, in fp32.
    __aicore__ inline LocalTensor<float> take(int32_t count) {
        const LocalTensor<float> scales = ub_tensor<float>(memory_.key_scales, kKeyTile);
        Bytes raw = buffer(fetches_.begin_use());
        if (lie_apart_) raw = element_ == Element::kFloat ? packed<float>(raw, count) : packed<half>(raw, count);
        to_float(scales, raw, element_, count, {});
        fetches_.end_use();
        return scales;
    }

    __aicore__ inline Bytes buffer(int32_t slot) const {
        return ub_tensor<uint8_t>(memory_.raw_scales + slot % memory_.scale_buffers * memory_.raw_scale_bytes,
                                  static_cast<int32_t>(memory_.raw_scale_bytes));
    }

    template <typename T>
    __aicore__ inline Bytes packed(const Bytes& blocks, int32_t count) const {
        const LocalTensor<T> target = ub_tensor<T>(memory_.packed_scales, kKeyTile);
        AscendC::Gather(target, blocks.ReinterpretCast<T>(), offsets_.ReinterpretCast<uint32_t>(), 0, count);
        return target.template ReinterpretCast<uint8_t>();
    }

    const Arguments& arguments_;
    const ScorerMemory& memory_;
    Element element_;
    int64_t key_heads_;
    bool lie_apart_;
    KeyLocator locator_;
    LocalTensor<int32_t> offsets_;
    Lane next_;
    IntoUb<kScaleBuffers> fetches_{0};
};

}  // namespace aa::int8_lightning_indexer
