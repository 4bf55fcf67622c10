// Lets the launcher run the lightning indexer on the host, behind op_host's checks.
#include "ascendsim/registry.h"
#include "op_cpu/lightning_indexer/indexer.h"
#include "op_host/common/sequences.h"
#include "op_host/lightning_indexer/host.h"

namespace aa::indexer {
namespace {

using ascendsim::HostCall;

const int32_t* integers(const HostCall& call, Input input) {
    return static_cast<const int32_t*>(call.tensors[input].data);
}

cpu::SimdLevel level_of(const HostCall& call) { return static_cast<cpu::SimdLevel>(call.options.simd_level); }

bool check_values(const HostCall& call) {
    IndexerProblem problem{};
    return check_arguments(call.context, problem) &&
           check_sequence_values(problem.sequences, integers(call, kQueryLengths), integers(call, kKeyLengths),
                                 integers(call, kBlockTable));
}

bool plan(const HostCall& call, uint64_t* workspace_bytes) {
    IndexerProblem problem{};
    if (!check_arguments(call.context, problem)) return false;
    *workspace_bytes = cpu::indexer_scratch_bytes(problem, level_of(call), call.options.threads);
    return true;
}

void run(const HostCall& call, void* workspace) {
    IndexerProblem problem{};
    check_arguments(call.context, problem);
    const AscendSimTensor* outputs = call.tensors + kInputCount;
    const cpu::IndexerTensors tensors{call.tensors[kQuery].data,
                                      call.tensors[kKey].data,
                                      call.tensors[kWeights].data,
                                      integers(call, kQueryLengths),
                                      integers(call, kKeyLengths),
                                      integers(call, kBlockTable),
                                      call.tensors[kKey].outer_stride,
                                      static_cast<int32_t*>(outputs[kIndices].data),
                                      outputs[kValues].data};
    cpu::run_indexer(problem, tensors, level_of(call), call.options.threads, workspace);
}

[[maybe_unused]] const bool kRegistered = [] {
    ascendsim::OperatorSpec& spec = ascendsim::registry().operators["LightningIndexer"];
    spec.check_values = check_values;
    spec.plan_on_host = plan;
    spec.run_on_host = run;
    return true;
}();

}  // namespace
}  // namespace aa::indexer
