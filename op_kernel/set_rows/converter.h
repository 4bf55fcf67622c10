// Takes tiles through UB, from one floating type to another or as they are.
#pragma once

#include "row_tile.h"

namespace aa::set_rows {

class Converter {
public:
    __aicore__ inline explicit Converter(const SetRowsTiling& tiling) : tiling_(tiling), problem_(tiling.problem) {}

    __aicore__ inline void run(RowTile& tile) {
        for (int64_t column = 0; column < problem_.width; column += tiling_.tile_columns) {
            const int32_t columns = smaller<int64_t>(tiling_.tile_columns, problem_.width - column);
            if (problem_.source == problem_.target) {
                copy(tile, column, columns);
            } else {
                convert(tile, column, columns);
            }
        }
    }

    __aicore__ inline void drain() {
        passing_.drain();
        arrivals_.drain();
        departures_.drain();
    }

private:
    static constexpr int32_t kDepth = 4;
    static constexpr uint32_t kTileBytes = kTileElements * sizeof(float);
    static constexpr uint32_t kValues = 0;
    static constexpr uint32_t kArrivals = OwnedRows::kScratchBytes;
    static constexpr uint32_t kDepartures = kArrivals + kDepth * kTileBytes;
    static_assert(kValues + kTileBytes <= kArrivals && kDepartures + kDepth * kTileBytes <= OwnedRows::kBegin);

    __aicore__ inline static Bytes buffer(uint32_t first, int32_t index) {
        return ub_tensor<uint8_t>(first + index * kTileBytes, kTileBytes);
    }

    __aicore__ inline void copy(RowTile& tile, int64_t column, int32_t columns) {
        tile.load(buffer(kArrivals, passing_.begin_fill()), column, columns);
        passing_.end_fill();
        tile.store(buffer(kArrivals, passing_.begin_use()), column, columns);
        passing_.end_use();
    }

    __aicore__ inline void convert(RowTile& tile, int64_t column, int32_t columns) {
        tile.load(buffer(kArrivals, arrivals_.begin_fill()), column, columns);
        arrivals_.end_fill();
        const Bytes source = buffer(kArrivals, arrivals_.begin_use());
        cast(buffer(kDepartures, departures_.begin_fill()), source, tile.count() * tiling_.tile_columns);
        arrivals_.end_use();
        departures_.end_fill();
        tile.store(buffer(kDepartures, departures_.begin_use()), column, columns);
        departures_.end_use();
    }

    __aicore__ inline void cast(const Bytes& target, const Bytes& source, int32_t count) const {
        if (problem_.source == Element::kFloat) {
            narrow(target, source.ReinterpretCast<float>(), count);
        } else if (problem_.target == Element::kFloat) {
            to_float(target.ReinterpretCast<float>(), source, problem_.source, count, {});
        } else {
            const LocalTensor<float> values = ub_tensor<float>(kValues, kTileElements);
            to_float(values, source, problem_.source, count, {});
            narrow(target, values, count);
        }
    }

    __aicore__ inline void narrow(const Bytes& target, const LocalTensor<float>& values, int32_t count) const {
#if defined(__NPU_ARCH__) && __NPU_ARCH__ == 3510
        if (problem_.target == Element::kFp8) {
            vector_barrier();
            AscendC::Mins(values, values, kLargestFp8, count);
            vector_barrier();
            AscendC::Maxs(values, values, -kLargestFp8, count);
        }
#endif
        from_float(target, values, problem_.target, count);
    }

    const SetRowsTiling& tiling_;
    const SetRowsProblem& problem_;
    Pipeline<HardEvent::MTE2_MTE3, HardEvent::MTE3_MTE2, kDepth> passing_{0};
    IntoUb<kDepth> arrivals_{0};
    OutOfUb<kDepth> departures_{0};
};

}  // namespace aa::set_rows
