// What both directions of the indexer's loss share: a selection's keys, block by block, and their products.
#pragma once

#include "op_cpu/common/arena.h"
#include "op_cpu/common/schedule.h"
#include "op_cpu/levels/kernels.h"
#include "op_kernel/common/kl/problem.h"

namespace aa::cpu {

// Absent tensors are null.
struct KlInputs {
    const char* index_query;
    const char* index_key;
    const float* weights;
    const char* query;
    const char* key;
    const int32_t* sparse_indices;
    const int32_t* query_lengths;
    const int32_t* key_lengths;
    const char* query_rope;
    const char* key_rope;
};

// Rows that share their keys also share the packing of them.
int kl_rows_per_task(const KlProblem& problem);
// Whole rows only. A task's `key_head` is its selection, unless `selections` is 1.
std::vector<Task> kl_tasks(const KlProblem& problem, const KlInputs& inputs, int64_t selections);

float total(const LaneSums& sums);

// A line is one head of one of a task's rows. Lines go row by row.
class KlProducts {
public:
    KlProducts(Arena& arena, const KlProblem& problem, const KlInputs& inputs, const Kernels& kernels);

    // Finds the keys. Listed ones that the row cannot see are left out.
    void begin(const Task& task, int64_t selection);
    void prepare_attention();
    void prepare_indexer();

    int rows() const { return static_cast<int>(task_.rows.size()); }
    int64_t blocks() const { return (key_count_ + kSliceWords - 1) / kSliceWords; }
    int keys_in(int64_t block) const { return static_cast<int>(of(block).within({0, key_count_}).size()); }
    Range visible(int row) const;
    Seen seen(int row, int64_t block) const;
    // Where a key of a block stands in the row's list.
    int32_t entry(int64_t block, int key) const { return entries_[block * kSliceWords + key]; }
    // Among all rows of a key tensor.
    int64_t key_row(int64_t block, int key) const;

    // Among all rows and selections.
    int64_t slot(int row) const { return (first_row() + row) * problem_.selections + selection_; }
    // In a tensor [B, N2, S1, group], where the lines of a key head follow one another.
    int64_t first_statistic(int key_head, int row = 0) const;
    const char* index_query(int line) const;

    // Gives [key head][line][kSliceWords].
    void multiply_attention(int64_t block, float* logits);
    // Gives [row][kSliceWords]. `lse` is [key head][line].
    void sum_probabilities(const float* logits, const float* lse, float* target) const;
    // Gives [line][kSliceWords], and the block's index keys.
    GatheredRows multiply_indexer(int64_t block, float* products);
    // Adds `operands` [lines][kSliceWords] times `rows` to `totals` [lines][width].
    void accumulate(float* operands, int lines, const GatheredRows& rows, float* totals, Prefetcher& prefetcher);

    // Fills `addresses` up, as a product needs it.
    static GatheredRows padded(const char** addresses, int count, int width);

private:
    // One head of a key tensor.
    struct Source {
        const char* first;
        int64_t row_bytes;
        int width;
    };

    static Range of(int64_t block) { return {block * kSliceWords, (block + 1) * kSliceWords}; }
    int64_t first_row() const { return task_.request.first_row + task_.rows.begin; }
    void prepare(const char* queries, int64_t all_heads, int64_t first_head, int heads, int width, uint32_t* prepared);
    GatheredRows locate(const Source& source, int64_t block, const char** addresses) const;
    GatheredRows multiply(const uint32_t* prepared, int lines, const Source& source, int64_t block, bool accumulate,
                          float* products);

    const KlProblem& problem_;
    const KlInputs& inputs_;
    const Kernels& kernels_;
    bool is_listed_;
    int64_t query_words_;  // Of one key head.
    uint32_t* queries_;
    uint32_t* query_ropes_;
    uint32_t* index_queries_;
    char* staged_;
    uint32_t* packed_;
    float* ones_;
    int32_t* positions_;
    int32_t* entries_;
    Task task_;
    int64_t selection_ = 0;
    int64_t key_count_ = 0;
    const char* addresses_[kSliceWords] = {};
    const char* next_addresses_[kSliceWords] = {};
};

}  // namespace aa::cpu
