// The type that aa.lightning_indexer calls. LightningIndexer must keep the vendor's attributes, and vllm-ascend puts
// its own before ours.
#include "lightning_indexer.h"

namespace ops {

class AaLightningIndexer : public OpDef {
public:
    explicit AaLightningIndexer(const char* name) : OpDef(name) {
        aa::define_lightning_indexer(*this);
        aa::add_later_indexer_attributes(*this);
    }
};

OP_ADD(AaLightningIndexer);

}  // namespace ops
