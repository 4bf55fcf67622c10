#include "kernel_operator.h"
#include "rows_tiling.h"

using namespace AscendC;
using Value = DTYPE_X;

constexpr SoftmaxConfig kCompact = {true, 0, 0, SoftmaxMode::SOFTMAX_OUTPUT_WITHOUT_BRC};

// `statistics` holds the sums, the maxima, the decays and the last step's own maxima, with room for a block a row.
__aicore__ inline void compute(const RowsTiling& given, const LocalTensor<Value>& y, const LocalTensor<Value>& x,
                               const LocalTensor<Value>& statistics, const LocalTensor<uint8_t>& space) {
    const SoftMaxTiling& tiling = given.library;
    const SoftMaxShapeInfo shape{tiling.srcM, tiling.srcK, tiling.srcM, given.width};
    const uint32_t part = statistics.GetSize() / 4;
    const LocalTensor<Value> sum = statistics;
    const LocalTensor<Value> max = statistics[part];
    const LocalTensor<Value> decay = statistics[2 * part];
    const LocalTensor<Value> next_x = x[tiling.srcSize];
    const LocalTensor<Value> next_y = y[tiling.srcSize];
    if (given.form == Form::kCompactFlash) {
        SoftmaxFlashV2<Value, false, false, false, false, kCompact>(y, sum, max, x, decay, sum, max, space, tiling,
                                                                    shape);
        // No barrier: this form begins with its own.
        SoftmaxFlashV2<Value, true, false, false, false, kCompact>(next_y, statistics[3 * part], sum, max, next_x,
                                                                   decay, sum, max, space, tiling, shape);
        return;
    }
    if (given.form == Form::kFlash) {
        SoftmaxFlashV2<Value, false>(y, sum, max, x, decay, sum, max, space, tiling, shape);
    } else if (given.form == Form::kPlain) {
        SoftMax<Value>(y, x, space, tiling, shape);
    } else {
        SoftMax<Value>(y, sum, max, x, space, tiling, shape);
    }
    PipeBarrier<PIPE_V>();
    if (given.form == Form::kFlash) {
        SoftmaxFlashV2<Value, true>(next_y, sum, max, next_x, decay, sum, max, space, tiling, shape);
    } else if (given.form == Form::kFromStatistics) {
        SimpleSoftMax<Value>(next_y, sum, max, next_x, space, tiling, shape);
    } else {
        SoftMax<Value>(next_y, next_x, tiling, shape);  // In the space that the TPipe has left.
    }
}

__aicore__ inline GlobalTensor<Value> global(GM_ADDR address) {
    GlobalTensor<Value> tensor;
    tensor.SetGlobalBuffer(reinterpret_cast<__gm__ Value*>(address));
    return tensor;
}

extern "C" __global__ __aicore__ void softmax_rows(GM_ADDR x, GM_ADDR statistics, GM_ADDR y, GM_ADDR, GM_ADDR,
                                                   GM_ADDR tiling) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
    GET_TILING_DATA_WITH_STRUCT(RowsTiling, given, tiling);
    TPipe pipe;
    const auto take = [&](uint32_t bytes) {
        TBuf<TPosition::VECCALC> buffer;
        pipe.InitBuffer(buffer, bytes);
        return buffer.Get<Value>();
    };
    const LocalTensor<Value> values = take(2 * given.library.srcSize * sizeof(Value));
    const LocalTensor<Value> results = take(2 * given.library.srcSize * sizeof(Value));
    const LocalTensor<Value> kept = take(4 * given.library.srcM * ONE_BLK_SIZE);
    DataCopy(values, global(x), values.GetSize());
    DataCopy(kept, global(statistics), kept.GetSize());
    PipeBarrier<PIPE_ALL>();
    compute(given, results, values, kept, take(given.space_bytes).ReinterpretCast<uint8_t>());
    PipeBarrier<PIPE_ALL>();
    DataCopy(global(y), results, results.GetSize());
    DataCopy(global(statistics), kept, kept.GetSize());
}
