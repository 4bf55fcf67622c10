// The type has CANN's own name and signature, so that torch_npu.npu_lightning_indexer can reach this kernel.
#include "lightning_indexer.h"

namespace ops {

class LightningIndexer : public OpDef {
public:
    explicit LightningIndexer(const char* name) : OpDef(name) { aa::define_lightning_indexer(*this); }
};

OP_ADD(LightningIndexer);

}  // namespace ops
