// The tiling of the indexer's loss and of its gradient.
#pragma once

#include "kl_checks.h"

namespace aa {
namespace kl {

enum class Direction : uint8_t { kLoss, kGradient, kOrderedGradient };

ge::graphStatus tile(gert::TilingContext& context, const KlProblem& problem, Direction direction);

}  // namespace kl
}  // namespace aa
