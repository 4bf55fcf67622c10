// The cube core: query . key, and a round later probabilities . value, both in int8.
#pragma once

#include "../common/cube_unit.h"
#include "arguments.h"

namespace aa::attention {

class CubeCore {
public:
    __aicore__ inline explicit CubeCore(const Arguments& arguments)
        : arguments_(arguments),
          problem_(arguments.tiling.problem),
          keys_(arguments.keys()),
          width_(static_cast<int32_t>(problem_.head_dim)),
          chunk_(width_ <= kMaxChunk / 2 ? kMaxChunk : kMaxChunk / 2) {}

    __aicore__ inline void run() {
        const RequestCursor requests = arguments_.requests();
        run_rounds(*this, Rounds(requests, share_out(requests), AscendC::GetBlockIdx()));
        held_.drain();
        cube_.finish();
    }

    __aicore__ inline void first_half(const Rounds& rounds, int32_t slot) {
        for (const Lane& lane : rounds.lanes) {
            if (lane.active()) score(lane, arguments_.slot(lane.worker, slot));
        }
        Scores::post(slot);
    }

    __aicore__ inline void second_half(const Rounds& rounds, int32_t slot) {
        Probabilities::await(slot);
        for (const Lane& lane : rounds.lanes) {
            if (arguments_.weighs_values(lane)) weigh_values(lane, arguments_.slot(lane.worker, slot));
        }
        Outputs::post(slot);
    }

private:
    using Cube = CubeUnit<int8_t, int32_t>;
    using Tile = NzTile<int8_t>;

    static constexpr int32_t kMaxChunk = 256;
    static constexpr int32_t kMaxLinesForFullChunk = 64;  // A product has at most 128 x 128 elements.

    __aicore__ inline void score(const Lane& lane, const Slot& slot) {
        const int32_t lines = arguments_.lines(lane.block());
        const Tile queries = Cube::held_tile(held_.begin_fill(), lines, width_);
        const LineRuns runs = arguments_.line_runs(lane.block());
        for (int32_t run = 0; run < runs.count; ++run) {
            queries.load(run * runs.length, global_tensor<int8_t>(arguments_.query)[runs.first_head(run) * width_],
                         runs.length, runs.head_step * width_);
        }
        held_.end_fill();
        held_.begin_use();
        const int32_t chunk = lines <= kMaxLinesForFullChunk ? chunk_ : kMaxChunk / 2;
        for (int32_t first = 0; first < lane.key_count(); first += chunk) {
            const int32_t count = smaller(chunk, lane.key_count() - first);
            const Tile keys = cube_.begin_right(round_up(count, kFractalSide), width_);
            load_tokens(keys, arguments_.key, problem_.page_strides.key, lane, first, count);
            cube_.use_as_right(keys);
            cube_.multiply(queries, 0, lines, keys.rows, false);
            cube_.end_right();
            cube_.store(slot.scores[first], lines, keys.rows, kKeyTile, false);
        }
        held_.end_use();
    }

    __aicore__ inline void weigh_values(const Lane& lane, const Slot& slot) {
        const int32_t lines = arguments_.lines(lane.block());
        const int32_t pitch = arguments_.tiling.pitch;
        const Tile probabilities = Cube::held_tile(held_.begin_fill(), lines, lane.key_count());
        probabilities.load(0, slot.probabilities, lines, kKeyTile);
        held_.end_fill();
        held_.begin_use();
        for (int32_t first = 0; first < lane.key_count(); first += chunk_) {
            const int32_t count = smaller(chunk_, lane.key_count() - first);
            const Tile values = cube_.begin_right(round_up(count, Tile::kStripWidth), width_);
            load_tokens(values, arguments_.value, problem_.page_strides.value, lane, first, count);
            cube_.use_as_right<true>(values);
            cube_.multiply(probabilities.some_columns(first, count), 0, lines, pitch, first > 0);
            cube_.end_right();
        }
        held_.end_use();
        cube_.store(slot.outputs, lines, pitch, pitch, false);
    }

    // An absent token gets some other token's bytes, and then a probability of 0.
    __aicore__ inline void load_tokens(const Tile& tile, GM_ADDR cache, int64_t page_stride, const Lane& lane,
                                       int32_t first, int32_t count) const {
        const int64_t stride = problem_.key_heads * width_;
        for (int32_t done = 0; done < count;) {
            const KeyRun run = keys_.run_at(lane, first + done, first + count);
            tile.load(done,
                      global_tensor<int8_t>(cache)[run.offset(page_stride, stride) + lane.block().key_head * width_],
                      run.count, stride);
            done += run.count;
        }
    }

    const Arguments& arguments_;
    const AttentionProblem& problem_;
    KeySource keys_;
    int32_t width_;
    int32_t chunk_;  // Keys of one Mmad.
    Cube cube_;
    IntoL1<2> held_{Cube::kHeldEventId};
};

}  // namespace aa::attention
