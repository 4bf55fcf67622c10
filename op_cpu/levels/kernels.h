// The inner loops of one SIMD level, as tables. Everything that calls them is built for any CPU.
#pragma once

#include <cstdint>

#include "op_cpu/aa_compressor/pooling_kernels.h"
#include "op_cpu/aa_compressor/projection_kernels.h"
#include "op_cpu/common/gradients/product_kernels.h"
#include "op_cpu/common/indexed/block_kernels.h"
#include "op_cpu/common/indexed/direct_kernels.h"
#include "op_cpu/common/indexer/score_kernels.h"
#include "op_cpu/common/kl/loss_kernels.h"
#include "op_cpu/common/select_kernels.h"
#include "op_cpu/int8_lightning_indexer/fp8_scoring.h"
#include "op_cpu/simd/level.h"
#include "op_cpu/simd/spin.h"

namespace aa::cpu {

struct CompressorKernels {
    void (*project)(const Projection& job);
    void (*pool)(const Term* terms, int count, int width, float* mean);
};

template <class Dot, class Simd>
constexpr CompressorKernels kCompressorKernelsOf = {Projector<Dot, Simd>::project, pool_terms<Dot, Simd>};

// For one level and one 16-bit format.
struct Kernels {
    ScoreKernels score;
    ScoreKernels fp8_score;  // The level's fastest is in the table for bf16.
    SelectKernels select;
    BlockKernels attention;
    DirectKernels direct_attention;
    CompressorKernels compressor;
    KlKernels kl;
    double (*spin)(int64_t rounds);
    GradientKernels gradients;
};

// `Simd` is Dot's level, with what FloatOps needs.
template <class Dot, class Simd>
constexpr Kernels kKernelsOf = {kScoreKernelsOf<HalfScoring<Dot>>,
                                kScoreKernelsOf<Fp8Scoring<WideningDot<typename Dot::Simd, true>, Simd>>,
                                kSelectKernelsOf<typename Dot::Simd>,
                                kBlockKernelsOf<Dot, Simd>,
                                kDirectKernelsOf<Simd, Block<Dot, Simd>::kElement>,
                                kCompressorKernelsOf<Dot, Simd>,
                                kKlKernelsOf<Dot, Simd>,
                                spin<Dot>,
                                kGradientKernelsOf<Simd, Dot::kIsBf16>};

// Each is defined in the file that is built with its level's flags.
const Kernels& portable_kernels(bool bf16);
const Kernels& neon_kernels(bool bf16);
const Kernels& avx2_kernels(bool bf16);
const Kernels& avx512_kernels(bool bf16);
const Kernels& avx512_bf16_kernels(bool bf16);

// Throws std::invalid_argument for a level that this CPU lacks.
const Kernels& kernels_for(SimdLevel level, bool bf16);

}  // namespace aa::cpu
