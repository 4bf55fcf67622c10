// The shape is the 16-bit indexer's.
#include "host.h"

namespace aa {
namespace int8_lightning_indexer {

ge::graphStatus infer_dtype(gert::InferDataTypeContext* context) {
    return context->SetOutputDataType(kSparseIndices, ge::DT_INT32);
}

}  // namespace int8_lightning_indexer
}  // namespace aa
