// Walks the requests in order. Lengths are clamped, so that any values keep the kernel inside its tensors.
#pragma once

#include "arguments.h"

namespace aa::aa_compressor {

// One request's part of the call. Before the first, it is an empty one.
struct Step {
    int32_t request = -1;
    int32_t first_token = 0;  // In x.
    int32_t end_token = 0;    // With its padding.
    int32_t start = 0;        // The position of its first token.
    int32_t used = 0;
    int32_t first_row = 0;  // In the result.
    int32_t end_row = 0;    // Without padding.

    __aicore__ inline bool advance(const Arguments& arguments) {
        const CompressorProblem& problem = arguments.tiling.problem;
        if (request + 1 == problem.batch) return false;
        ++request;
        first_token = end_token;
        if (problem.is_packed) {
            end_token = clamped(read(arguments.cu_seqlens, request + 1), first_token, problem.tokens);
            first_row = end_row;
        } else {
            end_token += problem.tokens / problem.batch;
            first_row = request * (problem.rows / problem.batch);
        }
        used = end_token - first_token;
        if (problem.has_used) used = clamped(read(arguments.seqused, request), 0, used);
        if (problem.has_starts) start = clamped(read(arguments.start_pos, request), 0, kMaxStartPosition);
        end_row = smaller(row_at(start + used, problem.ratio), problem.rows);
        return true;
    }

    // Of a token of x, which may lie before or after the step.
    __aicore__ inline int32_t position_of(int32_t token) const { return start + clamped(token - first_token, 0, used); }
    __aicore__ inline int32_t token_at(int32_t position) const { return first_token + position - start; }
    // The row of the first entry that is unfinished before this position.
    __aicore__ inline int32_t row_at(int32_t position, int32_t ratio) const {
        return first_row + position / ratio - start / ratio;
    }

private:
    __aicore__ inline static int32_t read(GM_ADDR tensor, int32_t index) {
        return global_tensor<int32_t>(tensor).GetValue(index);
    }
};

}  // namespace aa::aa_compressor
