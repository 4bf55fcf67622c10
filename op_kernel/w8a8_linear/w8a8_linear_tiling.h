#pragma once

#include "../common/element.h"

namespace aa {
namespace w8a8_linear {

constexpr int32_t kTileSide = 128;
constexpr int32_t kTileDepth = 256;
constexpr int32_t kRingDepth = 4;

}  // namespace w8a8_linear
}  // namespace aa

struct W8a8LinearTiling {
    int64_t rows;
    int64_t in_features;
    int64_t out_features;
    aa::Element bias;
    aa::Element alphas;
    aa::Element x_scale;
    aa::Element output;
    float alpha;
    float beta;
};
