// The kernel's arguments.
#pragma once

#include "../common/flash/rounds.h"
#include "int8_flash_attention_tiling.h"

namespace aa::int8_flash_attention {

using namespace aa::flash;

struct Arguments {
    GM_ADDR query;
    GM_ADDR key;
    GM_ADDR value;
    GM_ADDR query_scale;
    GM_ADDR key_scale;
    GM_ADDR value_scale;
    GM_ADDR key_channel_scale;
    GM_ADDR value_channel_scale;
    GM_ADDR mask;
    GM_ADDR lse;
    Plan plan;
    const Int8FlashAttentionTiling& tiling;

    __aicore__ inline GM_ADDR identity(int64_t cube) const {
        return plan.workspace + tiling.identities_offset + cube * kIdentityBytes;
    }

    // [line][two terms][channel]. The next piece's are written while the cube may still read this one's.
    __aicore__ inline GlobalTensor<half> float_queries(const Lane& lane) const {
        const int64_t slot = lane.worker * kSlots + lane.piece() % kSlots;
        return global_tensor<half>(plan.workspace +
                                   tiling.queries_offset)[slot * tiling.core.block_lines * 2 * tiling.core.depth];
    }

    // A step's listed keys, values, and scales for each token if there are any, each in whole blocks. A part starts
    // `start` bytes into a token, and holds all tokens together.
    __aicore__ inline GM_ADDR gathered(const Lane& lane, int64_t round, int32_t start) const {
        const int64_t slot = lane.worker * kGatherSlots + round % kGatherSlots;
        return plan.workspace + tiling.gathered_offset + slot * tiling.gathered_bytes + start * tiling.core.step_keys;
    }

    __aicore__ inline void load_channels(const LocalTensor<float>& target, GM_ADDR scales, int64_t key_head) const {
        AscendC::DataCopy(target, global_tensor<float>(scales)[key_head * tiling.core.width], tiling.core.width);
    }
};

}  // namespace aa::int8_flash_attention
