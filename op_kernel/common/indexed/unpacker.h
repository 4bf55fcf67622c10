// Gathers packed rows, and turns them into 16-bit tokens a panel at a time.
#pragma once

#include "../flash/vector_memory.h"
#include "gather.h"

namespace aa::indexed {

// The rows arrive where the ring lies, which is idle while keys are gathered.
template <typename T>
class Unpacker {
public:
    __aicore__ inline explicit Unpacker(const Arguments& arguments)
        : arguments_(arguments),
          row_(arguments.tiling.problem.packed),
          batch_keys_(arguments.tiling.batch_keys),
          pitch_(round_up(row_.bytes, kBlockBytes)),
          rows_(ub_tensor<uint8_t>(arguments.tiling.core.memory.ring, kSlots * batch_keys_ * pitch_)),
          panels_(ub_tensor<T>(arguments.tiling.memory.batches, kSlots * arguments.tiling.batch_elements)),
          floats_(ub_tensor<float>(arguments.tiling.memory.unpacking, batch_keys_ * kUnpackingFloats)),
          spread_(floats_[batch_keys_ * kPanelColumns]),
          scales_(spread_[batch_keys_ * kFloatLanes]) {}

    // The next batch is requested between the panels of this one, since neither pipe's queue holds a whole batch.
    __aicore__ inline void move(const Haul& haul, int32_t begin, int32_t end) {
        if (begin >= end) return;
        const IndexedPageStrides& strides = arguments_.tiling.problem.page_strides;
        Batch next{*this, arguments_.cache<uint8_t>(haul.of_entries ? arguments_.entries : arguments_.key),
                   haul.of_entries ? strides.entries : strides.key, rows_, begin};
        const int32_t depth = arguments_.tiling.core.depth;
        const int32_t share = ceil_div(batch_keys_, kLatentDim / kPanelColumns);
        order_pipes<HardEvent::V_MTE2>();
        for (int32_t first = begin - batch_keys_; first < end; first += batch_keys_) {
            const int32_t count = smaller(batch_keys_, end - first);
            const int32_t next_end = smaller(first + 2 * batch_keys_, end);
            const Bytes rows = first < begin ? rows_ : rows_[arrivals_.begin_use() * batch_keys_ * pitch_];
            next.first = first + batch_keys_;
            if (next.first < end) next.data = rows_[arrivals_.begin_fill() * batch_keys_ * pitch_];
            if (first >= begin) spread_scales(rows, count);
            for (int32_t column = 0, loaded = next.first; column < depth; column += kPanelColumns, loaded += share) {
                if (first >= begin) send_panel(haul, rows, first, count, column);
                if (loaded < next_end) haul.fill(next, loaded, smaller(loaded + share, next_end));
            }
            if (next.first < end) arrivals_.end_fill();
            if (first >= begin) arrivals_.end_use();
        }
        order_pipes<HardEvent::V_MTE2>();
    }

    __aicore__ inline void finish() {
        arrivals_.drain();
        departures_.drain();
    }

private:
    static constexpr AscendC::RoundMode kExact = AscendC::RoundMode::CAST_NONE;
    static constexpr uint8_t kFloatPitch = kPanelColumns / kFloatsPerBlock;  // In blocks, of a panel's row.

    struct Batch {
        const Unpacker& unpacker;
        GlobalTensor<uint8_t> cache;
        int64_t page_stride;
        Bytes data;
        int32_t first;

        __aicore__ inline Bytes at(int32_t column) const { return data[(column - first) * unpacker.pitch_]; }

        template <bool kSingleKey>
        __aicore__ inline void load(int32_t column, const KeyRun& run) const {
            const int32_t bytes = unpacker.row_.bytes;
            AscendC::DataCopyPad(at(column), cache[run.offset(page_stride, bytes)],
                                 AscendC::DataCopyExtParams(run.count, bytes, 0, 0, 0),
                                 AscendC::DataCopyPadExtParams<uint8_t>());
        }
        __aicore__ inline void clear(int32_t begin, int32_t end) const {
            vector_barrier();
            AscendC::Duplicate(at(begin).template ReinterpretCast<int16_t>(), int16_t{0},
                               (end - begin) * unpacker.pitch_ / 2);
        }
    };

    // From the packed rows to rows that lie this many blocks apart.
    __aicore__ inline AscendC::UnaryRepeatParams from_rows(int32_t blocks) const {
        return {1, 1, static_cast<uint8_t>(blocks), static_cast<uint8_t>(pitch_ / kBlockBytes)};
    }

    // Gives each row eight blocks, of which the first hold a scale each.
    __aicore__ inline void spread_scales(const Bytes& rows, int32_t count) const {
        const Bytes stored = rows[row_.scales_at];
        const LocalTensor<int32_t> bits = scales_.ReinterpretCast<int32_t>();
        vector_barrier();
        if (row_.has_exponents == 0) {
            AscendC::Adds(bits, stored.ReinterpretCast<int32_t>(), 0, kFloatsPerBlock, count, from_rows(1));
        } else {
            constexpr int32_t kMantissaBits = 23;
            const LocalTensor<half> exponents = spread_.ReinterpretCast<half>();
            AscendC::Cast(exponents, stored, kExact, kFloatsPerBlock, count, from_rows(1));
            vector_barrier();
            AscendC::Cast(bits, exponents, AscendC::RoundMode::CAST_RINT, kFloatsPerBlock, count, {1, 1, 1, 1});
            vector_barrier();
            AscendC::ShiftLeft(bits, bits, kMantissaBits, count * kFloatsPerBlock);
        }
        spread_over_blocks(spread_, scales_, count * kFloatsPerBlock);
    }

    __aicore__ inline void send_panel(const Haul& haul, const Bytes& rows, int32_t first, int32_t count,
                                      int32_t column) {
        const int32_t columns = smaller(kPanelColumns, arguments_.tiling.core.depth - column);
        const int32_t latents = smaller(columns, row_.latents - column);
        const LocalTensor<T> panel = panels_[departures_.begin_fill() * arguments_.tiling.batch_elements];
        if (latents > 0) dequantise(panel, rows[row_.latents_at + column], count, column, latents);
        if (latents < columns) {
            vector_barrier();
            AscendC::Adds(panel[latents].template ReinterpretCast<int16_t>(),
                          rows[row_.rope_at].ReinterpretCast<int16_t>(), int16_t{0}, kRopeDim, count,
                          from_rows(columns * sizeof(T) / kBlockBytes));
        }
        departures_.end_fill();
        departures_.begin_use();
        AscendC::DataCopy(arguments_.gathered_panel<T>(haul.lane.worker, haul.round, column)[first * columns], panel,
                          count * columns);
        departures_.end_use();
    }

    __aicore__ inline void dequantise(const LocalTensor<T>& panel, const Bytes& source, int32_t count, int32_t column,
                                      int32_t latents) const {
        vector_barrier();
        if (row_.element == Element::kInt8) {
            const LocalTensor<half> halves = panel.template ReinterpretCast<half>();
            AscendC::Cast(halves, source.ReinterpretCast<int8_t>(), kExact, kPanelColumns, count,
                          from_rows(kFloatPitch / 2));
            vector_barrier();
            AscendC::Cast(floats_, halves, kExact, count * kPanelColumns);
        } else {
#if defined(__NPU_ARCH__) && __NPU_ARCH__ == 3510
            for (int32_t at = 0; at < latents; at += kFloatLanes) {
                AscendC::Cast(floats_[at], source[at].ReinterpretCast<fp8_e4m3fn_t>(), kExact, kFloatLanes, count,
                              from_rows(kFloatPitch));
            }
#endif
        }
        vector_barrier();
        for (int32_t at = 0; at < latents; at += kFloatLanes) {
            const LocalTensor<float> scale = spread_[(column + at) / row_.latents_per_scale * kFloatsPerBlock];
            AscendC::Mul(floats_[at], floats_[at], scale, kFloatLanes, count,
                         AscendC::BinaryRepeatParams(1, 1, 0, kFloatPitch, kFloatPitch, kFloatsPerBlock));
        }
        vector_barrier();
        AscendC::Cast(panel, floats_, AscendC::RoundMode::CAST_RINT, count * kPanelColumns);
    }

    const Arguments& arguments_;
    const PackedRow& row_;
    int32_t batch_keys_;
    int32_t pitch_;  // Of a packed row in UB.
    Bytes rows_;
    LocalTensor<T> panels_;
    LocalTensor<float> floats_;
    LocalTensor<float> spread_;
    LocalTensor<float> scales_;
    IntoUb<kSlots> arrivals_{Ring::kFreeEventId + 1};
    OutOfUb<kSlots> departures_{0};
};

}  // namespace aa::indexed
