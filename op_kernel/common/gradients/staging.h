// The buffers through which a vector core loads, computes and stores, so that the three overlap from tile to tile.
#pragma once

#include "../convert.h"

namespace aa::gradients {

// Rows in global memory. Places count elements.
struct Rows {
    GM_ADDR tensor;
    int64_t first;
    int64_t stride;
};

// Takes four buffers of `bytes` each, and the event ids 0 and 1.
class Staging {
public:
    struct Tile {
        Bytes in;
        Bytes out;
    };

    __aicore__ inline Staging(uint32_t address, int32_t bytes) : address_(address), bytes_(bytes) {}

    __aicore__ inline int32_t bytes() const { return bytes_; }

    __aicore__ inline Bytes begin_load() { return buffer(in_.begin_fill()); }
    __aicore__ inline Tile begin_compute() {
        in_.end_fill();
        const Bytes in = buffer(in_.begin_use());
        return {in, buffer(kDepth + out_.begin_fill())};
    }
    __aicore__ inline void begin_store() {
        in_.end_use();
        out_.end_fill();
        out_.begin_use();
    }
    __aicore__ inline void end_store() {
        // The next tile but one may now overwrite it.
        out_.end_use();
    }
    __aicore__ inline void finish() {
        in_.drain();
        out_.drain();
    }

    // Both count bytes.
    __aicore__ inline void clear(GM_ADDR tensor, int64_t first, int64_t count) {
        if (count <= 0) return;
        begin_load();
        const Bytes zeros = begin_compute().out;
        const auto most = static_cast<int32_t>(smaller<int64_t>(count, bytes_));
        AscendC::Duplicate(zeros.ReinterpretCast<int16_t>(), int16_t{0}, ceil_div(most, 2));
        begin_store();
        for (int64_t done = 0; done < count; done += most) {
            const auto length = static_cast<int32_t>(smaller<int64_t>(count - done, most));
            RowCopy{1, 1, length, length, length}.store(tensor, first + done, zeros);
        }
        end_store();
    }

    // Rounds fp32 rows to `element`. `width` is a multiple of 16.
    __aicore__ inline void narrow_rows(const Rows& to, const Rows& from, int64_t rows, int32_t width, Element element) {
        constexpr int32_t kWide = sizeof(float);
        const int32_t narrow = size_of(element);
        const int32_t most = bytes_ / (width * kWide);
        for (int64_t row = 0; row < rows; row += most) {
            const auto count = static_cast<int32_t>(smaller<int64_t>(rows - row, most));
            RowCopy{kWide, count, width, from.stride, width * kWide}.load(begin_load(), from.tensor,
                                                                          from.first + row * from.stride);
            const Tile tile = begin_compute();
            from_float(tile.out, tile.in.ReinterpretCast<float>(), element, count * width);
            begin_store();
            RowCopy{narrow, count, width, to.stride, width * narrow}.store(to.tensor, to.first + row * to.stride,
                                                                           tile.out);
            end_store();
        }
    }

private:
    static constexpr int32_t kDepth = 2;

    __aicore__ inline Bytes buffer(int32_t index) const {
        return ub_tensor<uint8_t>(address_ + index * bytes_, bytes_);
    }

    uint32_t address_;
    int32_t bytes_;
    IntoUb<kDepth> in_{0};
    OutOfUb<kDepth> out_{0};
};

}  // namespace aa::gradients
