// The vendor's function takes a null sparseValuesOut when no values are asked for. A generated one would refuse it,
// since the OpDef must keep that output required. So this stands in front of the generated one, which the build
// renames.
#include "aclnn/acl_meta.h"

extern "C" {

aclnnStatus aclnnLightningIndexerGetWorkspaceSizeGenerated(
    const aclTensor* query, const aclTensor* key, const aclTensor* weights, const aclTensor* query_lengths,
    const aclTensor* key_lengths, const aclTensor* block_table, char* query_layout, char* key_layout,
    int64_t sparse_count, int64_t sparse_mode, int64_t pre_tokens, int64_t next_tokens, bool return_values,
    const aclTensor* indices, const aclTensor* values, uint64_t* workspace_bytes, aclOpExecutor** executor);

__attribute__((visibility("default"))) aclnnStatus aclnnLightningIndexerGetWorkspaceSize(
    const aclTensor* query, const aclTensor* key, const aclTensor* weights, const aclTensor* query_lengths,
    const aclTensor* key_lengths, const aclTensor* block_table, char* query_layout, char* key_layout,
    int64_t sparse_count, int64_t sparse_mode, int64_t pre_tokens, int64_t next_tokens, bool return_values,
    const aclTensor* indices, const aclTensor* values, uint64_t* workspace_bytes, aclOpExecutor** executor) {
    const aclTensor* no_values = nullptr;
    aclDataType dtype = ACL_DT_UNDEFINED;
    if (values == nullptr && !return_values && aclGetDataType(query, &dtype) == 0) {
        const int64_t size = 0;
        const int64_t stride = 1;
        values = no_values = aclCreateTensor(&size, 1, dtype, &stride, 0, ACL_FORMAT_ND, &size, 1, nullptr);
    }
    const aclnnStatus status = aclnnLightningIndexerGetWorkspaceSizeGenerated(
        query, key, weights, query_lengths, key_lengths, block_table, query_layout, key_layout, sparse_count,
        sparse_mode, pre_tokens, next_tokens, return_values, indices, values, workspace_bytes, executor);
    if (no_values != nullptr) aclDestroyTensor(no_values);
    return status;
}
}
