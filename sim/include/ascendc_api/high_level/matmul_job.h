// The state of a Matmul object: its shapes, its operands and the tile that it has reached.
#pragma once

#include <vector>

#include "matmul_config.h"
#include "matmul_tiles.h"

namespace ascendsim {

struct MatmulTarget {
    Address at;
    uint8_t atomic = 0;
    bool is_sequential = false;  // Then the tile starts at `at`, and is as wide as itself.
    int64_t bytes = INT64_MAX;
    UbTarget ub = UbTarget::kFirst;
};

// A tile is computed when it is taken, so that two vector cores can share their cube core's L0C.
struct MatmulJob {
    TCubeTiling tiling;
    MatmulConfig config;
    CubeFormat c_format = CubeFormat::ND;
    DType sum_type = DType::kFloat;
    MatmulOperand a;
    MatmulOperand b;
    Address bias;
    Address scales;
    uint64_t scale = 0;
    Quantisation::Scale scaling = Quantisation::kUnscaled;
    int32_t c_columns = 0;  // Those of B, if 0.
    bool uses_hf32 = false;
    int32_t hf32_rounding = 0;
    int32_t tile = -1;

    int32_t tiles() const { return tiles_down() * tiles_across(); }

    bool advance(const Call& call, bool adds) {
        check(call);
        if (adds && tiles() != 1) reject(call, "enPartialSum needs a single core's shape to be one tile");
        if (++tile >= tiles()) return false;
        if (!adds) terms_.clear();
        terms_.push_back({sized(a, tiling.M, tiling.Ka, tiling.singleCoreM),
                          sized(b, tiling.N, tiling.Kb, tiling.singleCoreN), tiling.singleCoreK,
                          tiling.isBias != 0 && config.enableSetBias ? bias : Address{}});
        return true;
    }

    // On the cube core.
    void produce(const Call& call, const MatmulTarget& target) const {
        if (tile < 0 || tile >= tiles()) reject(call, "no Iterate has left a tile to take");
        require_range(call, "enAtomic", target.atomic, 0, 3);
        const bool goes_across = tiling.iterateOrder == 1;
        const Span rows =
            span(goes_across ? tile / tiles_across() : tile % tiles_down(), tiling.baseM, tiling.singleCoreM);
        const Span columns =
            span(goes_across ? tile % tiles_across() : tile / tiles_down(), tiling.baseN, tiling.singleCoreN);
        auto& cube = Pipes::shared_state<MatmulTiles>(*GetTPipePtr(call.site));
        if (uses_hf32) {
            set_register(call, Register::kHf32, 1);
            set_register(call, Register::kHf32Rounding, hf32_rounding);
        }
        for (const MatmulTerm& term : terms_)
            cube.multiply(call, term, rows, columns, sum_type, &term != terms_.data());
        if (uses_hf32) set_register(call, Register::kHf32, 0);

        Address own_scales = scaling == Quantisation::kScalePerColumn ? scales : Address{};
        own_scales.offset += columns.first * 8;
        if (target.atomic != 0) {
            set_register(call, Register::kAtomicOp, target.atomic);
            set_register(call, Register::kAtomicType, static_cast<uint64_t>(target.at.type));
        }
        barrier(call, Pipe::kFixpipe);
        cube.copy_out(call, place(call, target, rows, columns), sum_type, own_scales);
        if (target.atomic != 0) set_register(call, Register::kAtomicOp, 0);
    }
    void produce_all(const Call& call, const MatmulTarget& target) {
        if (target.is_sequential && tiles() > 1) not_implemented(call, "enSequentialWrite for more than one tile");
        for (tile = -1; advance(call, false);) produce(call, target);
    }

private:
    int32_t tiles_down() const { return AscendC::CeilDivision(tiling.singleCoreM, tiling.baseM); }
    int32_t tiles_across() const { return AscendC::CeilDivision(tiling.singleCoreN, tiling.baseN); }
    static Span span(int64_t index, int64_t base, int64_t size) {
        return {index * base, smaller(base, size - index * base)};
    }

    MatmulOperand sized(MatmulOperand operand, int64_t lines, int64_t depth, int64_t own_lines) const {
        if (operand.is_one_share) {
            lines = own_lines;
            depth = tiling.singleCoreK;
        }
        operand.stored_rows = operand.lines_are_rows ? lines : depth;
        operand.stored_columns =
            whole(operand.lines_are_rows ? depth : lines, operand.is_one_share ? operand.block() : 1);
        return operand;
    }

    void check(const Call& call) const {
        if (config.isPartialOutput) not_implemented(call, "isPartialOutput");
        if (config.intraBlockPartSum) not_implemented(call, "intraBlockPartSum");
        if (tiling.baseM <= 0 || tiling.baseN <= 0) reject(call, "the Matmul object has no tiling");
        if (tiling.baseM % 16 != 0 || tiling.baseN % 16 != 0) reject(call, "baseM and baseN must be multiples of 16");
        require_range(call, "singleCoreK", tiling.singleCoreK, 1, INT32_MAX);
        if (a.at.memory == Memory::kNone || b.at.memory == Memory::kNone)
            reject(call, "SetTensorA and SetTensorB must come first");
    }

    Quantisation quantisation(DType to) const {
        if (to == sum_type && scaling == Quantisation::kUnscaled) return kQuantModes[NoQuant];
        return {sum_type, to == DType::kUint8 ? DType::kInt8 : to, scaling, false};
    }

    // Where the tile goes in C.
    CopyOut place(const Call& call, const MatmulTarget& target, Span rows, Span columns) const {
        const int64_t element = element_bytes(target.at.type);
        const bool is_nz = c_format == CubeFormat::NZ;
        const bool is_column_major = c_format == CubeFormat::COLUMN_MAJOR;
        const int64_t height = target.is_sequential ? rows.count : tiling.M;
        int64_t width = target.is_sequential ? columns.count : (c_columns == 0 ? tiling.N : c_columns);
        if (c_format == CubeFormat::ND_ALIGN) width = whole(width, kBlockBytes / element);
        // Each format is a row of strips.
        const int64_t nz_strip = element == 1 || config.isEnableChannelSplit ? kBlockBytes / element : 16;
        const int64_t strip = is_nz ? nz_strip : (is_column_major ? 1 : width);
        const auto offset = [&](int64_t y, int64_t x) {
            return (is_nz || is_column_major ? (x / strip * height + y) * strip + x % strip : y * width + x) * element;
        };
        CopyOut copy{target.at,
                     {},
                     rows.count,
                     is_nz ? whole(columns.count, config.isEnableChannelSplit ? 8 : 16) : columns.count,
                     0,
                     is_nz || is_column_major ? offset(0, strip) : offset(1, 0),
                     !is_nz && !is_column_major,
                     config.enableRelu,
                     quantisation(target.at.type),
                     0};
        const int64_t start = target.is_sequential ? 0 : offset(rows.first, columns.first);
        require_range(call, "the tile's end in bytes", start + offset(copy.m - 1, copy.n - 1) + element, 0,
                      target.bytes);
        copy.dst.offset += start;
        copy.ub_target = target.ub;
        copy.scale_bits = scale;
        copy.splits_channels = config.isEnableChannelSplit;
        copy.column_major = is_column_major;
        return copy;
    }

    std::vector<MatmulTerm> terms_;
};

}  // namespace ascendsim
