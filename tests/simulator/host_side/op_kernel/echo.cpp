#include "echo_key.h"
#include "global.h"
#include "kernel_operator_list_tensor_intf.h"

// The tiling structs and the key exist only in a build for one key.
#ifdef TILING_KEY_VAR

// In the order of FACTS in test_host_side.py, then the shape and the last element of each of xs.
template <typename T, int kGain, bool kHasBias>
__global__ __aicore__ void echo(GM_ADDR xs, GM_ADDR, GM_ADDR facts, GM_ADDR, GM_ADDR tiling) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
    GET_TILING_DATA(given, tiling);
    GlobalTensor<float> out = global<float>(facts);
    uint32_t next = 0;
    const auto put = [&](auto... values) { (out.SetValue(next++, static_cast<float>(values)), ...); };
    const Lists& lists = given.lists;
    ListTensorDesc list(xs);
    put(sizeof(T), kGain, kHasBias, TILING_KEY_VAR, given.before, given.after);
    put(lists.lengths.sizes, lists.sizes[0], lists.sizes[1], lists.sizes[2], lists.last_scale, lists.switches);
    put(lists.lengths.bias, lists.lengths.tensors, list.GetSize());
    for (uint32_t i = 0; i < list.GetSize(); ++i) {
        uint64_t shape[2];
        TensorDesc<T> tensor;
        tensor.SetShapeAddr(shape);
        list.GetDesc(tensor, i);
        put(shape[0], shape[1], tensor.GetDataObj().GetValue(shape[0] * shape[1] - 1));
    }
    DataCacheCleanAndInvalid<float, CacheLine::ENTIRE_DATA_CACHE>(out);
}

#endif
