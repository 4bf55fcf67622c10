// The schedule of the exact passes. Rows are dealt out one by one, and each pass takes those with its kind of verdict.
#pragma once

#include "estimates.h"

namespace aa::lightning_indexer {

enum class Pass : uint8_t { kDoubtfulKeys, kWholeRows };

// Stands in for Rounds. In the pass over doubtful keys, a row has one step, of those keys.
class OpenRows {
    WorkShape work_;  // The lanes point to it.

public:
    __aicore__ inline OpenRows(const Estimates& estimates, Pass pass, int64_t cube)
        : work_(single_rows(estimates.arguments.tiling.work, pass)),
          shares(share_out(requests(estimates),
                           {kKeyTile, 1, {}, true, nullptr, estimates.arguments.tiling.unscored_keys})),
          lanes{lane_of(estimates, cube * kVectorsPerCube), lane_of(estimates, cube * kVectorsPerCube + 1)},
          estimates_(estimates),
          pass_(pass) {}
    OpenRows(const OpenRows&) = delete;

    // Once the verdicts are stored.
    __aicore__ inline void start() {
        for (Lane& lane : lanes) find_row(lane);
    }

    __aicore__ inline bool active() const { return lanes[0].active() || lanes[1].active(); }
    __aicore__ inline void advance() {
        for (Lane& lane : lanes) {
            lane.advance();
            if (lane.starts_piece()) find_row(lane);
        }
    }

    __aicore__ inline Verdict verdict(const Lane& lane) const { return verdicts_[lane.worker % kVectorsPerCube]; }
    // Whether either lane has passed a row that must be scored whole.
    __aicore__ inline bool has_whole_rows() const { return has_whole_rows_; }

    Shares shares;
    Lane lanes[kVectorsPerCube];

private:
    __aicore__ inline static WorkShape single_rows(WorkShape work, Pass pass) {
        work.block_rows = 1;
        if (pass == Pass::kDoubtfulKeys) work.listed_keys = kMostDoubts;
        return work;
    }
    __aicore__ inline RequestCursor requests(const Estimates& estimates) const {
        return {work_, estimates.arguments.query_lengths, estimates.arguments.key_lengths};
    }

    // Takes the turn of its own number. The cube's two lanes then have neighbouring rows, and it reads their page table
    // only once.
    __aicore__ inline Lane lane_of(const Estimates& estimates, int64_t worker) const {
        const int64_t cubes = AscendC::GetBlockNum();
        Lane lane(requests(estimates), shares, worker % cubes * kVectorsPerCube + worker / cubes);
        lane.worker = worker;
        return lane;
    }

    __aicore__ inline void find_row(Lane& lane) {
        Verdict& verdict = verdicts_[lane.worker % kVectorsPerCube];
        for (; lane.active(); lane.advance()) {
            if (!lane.starts_piece()) continue;
            verdict = {estimates_.verdict(lane.block().group(0, work_.key_heads)).GetValue(0)};
            if (verdict.word == Verdict::kTooManyDoubts) {
                has_whole_rows_ = true;
                if (pass_ == Pass::kWholeRows) return;
            } else if (verdict.word != Verdict::kSettled && pass_ == Pass::kDoubtfulKeys) {
                return lane.drop_keys(kMostDoubts - verdict.doubtful());
            }
        }
    }

    const Estimates& estimates_;
    Pass pass_;
    Verdict verdicts_[kVectorsPerCube] = {};
    bool has_whole_rows_ = false;
};

}  // namespace aa::lightning_indexer
