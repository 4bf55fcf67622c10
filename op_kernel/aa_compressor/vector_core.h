// A vector core. In each round it pools its share of the entries, and then writes its share of them and of the state.
#pragma once

#include "ending.h"
#include "pooling.h"
#include "share.h"

namespace aa::aa_compressor {

class VectorCore {
public:
    __aicore__ inline explicit VectorCore(const Arguments& arguments)
        : arguments_(arguments),
          tiling_(arguments.tiling),
          problem_(arguments.tiling.problem),
          share_(arguments),
          ending_(arguments, memory_) {}

    __aicore__ inline void run() {
        write_padding();
        CubeToVectorRing ring(kRoundsAhead);
        for (int64_t round = 1; round <= tiling_.rounds; ++round) {
            const auto tiles_high = static_cast<int32_t>(round * AscendC::GetBlockNum() / tiling_.tiles_wide);
            share_.begin_round(smaller(tiles_high * tiling_.tile_tokens, problem_.tokens));
            ring.begin_use();
            // The meeting's signal must not overtake that wait.
            if constexpr (Chip::kWaitHoldsOnePipe) order_pipes<HardEvent::MTE2_MTE3>();
            meet_vector_cores();
            ring.end_use();
            share_.begin_walk();
            while (const Step* step = share_.next_step()) pool_entries(*step);

            // Entries now have all their slices. And the state has been read, so a table may use its pages again.
            meet_vector_cores();
            share_.begin_walk();
            while (const Step* step = share_.next_step()) write_results(*step);
        }
        memory_.drain();
    }

private:
    __aicore__ inline void write_padding() {
        Step step;
        for (bool has_more = true; has_more;) {
            const int64_t begin = step.end_row;
            has_more = step.advance(arguments_);
            const Tasks rows = share_.of(begin, has_more ? step.first_row : problem_.rows);
            for (int64_t row = rows.first; row < rows.end; row += share_.workers) ending_.write_padding(row);
        }
    }

    __aicore__ inline void pool_entries(const Step& step) {
        const Tasks tasks = share_.of_entries(step, share_.slices);
        for (int64_t task = tasks.first; task < tasks.end; task += share_.workers) {
            pool(arguments_, memory_, step, static_cast<int32_t>(task / share_.slices),
                 static_cast<int32_t>(task % share_.slices) * tiling_.slice_width);
        }
    }

    __aicore__ inline void write_results(const Step& step) {
        const Tasks rows = share_.of_entries(step, 1);
        for (int64_t row = rows.first; row < rows.end; row += share_.workers) ending_.write_entry(row);
        for (StateRun run = share_.run_after(step); run.count > 0; run = share_.run_after(step, run)) {
            save(step, run.position, run.count, arguments_.state_row(run.page, run.position % problem_.page_size));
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
    Share share_;
    VectorMemory memory_;
    Ending ending_;
};

}  // namespace aa::aa_compressor
