// The buffer through which scales and masks reach UB. In between, the probabilities leave through it.
#pragma once

#include "../common/flash/vector_memory.h"
#include "arguments.h"

namespace aa::int8_flash_attention {

class Inbox {
public:
    __aicore__ inline explicit Inbox(const Int8FlashAttentionTiling& tiling)
        : bytes(ub_tensor<uint8_t>(tiling.memory.inbox, tiling.inbox_bytes)) {}

    __aicore__ inline void open() {
        order_pipes<HardEvent::MTE3_MTE2>();
        pipeline_.begin_fill();
    }
    __aicore__ inline void close() { pipeline_.end_fill(); }
    __aicore__ inline void await() { pipeline_.begin_use(); }
    __aicore__ inline void deliver() {
        close();
        await();
    }
    __aicore__ inline void release() { pipeline_.end_use(); }
    __aicore__ inline void finish() { pipeline_.drain(); }

    Bytes bytes;

private:
    IntoUb<1> pipeline_{Ring::kFreeEventId};
};

}  // namespace aa::int8_flash_attention
