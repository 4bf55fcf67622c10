// Packs rows and writes them to their slots. As in set_rows, each core takes the rows whose slots it owns.
#include "aa_set_packed_rows_tiling.h"
#include "kernel_operator.h"
#include "pack_656.h"
#if defined(__NPU_ARCH__) && __NPU_ARCH__ == 3510
#include "pack_640.h"
#endif

namespace aa::set_packed_rows {

struct Tensors {
    GM_ADDR dst;
    GM_ADDR indices;
    GM_ADDR rows;
    GM_ADDR rope;
};

// A rope part that comes apart lands behind its latents, where the other form has it.
template <typename Layout>
__aicore__ inline void load(const Bytes& tile, const Tensors& tensors, const set_rows::RowBatch& batch, int32_t width) {
    constexpr int32_t kPitch = kInPitch<Layout>;
    const RowCopy row{sizeof(half), 1, width, width, kPitch};
    const RowCopy rope{sizeof(half), 1, kRopeDim, kRopeDim, kRopeBytes};
    for (int32_t i = 0; i < batch.count(); ++i) {
        row.load(tile[i * kPitch], tensors.rows, batch.row(i) * width);
        if (width == Layout::kLatents) {
            rope.load(tile[(i + 1) * kPitch - kRopeBytes], tensors.rope, batch.row(i) * kRopeDim);
        }
    }
}

template <typename Layout>
__aicore__ inline void write_rows(const Tensors& tensors, const AaSetPackedRowsTiling& tiling) {
    const PackedRowsProblem& problem = tiling.problem;
    const RowCopy packed_row{1, 1, Layout::kBytes, Layout::kBytes, kOutPitch<Layout>};
    set_rows::RowBatch batch(tensors.indices, problem.indices);
    IntoUb<2> arrivals{0};
    OutOfUb<2> departures{0};
    for (batch.take(kTileRows); batch.count() > 0; batch.take(kTileRows)) {
        const Bytes source = Memory::arrival(arrivals.begin_fill());
        load<Layout>(source, tensors, batch, problem.width);
        arrivals.end_fill();

        arrivals.begin_use();
        const Bytes packed = Memory::departure(departures.begin_fill());
        pack(Layout{}, packed, source, tiling.types, batch.count());
        arrivals.end_use();
        departures.end_fill();

        departures.begin_use();
        batch.scatter(packed_row, packed, tensors.dst, problem.slots, 0);
        departures.end_use();
    }
    arrivals.drain();
    departures.drain();
    batch.drain();
}

__aicore__ inline void run(const Tensors& tensors, const AaSetPackedRowsTiling& tiling) {
#if defined(__NPU_ARCH__) && __NPU_ARCH__ == 3510
    if (tiling.problem.slots.slot_bytes == Row640::kBytes) return write_rows<Row640>(tensors, tiling);
#endif
    write_rows<Row656>(tensors, tiling);
}

}  // namespace aa::set_packed_rows

// The output is the input dst again.
extern "C" __global__ __aicore__ void aa_set_packed_rows(GM_ADDR dst, GM_ADDR indices, GM_ADDR rows, GM_ADDR rope,
                                                         [[maybe_unused]] GM_ADDR dst_out,
                                                         [[maybe_unused]] GM_ADDR workspace, GM_ADDR tiling) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
    REGISTER_TILING_DEFAULT(AaSetPackedRowsTiling);
    GET_TILING_DATA(tiling_data, tiling);
    AscendC::InitSocState();
    aa::set_packed_rows::run({dst, indices, rows, rope}, tiling_data);
    AscendC::PipeBarrier<PIPE_ALL>();
}
