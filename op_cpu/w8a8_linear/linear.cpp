#include "op_cpu/w8a8_linear/linear.h"

#include <algorithm>
#include <atomic>
#include <vector>

#include "op_cpu/common/arena.h"
#include "op_cpu/common/parallel.h"
#include "op_cpu/common/requests.h"
#include "op_cpu/common/rounding.h"
#include "op_cpu/levels/int8_kernels.h"

namespace aa::cpu {
namespace {

// A task is a block of rows against one panel of outputs. It takes the inputs a slice at a time.
struct Blocking {
    // The rows share the cost of packing a panel, and their prepared form should stay in L2.
    static constexpr int64_t kMaxRows = 256;
    static constexpr int64_t kMaxPreparedBytes = 4 << 20;
    static constexpr int64_t kMaxPackedSlice = 1024;
    static constexpr int64_t kMaxDirectSlice = 16384;

    Blocking(const LinearProblem& problem, const ProductKernels& kernels)
        : packs(problem.rows > kMaxDirectRows),
          slice(round_up(even_piece(problem.in_features, packs ? kMaxPackedSlice : kMaxDirectSlice), 64)),
          layout(static_cast<int>(slice), kernels.planes),
          slices(divide_up(problem.in_features, slice)) {
        const int64_t row_bytes = std::max<int64_t>(slices, 1) * layout.stride() * 4;
        const int64_t limit = std::clamp<int64_t>(kMaxPreparedBytes / row_bytes, 1, kMaxRows);
        rows = round_up(even_piece(problem.rows, limit), kernels.tile_rows);
    }

    bool packs;
    int64_t slice;
    RowLayout layout;  // Of a whole slice.
    int64_t slices;
    int64_t rows;
};

// One thread's share of the scratch, and the work it does there.
class alignas(64) Worker {
public:
    Worker(Arena& arena, const LinearProblem& problem, const LinearTensors& tensors, const Int8Kernels& kernels)
        : problem_(problem),
          tensors_(tensors),
          kernels_(kernels),
          blocking_(problem, kernels.product),
          prepared_(arena.take<uint32_t>(blocking_.slices * blocking_.rows * blocking_.layout.stride())),
          packed_(arena.take<uint32_t>(blocking_.packs ? blocking_.layout.steps * kMaxPanelColumns : 0)),
          sums_(arena.take<int32_t>(blocking_.rows * kMaxPanelColumns)) {}

    void run(int64_t block, int64_t panel) {
        const Range rows = Range{block * blocking_.rows, (block + 1) * blocking_.rows}.within({0, problem_.rows});
        const Range outputs =
            Range{panel * kMaxPanelColumns, (panel + 1) * kMaxPanelColumns}.within({0, problem_.out_features});
        if (block != prepared_block_) prepare(rows);
        prepared_block_ = block;
        multiply(static_cast<int>(rows.size()), outputs);
        write(rows, outputs);
    }

private:
    int depth_of(int64_t slice) const {
        return static_cast<int>(std::min(blocking_.slice, problem_.in_features - slice * blocking_.slice));
    }

    uint32_t* prepared(int64_t slice) const { return prepared_ + slice * blocking_.rows * blocking_.layout.stride(); }

    void prepare(Range rows) {
        for (int64_t row = 0; row < rows.size(); ++row) {
            const int8_t* inputs = tensors_.x + (rows.begin + row) * problem_.in_features;
            for (int64_t slice = 0; slice < blocking_.slices; ++slice) {
                const RowLayout layout(depth_of(slice), kernels_.product.planes);
                kernels_.product.prepare_row(inputs + slice * blocking_.slice, depth_of(slice),
                                             prepared(slice) + row * layout.stride());
            }
        }
    }

    void multiply(int rows, Range outputs) {
        if (blocking_.slices == 0) std::fill_n(sums_, rows * kMaxPanelColumns, 0);
        const auto count = static_cast<int>(outputs.size());
        for (int64_t slice = 0; slice < blocking_.slices; ++slice) {
            // A short panel repeats its last output, so nothing outside the weight is read.
            const char* first = reinterpret_cast<const char*>(tensors_.weight) + slice * blocking_.slice;
            const char* weights[kMaxPanelColumns];
            for (int64_t i = 0; i < kMaxPanelColumns; ++i) {
                weights[i] = first + std::min(outputs.begin + i, outputs.end - 1) * problem_.in_features;
            }
            const Columns columns{weights, count, 0, depth_of(slice)};
            Prefetcher prefetcher{weights + std::min(count, kMaxLanes), weights + count, columns.depth, 0};
            const Sums sums{sums_, kMaxPanelColumns, slice > 0};
            if (rows <= kMaxDirectRows) {
                kernels_.product.multiply_direct(prepared(slice), rows, columns, sums, prefetcher);
            } else {
                kernels_.product.pack(columns, packed_, prefetcher);
                kernels_.product.multiply(prepared(slice), rows, packed_, count, columns.depth, sums);
            }
        }
    }

    float bias(int64_t output) const {
        if (problem_.bias == Element::kFloat) return static_cast<const float*>(tensors_.bias)[output] * problem_.beta;
        if (problem_.bias != Element::kInt8) return -0.0F;  // The one addend that changes no value.
        return static_cast<float>(static_cast<const int8_t*>(tensors_.bias)[output]) * problem_.beta;
    }

    void write(Range rows, Range outputs) {
        const int64_t bytes = element_bytes(problem_.output);
        const float* row_scales = tensors_.x_scale == nullptr ? nullptr : tensors_.x_scale + rows.begin;
        OutputPanel panel{
            {}, {}, {}, row_scales, static_cast<int>(outputs.size()), problem_.output, problem_.out_features * bytes};
        for (int i = 0; i < panel.columns; ++i) {
            panel.alphas[i] = problem_.alphas == Element::kFloat ? tensors_.alphas[outputs.begin + i] : problem_.alpha;
            panel.biases[i] = bias(outputs.begin + i);
            if (problem_.bias != Element::kInt32) continue;
            panel.offsets[i] = static_cast<float>(static_cast<const int32_t*>(tensors_.bias)[outputs.begin + i]);
        }
        char* first = static_cast<char*>(tensors_.y) + rows.begin * panel.row_bytes + outputs.begin * bytes;
        kernels_.write_panel(panel, sums_, static_cast<int>(rows.size()), first);
    }

    const LinearProblem& problem_;
    const LinearTensors& tensors_;
    const Int8Kernels& kernels_;
    Blocking blocking_;
    uint32_t* prepared_;  // [slice][row]
    uint32_t* packed_;
    int32_t* sums_;
    int64_t prepared_block_ = -1;
};

std::vector<Worker> make_workers(Arena& arena, const LinearProblem& problem, const LinearTensors& tensors,
                                 SimdLevel level, int threads) {
    std::vector<Worker> workers;
    workers.reserve(threads);
    for (int thread = 0; thread < threads; ++thread) {
        workers.emplace_back(arena, problem, tensors, int8_kernels_for(level));
    }
    return workers;
}

}  // namespace

size_t linear_scratch_bytes(const LinearProblem& problem, SimdLevel level, int threads) {
    Arena arena;
    make_workers(arena, problem, {}, level, threads);
    return arena.used();
}

void run_linear(const LinearProblem& problem, const LinearTensors& tensors, SimdLevel level, int threads,
                void* scratch) {
    Arena arena(scratch);
    std::vector<Worker> workers = make_workers(arena, problem, tensors, level, threads);
    const int64_t panels = divide_up(problem.out_features, kMaxPanelColumns);
    const int64_t tasks = panels * divide_up(problem.rows, Blocking(problem, int8_kernels_for(level).product).rows);
    if (!is_worth_a_team(threads, tasks)) {
        for (int64_t task = 0; task < tasks; ++task) workers.front().run(task / panels, task % panels);
        return;
    }
    std::atomic<size_t> next_worker{0};

    // Guided, so that a thread's tasks mostly follow each other and share their prepared rows.
#pragma omp parallel num_threads(threads)
    {
        Worker& worker = workers[next_worker++];
#pragma omp for schedule(guided) nowait
        for (int64_t task = 0; task < tasks; ++task) worker.run(task / panels, task % panels);
    }
}

}  // namespace aa::cpu
