// A vector core copies a step's listed keys, values and scales to the workspace, a round before they are needed.
#pragma once

#include "../common/flash/batches.h"
#include "arguments.h"

namespace aa::int8_flash_attention {

class Gather {
public:
    __aicore__ inline explicit Gather(const Arguments& arguments)
        : arguments_(arguments),
          positions_(ub_tensor<int32_t>(arguments.tiling.memory.list, kKeyTile)),
          batches_(arguments.tiling.memory.batches, kBatchBytes) {}

    __aicore__ inline void run(const Lane& lane, int64_t round) {
        const AttentionProblem& problem = arguments_.tiling.problem;
        if (round == 0) add_parts(problem);
        const Segment segment = arguments_.plan.keys().own(lane);
        load_list(positions_, segment);
        AbsentKeys absent(bias(round));
        const Haul haul{lane, round, segment, positions_, false, problem.mask.element != Element::kAbsent, absent};
        batches_.move(haul, lane.block().key_head, 0, lane.key_count(), Parts{arguments_, haul});
        has_absent_keys_[round % kGatherSlots] = absent.any();
    }

    __aicore__ inline AbsentKeys absent(int64_t round) const {
        return AbsentKeys(bias(round), kKeyTile, has_absent_keys_[round % kGatherSlots]);
    }

    __aicore__ inline void finish() { batches_.finish(); }

private:
    struct Parts {
        const Arguments& arguments;
        const Haul& haul;

        __aicore__ inline void store(int32_t start, int32_t pitch, const Bytes& tokens, int32_t first,
                                     int32_t count) const {
            AscendC::DataCopy(global_tensor<uint8_t>(arguments.gathered(haul.lane, haul.round, start))[first * pitch],
                              tokens, count * pitch);
        }
    };

    __aicore__ inline void add_parts(const AttentionProblem& problem) {
        const PageStrides& strides = problem.page_strides;
        const int32_t width = arguments_.tiling.core.width;
        add_part(arguments_.key, strides.key, width, 1);
        add_part(arguments_.value, strides.value, width, 1);
        if (problem.key_scale.per_token != 0) add_part(arguments_.key_scale, strides.key_scale, 1, sizeof(float));
        if (problem.value_scale.per_token != 0) add_part(arguments_.value_scale, strides.value_scale, 1, sizeof(float));
    }
    __aicore__ inline void add_part(GM_ADDR cache, int64_t page_stride, int32_t width, int32_t size) {
        batches_.add_part(global_tensor<uint8_t>(cache), page_stride * size, arguments_.tiling.problem.key_heads,
                          width * size);
    }

    __aicore__ inline LocalTensor<float> bias(int64_t round) const {
        return ub_tensor<float>(arguments_.tiling.memory.key_bias,
                                kGatherSlots * kKeyTile)[round % kGatherSlots * kKeyTile];
    }

    const Arguments& arguments_;
    LocalTensor<int32_t> positions_;
    Batches<4> batches_;
    bool has_absent_keys_[kGatherSlots] = {};
};

}  // namespace aa::int8_flash_attention
