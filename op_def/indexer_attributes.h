// The attributes that both indexers have.
#pragma once

#include <cstdint>

#include "register/op_def_registry.h"

namespace aa {

inline void add_indexer_attributes(ops::OpDef& definition) {
    definition.Attr("layout_query").AttrType(ops::OPTIONAL).String("BSND");
    definition.Attr("layout_key").AttrType(ops::OPTIONAL).String("BSND");
    definition.Attr("sparse_count").AttrType(ops::OPTIONAL).Int(2048);
    definition.Attr("sparse_mode").AttrType(ops::OPTIONAL).Int(3);
    definition.Attr("pre_tokens").AttrType(ops::OPTIONAL).Int(INT64_MAX);
    definition.Attr("next_tokens").AttrType(ops::OPTIONAL).Int(INT64_MAX);
}

// These come last. The first aclnn functions lack them.
inline void add_later_indexer_attributes(ops::OpDef& definition) {
    definition.Attr("cmp_ratio").AttrType(ops::OPTIONAL).Int(1).Version(1);
    definition.Attr("ordered").AttrType(ops::OPTIONAL).Bool(true).Version(1);
}

}  // namespace aa
