#include "op_cpu/common/binding.h"
#include "op_cpu/row_quantize/quantize.h"
#include "op_host/row_quantize/host.h"

namespace aa::row_quantize {
namespace {

cpu::QuantizeTensors tensors_of(const cpu::Pointers& data) {
    return {data.get(kX), data.get<int8_t>(kInputCount + kY), data.get<float>(kInputCount + kScale)};
}

[[maybe_unused]] const bool kRegistered = cpu::register_kernel<QuantizeProblem, cpu::QuantizeTensors>(
    "RowQuantize", {check_arguments, tensors_of, cpu::quantize_scratch_bytes, cpu::run_quantize});

}  // namespace
}  // namespace aa::row_quantize
