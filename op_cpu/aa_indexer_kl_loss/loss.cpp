#include "op_cpu/aa_indexer_kl_loss/loss.h"

#include <cmath>
#include <limits>

#include "op_cpu/common/team.h"

namespace aa::cpu {
namespace {

// A thread keeps this many logits from the first pass for the second, and works the others out again.
constexpr int64_t kKeptLogits = int64_t{1} << 20;

LaneSoftmax empty_softmax() {
    LaneSoftmax softmax{};
    std::fill_n(softmax.maxima.lanes, kMaxLanes, std::numeric_limits<float>::lowest());
    return softmax;
}

float log_sum_exp(const LaneSoftmax& softmax, float sink) {
    const float largest = std::max(*std::max_element(softmax.maxima.lanes, softmax.maxima.lanes + kMaxLanes), sink);
    float sum = std::exp(sink - largest);
    for (int lane = 0; lane < kMaxLanes; ++lane) {
        if (softmax.sums.lanes[lane] != 0.0F) {
            sum += softmax.sums.lanes[lane] * std::exp(softmax.maxima.lanes[lane] - largest);
        }
    }
    return largest + std::log(sum);
}

// One thread's share of the scratch. A task is some query rows, with all their selections.
class alignas(64) Worker {
public:
    Worker(Arena& arena, const KlProblem& problem, const KlLossTensors& tensors, const Kernels& kernels)
        : problem_(problem), tensors_(tensors), kernels_(kernels.kl), products_(arena, problem, tensors, kernels) {
        const int64_t rows = kl_rows_per_task(problem);
        const int64_t lines = rows * problem.key_heads * problem.heads_per_group;
        const int64_t keys = is_listed() ? problem.sparse_count : problem.sequences.key_rows;
        block_floats_ = lines * kSliceWords;
        kept_blocks_ = problem.has_lse != 0 ? 0 : std::min(kKeptLogits / block_floats_, divide_up(keys, kSliceWords));
        logits_ = arena.take<float>((kept_blocks_ + 1) * block_floats_);
        softmaxes_ = arena.take<LaneSoftmax>(lines);
        lse_ = arena.take<float>(lines);
        index_products_ = arena.take<float>(rows * problem.index_heads * kSliceWords);
        target_ = arena.take<float>(rows * kSliceWords);
        sums_ = arena.take<LossSums>(rows);
    }

    void run(const Task& task) {
        float* const loss = tensors_.loss + task.request.first_row + task.rows.begin;
        std::fill_n(loss, task.rows.size(), 0.0F);
        for (int64_t selection = 0; selection < problem_.selections; ++selection) {
            products_.begin(task, selection);
            std::fill_n(sums_, products_.rows(), LossSums{empty_softmax(), {}, {}});
            if (keeps_target()) std::fill_n(kept_target(), problem_.sparse_count, 0.0F);
            if (products_.blocks() > 0) {
                products_.prepare_attention();
                products_.prepare_indexer();
                find_lse(selection);
                for (int64_t block = 0; block < products_.blocks(); ++block) add_block(block);
            }
            for (int row = 0; row < products_.rows(); ++row) {
                loss[row] += finish(row) / static_cast<float>(problem_.selections);
            }
        }
    }

private:
    bool is_listed() const { return problem_.sparse_count != kNotListed; }
    bool keeps_target() const { return is_listed() && problem_.return_statistics != 0; }
    float* kept_target() const { return tensors_.target + products_.slot(0) * problem_.sparse_count; }
    float* logits_of(int64_t block) const { return logits_ + std::min(block, kept_blocks_) * block_floats_; }

    void find_lse(int64_t selection) {
        const int group = problem_.heads_per_group;
        const int lines = products_.rows() * group;
        if (problem_.has_lse != 0) {
            for (int head = 0; head < problem_.key_heads; ++head) {
                std::copy_n(tensors_.softmax_lse + products_.first_statistic(head), lines, lse_ + head * lines);
            }
            return;
        }
        std::fill_n(softmaxes_, problem_.key_heads * lines, empty_softmax());
        for (int64_t block = 0; block < products_.blocks(); ++block) {
            products_.multiply_attention(block, logits_of(block));
            for (int line = 0; line < problem_.key_heads * lines; line += group) {
                kernels_.fold_logits(logits_of(block) + line * kSliceWords, group,
                                     products_.seen(line % lines / group, block), problem_.scale, softmaxes_ + line);
            }
        }
        for (int line = 0; line < problem_.key_heads * lines; ++line) {
            const int64_t head = (selection * problem_.key_heads + line / lines) * group + line % group;
            lse_[line] = log_sum_exp(softmaxes_[line], problem_.has_sinks != 0 ? tensors_.sinks[head] : -kInfinity);
        }
    }

    void add_block(int64_t block) {
        const int heads = problem_.index_heads;
        if (block >= kept_blocks_) products_.multiply_attention(block, logits_of(block));
        products_.sum_probabilities(logits_of(block), lse_, target_);
        products_.multiply_indexer(block, index_products_);
        for (int row = 0; row < products_.rows(); ++row) {
            kernels_.add_loss(index_products_ + row * heads * kSliceWords, heads,
                              tensors_.weights + products_.slot(row) * heads, target_ + row * kSliceWords,
                              products_.seen(row, block), sums_[row]);
        }
        if (!keeps_target()) return;
        float* const kept = kept_target();
        for (int key = 0, keys = products_.keys_in(block); key < keys; ++key) {
            kept[products_.entry(block, key)] = target_[key];
        }
    }

    // Returns the row's loss.
    float finish(int row) const {
        const float mass = total(sums_[row].target);
        const bool is_empty = mass < kLeastTargetSum;
        const float lse = is_empty ? 0.0F : log_sum_exp(sums_[row].scores, -kInfinity);
        if (problem_.return_statistics != 0) {
            tensors_.target_sum[products_.slot(row)] = is_empty ? 0.0F : mass;
            tensors_.index_lse[products_.slot(row)] = lse;
            if (!is_listed()) keep_lse(row);
        }
        return is_empty ? 0.0F : total(sums_[row].surprise) / mass + lse - std::log(mass);
    }

    void keep_lse(int row) const {
        const bool is_empty = products_.visible(row).size() == 0;
        const int group = problem_.heads_per_group;
        for (int head = 0; head < problem_.key_heads; ++head) {
            const float* const found = lse_ + (head * products_.rows() + row) * group;
            float* const kept = tensors_.attention_lse + products_.first_statistic(head, row);
            for (int i = 0; i < group; ++i) kept[i] = is_empty ? 0.0F : found[i];
        }
    }

    const KlProblem& problem_;
    const KlLossTensors& tensors_;
    const KlKernels& kernels_;
    KlProducts products_;
    int64_t block_floats_;
    int64_t kept_blocks_;
    float* logits_;
    LaneSoftmax* softmaxes_;
    float* lse_;
    float* index_products_;
    float* target_;
    LossSums* sums_;
};

// All that lives in the scratch.
struct LossTeam {
    LossTeam(Arena& arena, const KlProblem& problem, const KlLossTensors& tensors, SimdLevel level, int threads) {
        const Kernels& kernels = kernels_for(level, problem.element == Element::kBf16);
        workers.reserve(threads);
        while (static_cast<int>(workers.size()) < threads) workers.emplace_back(arena, problem, tensors, kernels);
    }

    std::vector<Worker> workers;
};

}  // namespace

size_t kl_loss_scratch_bytes(const KlProblem& problem, SimdLevel level, int threads) {
    return measure_scratch<LossTeam, KlLossTensors>(problem, level, threads);
}

void run_kl_loss(const KlProblem& problem, const KlLossTensors& tensors, SimdLevel level, int threads, void* scratch) {
    Arena arena(scratch);
    LossTeam team(arena, problem, tensors, level, threads);
    run_schedule(
        {kl_tasks(problem, tensors, 1), {}}, team.workers, 0,
        [](Worker& worker, const Task& task) { worker.run(task); }, [](Worker&, const Merge&, int64_t) {});
}

}  // namespace aa::cpu
