// The output rows that no step of the schedule writes.
#pragma once

#include "sequences.h"

namespace aa {

// Walks one worker's share of the groups whose row belongs to no request, or sees nothing beyond `skipped_keys` keys.
class PaddingCursor {
public:
    __aicore__ inline PaddingCursor(const RequestCursor& requests, int64_t worker, int64_t skipped_keys = 0)
        : requests_(requests), worker_(worker), skipped_keys_(skipped_keys) {}

    __aicore__ inline bool next() {
        const WorkShape& work = *requests_.work;
        const Request& request = requests_.request;
        const int64_t workers = AscendC::GetBlockNum() * kVectorsPerCube;
        for (group += workers; group >= end_;) {
            if (at_last_gap_) return false;
            const int64_t begin = (request.first_query + request.query_length) * work.key_heads;
            at_last_gap_ = !requests_.next();
            end_ =
                work.key_heads * (at_last_gap_ ? work.total_rows
                                               : request.first_query + request.rows_within(skipped_keys_, work.window));
            group = begin + (worker_ + workers - begin % workers) % workers;
        }
        return true;
    }

    // It may end before it begins.
    __aicore__ inline Span visible_keys() const {
        const Request& request = requests_.request;
        const int64_t row = group / requests_.work->key_heads - request.first_query;
        return at_last_gap_ || row < 0 ? Span{0, 0} : request.visible_keys(row, requests_.work->window);
    }

    int64_t group = 0;

private:
    RequestCursor requests_;
    int64_t worker_;
    int64_t skipped_keys_;
    int64_t end_ = 0;
    bool at_last_gap_ = false;
};

}  // namespace aa
