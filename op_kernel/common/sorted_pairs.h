// Lists of (score, position) pairs in UB, best first. Every step keeps equal scores in their order.
#pragma once

#include "pipeline.h"
#include "tensors.h"

namespace aa {

constexpr int32_t kFloatsPerPair = 2;
constexpr int32_t kSortGroup = 32;
constexpr int32_t kMergeWays = 4;
constexpr int32_t kMaxMergedList = 4095;
constexpr int32_t kMostSorted = 8192;

struct PairList {
    LocalTensor<float> data;
    int32_t length;

    __aicore__ inline PairList part(int32_t first, int32_t count) const {
        return {data[first * kFloatsPerPair], count};
    }
    // Copies move whole blocks.
    __aicore__ inline int32_t padded_floats() const {
        return round_up<int32_t>(length * kFloatsPerPair, kBlockBytes / sizeof(float));
    }
};

// Merges up to four lists; with repeats, that many adjacent sets of four. If it `stops`, it does so as soon as one list
// has run out.
__aicore__ inline void merge_lists(const LocalTensor<float>& target, const PairList* lists, int32_t count,
                                   int32_t repeats, bool stops = false) {
    if (count == 1) {
        AscendC::DataCopy(target, lists[0].data, lists[0].padded_floats());
        return;
    }
    AscendC::MrgSort4Info info;
    for (int32_t i = 0; i < count; ++i) info.elementLengths[i] = lists[i].length;
    info.validBit = (1 << count) - 1;
    info.ifExhaustedSuspension = stops;
    info.repeatTimes = repeats;
    const AscendC::MrgSortSrcList<float> sources(lists[0].data, lists[1].data, lists[smaller(2, count - 1)].data,
                                                 lists[count - 1].data);
    AscendC::MrgSort(target, sources, info);
}

// Cuts a list into pieces of `most` pairs, and returns how many there are.
__aicore__ inline int32_t cut_list(const PairList& list, int32_t most, PairList* pieces) {
    int32_t count = 0;
    for (int32_t first = 0; first < list.length; first += most) {
        pieces[count++] = list.part(first, smaller(most, list.length - first));
    }
    return count;
}

// Turns sorted runs of `run` pairs into runs of four times as many.
__aicore__ inline void merge_runs(const LocalTensor<float>& target, const PairList& source, int32_t run) {
    PairList lists[kMergeWays];
    const int32_t full = source.length / (4 * run) * (4 * run);
    if (full > 0) merge_lists(target, lists, cut_list(source.part(0, 4 * run), run, lists), full / (4 * run));
    if (full < source.length) {
        merge_lists(target[full * kFloatsPerPair], lists, cut_list(source.part(full, source.length - full), run, lists),
                    1);
    }
}

// Sorts `count` scores, a multiple of 32 up to kMostSorted, into pairs in `result`, which may hold the input.
__aicore__ inline void sort_pairs(const LocalTensor<float>& result, const LocalTensor<float>& scores,
                                  const LocalTensor<uint32_t>& positions, int32_t count,
                                  const LocalTensor<float>& scratch) {
    vector_barrier();
    constexpr int32_t kMostAtOnce = 255 * kSortGroup;  // The repeats have eight bits.
    for (int32_t first = 0; first < count; first += kMostAtOnce) {
        AscendC::Sort32(scratch[first * kFloatsPerPair], scores[first], positions[first],
                        smaller(count - first, kMostAtOnce) / kSortGroup);
    }
    bool in_scratch = true;
    // Once the run covers the list, a further pass is the copy back from scratch.
    for (int32_t run = kSortGroup; run < count || in_scratch; run *= 4, in_scratch = !in_scratch) {
        vector_barrier();
        merge_runs(in_scratch ? result : scratch, {in_scratch ? scratch : result, count}, run);
    }
}

// Keeps the best `k` of both lists in `best`, which wins ties. `incoming` holds 1 to 4095 pairs.
__aicore__ inline void merge_into(PairList& best, const PairList& incoming, int32_t k,
                                  const LocalTensor<float>& scratch) {
    // MrgSort takes four lists of at most 4095 pairs, so the largest `best` goes in as three.
    constexpr int32_t kPiece = 2752;
    PairList lists[kMergeWays];
    int32_t count = cut_list(best, kPiece, lists);
    lists[count++] = incoming;
    merge_lists(scratch, lists, count, 1);
    vector_barrier();
    best.length = smaller(best.length + incoming.length, k);
    AscendC::DataCopy(best.data, scratch, best.padded_floats());
}

}  // namespace aa
