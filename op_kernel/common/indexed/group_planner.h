// Decides from a group's lists which keys its rows read together, and writes each row's mask over those keys.
#pragma once

#include "arguments.h"
#include "pick_bits.h"

namespace aa::indexed {

// A plan is one of these, or the number of keys in the union of the lists.
constexpr int32_t kRowByRow = 0;
constexpr int32_t kInPlace = INT32_MAX;

// A cube core and its vector cores call each function together, and get the same answer.
class GroupPlanner {
public:
    __aicore__ inline GroupPlanner(const Arguments& arguments, const GroupTiling& tiling, int32_t step_keys)
        : arguments_(arguments),
          tiling_(tiling),
          work_(arguments.plan.tiling.work),
          step_keys_(step_keys),
          member_(static_cast<int32_t>(AscendC::GetBlockIdx() % kVectorsPerCube)),
          area_(arguments.plan.workspace + tiling.plans_offset + cube_index() * tiling.plan_bytes) {}

    // The keys that any of the rows can see, from the start of a step on.
    __aicore__ inline Span span_of(const Block& group) const {
        return {visible_keys(group, 0).begin / step_keys_ * step_keys_, visible_keys(group, group.rows - 1).end};
    }

    __aicore__ inline int32_t plan(const Block& group) {
        const Span span = span_of(group);
        if (group.rows == 1 || span.end - span.begin > kMostSharedSpan) return kRowByRow;
        if ASCEND_IS_AIC {
            return agree(0) == 0 ? agree(0) : kRowByRow;
        }
        PickBits bits(static_cast<int32_t>(work_.listed_keys));
        const int32_t words = round_up(static_cast<int32_t>(ceil_div<int64_t>(span.end - span.begin, kWordBits)), 8);
        if (agree(write_bitmaps(bits, group, span.begin, words) ? 0 : 1) != 0) return kRowByRow;
        const int32_t plan = cheapest(group, span, write_union(bits, span.begin, words));
        if (plan != kRowByRow && plan != kInPlace) write_masks(bits, group, span.begin, words, plan);
        return agree(plan);
    }

    // A value that is not finite spoils its column in every line, even with a probability of 0. So one line tells.
    __aicore__ inline bool came_out_finite(const Block& group) {
        int32_t spoilt = 0;
        if ASCEND_IS_AIV {
            // Read as fp16, what is not finite in bf16 is not finite either.
            constexpr float kLargestHalf = 65504.0F;
            const CoreTiling& core = arguments_.plan.tiling;
            const PlanningMemory memory;
            const LocalTensor<half> line = memory.a.ReinterpretCast<half>();
            const int64_t head = (group.group(0, work_.key_heads) + member_) * core.heads_per_group;
            AscendC::Duplicate(memory.a, 0, kLatentDim / 2);
            load_words(memory.a, global_tensor<int32_t>(arguments_.plan.out)[head * core.width / 2], core.width / 2);
            AscendC::Abs(line, line, kLatentDim);
            vector_barrier();
            AscendC::Compares(memory.flags.ReinterpretCast<uint8_t>(), line, static_cast<half>(kLargestHalf),
                              AscendC::CMPMODE::LE, kLatentDim);
            spoilt = kLatentDim - compact(memory.b, memory.a, memory.flags, kLatentDim);
        }
        return agree(spoilt) == 0;
    }

    // Each vector core has its own copy.
    __aicore__ inline GM_ADDR union_list() const {
        return area_ + kMailboxBytes + (2 * tiling_.rows + kVectorsPerCube) * kMaskBytes +
               member_ * tiling_.rows * work_.listed_keys * kWordBytes;
    }
    // Over keys that are read in place, a row's mask is its bitmap.
    __aicore__ inline GM_ADDR masks(int32_t plan) const {
        return area_ + kMailboxBytes + (plan == kInPlace ? 0 : tiling_.rows) * kMaskBytes;
    }

private:
    __aicore__ inline Span visible_keys(const Block& group, int32_t row) const {
        return group.request.visible_keys(group.first_row + row, work_.window);
    }
    __aicore__ inline GlobalTensor<int32_t> bitmap(int32_t row) const {
        return global_tensor<int32_t>(masks(kInPlace))[row * kMaskWords];
    }
    __aicore__ inline GlobalTensor<int32_t> mask(int32_t row) const { return bitmap(tiling_.rows + row); }
    __aicore__ inline GlobalTensor<int32_t> half_union(int32_t member) const { return mask(tiling_.rows + member); }

    // The three cores meet, and learn the larger of the vector cores' numbers. Two mailboxes take turns.
    __aicore__ inline int32_t agree(int32_t number) {
        const GlobalTensor<int32_t> mailbox = global_tensor<int32_t>(area_ + meetings_ % 2 * kMailboxBytes / 2);
        ++meetings_;
        if ASCEND_IS_AIV {
            const Words letter = PlanningMemory().more_flags;
            AscendC::Duplicate(letter, number, kFloatsPerBlock);
            store_words(mailbox[member_ * kFloatsPerBlock], letter, kFloatsPerBlock);
            Arrived::post(0);
            Released::await(0);
        } else {
            Arrived::await(0);
        }
        if constexpr (Chip::kWaitHoldsOnePipe) order_pipes<HardEvent::MTE2_S>();
        if ASCEND_IS_AIC {
            Released::post(0);
        }
        AscendC::DataCacheCleanAndInvalid<int32_t, AscendC::CacheLine::SINGLE_CACHE_LINE>(mailbox);
        return larger(mailbox.GetValue(0), mailbox.GetValue(kFloatsPerBlock));
    }

    // The vector cores take the rows in turn. Returns false for a repeated pick, which a mask cannot count twice.
    __aicore__ inline bool write_bitmaps(PickBits& bits, const Block& group, int64_t origin, int32_t words) const {
        const GlobalTensor<int32_t> lists = global_tensor<int32_t>(arguments_.plan.sparse_indices);
        AscendC::Duplicate(bits.united, 0, words);
        for (int32_t row = member_; row < group.rows; row += kVectorsPerCube) {
            const int64_t list = group.group(row, work_.key_heads) / kVectorsPerCube;
            if (!bits.make(lists[list * work_.listed_keys], visible_keys(group, row), origin, words)) return false;
            store_words(bitmap(row), bits.bitmap, words);
            unite(bits, words);
        }
        store_words(half_union(member_), bits.united, words);
        return true;
    }

    __aicore__ inline static void unite(const PickBits& bits, int32_t words) {
        AscendC::Or(as_shorts(bits.united), as_shorts(bits.united), as_shorts(bits.bitmap), 2 * words);
    }

    // Returns its length.
    __aicore__ inline int32_t write_union(const PickBits& bits, int64_t origin, int32_t words) const {
        load_words(bits.bitmap, half_union(1 - member_), words);
        unite(bits, words);
        int32_t length = 0;
        for (int32_t first = 0; first < words * kWordBits; first += PickBits::kRamp) {
            const int32_t count = compact(bits.large, bits.ramp, bits.united[first / kWordBits],
                                          smaller(PickBits::kRamp, words * kWordBits - first));
            if (count == 0) continue;
            AscendC::Adds(bits.large, bits.large, static_cast<int32_t>(origin + first), count);
            store_words(global_tensor<int32_t>(union_list())[length], bits.large, count);
            length += count;
        }
        return length;
    }

    __aicore__ inline int32_t cheapest(const Block& group, const Span& span, int32_t united) const {
        const int64_t shared = tiling_.read_cost + group.rows * tiling_.row_cost;
        const int64_t by_row =
            group.rows * work_.listed_keys * (tiling_.read_cost + tiling_.gather_cost + tiling_.row_cost);
        // Filling and emptying the pipeline costs about a step.
        const int64_t filling = smaller<int64_t>(step_keys_, work_.listed_keys / 2);
        const int64_t gathered = (united + filling) * (shared + tiling_.gather_cost);
        const int64_t in_place = (span.end - span.begin + filling) * shared;
        if (tiling_.reads_in_place != 0 && in_place < smaller(gathered, by_row) && has_pages(group, span)) {
            return kInPlace;
        }
        return gathered < by_row ? united : kRowByRow;
    }

    // Only the gather can leave out the keys of a page that does not exist.
    __aicore__ inline bool has_pages(const Block& group, const Span& span) const {
        const KeyLocator locator(work_.sequences, arguments_.plan.block_table);
        for (int64_t position = span.begin; position < span.end;) {
            const KeyRun run = locator.run_at(group.request, position, static_cast<int32_t>(span.end - position));
            if (!run.present) return false;
            position += run.count;
        }
        return true;
    }

    // Looks each key of the union up in each row's bitmap.
    __aicore__ inline void write_masks(const PickBits& bits, const Block& group, int64_t origin, int32_t words,
                                       int32_t united) const {
        const Words& places = bits.a;
        const Words& wanted = bits.c;
        for (int32_t first = 0; first < united; first += kMostSharedPicks) {
            const int32_t keys = smaller(kMostSharedPicks, united - first);
            const int32_t count = round_up(keys, kFloatLanes);
            AscendC::Duplicate(places, static_cast<int32_t>(origin), count);
            load_words(places, global_tensor<int32_t>(union_list())[first], keys);
            AscendC::Adds(places, places, -static_cast<int32_t>(origin), count);
            bits.split_positions(places, wanted, count);
            AscendC::Muls(places, places, kWordBytes, count);
            for (int32_t row = member_; row < group.rows; row += kVectorsPerCube) {
                load_words(bits.bitmap, bitmap(row), words);
                look_up(bits.b, bits.bitmap, 0, places, count);
                vector_barrier();
                AscendC::And(as_shorts(bits.b), as_shorts(bits.b), as_shorts(wanted), 2 * count);
                vector_barrier();
                AscendC::Compare(bits.flags.ReinterpretCast<uint8_t>(), bits.b, wanted, AscendC::CMPMODE::EQ, count);
                store_words(mask(row)[first / kWordBits], bits.flags, count / kWordBits);
            }
        }
    }

    using Arrived = Handover<4 * kSlots, PIPE_MTE3>;
    using Released = Handover<4 * kSlots + 1, PIPE_FIX>;

    const Arguments& arguments_;
    const GroupTiling& tiling_;
    const WorkShape& work_;
    int32_t step_keys_;
    int32_t member_;
    GM_ADDR area_;
    int32_t meetings_ = 0;
};

}  // namespace aa::indexed
