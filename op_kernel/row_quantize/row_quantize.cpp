// Quantises the rows of a matrix. The cores take tiles of rows in turn.
#include "kernel_operator.h"
#include "quantizer.h"

namespace aa::row_quantize {

class AdjacentRows {
public:
    __aicore__ inline AdjacentRows(GM_ADDR x, GM_ADDR y, GM_ADDR scale, const RowQuantizeTiling& tiling)
        : x_(x), y_(y), scale_(scale), tiling_(tiling) {}

    __aicore__ inline void quantize() {
        Quantizer quantizer(tiling_.types, tiling_.width, tiling_.tile_columns);
        const int64_t step = AscendC::GetBlockNum() * tiling_.tile_rows;
        for (first_ = AscendC::GetBlockIdx() * tiling_.tile_rows; first_ < tiling_.rows; first_ += step) {
            quantizer.run(*this);
        }
        quantizer.drain();
    }

    __aicore__ inline int32_t count() const { return smaller<int64_t>(tiling_.tile_rows, tiling_.rows - first_); }
    __aicore__ inline void load(const Bytes& tile, int64_t column, int32_t columns) const {
        copy(size_of(tiling_.types.input), columns).load(tile, x_, first_ * tiling_.width + column);
    }
    __aicore__ inline void store(const Bytes& tile, int64_t column, int32_t columns) const {
        copy(1, columns).store(y_, first_ * tiling_.width + column, tile);
    }
    __aicore__ inline void pack_scales(const Bytes& packed, const LocalTensor<float>& scales) const {
        from_float(packed, scales, Element::kFloat, count());
    }
    __aicore__ inline void store_scales(const Bytes& packed) const {
        RowCopy{sizeof(float), 1, count(), count(), kMaxTileRows * sizeof(float)}.store(scale_, first_, packed);
    }

private:
    __aicore__ inline RowCopy copy(int32_t element_bytes, int32_t columns) const {
        return {element_bytes, count(), columns, tiling_.width, tiling_.tile_columns * element_bytes};
    }

    GM_ADDR x_;
    GM_ADDR y_;
    GM_ADDR scale_;
    const RowQuantizeTiling& tiling_;
    int64_t first_ = 0;
};

}  // namespace aa::row_quantize

extern "C" __global__ __aicore__ void row_quantize(GM_ADDR x, GM_ADDR y, GM_ADDR scale,
                                                   [[maybe_unused]] GM_ADDR workspace, GM_ADDR tiling) {
    KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_AIV_ONLY);
    REGISTER_TILING_DEFAULT(RowQuantizeTiling);
    GET_TILING_DATA(tiling_data, tiling);
    AscendC::InitSocState();
    aa::row_quantize::AdjacentRows(x, y, scale, tiling_data).quantize();
    AscendC::PipeBarrier<PIPE_ALL>();
}
