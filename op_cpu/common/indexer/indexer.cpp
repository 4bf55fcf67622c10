#include "op_cpu/common/indexer/indexer.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <vector>

#include "op_cpu/common/requests.h"
#include "op_cpu/common/team.h"
#include "op_cpu/common/top_k.h"
#include "op_cpu/levels/int8_kernels.h"
#include "op_cpu/levels/kernels.h"
#include "op_cpu/simd/half.h"

namespace aa::cpu {
namespace {

// A span is the tiles of keys that are packed at once.
constexpr int kMaxSpanKeys = TopK::kMaxOffer;

int64_t size_of(Element element) {
    if (element == Element::kFloat) return sizeof(float);
    return element == Element::kInt8 || element == Element::kFp8 ? 1 : sizeof(uint16_t);
}

float read_float(const void* tensor, int64_t index, Element element) {
    if (element == Element::kFloat) return static_cast<const float*>(tensor)[index];
    const uint16_t half = static_cast<const uint16_t*>(tensor)[index];
    return element == Element::kBf16 ? from_bf16(half) : from_fp16(half);
}

// The rows of a task share the cost of packing each key tile, but their queries and candidates must stay in L2.
int64_t rows_per_task(const IndexerProblem& problem) {
    const int64_t enough = std::clamp<int64_t>(96 / problem.heads_per_group, 8, 32);
    return std::clamp<int64_t>(problem.sequences.query_rows, 1, enough);
}

// Few heads are through a tile so soon that starting and selecting would cost as much. So they take as many tiles as
// stay in L1.
int64_t keys_per_span(const IndexerProblem& problem, const ScoreKernels& kernels) {
    constexpr int64_t kSpanWords = 6144;
    const int64_t keys = std::min<int64_t>(kSpanWords * kernels.depth / problem.head_dim, kMaxSpanKeys);
    const bool is_quick = problem.heads_per_group <= 8 && rows_per_task(problem) > 1;
    return (is_quick ? std::max<int64_t>(keys / kernels.tile_keys, 1) : 1) * kernels.tile_keys;
}

// One thread's share of the scratch, and the work it does there.
class Worker {
public:
    Worker(Arena& arena, const IndexerProblem& problem, const IndexerTensors& tensors, const ScoreKernels& score,
           const SelectKernels& select)
        : problem_(problem), tensors_(tensors), kernels_(score), span_keys_(keys_per_span(problem, score)) {
        const auto heads = static_cast<int>(problem.heads_per_group);
        const auto head_dim = static_cast<int>(problem.head_dim);
        const int64_t operands = head_dim / kernels_.depth;
        tiles_ = arena.take<uint32_t>(operands * span_keys_);
        scores_ = arena.take<float>(span_keys_ + kMaxLanes);
        key_scales_ = arena.take<float>(span_keys_);
        sort_space_ = arena.take<uint64_t>(2 * problem.sparse_count);
        for (int64_t row = 0; row < rows_per_task(problem); ++row) {
            const PackedQuery query{arena.take<uint32_t>(operands * heads + kMaxLanes),
                                    arena.take<float>(heads),
                                    arena.take<HeadNotes>(heads),
                                    arena.take<Leftover>(kernels_.has_leftovers ? operands * heads : 0),
                                    heads,
                                    head_dim};
            rows_.push_back({query, TopK(arena, static_cast<int>(problem.sparse_count), select), {}});
        }
    }

    void run(const Task& task, TopK::Partial* partials) {
        bool scores_a_row = false;
        for (int64_t row = 0; row < task.rows.size(); ++row) scores_a_row |= start_row(task, row);
        if (scores_a_row) scan_keys(task);
        for (int64_t row = 0; row < task.rows.size(); ++row) {
            if (task.slot == Task::kWhole) {
                write_row(task, row);
            } else {
                rows_[row].best.save(partials[partial_index(task.slot, row)]);
            }
        }
    }

    void merge(const Merge& merge, int64_t row, const TopK::Partial* partials) {
        rows_[row].best.clear();
        for (int part = 0; part < merge.parts; ++part) {
            rows_[row].best.offer(partials[partial_index(merge.first_slot + part, row)]);
        }
        write_row(merge.whole, row);
    }

private:
    // A cache line each, since threads update their rows all the time.
    struct alignas(64) Row {
        PackedQuery query;
        TopK best;
        Range visible;
    };

    int64_t partial_index(int slot, int64_t row) const { return slot * rows_per_task(problem_) + row; }

    // Query, weights and outputs are all [row][key head][...].
    int64_t group_index(const Task& task, int64_t row) const {
        return (task.request.first_row + task.rows.begin + row) * problem_.key_heads + task.key_head;
    }

    float weight(int64_t index) const {
        const float given = read_float(tensors_.weights, index, problem_.weights);
        return tensors_.query_scale == nullptr ? given
                                               : given * read_float(tensors_.query_scale, index, problem_.query_scale);
    }

    // Of a tensor with `width` elements for each key and head.
    CacheHead cache_head(const Task& task, const void* tensor, Element element, int64_t width,
                         int64_t page_stride) const {
        const int64_t head_bytes = width * size_of(element);
        return {static_cast<const char*>(tensor) + task.key_head * head_bytes, problem_.key_heads * head_bytes,
                page_stride * size_of(element), problem_.sequences.page_size};
    }

    Range visible_keys(const Task& task, int64_t row) const {
        const int64_t in_request = task.rows.begin + row;
        return task.request.visible_keys({in_request, in_request + 1}, problem_.window);
    }

    bool picks_all_unscored(Range visible) const {
        return !problem_.ordered && !problem_.return_values && visible.size() <= problem_.sparse_count;
    }

    // Returns whether the row has keys to score.
    bool start_row(const Task& task, int64_t row) {
        Row& state = rows_[row];
        const Range visible = visible_keys(task, row);
        state.best.clear();
        state.visible = picks_all_unscored(visible) ? Range{} : visible.within(task.keys);
        if (state.visible.size() == 0) return false;

        const int64_t first_head = group_index(task, row) * problem_.heads_per_group;
        const char* heads =
            static_cast<const char*>(tensors_.query) + first_head * problem_.head_dim * size_of(problem_.data);
        kernels_.pack_query(heads, state.query);
        for (int head = 0; head < state.query.heads; ++head) state.query.weights[head] = weight(first_head + head);
        return true;
    }

    void scan_keys(const Task& task) {
        const CacheHead cache =
            cache_head(task, tensors_.key, problem_.data, problem_.head_dim, tensors_.key_page_stride);
        const auto span_at = [&](int64_t first) { return Range{first, first + span_keys_}.within(task.keys); };
        const auto head_dim = static_cast<int>(problem_.head_dim);

        const char* keys[kMaxSpanKeys] = {};
        Range span = span_at(task.keys.begin);
        cache.locate(task.request, span, keys);
        while (span.size() > 0) {
            // A short tile repeats a key, so nothing outside the request is read.
            std::fill(keys + span.size(), keys + span_keys_, keys[0]);
            for (int64_t key = 0; key < span.size(); key += kernels_.tile_keys) {
                kernels_.pack_keys(keys + key, head_dim, tiles_ + key * (head_dim / kernels_.depth));
            }

            const Range next = span_at(span.end);
            if (tensors_.key_scale != nullptr) read_key_scales(task, span, next);
            cache.locate(task.request, next, keys);
            Prefetcher prefetcher{keys, keys + next.size(), problem_.head_dim * size_of(problem_.data), 0};
            for (int64_t row = 0; row < task.rows.size(); ++row) score_row(rows_[row], span, prefetcher);
            span = next;
        }
    }

    void read_key_scales(const Task& task, Range span, Range next) {
        const Element element = problem_.key_scale;
        const CacheHead cache = cache_head(task, tensors_.key_scale, element, 1, tensors_.key_scale_page_stride);
        const char* scales[kMaxSpanKeys];
        cache.locate(task.request, span, scales);
        for (int64_t key = 0; key < span.size(); ++key) key_scales_[key] = read_float(scales[key], 0, element);
        cache.locate(task.request, next, scales);
        for (int64_t key = next.size() - 1; key >= 0; key -= kMaxLanes) __builtin_prefetch(scales[key]);
    }

    void score_row(Row& row, Range span, Prefetcher& prefetcher) {
        const Range seen = span.within(row.visible);
        if (seen.size() == 0) return;
        const float* scales = tensors_.key_scale == nullptr ? nullptr : key_scales_;
        kernels_.score(row.query, {tiles_, scales, static_cast<int>(seen.end - span.begin)}, prefetcher, scores_);
        row.best.offer(scores_ + (seen.begin - span.begin), static_cast<int32_t>(seen.begin),
                       static_cast<int>(seen.size()));
    }

    void write_row(const Task& task, int64_t row) {
        const int64_t k = problem_.sparse_count;
        int32_t* indices = tensors_.indices + group_index(task, row) * k;
        if (const Range visible = visible_keys(task, row); picks_all_unscored(visible)) {
            std::iota(indices, indices + visible.size(), static_cast<int32_t>(visible.begin));
            std::fill(indices + visible.size(), indices + k, -1);
            return;
        }

        const TopK::Sorted best = rows_[row].best.sort(sort_space_, problem_.ordered);
        std::copy_n(best.candidates.positions, best.size, indices);
        std::fill(indices + best.size, indices + k, -1);
        if (!problem_.return_values) return;

        const auto narrow = [&](float score) {
            return problem_.data == Element::kBf16 ? to_bf16(score) : to_fp16(score);
        };
        uint16_t* values = static_cast<uint16_t*>(tensors_.values) + group_index(task, row) * k;
        for (int i = 0; i < best.size; ++i) values[i] = narrow(best.score(i));
        std::fill(values + best.size, values + k, narrow(-std::numeric_limits<float>::infinity()));
    }

    const IndexerProblem& problem_;
    const IndexerTensors& tensors_;
    const ScoreKernels& kernels_;
    int64_t span_keys_;
    uint32_t* tiles_;
    float* scores_;
    float* key_scales_;
    uint64_t* sort_space_;
    std::vector<Row> rows_;
};

const ScoreKernels& score_kernels(Element data, SimdLevel level) {
    if (data == Element::kInt8) return int8_kernels_for(level).score;
    if (data == Element::kFp8) return kernels_for(level, true).fp8_score;
    return kernels_for(level, data == Element::kBf16).score;
}

// All that lives in the scratch.
struct Team {
    Team(Arena& arena, const IndexerProblem& problem, const IndexerTensors& tensors, SimdLevel level, int threads) {
        const ScoreKernels& score = score_kernels(problem.data, level);
        const SelectKernels& select = kernels_for(level, true).select;
        for (int thread = 0; thread < threads; ++thread) workers.emplace_back(arena, problem, tensors, score, select);
        for (int64_t i = 0; i < max_slots(threads) * rows_per_task(problem); ++i) {
            partials.emplace_back(arena, static_cast<int>(problem.sparse_count));
        }
    }

    std::vector<Worker> workers;
    std::vector<TopK::Partial> partials;  // [slot][row]
};

}  // namespace

size_t indexer_scratch_bytes(const IndexerProblem& problem, SimdLevel level, int threads) {
    return measure_scratch<Team, IndexerTensors>(problem, level, threads);
}

void run_indexer(const IndexerProblem& problem, const IndexerTensors& tensors, SimdLevel level, int threads,
                 void* scratch) {
    Arena arena(scratch);
    Team team(arena, problem, tensors, level, threads);
    const Requests requests{problem.sequences, tensors.query_lengths, tensors.key_lengths, tensors.block_table};
    const int64_t rows = rows_per_task(problem);
    const Schedule schedule = make_schedule(requests, problem.window, problem.key_heads, rows, threads);
    TopK::Partial* const partials = team.partials.data();
    run_schedule(
        schedule, team.workers, rows, [&](Worker& worker, const Task& task) { worker.run(task, partials); },
        [&](Worker& worker, const Merge& merge, int64_t row) {
            if (row < merge.whole.rows.size()) worker.merge(merge, row, partials);
        });
}

}  // namespace aa::cpu
