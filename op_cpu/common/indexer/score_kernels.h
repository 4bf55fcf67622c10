// Scores a tile of keys for one query row: products, ReLU, weights and the sum over heads, all in registers.
//
// Each lane holds a key. Its score is summed in order of dimension and then of head, never across lanes,
// so it has the same bits wherever the key falls in a tile.
#pragma once

#include <cstdint>

#include "op_cpu/common/prefetch.h"
#include "op_cpu/simd/dot.h"

namespace aa::cpu {

// A word of a head that is multiplied outside the main loop.
struct Leftover {
    uint32_t word;
    uint32_t step;
};

// What only int8 heads need.
struct HeadNotes {
    int32_t start;  // Of its sums.
    int32_t leftover_count;
    const Leftover* leftovers;
};

// The heads of one query row that share a key head.
struct PackedQuery {
    uint32_t* operands;
    float* weights;
    HeadNotes* notes;
    Leftover* leftovers;  // Room for one for each word.
    int heads;
    int head_dim;
};

// Tiles of keys, one after the other.
struct PackedKeys {
    const uint32_t* operands;
    const float* scales;  // One for each key, or null.
    int count;            // The last tile is scored whole.
};

struct ScoreKernels {
    int tile_keys;
    int depth;  // Elements in one 32-bit operand.
    bool has_leftovers;
    // `heads` is [heads][head_dim]. Fills all but the weights.
    void (*pack_query)(const char* heads, const PackedQuery& query);
    // Transposes tile_keys keys into [head_dim / depth][tile_keys].
    void (*pack_keys)(const char* const* keys, int head_dim, uint32_t* tile);
    void (*score)(const PackedQuery& query, const PackedKeys& keys, Prefetcher& prefetcher, float* scores);
};

// How Score reads 16-bit floats, for a Dot of simd/dot.h.
template <class Dot>
struct HalfScoring : Dot {
    using Sums = typename Dot::Simd::Floats;

    static constexpr int kElementBytes = 2;
    static constexpr int kBlockVectors = Dot::Simd::kBlockVectors;
    static constexpr int kPrefetchLines = 2 * Dot::kDepth;
    static constexpr bool kHasLeftovers = false;

    static AA_INLINE void expand_query(typename Dot::Simd::Words words,
                                       typename Dot::Operand (&operands)[2 / Dot::kDepth]) {
        Dot::expand(words, operands);
    }
    static AA_INLINE void take_notes(const char* /*heads*/, const PackedQuery& /*query*/) {}
    static AA_INLINE Sums start(const HeadNotes& /*notes*/) { return Sums{}; }
    static AA_INLINE Sums as_floats(Sums sums) { return sums; }
};

template <class Dot>
struct Score {
    using Simd = typename Dot::Simd;
    using Floats = typename Simd::Floats;
    using Operand = typename Dot::Operand;
    using Sums = typename Dot::Sums;

    static constexpr int64_t kLanes = Simd::kLanes;
    static constexpr int64_t kVectors = Dot::kBlockVectors;
    static constexpr int64_t kTileKeys = kVectors * kLanes;
    // Steps between prefetches. A head has a multiple of this many operands, as its width is a multiple of 16.
    static constexpr int64_t kSteps = Dot::kDepth == 4 ? 4 : 8;

    // Heads go in blocks of kBlockRows, and those left over in smaller ones.
    // A block is laid out as [operand][head], the order in which score_block reads it.
    static void pack_query(const char* heads, const PackedQuery& query) {
        const int64_t row_bytes = int64_t{Dot::kElementBytes} * query.head_dim;
        uint32_t* to = query.operands;
        for (int first = 0, block = Simd::kBlockRows; first < query.heads; first += block) {
            while (first + block > query.heads) block = smaller_block(block);
            const char* rows[kLanes];
            for (int lane = 0; lane < kLanes; ++lane) rows[lane] = heads + (first + lane % block) * row_bytes;
            // Each store overwrites the surplus lanes of the one before.
            to = transpose<Dot::expand_query>(rows, row_bytes, to, block);
        }
        Dot::take_notes(heads, query);
    }

    static void pack_keys(const char* const* keys, int head_dim, uint32_t* tile) {
        for (int64_t key = 0; key < kTileKeys; key += kLanes) {
            transpose<Dot::expand>(keys + key, int64_t{Dot::kElementBytes} * head_dim, tile + key, kTileKeys);
        }
    }

    static void score(const PackedQuery& query, const PackedKeys& keys, Prefetcher& prefetcher, float* scores) {
        Prefetcher local = prefetcher;  // A copy can stay in registers.
        const uint32_t* tile = keys.operands;
        for (int key = 0; key < keys.count; key += kTileKeys, tile += kTileKeys * query.head_dim / Dot::kDepth) {
            AA_UNROLL
            for (int v = 0; v < kVectors; ++v) store(scores + key + v * kLanes, Floats{});
            score_heads<Simd::kBlockRows>(query, 0, tile, local, scores + key);
        }
        prefetcher = local;
        for (int key = 0; keys.scales != nullptr && key < keys.count; key += kLanes) {
            store(scores + key, load<Floats>(scores + key) * load<Floats>(keys.scales + key));
        }
    }

private:
    // Three heads stay together: one or two have too few sums to keep the multipliers busy.
    static AA_INLINE constexpr int smaller_block(int heads) { return heads > 4 ? heads / 2 : heads - 1; }

    // Writes one vector for each operand of kLanes rows, `stride` apart. Returns where the next would go.
    template <auto kExpand>
    static AA_INLINE uint32_t* transpose(const char* const* rows, int64_t row_bytes, uint32_t* to, int64_t stride) {
        for (int64_t offset = 0; offset < row_bytes; offset += 16) {
            to = transpose_operands<Dot, Dot::kElementBytes, kExpand>(rows, offset, to, stride);
        }
        return to;
    }

    template <int kHeads>
    static AA_INLINE void score_heads(const PackedQuery& query, int first, const uint32_t* tile, Prefetcher& prefetcher,
                                      float* scores) {
        const int64_t steps = query.head_dim / Dot::kDepth;
        for (; first + kHeads <= query.heads; first += kHeads) {
            score_block<kHeads>(query.operands + first * steps, query.weights + first, query.notes + first, steps, tile,
                                prefetcher, scores);
        }
        if constexpr (kHeads > 1) score_heads<smaller_block(kHeads)>(query, first, tile, prefetcher, scores);
    }

    template <int kHeads>
    static AA_INLINE void score_block(const uint32_t* query, const float* weights, const HeadNotes* notes,
                                      int64_t steps, const uint32_t* tile, Prefetcher& prefetcher, float* scores) {
        Sums products[kHeads][kVectors];
        AA_UNROLL
        for (int h = 0; h < kHeads; ++h) {
            AA_UNROLL
            for (int v = 0; v < kVectors; ++v) products[h][v] = Dot::start(notes[h]);
        }
        if constexpr (Dot::kHasLeftovers) {
            AA_UNROLL
            for (int h = 0; h < kHeads; ++h) add_leftovers(notes[h], tile, products[h]);
        }
        const uint32_t* const end = query + steps * kHeads;
        do {
            prefetcher.advance<Dot::kPrefetchLines>();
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
                sum =
                    Simd::multiply_add(Simd::relu(Dot::as_floats(products[h][v])), broadcast<Floats>(weights[h]), sum);
            }
            store(scores + v * kLanes, sum);
        }
    }

    static AA_INLINE void add_leftovers(const HeadNotes& notes, const uint32_t* tile, Sums (&products)[kVectors]) {
        for (int i = 0; i < notes.leftover_count; ++i) {
            const auto word = broadcast<Operand>(notes.leftovers[i].word);
            const uint32_t* keys = tile + notes.leftovers[i].step * kTileKeys;
            AA_UNROLL
            for (int v = 0; v < kVectors; ++v)
                products[v] = Dot::accumulate(products[v], load<Operand>(keys + v * kLanes), word);
        }
    }

    template <int kHeads>
    static AA_INLINE void multiply_step(const uint32_t* query, const uint32_t* tile,
                                        Sums (&products)[kHeads][kVectors]) {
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
constexpr ScoreKernels kScoreKernelsOf = {Score<Dot>::kTileKeys,  Dot::kDepth,           Dot::kHasLeftovers,
                                          Score<Dot>::pack_query, Score<Dot>::pack_keys, Score<Dot>::score};

}  // namespace aa::cpu
