// The checks of lengths, positions and pages.
#include <algorithm>

#include "../common/refusal.h"
#include "host.h"
#include "steps.h"

namespace aa {
namespace aa_compressor {
namespace {

bool check_step(const CompressorProblem& problem, const HostStep& step, int64_t request) {
    if (step.room < 0 || step.first_token + step.room > problem.tokens) {
        return refuse("cu_seqlens holds ", step.first_token + step.room, " for request ", request,
                      "; allowed: ", step.first_token, "..", problem.tokens);
    }
    if (step.end < step.start || step.end - step.start > step.room) {
        return refuse("seqused holds ", step.end - step.start, " for request ", request, "; allowed: 0..", step.room);
    }
    return (step.start >= 0 && step.start <= kMaxStartPosition) ||
           refuse("start_pos holds ", step.start, " for request ", request, "; allowed: 0..", kMaxStartPosition);
}

// Only those that the step reads or writes.
bool check_pages(const CompressorProblem& problem, const HostStep& step, int64_t request, const int32_t* table) {
    if (step.end > problem.table_width * problem.page_size) {
        return refuse("start_pos and the length of request ", request, " add up to ", step.end, "; allowed: up to ",
                      problem.table_width * problem.page_size, ", as state_block_table has ", problem.table_width,
                      " pages of ", problem.page_size, " for it");
    }
    const int64_t group = step.start / problem.ratio;
    const bool reads = step.end / problem.ratio > group;
    const int64_t first = reads ? std::max<int64_t>(group + 1 - problem.groups, 0) * problem.ratio : step.start;
    for (int64_t index = first / problem.page_size; index * problem.page_size < step.end; ++index) {
        const int32_t page = table[request * problem.table_width + index];
        if (page != 0 && (page < 0 || page >= problem.pages)) {
            return refuse("state_block_table holds ", page, " for request ", request, "; allowed: 0..",
                          problem.pages - 1, ", as state_cache has ", problem.pages, " pages");
        }
    }
    return true;
}

}  // namespace

bool check_values(const CompressorProblem& problem, const InputData& data) {
    const StepLengths lengths{data.integers(kCuSeqlens), data.integers(kSeqused), data.integers(kStartPos)};
    if (problem.is_packed && lengths.cu_seqlens[0] != 0) {
        return refuse("cu_seqlens begins with ", lengths.cu_seqlens[0], "; allowed: 0");
    }
    const bool has_state = problem.table_width > 0 || problem.has_starts;
    int64_t entries = 0;
    for (int64_t request = 0; request < problem.batch; ++request) {
        const HostStep step = step_of(problem, lengths, request);
        if (!check_step(problem, step, request)) return false;
        if (has_state && step.end > step.start && !check_pages(problem, step, request, data.integers(kStateBlockTable)))
            return false;
        entries += step.end / problem.ratio - step.start / problem.ratio;
    }
    return entries <= problem.rows || refuse("rope_sin has ", problem.rows, " rows; allowed: at least ", entries,
                                             ", one for each entry that these cu_seqlens and start_pos finish");
}

}  // namespace aa_compressor
}  // namespace aa
