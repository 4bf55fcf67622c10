// How Score reads int8. The products are exact, and so is their conversion to fp32, as none exceeds 2^22.
#pragma once

#include <type_traits>

#include "op_cpu/common/indexer/score_kernels.h"
#include "op_cpu/simd/int8_dot.h"

namespace aa::cpu {

template <class Level>
struct IntegerScoring {
    using Simd = Level;
    using Scalar = uint32_t;
    using Operand = typename Simd::Words;
    using Sums = typename Simd::Ints;

    static constexpr int kElementBytes = 1;
    // A product needs a register of its own before it is added.
    static constexpr int kBlockVectors =
        Simd::kTileVectors < Simd::kBlockVectors ? Simd::kTileVectors : Simd::kBlockVectors;
    static constexpr int kPrefetchLines = 2;

    static AA_INLINE typename Simd::Floats as_floats(Sums sums) {
        return __builtin_convertvector(sums, typename Simd::Floats);
    }
};

// Keeps both sides signed: as bytes where the level multiplies those, and otherwise widened to int16.
template <class Simd>
struct SignedScoring : IntegerScoring<Simd> {
    using Dot = SignedDot<Simd>;
    using Words = typename Simd::Words;
    using Ints = typename Simd::Ints;

    static constexpr int kDepth = Dot::kDepth;
    static constexpr bool kHasLeftovers = false;

    static AA_INLINE void expand(Words bytes, Words (&planes)[Dot::kPlanes]) {
        for (int plane = 0; plane < Dot::kPlanes; ++plane) planes[plane] = Dot::row_operand(bytes, plane);
    }
    static AA_INLINE void expand_query(Words bytes, Words (&planes)[Dot::kPlanes]) { expand(bytes, planes); }
    static AA_INLINE void take_notes(const char* /*heads*/, const PackedQuery& /*query*/) {}
    static AA_INLINE Ints start(const HeadNotes& /*notes*/) { return Ints{}; }
    static AA_INLINE Ints accumulate(Ints sums, Words keys, Words head) { return Dot::accumulate(sums, head, keys); }
};

// Multiplies bytes as they are stored. Keys are made unsigned by adding 128, so a sum starts at -128 times the total
// of its head.
//
// Without full quads, two neighbouring products are first added in 16 bits. That cannot saturate while the head's two
// bytes add up to at most 128 in magnitude. Of any other pair, the second byte is left over and multiplied apart.
template <class Simd>
struct QuadScoring : IntegerScoring<Simd> {
    using Words = typename Simd::Words;
    using Ints = typename Simd::Ints;
    using Shorts = typename Simd::Shorts;

    static constexpr int kDepth = 4;
    static constexpr bool kHasLeftovers = !Simd::kHasFullQuads;

    static AA_INLINE void expand(Words bytes, Words (&operands)[1]) {
        operands[0] = bytes ^ SignedDot<Simd>::kColumnOffsets;
    }
    static AA_INLINE void expand_query(Words bytes, Words (&operands)[1]) { operands[0] = bytes ^ left_over(bytes); }

    static AA_INLINE void take_notes(const char* heads, const PackedQuery& query) {
        Leftover* next = query.leftovers;
        for (int head = 0; head < query.heads; ++head, heads += query.head_dim) {
            const Leftover* const first = next;
            Ints totals = {};
            for (int at = 0; at < query.head_dim; at += sizeof(Words)) {
                const int rest = query.head_dim - at;
                const Words bytes =
                    rest >= int{sizeof(Words)} ? load<Words>(heads + at) : Simd::load_first(heads + at, rest);
                totals = Simd::add_quads(totals, broadcast<Words>(0x01010101U), bytes);
                const Words words = left_over(bytes);
                for (int lane = 0; kHasLeftovers && lane < Simd::kLanes && 4 * lane < rest; ++lane) {
                    *next = {words[lane], static_cast<uint32_t>(at / 4 + lane)};
                    next += words[lane] != 0 ? 1 : 0;
                }
            }
            int32_t total = 0;
            for (int lane = 0; lane < Simd::kLanes; ++lane) total += totals[lane];
            query.notes[head] = {-128 * total, static_cast<int32_t>(next - first), first};
        }
    }

    static AA_INLINE Ints start(const HeadNotes& notes) { return broadcast<Ints>(notes.start); }
    static AA_INLINE Ints accumulate(Ints sums, Words keys, Words head) { return Simd::add_quads(sums, keys, head); }

private:
    static AA_INLINE Words left_over(Words bytes) {
        if constexpr (!kHasLeftovers) return Words{};
        const Shorts sums = (bit_cast<Shorts>(bytes << 8) >> 8) + (bit_cast<Shorts>(bytes) >> 8);
        return bytes & 0xff00ff00U & bit_cast<Words>((sums > 128) | (sums < -128));
    }
};

// No level of 128 bits has an instruction that multiplies unsigned by signed bytes.
template <class Simd>
using Int8Scoring = std::conditional_t<sizeof(typename Simd::Words) == 16, SignedScoring<Simd>, QuadScoring<Simd>>;

}  // namespace aa::cpu
