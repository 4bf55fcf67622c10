#include "op_cpu/common/binding.h"

#include "op_cpu/aa_compressor/compressor.h"
#include "op_host/aa_compressor/host.h"

namespace aa::aa_compressor {
namespace {

cpu::CompressorTensors tensors_of(const cpu::Pointers& data) {
    return {data.get<uint16_t>(kX),
            {data.get<uint16_t>(kWkv), data.get<uint16_t>(kWgate)},
            data.get<float>(kStateCache),
            data.get<float>(kApe),
            data.get(kNormWeight),
            data.get(kRopeSin),
            data.get(kRopeCos),
            data.get<int32_t>(kStateBlockTable),
            {data.get<int32_t>(kCuSeqlens), data.get<int32_t>(kSeqused), data.get<int32_t>(kStartPos)},
            data.get<uint16_t>(kInputCount + kCmpKv)};
}

[[maybe_unused]] const bool kRegistered = cpu::register_kernel<CompressorProblem, cpu::CompressorTensors>(
    "AaCompressor", {check_arguments, tensors_of, cpu::compressor_scratch_bytes, cpu::run_compressor});

}  // namespace
}  // namespace aa::aa_compressor
