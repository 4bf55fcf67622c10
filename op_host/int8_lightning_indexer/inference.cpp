// The shape is the 16-bit indexer's.
#include "host.h"

namespace aa {
namespace int8_indexer {

ge::graphStatus infer_dtype(gert::InferDataTypeContext* context) {
    return context->SetOutputDataType(indexer::kIndices, ge::DT_INT32);
}

}  // namespace int8_indexer
}  // namespace aa
