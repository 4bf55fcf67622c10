#include "op_cpu/common/schedule.h"

#include <algorithm>

#include "op_cpu/common/rounding.h"

namespace aa::cpu {
namespace {

// A task that costs more than one share is split.
constexpr int kSharesPerThread = 4;

std::vector<Task> whole_tasks(const Requests& requests, Window window, int64_t key_heads, int64_t rows_per_task,
                              int64_t listed_keys) {
    std::vector<Task> tasks;
    int64_t next_row = 0;
    const auto add = [&](const Request& request) {
        for (int64_t row = 0; row < request.rows; row += rows_per_task) {
            const Range rows{row, std::min(row + rows_per_task, request.rows)};
            Range keys = request.visible_keys(rows, window);
            if (listed_keys >= 0 && keys.size() > 0) keys = {0, listed_keys};
            for (int64_t head = 0; head < key_heads; ++head) {
                tasks.push_back({request, rows, keys, head});
            }
        }
        next_row = request.first_row + request.rows;
    };
    const auto pad_up_to = [&](int64_t row) { add({next_row, row - next_row}); };

    for (int64_t index = 0, packed_keys = 0; index < requests.shape.batch; ++index) {
        Request request = requests[index];
        if (requests.shape.key_layout == Layout::kTnd) request.first_key = packed_keys;
        packed_keys += request.keys / window.ratio;
        pad_up_to(request.first_row);
        add(request);
    }
    pad_up_to(requests.total_rows());
    return tasks;
}

}  // namespace

// Rounding up gives a split task fewer than twice as many parts as it has shares.
int max_slots(int threads) { return threads > 1 ? 2 * kSharesPerThread * threads : 0; }

Schedule make_schedule(const Requests& requests, Window window, int64_t key_heads, int64_t rows_per_task, int threads,
                       int64_t listed_keys, int64_t min_part_keys) {
    const std::vector<Task> wholes = whole_tasks(requests, window, key_heads, rows_per_task, listed_keys);
    int64_t total_cost = 1;  // Keeps a share above zero.
    for (const Task& whole : wholes) total_cost += whole.cost();
    const int64_t share = divide_up(total_cost, threads > 1 ? int64_t{kSharesPerThread} * threads : 1);

    Schedule schedule;
    int slots = 0;
    for (const Task& whole : wholes) {
        const int64_t keys = whole.keys.size();
        const auto parts = static_cast<int>(std::min(divide_up(whole.cost(), share), keys / min_part_keys));
        if (parts <= 1) {
            schedule.tasks.push_back(whole);
            continue;
        }
        schedule.merges.push_back({whole, slots, parts});
        for (int part = 0; part < parts; ++part) {
            const Range span{whole.keys.begin + keys * part / parts, whole.keys.begin + keys * (part + 1) / parts};
            schedule.tasks.push_back({whole.request, whole.rows, span, whole.key_head, slots++});
        }
    }
    std::sort(schedule.tasks.begin(), schedule.tasks.end(),
              [](const Task& a, const Task& b) { return a.cost() > b.cost(); });
    return schedule;
}

}  // namespace aa::cpu
