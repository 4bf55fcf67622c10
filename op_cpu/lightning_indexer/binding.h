// What the bindings of both indexers share.
#pragma once

#include "op_cpu/common/binding.h"
#include "op_cpu/lightning_indexer/indexer.h"
#include "op_host/lightning_indexer/host.h"

namespace aa::indexer {

// The input `query_lengths` is followed by the key lengths, the page table and the first output.
inline cpu::IndexerTensors shared_tensors(const cpu::Pointers& data, size_t query_lengths) {
    return {data.get(kQuery),
            data.get(kKey),
            data.get(kWeights),
            data.get<int32_t>(query_lengths),
            data.get<int32_t>(query_lengths + 1),
            data.get<int32_t>(query_lengths + 2),
            data.outer_stride(kKey),
            data.get<int32_t>(query_lengths + 3)};
}

inline bool values_are_valid(const IndexerProblem& problem, const cpu::IndexerTensors& tensors) {
    return check_sequence_values(kKeyNames, problem.sequences, tensors.query_lengths, tensors.key_lengths,
                                 tensors.block_table);
}

}  // namespace aa::indexer
