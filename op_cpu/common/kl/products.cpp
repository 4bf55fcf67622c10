#include "op_cpu/common/kl/products.h"

#include <cstring>
#include <numeric>

#include "op_cpu/common/rounding.h"

namespace aa::cpu {
namespace {

constexpr int kMostRows = 16;
constexpr int kEnoughAttentionLines = 128;
constexpr int kMostIndexLines = 512;

int64_t prepared_words(int64_t lines, int width) { return lines * round_up(width, kSliceWords); }

}  // namespace

int kl_rows_per_task(const KlProblem& problem) {
    if (problem.sparse_count != kNotListed) return 1;
    return std::min(
        {kMostRows, kEnoughAttentionLines / problem.heads_per_group, kMostIndexLines / problem.index_heads});
}

std::vector<Task> kl_tasks(const KlProblem& problem, const KlInputs& inputs, int64_t selections) {
    const Requests requests{problem.sequences, inputs.query_lengths, inputs.key_lengths, nullptr};
    return make_schedule(requests, problem.window, selections, kl_rows_per_task(problem), 1).tasks;
}

float total(const LaneSums& sums) { return std::accumulate(sums.lanes, sums.lanes + kMaxLanes, 0.0F); }

KlProducts::KlProducts(Arena& arena, const KlProblem& problem, const KlInputs& inputs, const Kernels& kernels)
    : problem_(problem), inputs_(inputs), kernels_(kernels), is_listed_(problem.sparse_count != kNotListed) {
    const int64_t lines = int64_t{kl_rows_per_task(problem)} * problem.heads_per_group;
    const int64_t index_lines = int64_t{kl_rows_per_task(problem)} * problem.index_heads;
    query_words_ = prepared_words(lines, problem.head_dim);
    queries_ = arena.take<uint32_t>(problem.key_heads * query_words_);
    query_ropes_ = arena.take<uint32_t>(prepared_words(lines, problem.rope_dim));
    index_queries_ = arena.take<uint32_t>(prepared_words(index_lines, problem.index_dim));
    staged_ = arena.take<char>(2 * std::max(lines * problem.head_dim, index_lines * problem.index_dim));
    packed_ = arena.take<uint32_t>(kSliceWords * kSliceWords);
    ones_ = arena.take<float>(kMostIndexLines);
    if (ones_ != nullptr) std::fill_n(ones_, kMostIndexLines, 1.0F);
    positions_ = arena.take<int32_t>(is_listed_ ? problem.sparse_count : 0);
    entries_ = arena.take<int32_t>(is_listed_ ? problem.sparse_count : 0);
}

void KlProducts::begin(const Task& task, int64_t selection) {
    task_ = task;
    selection_ = selection;
    key_count_ = task.keys.size();
    if (!is_listed_ || key_count_ == 0) return;
    const int32_t* const list = inputs_.sparse_indices + slot(0) * problem_.sparse_count;
    key_count_ = 0;
    for (int32_t entry = 0; entry < problem_.sparse_count; ++entry) {
        positions_[key_count_] = list[entry];
        entries_[key_count_] = entry;
        key_count_ += list[entry] >= task.keys.begin && list[entry] < task.keys.end ? 1 : 0;
    }
}

void KlProducts::prepare(const char* queries, int64_t all_heads, int64_t first_head, int heads, int width,
                         uint32_t* prepared) {
    const int64_t bytes = int64_t{2} * heads * width;
    for (int row = 0; row < rows(); ++row) {
        std::memcpy(staged_ + row * bytes, queries + 2 * ((first_row() + row) * all_heads + first_head) * width, bytes);
    }
    kernels_.attention.prepare_queries(staged_, rows() * heads, width, prepared);
}

void KlProducts::prepare_attention() {
    const int group = problem_.heads_per_group;
    for (int head = 0; head < problem_.key_heads; ++head) {
        prepare(inputs_.query, problem_.selections * problem_.key_heads * group,
                (selection_ * problem_.key_heads + head) * group, group, problem_.head_dim,
                queries_ + head * query_words_);
    }
    if (problem_.rope_dim > 0) prepare(inputs_.query_rope, group, 0, group, problem_.rope_dim, query_ropes_);
}

void KlProducts::prepare_indexer() {
    const int heads = problem_.index_heads;
    prepare(inputs_.index_query, problem_.selections * heads, selection_ * heads, heads, problem_.index_dim,
            index_queries_);
}

Range KlProducts::visible(int row) const {
    return task_.request.visible_keys({task_.rows.begin + row, task_.rows.begin + row + 1}, problem_.window);
}

Seen KlProducts::seen(int row, int64_t block) const {
    if (is_listed_) return {0, keys_in(block)};
    const Range positions = visible(row);
    const auto in_block = [&](int64_t position) {
        return static_cast<int>(std::clamp<int64_t>(position - task_.keys.begin - of(block).begin, 0, kSliceWords));
    };
    return {in_block(positions.begin), in_block(positions.end)};
}

int64_t KlProducts::key_row(int64_t block, int key) const {
    const int64_t index = of(block).begin + key;
    return task_.request.first_key + (is_listed_ ? positions_[index] : task_.keys.begin + index);
}

int64_t KlProducts::first_statistic(int key_head, int row) const {
    // A run of padding rows may span several requests, so the row's number alone must place it.
    const int64_t number = first_row() + row;
    const int64_t rows = problem_.sequences.query_rows;
    const int64_t head = (number / rows * problem_.selections + selection_) * problem_.key_heads + key_head;
    return (head * rows + number % rows) * problem_.heads_per_group;
}

const char* KlProducts::index_query(int line) const {
    const int heads = problem_.index_heads;
    return inputs_.index_query + 2 * (slot(line / heads) * heads + line % heads) * problem_.index_dim;
}

GatheredRows KlProducts::padded(const char** addresses, int count, int width) {
    alignas(64) static constexpr char kZeros[2 * kLatentDim] = {};
    std::fill(addresses + count, addresses + kSliceWords, kZeros);
    return {addresses, count, width};
}

GatheredRows KlProducts::locate(const Source& source, int64_t block, const char** addresses) const {
    const int count = keys_in(block);
    for (int key = 0; key < count; ++key) addresses[key] = source.first + key_row(block, key) * source.row_bytes;
    return padded(addresses, count, source.width);
}

// The next block's rows are fetched meanwhile.
GatheredRows KlProducts::multiply(const uint32_t* prepared, int lines, const Source& source, int64_t block,
                                  bool accumulate, float* products) {
    const GatheredRows keys = locate(source, block, addresses_);
    const int coming = locate(source, block + 1, next_addresses_).count;
    const Prefetcher prefetcher{next_addresses_, next_addresses_ + coming, int64_t{2} * source.width, 0};
    BlockWork work{lines, false, packed_, products, ones_, prefetcher, nullptr};
    kernels_.attention.multiply_keys(prepared, keys, accumulate, work);
    return keys;
}

void KlProducts::multiply_attention(int64_t block, float* logits) {
    const int lines = rows() * problem_.heads_per_group;
    const int64_t bytes = int64_t{2} * problem_.head_dim;
    for (int head = 0; head < problem_.key_heads; ++head) {
        const Source keys{inputs_.key + (selection_ * problem_.key_heads + head) * bytes,
                          problem_.selections * problem_.key_heads * bytes, problem_.head_dim};
        multiply(queries_ + head * query_words_, lines, keys, block, false, logits + head * lines * kSliceWords);
    }
    if (problem_.rope_dim == 0) return;
    multiply(query_ropes_, lines, {inputs_.key_rope, int64_t{2} * problem_.rope_dim, problem_.rope_dim}, block, true,
             logits);
}

void KlProducts::sum_probabilities(const float* logits, const float* lse, float* target) const {
    const int group = problem_.heads_per_group;
    std::fill_n(target, rows() * kSliceWords, 0.0F);
    for (int part = 0; part < problem_.key_heads * rows(); ++part) {
        kernels_.kl.add_probabilities(logits + part * group * kSliceWords, group, problem_.scale, lse + part * group,
                                      target + part % rows() * kSliceWords);
    }
}

GatheredRows KlProducts::multiply_indexer(int64_t block, float* products) {
    const int64_t bytes = int64_t{2} * problem_.index_dim;
    const Source keys{inputs_.index_key + selection_ * bytes, problem_.selections * bytes, problem_.index_dim};
    return multiply(index_queries_, rows() * problem_.index_heads, keys, block, false, products);
}

void KlProducts::accumulate(float* operands, int lines, const GatheredRows& rows, float* totals,
                            Prefetcher& prefetcher) {
    BlockWork work{lines, true, packed_, operands, ones_, prefetcher, nullptr};
    kernels_.attention.weigh_values(rows, totals, work);
    prefetcher = work.prefetcher;
}

}  // namespace aa::cpu
