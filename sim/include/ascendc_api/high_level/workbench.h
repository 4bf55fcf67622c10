// What the high-level vector calls are built from: steps on rows of fp32, with temporary space in UB.
#pragma once

#include "../composite.h"
#include "../reduce.h"

namespace ascendsim {

constexpr int64_t element_bytes(DType type) {
#define ASCENDSIM_ROW(cann_name, code, torch_name, bytes, ...) bytes,
    constexpr int64_t kBytes[] = {OP_RUNTIME_INSTRUCTION_DTYPES(ASCENDSIM_ROW)};
#undef ASCENDSIM_ROW
    return type < DType::kBit ? kBytes[static_cast<int>(type)] : 1;
}

// Rows are `stride` elements apart, which is a whole number of blocks unless there is only one.
struct Matrix {
    Address at;
    int64_t rows;
    int64_t columns;
    int64_t stride;

    int64_t element() const { return element_bytes(at.type); }
    int64_t blocks_per_row() const { return stride * element() / kBlockBytes; }
    Address find(int64_t row, int64_t column = 0) const {
        Address address = at;
        address.offset += (row * stride + column) * element();
        return address;
    }
    Matrix part(int64_t first, int64_t count) const { return {find(first), count, columns, stride}; }
};

template <typename T>
Matrix as_matrix(const AscendC::LocalTensor<T>& tensor, int64_t rows, int64_t columns, int64_t stride) {
    return {at(tensor), rows, columns, stride};
}
template <typename T>
Matrix as_vector(const AscendC::LocalTensor<T>& tensor, int64_t count) {
    return as_matrix(tensor, 1, count, count);
}

constexpr int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }
constexpr int64_t whole(int64_t count, int64_t unit) { return (count + unit - 1) / unit * unit; }

// Each step waits for the one before. None waits before the first, or after the last.
class Workbench {
public:
    static constexpr int64_t kLanes = 64;

    // Without `space`, the call takes what the TPipe has left.
    Workbench(const Call& call, const AscendC::LocalTensor<uint8_t>* space)
        : call_(call), whole_(call, Composite::kHighLevel) {
        AscendC::LocalTensor<uint8_t> rest;
        if (space == nullptr) AscendC::PopStackBuffer<uint8_t, AscendC::TPosition::LCM>(rest, call.site);
        space_ = at(space == nullptr ? rest : *space);
        space_.type = DType::kFloat;
        begin_ = space_.offset;
        AscendC::SetMaskNorm(call.site);
    }

    const Call& call() const { return call_; }
    // Comes before each instruction.
    void order() {
        if (has_begun_) barrier(call_, Pipe::kVector);
        has_begun_ = true;
    }

    // Calls work(first, count) for runs of items, of which each needs `floats` of the space. Runs start on `unit`.
    template <typename Work>
    void in_runs(int64_t items, int64_t floats, int64_t unit, int64_t most, const Work& work) {
        const int64_t fit = floats == 0 ? items : (space_.end - begin_) / 4 / floats;
        const int64_t run = smaller(fit >= items ? items : fit / unit * unit, most / unit * unit);
        if (run <= 0 && items > 0)
            reject(call_, "the temporary space is too small for the simulator's form of this call");
        for (int64_t first = 0; first < items; first += run) {
            space_.offset = begin_;
            work(first, smaller(run, items - first));
        }
        AscendC::ResetMask(call_.site);
    }

    Matrix take(int64_t rows, int64_t columns) {
        const Matrix taken{space_, rows, columns, whole(columns, 8)};
        space_.offset += rows * taken.stride * 4;
        return taken;
    }
    // Gives back what was taken last, from `taken` on.
    void release(const Matrix& taken) { space_.offset = taken.at.offset; }
    Matrix take_like(const Matrix& other) { return take(other.rows, other.columns); }

    // The matrix itself if it is fp32.
    Matrix widened(const Matrix& values) {
        if (values.at.type == DType::kFloat) return values;
        const Matrix wide = take_like(values);
        store(wide, values);
        return wide;
    }
    // Where to compute what `store` will put into `result`.
    Matrix target_for(const Matrix& result) { return result.at.type == DType::kFloat ? result : take_like(result); }
    void store(const Matrix& to, const Matrix& from) {
        if (to.at.offset == from.at.offset && to.at.type == from.at.type) return;
        const auto rounding = to.element() < from.element() ? Rounding::kNearestEven : Rounding::kNone;
        apply(to.at.type == from.at.type ? VectorOp::kCopy : VectorOp::kCast, to, from, {}, 0,
              to.at.type == from.at.type ? 0 : static_cast<uint8_t>(rounding));
    }

    // For a vector that may start within a block.
    void store_anywhere(const Matrix& to, const Matrix& from) {
        if (to.at.offset % kBlockBytes == 0) return store(to, from);
        Matrix narrow = take_like(from);
        release(narrow);
        narrow.at.type = to.at.type;
        store(narrow, from);
        drain(call_, Pipe::kVector);
        for (int64_t i = 0; i < to.columns; ++i) {
            uint32_t value = 0;
            scalar_load(call_, narrow.find(0, i), &value, to.element());
            scalar_store(call_, to.find(0, i), &value, to.element());
        }
        order_pipes<AscendC::HardEvent::S_V>(call_.site);
    }

    void map(VectorOp op, const Matrix& to, const Matrix& from, float scalar = 0) {
        apply(op, to, from, {}, bits_of(scalar));
    }
    // `other` has the same shape, or one row for all.
    void combine(VectorOp op, const Matrix& to, const Matrix& from, Matrix other) {
        if (other.rows < to.rows) other.stride = 0;
        apply(op, to, from, other, 0);
    }
    // `vector` has a value for each row.
    void combine_rows(VectorOp op, const Matrix& to, const Matrix& from, const Matrix& vector) {
        apply(op, to, from, to_blocks(vector), 0, 0, true);
    }
    void spread_rows(const Matrix& to, const Matrix& vector) {
        const Matrix blocks = to_blocks(vector);
        order();
        for (int64_t row = 0; row < to.rows; ++row)
            vector_op(call_, {VectorOp::kCopy, first(to.columns), {to.find(row)}, {blocks.find(row), 0, 0}});
    }
    // A block for each value.
    Matrix to_blocks(const Matrix& vector) {
        Matrix blocks = take(whole(vector.columns, 8), 8);
        blocks.at.type = vector.at.type;
        blocks.columns = blocks.stride = kBlockBytes / vector.element();
        order();
        broadcast_blocks(call_, {blocks.at}, vector.at, blocks.rows / 8);
        blocks.rows = vector.columns;
        return blocks;
    }
    Matrix reduce_rows(VectorOp op, const Matrix& values) {
        const Matrix result = take(1, values.rows);
        reduce_rows(op, result, values, take(values.columns > kLanes ? values.rows : 0, kLanes));
        return result;
    }
    // Long rows are first folded into 64 columns of `folded`, which may be `values`.
    void reduce_rows(VectorOp op, const Matrix& result, Matrix values, Matrix folded) {
        if (values.columns > kLanes) {
            Matrix left{values.at, values.rows, kLanes, values.stride};
            folded.columns = kLanes;
            if (values.columns < 2 * kLanes) store(folded, left);
            for (int64_t first = kLanes; first < values.columns; first += kLanes) {
                folded.columns = smaller(kLanes, values.columns - first);
                apply(op, folded, left, {values.find(0, first), values.rows, folded.columns, values.stride}, 0);
                left = folded;
            }
            values = {folded.at, folded.rows, kLanes, folded.stride};
        }
        order();
        reduce(call_, {op,
                       Reduction::kRepeat,
                       ResultForm::kValue,
                       {Lanes::Kind::kLeading, static_cast<uint64_t>(values.columns), 0, values.rows},
                       result.at,
                       1,
                       {values.at, 1, values.blocks_per_row()}});
    }

private:
    // An instruction covers a row, or the same 64 columns of all rows, whichever takes fewer.
    void apply(VectorOp op, const Matrix& to, const Matrix& from, const Matrix& other, uint64_t scalar,
               uint8_t mode = 0, bool other_is_blocks = false) {
        order();
        const bool has_other = other.at.memory != Memory::kNone;
        const auto is_dense = [&](const Matrix& each) { return each.stride == to.columns; };
        const bool is_one_run = is_dense(to) && is_dense(from) && (!has_other || is_dense(other)) && !other_is_blocks;
        const auto second = [&](int64_t row, int64_t column, int64_t repeat_stride) {
            return has_other
                       ? Operand{other.find(row, other_is_blocks ? 0 : column), other_is_blocks ? 0 : 1, repeat_stride}
                       : Operand{};
        };
        const int64_t lanes = kRepeatBytes / (to.element() > from.element() ? to.element() : from.element());
        if (is_one_run || to.rows * lanes < to.columns || to.rows == 1) {
            const Lanes count = first(is_one_run ? to.rows * to.columns : to.columns);
            for (int64_t row = 0; row < (is_one_run ? 1 : to.rows); ++row) {
                vector_op(call_, {op,
                                  count,
                                  {to.find(row)},
                                  {from.find(row)},
                                  second(row, 0, other_is_blocks ? 0 : -1),
                                  scalar,
                                  mode});
            }
            return;
        }
        for (int64_t column = 0; column < to.columns; column += lanes) {
            const Lanes leading{Lanes::Kind::kLeading, static_cast<uint64_t>(smaller(lanes, to.columns - column)), 0,
                                to.rows};
            vector_op(call_, {op,
                              leading,
                              {to.find(0, column), 1, to.blocks_per_row()},
                              {from.find(0, column), 1, from.blocks_per_row()},
                              second(0, column, other.blocks_per_row()),
                              scalar,
                              mode});
        }
    }

    Call call_;
    Composite whole_;
    Address space_;
    int64_t begin_ = 0;
    bool has_begun_ = false;
};

}  // namespace ascendsim

// Declares a call twice: with temporary space between its two groups of parameters, and without. A cube core skips it.
#define ASCENDSIM_GROUP(...) __VA_ARGS__
#define ASCENDSIM_WITH_SPACE(Name, Template, Before, After, ...)                                            \
    template <ASCENDSIM_GROUP Template>                                                                     \
    void Name(ASCENDSIM_GROUP Before, const LocalTensor<uint8_t>& sharedTmpBuffer, ASCENDSIM_GROUP After) { \
        static_cast<void>(ascendsim::kUsesVector<T>);                                                       \
        if (ascendsim::on_cube()) return;                                                                   \
        ascendsim::Workbench bench({#Name, site}, &sharedTmpBuffer);                                        \
        __VA_ARGS__;                                                                                        \
    }                                                                                                       \
    template <ASCENDSIM_GROUP Template>                                                                     \
    void Name(ASCENDSIM_GROUP Before, ASCENDSIM_GROUP After) {                                              \
        static_cast<void>(ascendsim::kUsesVector<T>);                                                       \
        if (ascendsim::on_cube()) return;                                                                   \
        ascendsim::Workbench bench({#Name, site}, nullptr);                                                 \
        __VA_ARGS__;                                                                                        \
    }
