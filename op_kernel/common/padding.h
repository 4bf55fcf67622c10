// The output rows that no step of the schedule writes.
#pragma once

#include "sequences.h"

namespace aa {

// Walks one worker's share of the groups whose row sees no key or belongs to no request.
class PaddingCursor {
public:
    __aicore__ inline PaddingCursor(const RequestCursor& requests, int64_t worker)
        : requests_(requests), worker_(worker) {}

    __aicore__ inline bool next() {
        const WorkShape& work = *requests_.work;
        const Request& request = requests_.request;
        const int64_t workers = AscendC::GetBlockNum() * kVectorsPerCube;
        for (group += workers; group >= end_;) {
            if (at_last_gap_) return false;
            const int64_t begin = (request.first_query + request.query_length) * work.key_heads;
            at_last_gap_ = !requests_.next();
            end_ = work.key_heads *
                   (at_last_gap_ ? work.total_rows : request.first_query + request.rows_without_keys(work.window));
            group = begin + (worker_ + workers - begin % workers) % workers;
        }
        return true;
    }

    int64_t group = 0;

private:
    RequestCursor requests_;
    int64_t worker_;
    int64_t end_ = 0;
    bool at_last_gap_ = false;
};

}  // namespace aa
