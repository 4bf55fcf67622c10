// Where the sums of the keys' gradients lie, and the parcels and lists through which they are added up.
#pragma once

#include "../../op_kernel/common/gradients/tiling.h"
#include "launch_plan.h"
#include "ub_plan.h"

namespace aa {
namespace gradients {

// Lays the workspace out, each part after the last.
class WorkspacePlan {
public:
    static int64_t in_lines(int64_t bytes) { return divide_up(bytes, kLineBytes) * kLineBytes; }

    int64_t take(int64_t bytes) {
        const int64_t offset = end_;
        end_ += in_lines(bytes);
        return offset;
    }
    int64_t bytes() const { return end_; }

private:
    static constexpr int64_t kLineBytes = 512;

    int64_t end_ = 0;
};

// `sums` comes with its first five fields.
inline void plan_key_sums(KeySumsTiling& sums, int64_t workers, UbPlan& ub, WorkspacePlan& workspace) {
    constexpr int64_t kWordsOfABlock = 8;
    const int64_t element_bytes = sums.parcel_element == Element::kFloat ? kFloatBytes : 2;
    const int64_t list_words = int64_t{2} * sums.parcel_rows + divide_up(workers, kWordsOfABlock) * kWordsOfABlock;
    sums.list_words = static_cast<int32_t>(list_words);
    sums.lists = ub.take((kListsAtOnce + 1) * list_words * kFloatBytes);
    sums.sums_offset = workspace.take(sums.rows * sums.width * kFloatBytes);
    sums.parcel_bytes = WorkspacePlan::in_lines(element_bytes * sums.parcel_rows * sums.width);
    sums.parcels_offset = workspace.take(workers * kParcelSlots * sums.parcel_bytes);
    sums.lists_offset = workspace.take(workers * kListSlots * list_words * kFloatBytes);
}

}  // namespace gradients
}  // namespace aa
