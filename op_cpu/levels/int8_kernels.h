// The inner loops of the int8 operators at one SIMD level, as tables. Everything that calls them is built for any CPU.
#pragma once

#include "op_cpu/common/product_kernels.h"
#include "op_cpu/int8_flash_attention/mask_kernels.h"
#include "op_cpu/int8_flash_attention/query_kernels.h"
#include "op_cpu/int8_flash_attention/shortlist_kernels.h"
#include "op_cpu/int8_flash_attention/softmax_kernels.h"
#include "op_cpu/int8_flash_attention/value_kernels.h"
#include "op_cpu/int8_lightning_indexer/int8_scoring.h"
#include "op_cpu/row_quantize/quantize_kernels.h"
#include "op_cpu/simd/level.h"
#include "op_cpu/simd/spin.h"
#include "op_cpu/w8a8_linear/output_kernels.h"

namespace aa::cpu {

struct Int8Kernels {
    ProductKernels product;
    ProductKernels float_product;
    PrepareFloatQuery prepare_float_query;
    MaskKernels mask;
    SoftmaxKernels softmax;
    ShortlistKernels shortlist;
    ValueKernels values;
    WritePanel write_panel;
    QuantizeRows quantize;
    ScoreKernels score;
    double (*spin_product)(int64_t rounds);
    double (*spin_score)(int64_t rounds);
};

template <class Simd>
constexpr Int8Kernels kInt8KernelsOf = {kProductKernelsOf<SignedDot<Simd>>,
                                        kProductKernelsOf<FloatRowDot<Simd>>,
                                        prepare_float_query<Simd>,
                                        kMaskKernelsOf<Simd>,
                                        kSoftmaxKernelsOf<Simd>,
                                        kShortlistKernelsOf<Simd>,
                                        kValueKernelsOf<Simd>,
                                        write_panel<Simd>,
                                        Quantizer<Simd>::run,
                                        kScoreKernelsOf<Int8Scoring<Simd>>,
                                        spin_int8<SignedDot<Simd>>,
                                        spin_int8<Int8Scoring<Simd>>};

// Each is defined in the file that is built with its level's flags.
const Int8Kernels& portable_int8_kernels();
const Int8Kernels& neon_int8_kernels();
const Int8Kernels& avx2_int8_kernels();
const Int8Kernels& avx512_int8_kernels();
const Int8Kernels& avx512_vnni_kernels();

// Throws std::invalid_argument for a level that this CPU lacks.
const Int8Kernels& int8_kernels_for(SimdLevel level);

}  // namespace aa::cpu
