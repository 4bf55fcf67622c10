#include "cube_probes.h"
#include "timing_probes.h"
#include "vector_probes.h"

__aicore__ inline void run_probe(const Arguments& arguments, const ProbeTiling& given) {
    const ProbeKind kind = given.kind;
    const int32_t* option = given.options;
#if __NPU_ARCH__ == 3510
    if (kind == ProbeKind::kThroughUb) through_ub(arguments, option[0]);
#endif
    if ASCEND_IS_AIC {
        if (kind == ProbeKind::kInt8Product) int8_product(arguments, Turn(option[0]), Bias(option[1]));
        if (kind == ProbeKind::kFloatProduct) float_product(arguments);
        if (kind == ProbeKind::kRowsToL1) rows_to_l1(arguments, option[0]);
        return;
    }
    if (kind == ProbeKind::kStream) stream(arguments);
    if (GetBlockIdx() != 0) return;
    if (kind == ProbeKind::kWidenInPlace) widen_in_place(arguments, option[0] != 0);
    if (kind == ProbeKind::kHelpers) use_helpers(arguments, option[0]);
    if (kind == ProbeKind::kRepeatedAdd) repeated_add(arguments, option[0], option[1]);
    if (kind == ProbeKind::kPlainLoop) plain_loop(option[0]);
    if (kind == ProbeKind::kInheritMask) inherit_mask(arguments, EarlierCall(option[0]));
    if (kind == ProbeKind::kReduce) {
        if (option[0] == 2) reduce<half>(arguments, option[1], option[2], ReduceOrder(option[3]));
        if (option[0] == 4) reduce<float>(arguments, option[1], option[2], ReduceOrder(option[3]));
    }
}

extern "C" __global__ __aicore__ void probe(GM_ADDR a, GM_ADDR b, GM_ADDR bias, GM_ADDR out, GM_ADDR, GM_ADDR tiling) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);
    GET_TILING_DATA_WITH_STRUCT(ProbeTiling, given, tiling);
    run_probe({given, a, b, bias, out}, given);
    PipeBarrier<PIPE_ALL>();
}
