// The inner loops of the operators that move rows, at one SIMD level. Everything that calls them is built for any CPU.
#pragma once

#include "op_cpu/aa_set_packed_rows/pack_kernels.h"
#include "op_cpu/row_quantize/quantize_kernels.h"
#include "op_cpu/set_rows/convert_kernels.h"
#include "op_cpu/simd/level.h"
#include "op_cpu/uniform_causal_attention/mean_kernels.h"

namespace aa::cpu {

struct RowKernels {
    ConvertRow (*converter)(Element source, Element target);
    QuantizeRows quantize_fp8;
    PackRow (*packer)(int32_t row_bytes, Element source, Element target);
    AdvanceBeam advance_beam;
};

template <class Simd>
constexpr RowKernels kRowKernelsOf = {RowConverter<Simd>::choose, Quantizer<Simd, Element::kFp8>::run,
                                      Packer<Simd>::choose, RunningMean<Simd>::run};

// Each is defined in the file that is built with its level's flags.
const RowKernels& portable_row_kernels();
const RowKernels& neon_row_kernels();
const RowKernels& avx2_row_kernels();
const RowKernels& avx512_row_kernels();

// Throws std::invalid_argument for a level that this CPU lacks.
const RowKernels& row_kernels_for(SimdLevel level);

}  // namespace aa::cpu
