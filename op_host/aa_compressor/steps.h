// Each request's part of a call, for callers that can see the lengths.
#pragma once

#include "../../op_kernel/aa_compressor/compressor_problem.h"

namespace aa {
namespace aa_compressor {

// Absent tensors are null.
struct StepLengths {
    const int32_t* cu_seqlens;
    const int32_t* seqused;
    const int32_t* start_pos;
};

struct HostStep {
    int64_t first_token;  // In x.
    int64_t room;         // The tokens of x that it has, used or not.
    int64_t start;        // The position of its first token.
    int64_t end;
};

inline HostStep step_of(const CompressorProblem& problem, const StepLengths& lengths, int64_t request) {
    const int64_t room = problem.is_packed ? int64_t{lengths.cu_seqlens[request + 1]} - lengths.cu_seqlens[request]
                                           : problem.tokens / problem.batch;
    const int64_t start = problem.has_starts ? lengths.start_pos[request] : 0;
    return {problem.is_packed ? lengths.cu_seqlens[request] : request * room, room, start,
            start + (problem.has_used ? lengths.seqused[request] : room)};
}

}  // namespace aa_compressor
}  // namespace aa
