// Scores a tile of keys for one query row: products, ReLU, weights and the sum over heads, all in registers.
//
// Each lane holds a key. Its score is summed in order of dimension and then of head, never across lanes,
// so it has the same bits wherever the key falls in a tile.
#pragma once

#include <cstdint>

#include "op_cpu/common/prefetch.h"
#include "op_cpu/simd/vector.h"

namespace aa::cpu {

constexpr int kMaxTileKeys = 48;

// The heads of one query row that share a key head.
struct PackedQuery {
    uint32_t* operands;
    float* weights;
    int heads;
    int head_dim;
};

struct ScoreKernels {
    int tile_keys;
    int depth;  // Elements in one 32-bit operand.
    // `heads` is [heads][head_dim]. Fills the operands, not the weights.
    void (*pack_query)(const char* heads, const PackedQuery& query);
    // Transposes tile_keys keys into [head_dim / depth][tile_keys].
    void (*pack_keys)(const char* const* keys, int head_dim, uint32_t* tile);
    void (*score_tile)(const PackedQuery& query, const uint32_t* tile, Prefetcher& prefetcher, float* scores);
};

template <class Dot>
struct Score {
    using Simd = typename Dot::Simd;
    using Floats = typename Simd::Floats;
    using Words = typename Simd::Words;
    using Operand = typename Dot::Operand;

    static constexpr int64_t kLanes = Simd::kLanes;
    static constexpr int64_t kVectors = Simd::kBlockVectors;
    static constexpr int64_t kTileKeys = kVectors * kLanes;
    static constexpr int64_t kOperandsPerWord = 2 / Dot::kDepth;
    // Steps between prefetches. A head has a multiple of this many operands, as its width is a multiple of 16.
    static constexpr int64_t kSteps = 8;
    static_assert(kTileKeys <= kMaxTileKeys);

    // Heads go in blocks of kBlockRows, and those left over in blocks of half the size, and so on.
    // A block is laid out as [operand][head], the order in which score_block reads it.
    static void pack_query(const char* heads, const PackedQuery& query) {
        const int64_t row_bytes = int64_t{2} * query.head_dim;
        uint32_t* to = query.operands;
        for (int first = 0, block = Simd::kBlockRows; first < query.heads; first += block) {
            while (first + block > query.heads) block /= 2;
            const char* rows[kLanes];
            for (int lane = 0; lane < kLanes; ++lane) rows[lane] = heads + (first + lane % block) * row_bytes;
            // Each store overwrites the surplus lanes of the one before.
            to = transpose(rows, row_bytes, to, block);
        }
    }

    static void pack_keys(const char* const* keys, int head_dim, uint32_t* tile) {
        for (int64_t key = 0; key < kTileKeys; key += kLanes) {
            transpose(keys + key, int64_t{2} * head_dim, tile + key, kTileKeys);
        }
    }

    static void score_tile(const PackedQuery& query, const uint32_t* tile, Prefetcher& prefetcher, float* scores) {
        AA_UNROLL
        for (int v = 0; v < kVectors; ++v) store(scores + v * kLanes, Floats{});
        Prefetcher local = prefetcher;  // A copy can stay in registers.
        score_heads<Simd::kBlockRows>(query, 0, tile, local, scores);
        prefetcher = local;
    }

private:
    // Writes one vector for each operand of kLanes rows, `stride` apart. Returns where the next would go.
    static AA_INLINE uint32_t* transpose(const char* const* rows, int64_t row_bytes, uint32_t* to, int64_t stride) {
        for (int64_t offset = 0; offset < row_bytes; offset += 16) {
            Words columns[4];
            Simd::load_columns(rows, offset, columns);
            AA_UNROLL
            for (int column = 0; column < 4; ++column) {
                Operand operands[kOperandsPerWord];
                Dot::expand(columns[column], operands);
                AA_UNROLL
                for (int i = 0; i < kOperandsPerWord; ++i, to += stride) store(to, operands[i]);
            }
        }
        return to;
    }

    template <int kHeads>
    static AA_INLINE void score_heads(const PackedQuery& query, int first, const uint32_t* tile, Prefetcher& prefetcher,
                                      float* scores) {
        const int64_t steps = query.head_dim / Dot::kDepth;
        for (; first + kHeads <= query.heads; first += kHeads) {
            score_block<kHeads>(query.operands + first * steps, query.weights + first, steps, tile, prefetcher, scores);
        }
        if constexpr (kHeads > 1) score_heads<kHeads / 2>(query, first, tile, prefetcher, scores);
    }

    template <int kHeads>
    static AA_INLINE void score_block(const uint32_t* query, const float* weights, int64_t steps, const uint32_t* tile,
                                      Prefetcher& prefetcher, float* scores) {
        Floats products[kHeads][kVectors];
        AA_UNROLL
        for (int h = 0; h < kHeads; ++h) {
            AA_UNROLL
            for (int v = 0; v < kVectors; ++v) products[h][v] = Floats{};
        }
        const uint32_t* const end = query + steps * kHeads;
        do {
            prefetcher.advance<2 * Dot::kDepth>();
            // Unrolled further, GCC shuffles the accumulators between registers or spills them.
#pragma GCC unroll 2
            for (int step = 0; step < kSteps; ++step, query += kHeads, tile += kTileKeys) {
                multiply_step(query, tile, products);
            }
        } while (query != end);

        AA_UNROLL
        for (int v = 0; v < kVectors; ++v) {
            auto sum = load<Floats>(scores + v * kLanes);
            AA_UNROLL
            for (int h = 0; h < kHeads; ++h) {
                sum = Simd::multiply_add(Simd::relu(products[h][v]), broadcast<Floats>(weights[h]), sum);
            }
            store(scores + v * kLanes, sum);
        }
    }

    template <int kHeads>
    static AA_INLINE void multiply_step(const uint32_t* query, const uint32_t* tile,
                                        Floats (&products)[kHeads][kVectors]) {
        Operand keys[kVectors];
        AA_UNROLL
        for (int v = 0; v < kVectors; ++v) keys[v] = load<Operand>(tile + v * kLanes);
        AA_UNROLL
        for (int h = 0; h < kHeads; ++h) {
            const auto head = broadcast<Operand>(load<typename Dot::Scalar>(query + h));
            AA_UNROLL
            for (int v = 0; v < kVectors; ++v) products[h][v] = Dot::accumulate(products[h][v], keys[v], head);
        }
    }
};

template <class Dot>
constexpr ScoreKernels kScoreKernelsOf = {Score<Dot>::kTileKeys, Dot::kDepth, Score<Dot>::pack_query,
                                          Score<Dot>::pack_keys, Score<Dot>::score_tile};

}  // namespace aa::cpu
