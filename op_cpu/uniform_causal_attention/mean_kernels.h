// The loop of uniform_causal_attention.
#pragma once

#include "op_cpu/simd/row_ends.h"
#include "op_kernel/uniform_causal_attention/uniform_causal_attention_tiling.h"

namespace aa::cpu {

// Some features of one beam.
struct BeamPiece {
    const char* features;
    const char* previous;  // Null at step 1.
    char* sums;
    char* out;
    int count;
    float factor;  // From a sum to the output.
};

using AdvanceBeam = void (*)(const RunningMeanProblem& problem, const BeamPiece& piece);

template <class Simd>
struct RunningMean {
    static void run(const RunningMeanProblem& problem, const BeamPiece& piece) {
        if (problem.element == Element::kFloat) run_as<Element::kFloat>(problem, piece);
        if (problem.element == Element::kHalf) run_as<Element::kHalf>(problem, piece);
        if (problem.element == Element::kBf16) run_as<Element::kBf16>(problem, piece);
        if (problem.element == Element::kUint8) run_as<Element::kUint8>(problem, piece);
    }

private:
    using Ops = FloatOps<Simd>;
    using Floats = typename Simd::Floats;
    using Ints = typename Simd::Ints;

    static constexpr int kLanes = Simd::kLanes;

    // Halves round away from zero, before the zero point is added.
    static AA_INLINE Ints to_uint8(Floats x, float zero_point) {
        const Floats highest = Ops::all(255.0F - zero_point);
        const Floats bounded = Simd::max(x < highest ? x : highest, Ops::all(-zero_point));
        const Floats nudged = bounded + (bounded < 0.0F ? Ops::all(-Ops::kUnderHalf) : Ops::all(Ops::kUnderHalf));
        return __builtin_convertvector(nudged, Ints) + static_cast<int32_t>(zero_point);
    }

    template <Element kElement>
    static AA_INLINE void advance(const RunningMeanProblem& problem, const char* features, Floats previous,
                                  float factor, char* sums, char* out) {
        if constexpr (kElement == Element::kUint8) {
            const Floats levels = Ops::from_ints(bit_cast<Ints>(Simd::load_bytes(features)));
            const Floats sum = previous + (levels - problem.input_zero_point) * problem.input_scale;
            store(sums, sum);
            Simd::store_bytes(out, to_uint8(sum * factor, problem.output_zero_point));
        } else {
            const Floats sum = previous + Ops::template read<kElement>(features);
            store(sums, sum);
            Ops::template write<kElement>(out, sum * factor);
        }
    }

    // The copies keep the compiler from reading the structs again after every store.
    template <Element kElement>
    static void run_as(const RunningMeanProblem problem, const BeamPiece piece) {
        constexpr int kBytes = element_bytes(kElement);
        constexpr int kSumBytes = sizeof(float);
        const auto previous = [&](int i) {
            if (piece.previous == nullptr) return Floats{};
            return read_up_to<Simd, Element::kFloat>(piece.previous + i * kSumBytes, piece.count - i);
        };
        int i = 0;
        for (; i + kLanes <= piece.count; i += kLanes) {
            advance<kElement>(problem, piece.features + i * kBytes, previous(i), piece.factor,
                              piece.sums + i * kSumBytes, piece.out + i * kBytes);
        }
        const int rest = piece.count - i;
        if (rest == 0) return;
        char features[sizeof(Floats)];
        char sums[sizeof(Floats)];
        char out[sizeof(Floats)];
        store(features, Simd::load_first(piece.features + i * kBytes, rest * kBytes));
        advance<kElement>(problem, features, previous(i), piece.factor, sums, out);
        __builtin_memcpy(piece.sums + i * kSumBytes, sums, rest * kSumBytes);
        __builtin_memcpy(piece.out + i * kBytes, out, rest * kBytes);
    }
};

}  // namespace aa::cpu
