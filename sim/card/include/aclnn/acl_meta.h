// What a hand-written aclnn function needs of CANN's header of this name.
#pragma once

#include <cstdint>

using aclnnStatus = int32_t;
struct aclTensor;
struct aclOpExecutor;

enum aclDataType : int32_t { ACL_DT_UNDEFINED = -1 };
enum aclFormat : int32_t { ACL_FORMAT_ND = 2 };

extern "C" {
aclTensor* aclCreateTensor(const int64_t* viewDims, uint64_t viewDimsNum, aclDataType dataType, const int64_t* stride,
                           int64_t offset, aclFormat format, const int64_t* storageDims, uint64_t storageDimsNum,
                           void* tensorData);
aclnnStatus aclDestroyTensor(const aclTensor* tensor);
aclnnStatus aclGetDataType(const aclTensor* tensor, aclDataType* dataType);
}
