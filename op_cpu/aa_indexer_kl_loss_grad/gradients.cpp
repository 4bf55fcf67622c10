// Each key's sums have one thread as their owner, and threads work in waves. Each makes its rows' terms of the keys'
// gradients, and adds those of its own keys. Then each adds what the others have put aside for it, in their order.
#include "op_cpu/aa_indexer_kl_loss_grad/gradients.h"

#include "op_cpu/common/gradients/key_sums.h"
#include "op_cpu/common/team.h"

namespace aa::cpu {
namespace {

constexpr int kTermsPerWave = 1024;

// One thread's share of the scratch. A task is some query rows and one selection.
class alignas(64) Worker {
public:
    Worker(Arena& arena, const KlProblem& problem, const KlGradTensors& tensors, const Kernels& kernels)
        : problem_(problem), tensors_(tensors), kernels_(kernels), products_(arena, problem, tensors, kernels) {
        const int64_t rows = kl_rows_per_task(problem);
        const int64_t lines = is_listed() ? 0 : rows * problem.key_heads * problem.heads_per_group;
        const int64_t index_lines = rows * problem.index_heads;
        logits_ = arena.take<float>(lines * kSliceWords);
        lse_ = arena.take<float>(lines);
        target_ = arena.take<float>(rows * kSliceWords);
        slopes_ = arena.take<float>(index_lines * kSliceWords);
        transposed_ = arena.take<float>(kSliceWords * kSliceWords);
        d_queries_ = arena.take<float>(index_lines * problem.index_dim);
        d_weights_ = arena.take<LaneSums>(index_lines);
        queries_ = arena.take<const char*>(round_up(index_lines, kSliceWords));
        block_terms_ = arena.take<float>(int64_t{kSliceWords} * problem.index_dim);
        terms_ = arena.take<float>(int64_t{kTermsPerWave} * problem.index_dim);
        term_rows_ = arena.take<int32_t>(kTermsPerWave);
    }

    // It takes every `workers`-th task.
    void deal(const std::vector<Task>& tasks, int number, int workers, const KeySums& sums) {
        tasks_ = &tasks;
        task_ = number;
        number_ = number;
        workers_ = workers;
        sums_ = &sums;
    }
    bool is_done() const { return task_ >= tasks_->size(); }

    void fill() {
        term_count_ = 0;
        for (int blocks = 0; !is_done() && blocks < kTermsPerWave / kSliceWords; ++blocks) {
            if (block_ == 0) begin_task();
            if (block_ < products_.blocks()) add_block(block_++);
            if (block_ < products_.blocks()) continue;
            end_task();
            block_ = 0;
            task_ += workers_;
        }
    }

    void add_terms(int owner) const {
        const KeySums& sums = *sums_;
        const int width = problem_.index_dim;
        int owned[kTermsPerWave];
        int count = 0;
        for (int term = 0; term < term_count_; ++term) {
            owned[count] = term;
            count += owner_of(term_rows_[term], workers_) == owner ? 1 : 0;
        }
        constexpr int kAhead = 4;
        for (int i = 0; i < count; ++i) {
            if (i + kAhead < count) {
                prefetch_row(sums.row(term_rows_[owned[i + kAhead]]), width * sizeof(float));
                prefetch_row(terms_ + int64_t{owned[i + kAhead]} * width, width * sizeof(float));
            }
            kernels_.kl.add_row(terms_ + int64_t{owned[i]} * width, width, sums.row(term_rows_[owned[i]]));
        }
    }

private:
    bool is_listed() const { return problem_.sparse_count != kNotListed; }
    int index_lines() const { return products_.rows() * problem_.index_heads; }
    const Task& task() const { return (*tasks_)[task_]; }

    void begin_task() {
        products_.begin(task(), task().key_head);
        std::fill_n(d_queries_, index_lines() * problem_.index_dim, 0.0F);
        std::fill_n(d_weights_, index_lines(), LaneSums{});
        if (products_.blocks() == 0) return;
        products_.prepare_indexer();
        for (int line = 0; line < index_lines(); ++line) queries_[line] = products_.index_query(line);
        if (is_listed()) return;
        products_.prepare_attention();
        const int lines = products_.rows() * problem_.heads_per_group;
        for (int head = 0; head < problem_.key_heads; ++head) {
            std::copy_n(tensors_.attention_lse + products_.first_statistic(head), lines, lse_ + head * lines);
        }
    }

    void find_target(int64_t block) {
        if (is_listed()) {
            const float* const kept = tensors_.target + products_.slot(0) * problem_.sparse_count;
            for (int key = 0, keys = products_.keys_in(block); key < keys; ++key) {
                target_[key] = kept[products_.entry(block, key)];
            }
        } else {
            products_.multiply_attention(block, logits_);
            products_.sum_probabilities(logits_, lse_, target_);
        }
    }

    void make_slopes(int row, int64_t block) {
        const int heads = problem_.index_heads;
        const int64_t slot = products_.slot(row);
        const float mass = tensors_.target_sum[slot];
        const SlopeRow given{target_ + row * kSliceWords, tensors_.weights + slot * heads, tensors_.index_lse[slot],
                             1.0F / mass,
                             tensors_.d_loss[slot / problem_.selections] / static_cast<float>(problem_.selections)};
        kernels_.kl.make_slopes(slopes_ + row * heads * kSliceWords, heads, given,
                                mass == 0.0F ? Seen{} : products_.seen(row, block), d_weights_ + row * heads);
    }

    void add_block(int64_t block) {
        const int width = problem_.index_dim;
        find_target(block);
        const GatheredRows keys = products_.multiply_indexer(block, slopes_);
        for (int row = 0; row < products_.rows(); ++row) make_slopes(row, block);

        int32_t rows[kSliceWords];
        const char* own_sums[kSliceWords];
        int owned = 0;
        for (int key = 0; key < keys.count; ++key) {
            rows[key] = static_cast<int32_t>(products_.key_row(block, key) * problem_.selections + task().key_head);
            own_sums[owned] = reinterpret_cast<const char*>(sums_->row(rows[key]));
            owned += owner_of(rows[key], workers_) == number_ ? 1 : 0;
        }
        Prefetcher prefetcher{own_sums, own_sums + owned, static_cast<int64_t>(width * sizeof(float)), 0};
        products_.accumulate(slopes_, index_lines(), keys, d_queries_, prefetcher);
        std::fill_n(block_terms_, keys.count * width, 0.0F);
        for (int first = 0; first < index_lines(); first += kSliceWords) {
            const int lines = std::min(kSliceWords, index_lines() - first);
            kernels_.kl.transpose_slopes(slopes_ + first * kSliceWords, lines, transposed_);
            products_.accumulate(transposed_, keys.count, KlProducts::padded(queries_ + first, lines, width),
                                 block_terms_, prefetcher);
        }
        for (int key = 0; key < keys.count; ++key) deliver(block_terms_ + key * width, rows[key]);
    }

    void deliver(const float* term, int32_t row) {
        const int width = problem_.index_dim;
        if (owner_of(row, workers_) == number_) return kernels_.kl.add_row(term, width, sums_->row(row));
        std::copy_n(term, width, terms_ + int64_t{term_count_} * width);
        term_rows_[term_count_++] = row;
    }

    void end_task() const {
        const int heads = problem_.index_heads;
        const int width = problem_.index_dim;
        for (int row = 0; row < products_.rows(); ++row) {
            const int64_t first = products_.slot(row) * heads;
            kernels_.attention.write(d_queries_ + row * heads * width, 1.0F, heads * width,
                                     tensors_.d_index_query + 2 * first * width);
            for (int head = 0; head < heads; ++head) {
                tensors_.d_weights[first + head] = total(d_weights_[row * heads + head]);
            }
        }
    }

    const KlProblem& problem_;
    const KlGradTensors& tensors_;
    const Kernels& kernels_;
    KlProducts products_;
    float* logits_;
    float* lse_;
    float* target_;
    float* slopes_;
    float* transposed_;
    float* d_queries_;
    LaneSums* d_weights_;
    const char** queries_;
    float* block_terms_;
    float* terms_;        // For other owners.
    int32_t* term_rows_;  // Of the sums.
    int term_count_ = 0;
    const std::vector<Task>* tasks_ = nullptr;
    size_t task_ = 0;
    int number_ = 0;
    int workers_ = 1;
    const KeySums* sums_ = nullptr;
    int64_t block_ = 0;
};

int64_t rows_of_sums(const KlProblem& problem) {
    const SequenceShape& shape = problem.sequences;
    return shape.key_rows * (shape.key_layout == Layout::kTnd ? 1 : shape.batch) * problem.selections;
}

// All that lives in the scratch.
struct GradTeam {
    GradTeam(Arena& arena, const KlProblem& problem, const KlGradTensors& tensors, SimdLevel level, int threads)
        : kernels(kernels_for(level, problem.element == Element::kBf16)),
          sums(arena, rows_of_sums(problem), problem.index_dim) {
        workers.reserve(threads);
        while (static_cast<int>(workers.size()) < threads) workers.emplace_back(arena, problem, tensors, kernels);
    }

    const Kernels& kernels;
    KeySums sums;
    std::vector<Worker> workers;
};

}  // namespace

size_t kl_grad_scratch_bytes(const KlProblem& problem, SimdLevel level, int threads) {
    return measure_scratch<GradTeam, KlGradTensors>(problem, level, threads);
}

void run_kl_grad(const KlProblem& problem, const KlGradTensors& tensors, SimdLevel level, int threads, void* scratch) {
    Arena arena(scratch);
    GradTeam team(arena, problem, tensors, level, threads);
    std::vector<Worker>& workers = team.workers;
    const std::vector<Task> tasks = kl_tasks(problem, tensors, problem.selections);
    for (int worker = 0; worker < threads; ++worker) workers[worker].deal(tasks, worker, threads, team.sums);

    team.sums.clear(threads);
    // A worker stays on its thread, and so its rows and sums stay in one cache.
#pragma omp parallel num_threads(threads) if (threads > 1)
    for (bool is_done = false; !is_done;) {
#pragma omp for schedule(static)
        for (int worker = 0; worker < threads; ++worker) workers[worker].fill();
        is_done = std::all_of(workers.begin(), workers.end(), [](const Worker& worker) { return worker.is_done(); });
#pragma omp for schedule(static)
        for (int owner = 0; owner < threads; ++owner) {
            for (const Worker& worker : workers) worker.add_terms(owner);
        }
    }
    team.sums.write(team.kernels.gradients, tensors.d_index_key, 0, rows_of_sums(problem), 0, problem.index_dim,
                    threads);
}

}  // namespace aa::cpu
