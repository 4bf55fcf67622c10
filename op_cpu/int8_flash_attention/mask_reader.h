// Finds out what the mask does to a block of keys, reading as little of it as it can.
#pragma once

#include <algorithm>
#include <cstdint>

#include "op_cpu/common/arena.h"
#include "op_cpu/int8_flash_attention/key_block.h"
#include "op_cpu/int8_flash_attention/mask_kernels.h"

namespace aa::cpu {

// Most masks hold only 0 and "hidden", and are the same for all heads. One head then reads a row for all of them.
class MaskReader {
public:
    struct Row {
        int64_t offset;  // Of the query's row of the mask, in elements.
        int64_t index;   // Among the rows of the task.
    };

    MaskReader(Arena& arena, const AttentionProblem& problem, const void* mask, int64_t rows,
               const MaskKernels& kernels)
        : shape_(problem.mask),
          mask_(static_cast<const char*>(mask)),
          is_contiguous_(problem.sparse_count < 0 && problem.mask.key_stride == 1),
          kernels_(kernels),
          summaries_(arena.take<MaskSummary>(rows)) {}

    void start_block(int64_t rows) { std::fill_n(summaries_, rows, MaskSummary{kUnknown, false}); }

    // Covers the block's first `count` keys, for a query whose highest logit so far is `max`.
    // Unless the result is zero, the additive mask is in `to`.
    MaskSummary read(Row row, const KeyBlock& block, int count, float max, float* to) {
        MaskSummary& summary = summaries_[row.index];
        const bool is_known = summary.keys != kUnknown && shape_.head_stride == 0;
        if (!is_known) {
            convert(row, block, count, to);
            summary = kernels_.summarize(to, count, kNegligible);
        }
        if (summary.keys == 0 && max <= kNegligible / 2) {
            // If a row has nothing but negligible entries, they share its weight.
            if (is_known) convert(row, block, count, to);
            return kernels_.summarize(to, count, -kInfinity);
        }
        if (is_known && !summary.is_zero) convert(row, block, summary.keys, to);
        return summary;
    }

private:
    static constexpr int kUnknown = -1;
    // An entry this low, such as the least finite float, leaves a key no weight beside one with a higher entry.
    static constexpr float kNegligible = -0x1p126F;

    void convert(Row row, const KeyBlock& block, int count, float* to) const {
        const int64_t bytes = element_bytes(shape_.element);
        const char* first = mask_ + row.offset * bytes;
        if (is_contiguous_) return kernels_.read(shape_.element, first + block.positions()[0] * bytes, count, to);
        char gathered[kBlockKeys * sizeof(float)];
        for (int i = 0; i < count; ++i) {
            const char* entry = first + block.positions()[i] * shape_.key_stride * bytes;
            if (bytes == 1) gathered[i] = *entry;
            if (bytes == 2) store(gathered + 2 * i, load<uint16_t>(entry));
            if (bytes == 4) store(gathered + 4 * i, load<uint32_t>(entry));
        }
        kernels_.read(shape_.element, gathered, count, to);
    }

    const MaskShape& shape_;
    const char* mask_;
    bool is_contiguous_;
    const MaskKernels& kernels_;
    MaskSummary* summaries_;
};

}  // namespace aa::cpu
