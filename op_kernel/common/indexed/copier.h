// Gathers 16-bit tokens as they are.
#pragma once

#include "../flash/batches.h"
#include "arguments.h"

namespace aa::indexed {

class Copier {
public:
    __aicore__ inline Copier(const Arguments& arguments, const Scratch&)
        : arguments_(arguments),
          batches_(arguments.tiling.memory.batches, kSlots * arguments.tiling.batch_elements * kElementBytes) {
        const IndexedProblem& problem = arguments.tiling.problem;
        if (problem.sparse_count == kNotListed) {
            add_part(arguments.entries, problem.page_strides.entries, problem.head_dim);
            return;
        }
        add_part(arguments.key, problem.page_strides.key, problem.head_dim);
        if (problem.rope_dim > 0) add_part(arguments.key_rope, problem.page_strides.key_rope, problem.rope_dim);
        if (!arguments.value_is_key()) add_part(arguments.value, problem.page_strides.value, problem.head_dim);
    }

    __aicore__ inline void move(const Haul& haul, int32_t begin, int32_t end) {
        const int64_t head = haul.lane.block().key_head / arguments_.tiling.core.key_sharers;
        batches_.move(haul, head, begin, end, Panels{arguments_, haul});
    }

    __aicore__ inline void finish() { batches_.finish(); }

private:
    static constexpr int32_t kElementBytes = sizeof(int16_t);

    struct Panels {
        const Arguments& arguments;
        const Haul& haul;

        __aicore__ inline void store(int32_t start, int32_t pitch, const Bytes& tokens, int32_t first,
                                     int32_t count) const {
            for (int32_t done = 0; done < pitch; done += kPanelBytes) {
                const int32_t bytes = smaller(kPanelBytes, pitch - done);
                const auto panel =
                    arguments.gathered_panel<int16_t>(haul.lane.worker, haul.round, (start + done) / kElementBytes);
                AscendC::DataCopy(
                    panel[first * bytes / kElementBytes], tokens[done].ReinterpretCast<int16_t>(),
                    AscendC::DataCopyParams(count, bytes / kBlockBytes, (pitch - bytes) / kBlockBytes, 0));
            }
        }
    };

    __aicore__ inline void add_part(GM_ADDR cache, int64_t page_stride, int64_t width) {
        batches_.add_part(arguments_.cache<uint8_t>(cache), page_stride * kElementBytes,
                          arguments_.tiling.problem.key_heads, static_cast<int32_t>(width) * kElementBytes);
    }

    const Arguments& arguments_;
    Batches<3> batches_;
};

}  // namespace aa::indexed
