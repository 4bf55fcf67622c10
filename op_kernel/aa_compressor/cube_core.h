// The cube core: projects a tile of tokens to values and to gates, which share the loads of the tokens.
#pragma once

#include "../common/cube_buffers.h"
#include "../common/cube_tiles.h"
#include "arguments.h"

namespace aa::aa_compressor {

template <typename T>
class CubeCore {
public:
    __aicore__ inline explicit CubeCore(const Arguments& arguments)
        : arguments_(arguments), tiling_(arguments.tiling), problem_(arguments.tiling.problem) {}

    __aicore__ inline void run() {
        for (int64_t round = 0; round < tiling_.rounds; ++round) {
            const int64_t index = round * AscendC::GetBlockNum() + AscendC::GetBlockIdx();
            Tile tile;
            tile.first_token = static_cast<int32_t>(index / tiling_.tiles_wide) * tiling_.tile_tokens;
            tile.first_channel = static_cast<int32_t>(index % tiling_.tiles_wide) * tiling_.tile_channels;
            tile.tokens = smaller(tiling_.tile_tokens, problem_.tokens - tile.first_token);
            tile.channels = smaller(tiling_.tile_channels, problem_.channels - tile.first_channel);
            if (tile.tokens > 0) {
                for (int32_t done = 0; done < problem_.hidden; done += kLoadDepth) accumulate(tile, done);
            } else {
                ring_.begin_fill();
            }
            ring_.end_fill();
        }
        ring_.drain();
        tokens_.drain();
        weights_.drain();
        operands_.drain();
        for (auto& sums : sums_) sums.drain();
    }

private:
    using Position = AscendC::TPosition;

    // Each row of a load has a fixed cost. Only rows this long arrive as fast as the cube takes them.
    static constexpr int32_t kLoadDepth = 512;
    static constexpr int32_t kStepDepth = 128;
    static constexpr int32_t kMatrices = 2;

    using Tokens = Buffers<Position::A1, T, 0, 2, kTileSide * kLoadDepth>;
    using Weights = Buffers<Position::B1, T, Tokens::kEnd, 2, kTileSide * kLoadDepth>;
    using Left = Buffers<Position::A2, T, 0, 2, kTileSide * kStepDepth>;
    using Right = Buffers<Position::B2, T, 0, 2, kTileSide * kStepDepth>;
    using Sums = Buffers<Position::CO1, float, 0, kMatrices, kTileSide * kTileSide>;
    static_assert(Weights::kEnd <= Chip::kL1Bytes && Sums::kEnd <= Chip::kL0cBytes);
    static_assert(Left::kEnd <= Chip::kL0aBytes && Right::kEnd <= Chip::kL0bBytes);

    struct Tile {
        int32_t first_token;
        int32_t first_channel;
        int32_t tokens;
        int32_t channels;
    };

    // The two matrices take turns, so each one's sums leave L0C while the cube works on the other.
    __aicore__ inline void accumulate(const Tile& tile, int32_t done) {
        const NzTile<T> tokens =
            load(Tokens::at(tokens_.begin_fill()), arguments_.x, tile.first_token, tile.tokens, done);
        tokens_.end_fill();
        tokens_.begin_use();
        for (int32_t matrix = 0; matrix < kMatrices; ++matrix) {
            const NzTile<T> weights =
                load(Weights::at(weights_.begin_fill()), matrix == 0 ? arguments_.wkv : arguments_.wgate,
                     tile.first_channel, tile.channels, done);
            weights_.end_fill();
            if (done == 0) sums_[matrix].begin_fill();
            weights_.begin_use();
            multiply(Sums::at(matrix), tokens, weights, done > 0);
            weights_.end_use();
            if (done + kLoadDepth >= problem_.hidden) store(tile, matrix);
        }
        tokens_.end_use();
    }

    __aicore__ inline NzTile<T> load(const LocalTensor<T>& buffer, GM_ADDR source, int64_t first_row, int32_t rows,
                                     int32_t done) const {
        const NzTile<T> tile{buffer, round_up(rows, kFractalSide), smaller(kLoadDepth, problem_.hidden - done)};
        tile.load(0, global_tensor<T>(source)[first_row * problem_.hidden + done], rows, problem_.hidden);
        return tile;
    }

    __aicore__ inline void multiply(const LocalTensor<float>& sums, const NzTile<T>& tokens, const NzTile<T>& weights,
                                    bool continues) {
        for (int32_t first = 0; first < tokens.columns; first += kStepDepth) {
            const int32_t depth = smaller(kStepDepth, tokens.columns - first);
            const int32_t slot = operands_.begin_fill();
            tokens.some_columns(first, depth).to_l0a(Left::at(slot), 0, tokens.rows);
            weights.some_columns(first, depth).to_l0b_transposed(Right::at(slot));
            operands_.end_fill();
            operands_.begin_use();
            multiply_tiles(sums, Left::at(slot), Right::at(slot), tokens.rows, weights.rows, depth,
                           continues || first > 0);
            operands_.end_use();
        }
    }

    __aicore__ inline void store(const Tile& tile, int32_t matrix) {
        sums_[matrix].end_fill();
        if (matrix == 0) ring_.begin_fill();
        sums_[matrix].begin_use();
        AscendC::Fixpipe(arguments_.projected(tile.first_token)[matrix * problem_.channels + tile.first_channel],
                         Sums::at(matrix),
                         AscendC::FixpipeParamsV220(tile.channels, tile.tokens, round_up(tile.tokens, kFractalSide),
                                                    arguments_.row_floats(), false));
        sums_[matrix].end_use();
    }

    const Arguments& arguments_;
    const AaCompressorTiling& tiling_;
    const CompressorProblem& problem_;
    CubeToVectorRing ring_{kRoundsAhead};
    IntoL1<Tokens::kCount> tokens_{0};
    IntoL1<Weights::kCount> weights_{Tokens::kCount};
    IntoL0<Left::kCount> operands_{0};
    OutOfL0c<1> sums_[kMatrices] = {OutOfL0c<1>(0), OutOfL0c<1>(1)};
};

}  // namespace aa::aa_compressor
