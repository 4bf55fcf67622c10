// Writes rows to their slots. Each core picks out the rows whose slots it owns, and moves them a tile at a time.
#include "converter.h"
#include "kernel_operator.h"

namespace aa::set_rows {

template <typename Stage>
__aicore__ inline void write_rows(RowTile& tile, Stage stage) {
    while (tile.advance()) stage.run(tile);
    stage.drain();
    tile.drain();
}

__aicore__ inline void run(const Tensors& tensors, const SetRowsTiling& tiling) {
    const SetRowsProblem& problem = tiling.problem;
    RowTile tile(tensors, tiling);
    if (problem.scale == Element::kAbsent) {
        write_rows(tile, Converter(tiling));
    } else {
        write_rows(tile, row_quantize::Quantizer(tiling.quantised, problem.width, tiling.tile_columns));
    }
}

}  // namespace aa::set_rows

// The outputs are the inputs dst and scales again.
extern "C" __global__ __aicore__ void set_rows(GM_ADDR dst, GM_ADDR indices, GM_ADDR rows, GM_ADDR scales,
                                               [[maybe_unused]] GM_ADDR dst_out, [[maybe_unused]] GM_ADDR scales_out,
                                               [[maybe_unused]] GM_ADDR workspace, GM_ADDR tiling) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
    REGISTER_TILING_DEFAULT(SetRowsTiling);
    GET_TILING_DATA(tiling_data, tiling);
    AscendC::InitSocState();
    aa::set_rows::run({dst, indices, rows, scales}, tiling_data);
    AscendC::PipeBarrier<PIPE_ALL>();
}
