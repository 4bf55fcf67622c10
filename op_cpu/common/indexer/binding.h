// What the bindings of both indexers share.
#pragma once

#include "op_cpu/common/binding.h"
#include "op_cpu/common/indexer/indexer.h"
#include "op_host/common/indexer_checks.h"

namespace aa::indexer {

inline cpu::IndexerTensors shared_tensors(const cpu::Pointers& data, SequenceInputs inputs, size_t input_count) {
    return {data.get(kQuery),
            data.get(kKey),
            data.get(kWeights),
            data.get<int32_t>(inputs.query_lengths),
            data.get<int32_t>(inputs.key_lengths),
            data.get<int32_t>(inputs.block_table),
            data.outer_stride(kKey),
            data.get<int32_t>(input_count + kSparseIndices)};
}

}  // namespace aa::indexer
