#include "op_cpu/set_rows/set_rows.h"

#include <algorithm>
#include <cstring>

#include "op_cpu/common/arena.h"
#include "op_cpu/common/parallel.h"
#include "op_cpu/levels/int8_kernels.h"
#include "op_cpu/levels/row_kernels.h"
#include "op_cpu/simd/half.h"
#include "op_host/set_rows/slots.h"

namespace aa::cpu {
namespace {

constexpr int64_t kSkipped = -1;
constexpr int64_t kBytesPerTask = 1 << 17;
// Finding the duplicates of narrower rows would take longer than threads save.
constexpr int64_t kLeastSharedRowBytes = 128;

int64_t row_bytes(const SetRowsProblem& problem) {
    return problem.lines * problem.width * element_bytes(problem.source);
}

bool uses_threads(const SetRowsProblem& problem, int threads) {
    const int64_t bytes = row_bytes(problem);
    return threads > 1 && bytes >= kLeastSharedRowBytes && problem.rows * bytes > 2 * kBytesPerTask;
}

// The slots again, with all but the last of equal ones skipped. Threads can then write the rows in any order.
class LastWrites {
public:
    LastWrites(int64_t rows, Arena& arena) : slots_(arena.take<int64_t>(rows)) {
        while ((int64_t{1} << bits_) < 4 * rows) ++bits_;
        seen_ = arena.take<int64_t>(int64_t{1} << bits_);
    }

    const int64_t* find(const SetRowsProblem& problem, const void* indices) {
        std::fill_n(seen_, int64_t{1} << bits_, kSkipped);
        for (int64_t row = problem.rows; row-- > 0;) {
            const int64_t slot = set_rows::slot_at(problem, indices, row);
            slots_[row] = slot != kSkipped && is_new(slot) ? slot : kSkipped;
        }
        return slots_;
    }

private:
    bool is_new(int64_t slot) {
        constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15ULL;
        uint64_t at = static_cast<uint64_t>(slot) * kGoldenRatio >> (64 - bits_);
        for (; seen_[at] != kSkipped; at = (at + 1) & ((uint64_t{1} << bits_) - 1)) {
            if (seen_[at] == slot) return false;
        }
        seen_[at] = slot;
        return true;
    }

    int64_t* slots_;
    int64_t* seen_;  // A hash set.
    int bits_ = 1;
};

class Writer {
public:
    Writer(const SetRowsProblem& problem, const SetRowsTensors& tensors, SimdLevel level)
        : problem_(problem),
          tensors_(tensors),
          convert_(row_kernels_for(level).converter(problem.source, problem.target)),
          quantize_(int8_kernels_for(level).quantize) {}

    template <class Index>
    void write(const Index* slots, int64_t begin, int64_t end) const {
        const int64_t bytes = row_bytes(problem_);
        for (int64_t row = begin; row < end; ++row) {
            if (slots[row] == kSkipped) continue;
            const char* from = tensors_.rows + row * bytes;
            char* to = find(tensors_.dst, problem_.values, slots[row]);
            const bool has_next = row + 1 < end && slots[row + 1] != kSkipped;
            const char* next = has_next ? find(tensors_.dst, problem_.values, slots[row + 1]) : to;
            if (problem_.scale != Element::kAbsent) {
                fetch(next);
                quantize(from, to, find(tensors_.scales, problem_.scales, slots[row]));
            } else if (problem_.source == problem_.target) {
                fetch(next);
                std::memcpy(to, from, bytes);
            } else {
                convert_(from, to, problem_.width, next);
            }
        }
    }

private:
    static char* find(char* tensor, const SlotMap& map, int64_t slot) {
        if (map.slots_per_page == 0) return tensor + slot * map.slot_bytes;
        return tensor + slot / map.slots_per_page * map.page_bytes + slot % map.slots_per_page * map.slot_bytes;
    }

    // The start of a slot is enough: the hardware follows a longer one by itself.
    void fetch(const char* slot) const {
        const int64_t bytes = std::min<int64_t>(problem_.values.slot_bytes, 1024);
        for (int64_t at = 0; at < bytes; at += 64) __builtin_prefetch(slot + at, 1);
    }

    void quantize(const char* from, char* to, char* scales) const {
        constexpr int64_t kLinesAtOnce = 64;
        float found[kLinesAtOnce];
        for (int64_t line = 0; line < problem_.lines; line += kLinesAtOnce) {
            const int64_t count = std::min(kLinesAtOnce, problem_.lines - line);
            const int64_t first = line * problem_.width;
            quantize_(problem_.source, from + first * element_bytes(problem_.source), count, problem_.width,
                      reinterpret_cast<int8_t*>(to + first), found);
            for (int64_t i = 0; i < count; ++i) {
                char* scale = scales + (line + i) * element_bytes(problem_.scale);
                problem_.scale == Element::kFloat ? store(scale, found[i]) : store(scale, to_fp16(found[i]));
            }
        }
    }

    const SetRowsProblem& problem_;
    const SetRowsTensors& tensors_;
    ConvertRow convert_;
    QuantizeRows quantize_;
};

}  // namespace

size_t set_rows_scratch_bytes(const SetRowsProblem& problem, SimdLevel /*level*/, int threads) {
    Arena arena;
    if (uses_threads(problem, threads)) static_cast<void>(LastWrites(problem.rows, arena));
    return arena.used();
}

void run_set_rows(const SetRowsProblem& problem, const SetRowsTensors& tensors, SimdLevel level, int threads,
                  void* scratch) {
    const Writer writer(problem, tensors, level);
    if (!uses_threads(problem, threads)) {
        if (problem.index_bytes == sizeof(int64_t)) {
            writer.write(static_cast<const int64_t*>(tensors.indices), 0, problem.rows);
        } else {
            writer.write(static_cast<const int32_t*>(tensors.indices), 0, problem.rows);
        }
        return;
    }
    Arena arena(scratch);
    const int64_t* slots = LastWrites(problem.rows, arena).find(problem, tensors.indices);
    const int64_t task_rows = divide_up(kBytesPerTask, row_bytes(problem));
    for_each_piece(problem.rows, task_rows, threads, [&](int64_t row, int64_t end) { writer.write(slots, row, end); });
}

}  // namespace aa::cpu
