// Gathers packed rows, and turns them into 16-bit tokens a panel at a time.
#pragma once

#include "gather.h"

namespace aa::indexed {

// The rows arrive through the ring. Their scales are spread where the probabilities lie, which are idle meanwhile.
template <typename T>
class Unpacker {
public:
    __aicore__ inline Unpacker(const Arguments& arguments, const Scratch& scratch)
        : arguments_(arguments),
          row_(arguments.tiling.problem.packed),
          batch_keys_(arguments.tiling.batch_keys),
          pitch_(round_up(row_.bytes, kBlockBytes)),
          ring_(scratch.ring),
          panels_(ub_tensor<T>(arguments.tiling.memory.batches, kSlots * arguments.tiling.batch_elements)),
          floats_(ub_tensor<float>(arguments.tiling.memory.unpacking, batch_keys_ * kPanelColumns)),
          spread_(ub_tensor<float>(spread_address(arguments.tiling), batch_keys_ * (kFloatLanes + kFloatsPerBlock))),
          scales_(spread_[batch_keys_ * kFloatLanes]) {}

    // The next batch is requested between the panels of this one, since neither pipe's queue holds a whole batch.
    __aicore__ inline void move(const Haul& haul, int32_t begin, int32_t end) {
        if (begin >= end) return;
        const IndexedPageStrides& strides = arguments_.tiling.problem.page_strides;
        Batch next{*this,
                   {arguments_.cache<uint8_t>(haul.of_entries ? arguments_.entries : arguments_.key),
                    haul.of_entries ? strides.entries : strides.key, row_.bytes, row_.bytes},
                   {},
                   begin};
        // In even numbers, since the list is read in pairs.
        const int32_t keys = round_up(ceil_div(end - begin, ceil_div(end - begin, batch_keys_ / 2 * 2)), 2);
        const int32_t share = round_up(ceil_div(keys, kLatentDim / kPanelColumns), 2);
        for (int32_t first = begin - keys; first < end; first += keys) {
            const bool has_rows = first >= begin;
            const int32_t count = smaller(keys, end - first);
            const int32_t next_end = smaller(first + 2 * keys, end);
            const Bytes rows = has_rows ? as_bytes(ring_.begin_use()) : next.data;
            next.first = first + keys;
            if (next.first < end) next.data = as_bytes(ring_.begin_fill());
            if (has_rows) spread_scales(rows, count);
            for (int32_t column = 0, loaded = next.first; column < arguments_.tiling.core.depth;
                 column += kPanelColumns, loaded += share) {
                if (has_rows) send_panel(haul, rows, first, count, column);
                if (loaded < next_end) haul.fill(next, loaded, smaller(loaded + share, next_end));
            }
            if (next.first < end) ring_.end_fill();
            if (has_rows) ring_.end_use();
        }
    }

    __aicore__ inline void finish() { departures_.drain(); }

private:
    static constexpr AscendC::RoundMode kExact = AscendC::RoundMode::CAST_NONE;

    struct Batch {
        const Unpacker& unpacker;
        TokenPart rows;
        Bytes data;
        int32_t first;

        __aicore__ inline Bytes at(int32_t column) const { return data[(column - first) * unpacker.pitch_]; }

        __aicore__ inline void load(int32_t column, const KeySeries& keys) const {
            // In a transfer with gaps, a row that does not start on a block moves whole lines of HBM.
            if (keys.page_step == 0 && keys.row_step == 1) return rows.load(at(column), keys, 0);
            for (int32_t key = 0; key < keys.count; ++key) {
                const int64_t page = keys.page + key * keys.page_step;
                rows.copy(at(column + key), page * rows.page_stride + (keys.row + key * keys.row_step) * rows.bytes, 1,
                          0);
            }
        }
        __aicore__ inline void clear(int32_t begin, int32_t end) const {
            vector_barrier();
            AscendC::Duplicate(at(begin).template ReinterpretCast<int16_t>(), int16_t{0},
                               (end - begin) * unpacker.pitch_ / 2);
        }
    };

    // In another bank than the floats, and in the half of the bank groups that their repeat leaves free.
    __aicore__ inline static uint32_t spread_address(const IndexedTiling& tiling) {
        constexpr uint32_t kHalf = kFloatLanes * sizeof(float);
        const uint32_t start = tiling.core.memory.probabilities;
        return start + (tiling.memory.unpacking - start + kHalf) % (2 * kHalf);
    }

    __aicore__ inline static Bytes as_bytes(const LocalTensor<float>& slot) { return slot.ReinterpretCast<uint8_t>(); }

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

    // Each group of 64 columns holds all rows together, so that neighbouring repeats use different banks.
    __aicore__ inline void dequantise(const LocalTensor<T>& panel, const Bytes& source, int32_t count, int32_t column,
                                      int32_t latents) const {
        constexpr uint8_t kPanelBlocks = kPanelBytes / kBlockBytes;
        constexpr uint8_t kGroupBlocks = kFloatLanes / kFloatsPerBlock;
        const LocalTensor<half> halves = panel.template ReinterpretCast<half>();
        if (row_.element == Element::kInt8) {
            AscendC::Cast(halves, source.ReinterpretCast<int8_t>(), kExact, kPanelColumns, count,
                          from_rows(kPanelBlocks));
            vector_barrier();
        }
        for (int32_t at = 0; at < latents; at += kFloatLanes) {
#if defined(__NPU_ARCH__) && __NPU_ARCH__ == 3510
            if (row_.element == Element::kFp8) {
                AscendC::Cast(floats_[at * batch_keys_], source[at].ReinterpretCast<fp8_e4m3fn_t>(), kExact,
                              kFloatLanes, count, from_rows(kGroupBlocks));
                continue;
            }
#endif
            AscendC::Cast(floats_[at * batch_keys_], halves[at], kExact, kFloatLanes, count,
                          {1, 1, kGroupBlocks, kPanelBlocks});
        }
        vector_barrier();
        for (int32_t at = 0; at < latents; at += kFloatLanes) {
            const LocalTensor<float> scale = spread_[(column + at) / row_.latents_per_scale * kFloatsPerBlock];
            apply<Op::kMul>(floats_[at * batch_keys_], scale, kFloatLanes, count,
                            {1, 1, 0, kGroupBlocks, kGroupBlocks, kGroupBlocks});
        }
        vector_barrier();
        for (int32_t at = 0; at < latents; at += kFloatLanes) {
            AscendC::Cast(panel[at], floats_[at * batch_keys_], AscendC::RoundMode::CAST_RINT, kFloatLanes, count,
                          {1, 1, kPanelBlocks, kGroupBlocks});
        }
    }

    const Arguments& arguments_;
    const PackedRow& row_;
    int32_t batch_keys_;
    int32_t pitch_;  // Of a packed row in UB.
    Ring& ring_;
    LocalTensor<T> panels_;
    LocalTensor<float> floats_;
    LocalTensor<float> spread_;
    LocalTensor<float> scales_;
    OutOfUb<kSlots> departures_{0};
};

}  // namespace aa::indexed
