// Adds attn_mask to a tile of logits.
#pragma once

#include "inbox.h"

namespace aa::int8_flash_attention {

class MaskAdder {
public:
    __aicore__ inline MaskAdder(const Arguments& arguments, Inbox& inbox)
        : arguments_(arguments),
          mask_(arguments.tiling.problem.mask),
          keys_(arguments.plan.keys()),
          inbox_(inbox),
          floats_(inbox.bytes[kGatherBytes].ReinterpretCast<float>()),
          size_(size_of(mask_.element)) {}

    __aicore__ inline void add(const Matrix& logits, const Lane& lane, int32_t first_line) {
        if (mask_.element == Element::kAbsent) return;
        const bool one_by_one = keys_.listed() || mask_.key_stride == 0;
        const int32_t at_once = one_by_one ? 1 : kLinesAtOnce;
        for (int32_t line = 0; line < logits.rows; line += at_once) {
            const int32_t lines = smaller(at_once, logits.rows - line);
            inbox_.open();
            if (one_by_one) {
                load_elements(lane, first_line + line);
            } else {
                load_lines(lane, first_line + line, lines);
            }
            if (mask_.element == Element::kBool) make_additive(lines * kKeyTile);
            const Matrix part{logits.data[line * logits.row_step], lines, lane.key_count(), logits.row_step,
                              logits.group_step};
            vector_barrier();
            for (int32_t i = 0; i < part.groups(); ++i) {
                apply<Op::kAdd>(part.group(i), floats_[i * kFloatLanes], part.lanes(i), lines,
                                part.strides(1, kKeyTile / kFloatsPerBlock));
            }
            inbox_.release();
        }
    }

private:
    // The first half of the inbox takes the mask as it is, and the second half its floats.
    static constexpr int32_t kLinesAtOnce = kGatherBytes / (kKeyTile * sizeof(float));

    __aicore__ inline int64_t start_of(const Block& block, int32_t line) const {
        const int64_t group = arguments_.tiling.problem.heads_per_group;
        return block.request.index * mask_.request_stride +
               (block.key_head * group + line % group) * mask_.head_stride +
               smaller(block.first_row + line / group, mask_.rows - 1) * mask_.row_stride;
    }

    __aicore__ inline void load_lines(const Lane& lane, int32_t first_line, int32_t lines) {
        const RowCopy one_line{size_, 1, lane.key_count(), 0, kKeyTile * size_};
        for (int32_t line = 0; line < lines; ++line) {
            one_line.load(inbox_.bytes[line * kKeyTile * size_], arguments_.mask,
                          start_of(lane.block(), first_line + line) + lane.first_key());
        }
        inbox_.deliver();
        to_float(floats_, inbox_.bytes, mask_.element, lines * kKeyTile,
                 inbox_.bytes[kGatherBytes / 2].ReinterpretCast<half>());
    }

    // Each element arrives in a block of its own, followed by zeros.
    __aicore__ inline void load_elements(const Lane& lane, int32_t line) {
        const int32_t count = mask_.key_stride == 0 ? 1 : lane.key_count();
        const int64_t start = start_of(lane.block(), line);
        for (int32_t i = 0; i < count; ++i) {
            const int64_t offset = start + keys_.run_at(lane, i, i + 1).position * mask_.key_stride;
            AscendC::DataCopyPad(inbox_.bytes[i * kBlockBytes], global_tensor<uint8_t>(arguments_.mask)[offset * size_],
                                 AscendC::DataCopyExtParams(1, size_, 0, 0, 0),
                                 AscendC::DataCopyPadExtParams<uint8_t>(true, 0, 1, 0));
        }
        inbox_.deliver();
        const Bytes packed = floats_[kKeyTile].ReinterpretCast<uint8_t>();
        if (mask_.element == Element::kFloat) {
            pack<uint32_t>(packed, lane.key_count());
        } else {
            pack<uint16_t>(packed, lane.key_count());
        }
        if (mask_.element == Element::kBool) {
            vector_barrier();
            AscendC::Cast(floats_, packed.ReinterpretCast<int16_t>(), AscendC::RoundMode::CAST_NONE, lane.key_count());
        } else {
            to_float(floats_, packed, mask_.element, lane.key_count(), {});
        }
    }

    // Takes the first word of each block, or that of the only block again and again.
    template <typename Word>
    __aicore__ inline void pack(const Bytes& packed, int32_t count) const {
        constexpr uint8_t kEveryElement = 7;
        constexpr int32_t kRepeatsAtOnce = 128;  // An instruction takes at most 255.
        uint64_t kept = 0;
        for (int32_t done = 0; done < count; done += kRepeatsAtOnce) {
            AscendC::GatherMask(
                packed.ReinterpretCast<Word>()[done],
                inbox_.bytes[done * mask_.key_stride * kBlockBytes].ReinterpretCast<Word>(), kEveryElement, true, 1,
                AscendC::GatherMaskParams(1, smaller(kRepeatsAtOnce, count - done), mask_.key_stride, 0), kept);
        }
    }

    // 1 becomes 0 and 0 becomes -inf, by overflow: multiplying by infinity would turn 0 into NaN.
    __aicore__ inline void make_additive(int32_t count) const {
        vector_barrier();
        AscendC::Adds(floats_, floats_, -1.0F, count);
        for (int32_t twice = 0; twice < 2; ++twice) {
            vector_barrier();
            AscendC::Muls(floats_, floats_, kLargestFloat, count);
        }
    }

    const Arguments& arguments_;
    const MaskShape& mask_;
    KeySource keys_;
    Inbox& inbox_;
    LocalTensor<float> floats_;
    int32_t size_;
};

}  // namespace aa::int8_flash_attention
