// AaLightningIndexer has the host functions of LightningIndexer.
#pragma once

#include "../lightning_indexer/host.h"

namespace aa {
namespace aa_lightning_indexer = lightning_indexer;
}
