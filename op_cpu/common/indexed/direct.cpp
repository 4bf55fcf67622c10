#include "op_cpu/common/indexed/direct.h"

#include <algorithm>

#include "op_cpu/common/picks.h"

namespace aa::cpu {

bool DirectAttention::suits(const IndexedProblem& problem) {
    return problem.sparse_count != kNotListed && problem.heads_per_group <= kMaxDirectHeads && problem.joins == 0 &&
           problem.rope_dim == 0 && problem.packed.element == Element::kAbsent;
}

DirectAttention::DirectAttention(Arena& arena, const IndexedProblem& problem, const IndexedTensors& tensors,
                                 const DirectKernels& kernels, int64_t heads)
    : problem_(problem),
      tensors_(tensors),
      kernels_(kernels),
      queries_(arena.take<float>(heads * problem.head_dim)),
      weights_(arena.take<float>(problem.heads_per_group * kDirectKeys)) {}

void DirectAttention::attend(const Task& task, const SoftmaxState& state) {
    if (task.keys.size() == 0) return;
    const auto heads = static_cast<int>(problem_.heads_per_group);
    const auto width = static_cast<int>(problem_.head_dim);
    const int64_t group_width = int64_t{heads} * width;
    const auto group_of = [&](int64_t row) {
        return (task.request.first_row + task.rows.begin + row) * problem_.key_heads + task.key_head;
    };
    for (int64_t row = 0; row < task.rows.size(); ++row) {
        kernels_.widen(tensors_.query + 2 * group_of(row) * group_width, heads * width, queries_ + row * group_width);
    }
    take_turns(task.rows.size(), task.keys, [&](int64_t row, Range& remaining) {
        const int64_t in_request = task.rows.begin + row;
        const PickList list{tensors_.sparse_indices + group_of(row) * problem_.sparse_count,
                            task.request.visible_keys({in_request, in_request + 1}, problem_.window),
                            problem_.sparse_block_size};
        const int count = list.take(remaining, kDirectKeys, positions_);
        if (count == 0) return;
        locate(task, count);
        const int32_t* next_picks = list.entries + remaining.begin / list.block_size;
        kernels_.attend({keys_, values_, next_picks, count, width, heads, problem_.scale, queries_ + row * group_width,
                         weights_, state.running + row * heads, state.totals + row * group_width});
    });
}

void DirectAttention::locate(const Task& task, int count) {
    const int64_t head_bytes = 2 * problem_.head_dim;
    const int64_t row_bytes = problem_.key_heads * head_bytes;
    const char* const key = tensors_.key + task.key_head * head_bytes;
    const char* const value = tensors_.value + task.key_head * head_bytes;
    const IndexedPageStrides strides = problem_.page_strides;
    task.request.for_each_place(positions_, count, problem_.sequences.page_size, [=](int i, Place place) {
        keys_[i] = key + 2 * place.page * strides.key + place.row * row_bytes;
        values_[i] = value + 2 * place.page * strides.value + place.row * row_bytes;
    });
    // The last key stands in for those past the end, so nothing is read that the row does not list.
    for (const char** rows : {keys_, values_}) std::fill_n(rows + count, kAddresses - kDirectKeys, rows[count - 1]);
}

}  // namespace aa::cpu
