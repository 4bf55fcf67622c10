// The inputs that the indexer's loss and its gradient have in common.
#pragma once

#include "op_cpu/common/binding.h"
#include "op_cpu/common/kl/products.h"
#include "op_host/common/kl_checks.h"

namespace aa::kl {

inline cpu::KlInputs inputs_of(const cpu::Pointers& data, size_t first_optional) {
    return {data.get<char>(kIndexQuery),
            data.get<char>(kIndexKey),
            data.get<float>(kWeights),
            data.get<char>(kQuery),
            data.get<char>(kKey),
            data.get<int32_t>(first_optional + kPicksAt),
            data.get<int32_t>(first_optional + kQueryLengthsAt),
            data.get<int32_t>(first_optional + kKeyLengthsAt),
            data.get<char>(first_optional + kQueryRopeAt),
            data.get<char>(first_optional + kKeyRopeAt)};
}

}  // namespace aa::kl
