// A vector core. In each round it pools its share of the entries, and then writes its share of them and of the state.
#pragma once

#include "ending.h"
#include "pooling.h"

namespace aa::aa_compressor {

class VectorCore {
public:
    __aicore__ inline explicit VectorCore(const Arguments& arguments)
        : arguments_(arguments),
          tiling_(arguments.tiling),
          problem_(arguments.tiling.problem),
          ending_(arguments, memory_) {}

    __aicore__ inline void run() {
        write_padding();
        CubeToVectorRing ring(kRoundsAhead);
        Step first;
        for (int64_t round = 1; round <= tiling_.rounds; ++round) {
            const auto tiles_high = static_cast<int32_t>(round * AscendC::GetBlockNum() / tiling_.tiles_wide);
            begin_token_ = end_token_;
            end_token_ = smaller(tiles_high * tiling_.tile_tokens, problem_.tokens);
            ring.begin_use();
            // The meeting's signal must not overtake that wait.
            if constexpr (Chip::kWaitHoldsOnePipe) order_pipes<HardEvent::MTE2_MTE3>();
            meet_vector_cores();
            ring.end_use();

            Step step = first;
            do {
                pool_entries(step);
            } while (advance_in_round(step));
            // Entries now have all their slices. And the state has been read, so a table may use its pages again.
            meet_vector_cores();
            do {
                write_entries(first);
                write_state(first);
            } while (advance_in_round(first));
        }
        memory_.drain();
    }

private:
    __aicore__ inline bool advance_in_round(Step& step) const {
        return step.end_token < end_token_ && step.advance(arguments_);
    }

    // Tasks are dealt out in turn. Returns this core's first from `task` on.
    __aicore__ inline int64_t first_own(int64_t task) const {
        return task + (worker_ + workers_ - task % workers_) % workers_;
    }

    // The row of the step's first entry that is unfinished before this token of x.
    __aicore__ inline int64_t row_before(const Step& step, int32_t token) const {
        return smaller(step.row_at(step.position_of(token), problem_.ratio), step.end_row);
    }

    __aicore__ inline void write_padding() {
        Step step;
        for (bool has_more = true; has_more;) {
            const int64_t begin = step.end_row;
            has_more = step.advance(arguments_);
            const int64_t end = has_more ? step.first_row : problem_.rows;
            for (int64_t row = first_own(begin); row < end; row += workers_) ending_.write_padding(row);
        }
    }

    __aicore__ inline void pool_entries(const Step& step) {
        const int32_t slices = ceil_div(problem_.width, tiling_.slice_width);
        const int64_t end = row_before(step, end_token_) * slices;
        for (int64_t task = first_own(row_before(step, begin_token_) * slices); task < end; task += workers_) {
            pool(arguments_, memory_, step, static_cast<int32_t>(task / slices),
                 static_cast<int32_t>(task % slices) * tiling_.slice_width);
        }
    }

    __aicore__ inline void write_entries(const Step& step) {
        const int64_t end = row_before(step, end_token_);
        for (int64_t row = first_own(row_before(step, begin_token_)); row < end; row += workers_) {
            ending_.write_entry(row);
        }
    }

    // A row of the state always belongs to the same core, so of several tokens that a table sends there the last wins.
    __aicore__ inline void write_state(const Step& step) {
        const int32_t rows_at_once = kTermFloats / problem_.channels;
        const int32_t parts = ceil_div(problem_.page_size, rows_at_once);
        const int32_t end = step.position_of(end_token_);
        for (int32_t position = step.position_of(begin_token_), count = 0; position < end; position += count) {
            const int64_t page = arguments_.page_of(step.request, position);
            const int32_t row = position % problem_.page_size;
            count = smaller(end - position, problem_.page_size - row);
            if (page == 0) continue;
            const int64_t first_part = page * parts;
            for (int64_t part = first_own(first_part + row / rows_at_once) - first_part;
                 part * rows_at_once < row + count; part += workers_) {
                const int32_t part_row = static_cast<int32_t>(part) * rows_at_once;
                const int32_t from = larger(row, part_row);
                const int32_t to = smaller(row + count, part_row + rows_at_once);
                save(step, position - row + from, to - from, arguments_.state_row(page, from));
            }
        }
    }

    __aicore__ inline void save(const Step& step, int32_t position, int32_t count, const GlobalTensor<float>& target) {
        Terms terms(arguments_, memory_.begin_load(), problem_.channels);
        terms.load(step, position, position + count, 0);

        const LocalTensor<float> values = memory_.begin_compute();
        const LocalTensor<float> gates = values[kTermFloats];
        AscendC::Muls(values, terms.values, 1.0F, count * problem_.channels);
        AscendC::Add(gates, terms.gates, terms.biases, count * problem_.channels);

        memory_.begin_store();
        // An earlier store may have gone to the same rows.
        AscendC::PipeBarrier<PIPE_MTE3>();
        const auto blocks = static_cast<uint16_t>(problem_.channels / kFloatsPerBlock);
        const AscendC::DataCopyParams half_rows(count, blocks, 0, blocks);
        AscendC::DataCopy(target, values, half_rows);
        AscendC::DataCopy(target[problem_.channels], gates, half_rows);
        memory_.end_store();
    }

    const Arguments& arguments_;
    const AaCompressorTiling& tiling_;
    const CompressorProblem& problem_;
    const int64_t worker_ = AscendC::GetBlockIdx();
    const int64_t workers_ = AscendC::GetBlockNum() * kVectorsPerCube;
    VectorMemory memory_;
    Ending ending_;
    // The tokens of x that this round completes.
    int32_t begin_token_ = 0;
    int32_t end_token_ = 0;
};

}  // namespace aa::aa_compressor
