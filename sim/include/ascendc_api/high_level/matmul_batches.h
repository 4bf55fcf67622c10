// IterateBatch: where each matrix of a batch lies.
#pragma once

#include "matmul_job.h"

namespace ascendsim {

struct BatchOperand {
    LayoutMode layout;
    int64_t count;
    int64_t step = 0;  // In elements. If 0, the layout decides.
};

struct MatmulBatch {
    BatchOperand a;
    BatchOperand b;
    LayoutMode c_layout;

    // On the cube core. The smaller batch is repeated, matrix by matrix.
    void produce(const Call& call, const MatmulJob& job, const MatmulTarget& target) const {
        check(call, job, target);
        const TCubeTiling& tiling = job.tiling;
        const int64_t m = tiling.singleCoreM;
        const int64_t n = tiling.singleCoreN;
        const int64_t k = tiling.singleCoreK;
        const Spacing of_a = spacing(a, job.a.lines_are_rows ? k : m, m * k, tiling.ALayoutInfoB,
                                     tiling.ALayoutInfoN * tiling.ALayoutInfoG, tiling.ALayoutInfoD);
        const Spacing of_b = spacing(b, job.b.lines_are_rows ? k : n, n * k, tiling.BLayoutInfoB,
                                     tiling.BLayoutInfoN * tiling.BLayoutInfoG, tiling.BLayoutInfoD);
        const Spacing of_c = spacing({c_layout, 0}, n, m * n, tiling.CLayoutInfoB,
                                     tiling.CLayoutInfoN * tiling.CLayoutInfoG, tiling.CLayoutInfoS2);
        const int64_t count = a.count > b.count ? a.count : b.count;
        for (int64_t i = 0; i < count; ++i) {
            MatmulJob one = job;
            (job.a.lines_are_rows ? one.tiling.Ka : one.tiling.M) = of_a.row;
            (job.b.lines_are_rows ? one.tiling.Kb : one.tiling.N) = of_b.row;
            one.c_columns = of_c.row;
            one.a.at.offset += i * a.count / count * of_a.matrix * job.a.bits / 8;
            one.b.at.offset += i * b.count / count * of_b.matrix * job.b.bits / 8;
            if (job.config.isBiasBatch) one.bias.offset += i * n * element_bytes(job.bias.type);
            MatmulTarget own = target;
            own.at.offset += i * of_c.matrix * element_bytes(target.at.type);
            one.produce_all(call, own);
        }
    }

private:
    // In elements.
    struct Spacing {
        int32_t row;
        int64_t matrix;
    };

    static Spacing spacing(const BatchOperand& operand, int64_t columns, int64_t size, int32_t sequences, int32_t heads,
                           int32_t head) {
        Spacing found{static_cast<int32_t>(columns), size};
        if (operand.layout == LayoutMode::BSNGD) found = {heads * head, head};
        if (operand.layout == LayoutMode::SBNGD) found = {sequences * heads * head, head};
        if (operand.step != 0) found.matrix = operand.step;
        return found;
    }

    void check(const Call& call, const MatmulJob& job, const MatmulTarget& target) const {
        if (a.layout == LayoutMode::NONE || a.layout != b.layout) reject(call, "A and B need the same LayoutMode");
        if (a.count <= 0 || b.count <= 0 || (a.count % b.count != 0 && b.count % a.count != 0))
            reject(call, "one batch size must be a multiple of the other");
        if (job.scaling != Quantisation::kUnscaled) reject(call, "a batch cannot be quantised");
        if (job.a.is_nz || job.b.is_nz || job.c_format != CubeFormat::ND || target.is_sequential)
            not_implemented(call, "a batch that is not ND, or is written sequentially");
        if (job.tiling.CLayoutInfoG == 1 && (job.tiling.ALayoutInfoG > 1 || job.tiling.BLayoutInfoG > 1))
            not_implemented(call, "a sum over the G axis");
    }
};

}  // namespace ascendsim
