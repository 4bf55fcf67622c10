// How a kernel reads its tiling data and key.
#pragma once

#include "base.h"

namespace ascendsim {

template <typename Tiling>
Tiling read_tiling(const void* tiling, ASCENDSIM_SITE) {
    Tiling copy;
    load_tiling({"GET_TILING_DATA", site}, tiling, &copy, sizeof(Tiling));
    return copy;
}

}  // namespace ascendsim

#define REGISTER_TILING_DEFAULT(Tiling) using AscendSimTiling [[maybe_unused]] = Tiling
#define GET_TILING_DATA_WITH_STRUCT(Tiling, name, tiling) Tiling name = ::ascendsim::read_tiling<Tiling>(tiling)
#define GET_TILING_DATA(name, tiling) GET_TILING_DATA_WITH_STRUCT(AscendSimTiling, name, tiling)
#define GET_TILING_DATA_MEMBER(Tiling, member, name, tiling) auto name = ::ascendsim::read_tiling<Tiling>(tiling).member

// The operator builder defines the key, as CANN does.
#ifdef TILING_KEY_VAR
#define TILING_KEY_IS(key) (TILING_KEY_VAR == (key))
#else
#define TILING_KEY_IS(key) (::ascendsim::identity().tiling_key == (key))
#endif
