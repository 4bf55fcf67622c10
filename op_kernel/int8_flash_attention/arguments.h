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
    GM_ADDR mask;
    GM_ADDR lse;
    Plan plan;
    const Int8FlashAttentionTiling& tiling;
};

}  // namespace aa::int8_flash_attention
