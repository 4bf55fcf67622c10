// The type that aa.lightning_indexer calls on a card. vllm-ascend has a LightningIndexer too, and puts its own first.
#include "lightning_indexer.h"

namespace ops {

class AaLightningIndexer : public OpDef {
public:
    explicit AaLightningIndexer(const char* name) : OpDef(name) { aa::define_lightning_indexer(*this); }
};

OP_ADD(AaLightningIndexer);

}  // namespace ops
