#if __NPU_ARCH__ == 3510
#include "across_lanes.h"
#include "checks.h"
#include "moves.h"

// In the order of KERNELS in conftest.py.
enum class Kernel : uint8_t {
    kLoads,
    kStores,
    kByIndex,
    kMasks,
    kArithmetic,
    kRealFunctions,
    kLongArithmetic,
    kPairs,
    kCasts,
    kMergedCast,
    kReductions,
    kShuffles,
    kHistograms,
    kSqueeze,
    kHazard,
    kFaulty,
    kRepeat,
    kFreeScalars
};

// Calls on tensors that only the 950 has. The scalar is the second row's fourth element.
__aicore__ inline void free_scalars(const LocalTensor<float>& in, const LocalTensor<float>& out) {
    static constexpr BinaryConfig kScalarFirst{0};
    constexpr int32_t kCount = kRowBytes / sizeof(float);
    const LocalTensor<float> scalar = in[kCount + 3];
    AscendC::Duplicate(out, scalar, kCount);
    Subs(out[kCount], 2.0F, in, kCount);
    Subs(out[2 * kCount], in, scalar, kCount);
    Subs<float, true, kScalarFirst>(out[3 * kCount], scalar, in, kCount);
}

__aicore__ inline __ubuf__ uint8_t* pointer_to(const LocalTensor<uint8_t>& tensor) {
    return reinterpret_cast<__ubuf__ uint8_t*>(tensor.GetPhyAddr());  // NOLINT(performance-no-int-to-ptr)
}

__aicore__ inline void run(const LocalTensor<uint8_t>& input, const LocalTensor<uint8_t>& output, Kernel kernel,
                           const int32_t* option) {
    const Rows rows{pointer_to(input), pointer_to(output)};
    switch (kernel) {
        case Kernel::kLoads:
            return loads(rows);
        case Kernel::kStores:
            return stores(rows);
        case Kernel::kByIndex:
            return by_index(rows);
        case Kernel::kMasks:
            return masks(rows);
        case Kernel::kArithmetic:
            if (option[0] == 2) return arithmetic<int16_t>(rows);
            return option[0] == 1 ? arithmetic<half>(rows) : arithmetic<float>(rows);
        case Kernel::kRealFunctions:
            return real_functions(rows);
        case Kernel::kLongArithmetic:
            return option[0] != 0 ? long_arithmetic<int32_t>(rows) : long_arithmetic<uint32_t>(rows);
        case Kernel::kPairs:
            return pairs(rows);
        case Kernel::kCasts:
            return casts(rows, option[0]);
        case Kernel::kMergedCast:
            return option[0] != 0 ? merged_cast<half>(rows) : merged_cast<float>(rows);
        case Kernel::kReductions:
            return reductions(rows);
        case Kernel::kShuffles:
            return shuffles(rows);
        case Kernel::kHistograms:
            return histograms(rows);
        case Kernel::kSqueeze:
            return squeeze(rows);
        case Kernel::kHazard:
            return hazard(rows, Step(option[0]), Step(option[1]), Between(option[2]));
        case Kernel::kFaulty:
            return faulty(rows, Fault(option[0]));
        case Kernel::kRepeat:
            return repeat(rows, Work(option[0]), option[1]);
        case Kernel::kFreeScalars:
            return free_scalars(input.ReinterpretCast<float>(), output.ReinterpretCast<float>());
    }
}

extern "C" __global__ __aicore__ void probe(GM_ADDR a, GM_ADDR b, GM_ADDR bias, GM_ADDR out, GM_ADDR, GM_ADDR tiling) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
    GET_TILING_DATA_WITH_STRUCT(ProbeTiling, given, tiling);
    const LocalTensor<uint8_t> input(TPosition::VECIN, 0, given.a_bytes);
    const LocalTensor<uint8_t> output(TPosition::VECOUT, given.a_bytes, given.out_bytes);
    DataCopy(input, global<uint8_t>(a), given.a_bytes);
    order<HardEvent::MTE2_V>();
    AscendC::Duplicate(output, kUntouched, static_cast<int32_t>(given.out_bytes));
    run(input, output, static_cast<Kernel>(given.kind), given.options);
    write_out({given, a, b, bias, out}, output);
    PipeBarrier<PIPE_ALL>();
}
#endif
