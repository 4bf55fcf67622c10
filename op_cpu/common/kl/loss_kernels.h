// What the indexer's loss does between its products, for one query row and one block of keys.
//
// Products lie as BlockKernels leaves them: kSliceWords keys for each head. Sums over keys stay in their lanes until
// the row is done.
#pragma once

#include "op_cpu/common/indexed/block_kernels.h"

namespace aa::cpu {

// The keys of a block that a row sees. The products of the others may hold anything.
struct Seen {
    int begin;
    int end;
};

struct LaneSums {
    float lanes[kMaxLanes];
};

// For each lane, the sum of exp(x - maximum) over its keys so far.
struct LaneSoftmax {
    LaneSums maxima;
    LaneSums sums;
};

struct LossSums {
    LaneSoftmax scores;
    LaneSums target;
    LaneSums surprise;  // Of target * (ln target - score).
};

// One row's part of a block, in the backward pass.
struct SlopeRow {
    const float* target;
    const float* weights;
    float index_lse;
    float target_factor;
    float d_loss;
};

struct KlKernels {
    void (*fold_logits)(const float* products, int heads, Seen seen, float scale, LaneSoftmax* softmaxes);
    void (*add_probabilities)(const float* products, int heads, float scale, const float* lse, float* target);
    void (*add_loss)(const float* products, int heads, const float* weights, const float* target, Seen seen,
                     LossSums& sums);
    // Replaces the products with the loss's slope at each, as operands of BlockKernels::weigh_values.
    void (*make_slopes)(float* products, int heads, const SlopeRow& row, Seen seen, LaneSums* d_weights);
    // From [head][key] to [key][head], for up to kSliceWords heads.
    void (*transpose_slopes)(const float* slopes, int heads, float* transposed);
    void (*add_row)(const float* row, int width, float* sums);
};

template <class Dot, class Simd>
struct KlBlock {
    using Ops = FloatOps<Simd>;
    using Floats = typename Simd::Floats;
    using Ints = typename Simd::Ints;
    using Words = typename Simd::Words;

    static constexpr int kLanes = Simd::kLanes;
    // The vectors whose chains of instructions run side by side.
    static constexpr int kGroup = 4;
    static constexpr int kGroupKeys = kGroup * kLanes;
    static constexpr Element kOperand = Dot::kDepth == 2 ? Element::kBf16 : Element::kFloat;
    using Group = Floats[kGroup];

    static void fold_logits(const float* products, int heads, Seen seen, float scale, LaneSoftmax* softmaxes) {
        for (int first = 0; first < seen.end; first += kGroupKeys) {
            for (int head = 0; head < heads; ++head) {
                Group logits;
                AA_UNROLL
                for (int v = 0; v < kGroup; ++v) logits[v] = at(products + head * kSliceWords + first, v) * scale;
                fold(logits, first, seen, softmaxes[head]);
            }
        }
    }

    static void add_probabilities(const float* products, int heads, float scale, const float* lse, float* target) {
        for (int first = 0; first < kSliceWords; first += kGroupKeys) {
            Group sums;
            AA_UNROLL
            for (int v = 0; v < kGroup; ++v) sums[v] = at(target + first, v);
            for (int head = 0; head < heads; ++head) {
                Group terms;
                AA_UNROLL
                for (int v = 0; v < kGroup; ++v) {
                    terms[v] = at(products + head * kSliceWords + first, v) * scale - lse[head];
                }
                Ops::exp(terms);
                AA_UNROLL
                for (int v = 0; v < kGroup; ++v) sums[v] += terms[v];
            }
            AA_UNROLL
            for (int v = 0; v < kGroup; ++v) store(target + first + v * kLanes, sums[v]);
        }
    }

    static void add_loss(const float* products, int heads, const float* weights, const float* target, Seen seen,
                         LossSums& sums) {
        for (int first = 0; first < seen.end; first += kGroupKeys) {
            Group scores;
            score(products + first, heads, weights, scores);
            Floats mass = {};
            Floats surprise = {};
            AA_UNROLL
            for (int v = 0; v < kGroup; ++v) {
                const Floats share = at(target + first, v);
                mass += if_seen(share, first + v * kLanes, seen, 0.0F);
                surprise += if_seen(share * (log(share) - scores[v]), first + v * kLanes, seen, 0.0F);
            }
            add_to(sums.target.lanes, mass);
            add_to(sums.surprise.lanes, surprise);
            fold(scores, first, seen, sums.scores);
        }
    }

    static void make_slopes(float* products, int heads, const SlopeRow& row, Seen seen, LaneSums* d_weights) {
        for (int first = 0; first < kSliceWords; first += kGroupKeys) {
            Group d_scores;
            score(products + first, heads, row.weights, d_scores);
            AA_UNROLL
            for (int v = 0; v < kGroup; ++v) d_scores[v] -= row.index_lse;
            Ops::exp(d_scores);
            AA_UNROLL
            for (int v = 0; v < kGroup; ++v) {
                const Floats difference = d_scores[v] - at(row.target + first, v) * row.target_factor;
                d_scores[v] = if_seen(difference * row.d_loss, first + v * kLanes, seen, 0.0F);
            }
            const bool is_whole = seen.begin <= first && seen.end >= first + kGroupKeys;
            for (int head = 0; head < heads; ++head) {
                float* const own = products + head * kSliceWords;
                const float weight = row.weights[head];
                Floats d_weight = {};
                AA_UNROLL
                for (int v = 0; v < kGroup; ++v) {
                    const int key = first + v * kLanes;
                    Floats passed = Simd::relu(load<Floats>(own + key));
                    if (!is_whole) passed = if_seen(passed, key, seen, 0.0F);
                    d_weight = Simd::multiply_add(passed, d_scores[v], d_weight);
                    Ops::template write<kOperand>(reinterpret_cast<char*>(own) + key * element_bytes(kOperand),
                                                  passed <= 0.0F ? Floats{} : d_scores[v] * weight);
                }
                add_to(d_weights[head].lanes, d_weight);
            }
        }
    }

    static void transpose_slopes(const float* slopes, int heads, float* transposed) {
        static constexpr uint32_t kNoSlopes[kSliceWords] = {};
        alignas(64) uint32_t pairs[kLanes][kSliceWords];
        for (int first = 0; first * Dot::kDepth < heads; first += kLanes) {
            const char* rows[kLanes];
            for (int lane = 0; lane < kLanes; ++lane) {
                const int head = (first + lane) * Dot::kDepth;
                const auto row = [&](int index) __attribute__((always_inline)) {
                    return index < heads ? reinterpret_cast<const char*>(slopes + index * kSliceWords)
                                         : reinterpret_cast<const char*>(kNoSlopes);
                };
                rows[lane] = row(head);
                if (Dot::kDepth == 1 || head >= heads) continue;
                for (int key = 0; key < kSliceWords; key += kLanes) {
                    store(pairs[lane] + key,
                          Simd::load_halves(row(head) + 2 * key) | (Simd::load_halves(row(head + 1) + 2 * key) << 16));
                }
                rows[lane] = reinterpret_cast<const char*>(pairs[lane]);
            }
            for (int key = 0; key < kSliceWords; key += 4) {
                Words columns[4];
                Simd::load_columns(rows, key * sizeof(uint32_t), columns);
                AA_UNROLL
                for (int i = 0; i < 4; ++i) store(transposed + (key + i) * kSliceWords + first, columns[i]);
            }
        }
    }

    static void add_row(const float* row, int width, float* sums) {
        for (int i = 0; i < width; i += kLanes) add_to(sums + i, load<Floats>(row + i));
    }

private:
    static AA_INLINE Floats at(const float* row, int vector) { return load<Floats>(row + vector * kLanes); }
    static AA_INLINE void add_to(float* sums, Floats terms) { store(sums, load<Floats>(sums) + terms); }

    static AA_INLINE Floats if_seen(Floats x, int first, Seen seen, float otherwise) {
        const Ints keys = Ops::lane_indices() + first;
        return ((keys >= seen.begin) & (keys < seen.end)) ? x : Ops::all(otherwise);
    }

    // Within 2e-7, as a series in (m - 1) / (m + 1) for a mantissa m near 1. 0 gives a finite number.
    static AA_INLINE Floats log(Floats x) {
        constexpr int32_t kRootOfAHalf = 0x3f3504f3;
        const Ints shifted = bit_cast<Ints>(x) - kRootOfAHalf;
        const auto mantissa = bit_cast<Floats>((shifted & 0x7fffff) + kRootOfAHalf);
        const Floats z = (mantissa - 1.0F) / (mantissa + 1.0F);
        const Floats square = z * z;
        const Floats series = 2.0F + square * (2.0F / 3 + square * (2.0F / 5 + square * (2.0F / 7)));
        return Ops::from_ints(shifted >> 23) * 0.693147181F + z * series;
    }

    static AA_INLINE void score(const float* products, int heads, const float* weights, Group& scores) {
        AA_UNROLL
        for (int v = 0; v < kGroup; ++v) scores[v] = Floats{};
        for (int head = 0; head < heads; ++head, products += kSliceWords) {
            AA_UNROLL
            for (int v = 0; v < kGroup; ++v) {
                scores[v] = Simd::multiply_add(Simd::relu(at(products, v)), Ops::all(weights[head]), scores[v]);
            }
        }
    }

    static AA_INLINE void fold(const Group& logits, int first, Seen seen, LaneSoftmax& softmax) {
        const bool is_whole = seen.begin <= first && seen.end >= first + kGroupKeys;
        Floats terms[kGroup + 1];
        Floats largest = terms[kGroup] = load<Floats>(softmax.maxima.lanes);
        AA_UNROLL
        for (int v = 0; v < kGroup; ++v) {
            terms[v] = is_whole ? logits[v] : if_seen(logits[v], first + v * kLanes, seen, -kInfinity);
            largest = Simd::max(terms[v], largest);
        }
        AA_UNROLL
        for (int v = 0; v <= kGroup; ++v) terms[v] -= largest;
        Ops::exp(terms);
        const Floats added = (terms[0] + terms[1]) + (terms[2] + terms[3]);
        store(softmax.sums.lanes, Simd::multiply_add(load<Floats>(softmax.sums.lanes), terms[kGroup], added));
        store(softmax.maxima.lanes, largest);
    }
};

template <class Dot, class Simd>
constexpr KlKernels kKlKernelsOf = {KlBlock<Dot, Simd>::fold_logits,      KlBlock<Dot, Simd>::add_probabilities,
                                    KlBlock<Dot, Simd>::add_loss,         KlBlock<Dot, Simd>::make_slopes,
                                    KlBlock<Dot, Simd>::transpose_slopes, KlBlock<Dot, Simd>::add_row};

}  // namespace aa::cpu
