#include "copies.h"
#include "products.h"
#include "queues.h"
#include "vectors.h"

// In the order of KERNELS in conftest.py.
enum class Kernel : uint8_t {
    kAtomic,
    kPadded,
    kLoops,
    kGroups,
    kDump,
    kCopy,
    kNibbles,
    kReduceAll,
    kSaturation,
    kQuantised,
    kBatched,
    kNibbleProduct,
    kScaledProduct,
    kSparseProduct,
    kStridedLoad,
    kPooledQueues
};

__aicore__ inline void on_cube(const Arguments& arguments, Kernel kernel, const int32_t* option) {
    if (kernel == Kernel::kQuantised) quantised(arguments, Quantise(option[0]), ScalesBy(option[1]), option[2] != 0);
    if (kernel == Kernel::kBatched) batched(arguments);
    if (kernel == Kernel::kNibbleProduct) nibble_product(arguments);
#if __NPU_ARCH__ == 3510
    if (kernel == Kernel::kScaledProduct && option[0] == 4)
        scaled_product<fp4x2_e2m1_t, fp4x2_e1m2_t, 64>(arguments, option[1]);
    if (kernel == Kernel::kScaledProduct && option[0] == 8)
        scaled_product<fp8_e4m3fn_t, fp8_e5m2_t, 128>(arguments, option[1]);
    if (kernel == Kernel::kStridedLoad) strided_load(arguments);
#else
    if (kernel == Kernel::kSparseProduct) sparse_product(arguments);
#endif
}

__aicore__ inline void on_vector_core(const Arguments& arguments, Kernel kernel, const int32_t* option) {
    if (kernel == Kernel::kAtomic && option[0] == 0) atomic<float>(arguments, Combine(option[1]));
    if (kernel == Kernel::kAtomic && option[0] == 1) atomic<half>(arguments, Combine(option[1]));
    if (kernel == Kernel::kAtomic && option[0] == 2) atomic<bfloat16_t>(arguments, Combine(option[1]));
    if (kernel == Kernel::kAtomic && option[0] == 3) atomic<int8_t>(arguments, Combine(option[1]));
    if (kernel == Kernel::kAtomic && option[0] == 4) atomic<int32_t>(arguments, Combine(option[1]));
    if (kernel == Kernel::kGroups) groups(arguments, option[0] != 0);
    if (GetBlockIdx() != 0) return;
    if (kernel == Kernel::kPadded) padded(arguments, Pad(option[0]));
    if (kernel == Kernel::kPooledQueues) pooled_queues(arguments, option[0] != 0);
    if (kernel == Kernel::kDump) dump(arguments);
    if (kernel == Kernel::kCopy) copy_blocks(arguments, option[0] != 0);
    if (kernel == Kernel::kNibbles) through_nibbles(arguments);
    if (kernel == Kernel::kReduceAll) reduce_all(arguments, ReduceType(option[0]), option[1] != 0, Scratch(option[2]));
#if __NPU_ARCH__ == 3510
    if (kernel == Kernel::kLoops) loops(arguments);
#else
    if (kernel == Kernel::kSaturation) saturation(arguments, option[0] != 0);
#endif
}

extern "C" __global__ __aicore__ void probe(GM_ADDR a, GM_ADDR b, GM_ADDR bias, GM_ADDR out, GM_ADDR, GM_ADDR tiling) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);
    GET_TILING_DATA_WITH_STRUCT(ProbeTiling, given, tiling);
    if ASCEND_IS_AIC {
        on_cube({given, a, b, bias, out}, static_cast<Kernel>(given.kind), given.options);
    } else {
        on_vector_core({given, a, b, bias, out}, static_cast<Kernel>(given.kind), given.options);
    }
    PipeBarrier<PIPE_ALL>();
}
