// Sort32 and MrgSort. Both work on 8-byte pairs of a score and an index, and keep equal scores in their order.
#include <numeric>

#include "vector_unit.h"

namespace ascendsim {
namespace {

constexpr int64_t kPairBytes = 8;
constexpr int64_t kGroup = 32;
constexpr int64_t kMaxListLength = 4095;

// The reference does not say where NaN and -0 go. Ordering by bits puts -0 below +0, so no kernel can rely on a tie.
int32_t rank_of(const Bytes& score, int64_t score_bytes) {
    const int32_t bits = score_bytes == 4 ? score.get<int32_t>(0) : score.get<int16_t>(0) * 65536;
    return bits < 0 ? bits ^ 0x7FFFFFFF : bits;
}

int64_t score_bytes_of(const Machine& machine, DType type) {
    if (type != DType::kHalf && type != DType::kFloat) machine.fail("unsupported", text("scores cannot be ", type));
    return size_of(type);
}

void require_apart(const Machine& machine, const Place& a, int64_t a_bytes, const Place& b, int64_t b_bytes) {
    if (std::max(a.offset, b.offset) >= std::min(a.offset + a_bytes, b.offset + b_bytes)) return;
    machine.fail("parameter", "the source and the destination overlap");
}

struct List {
    Bytes pairs;
    int64_t length;
    int64_t taken;
};

// Returns how many pairs it wrote. Once an undefined score has been compared, the order of the rest is undefined.
int64_t merge_lists(std::vector<List>& lists, const Bytes& out, int64_t score_bytes, bool stop_when_exhausted) {
    bool order_defined = true;
    for (int64_t written = 0;; ++written) {
        List* best = nullptr;
        int32_t best_rank = 0;
        for (List& list : lists) {
            if (list.taken == list.length) {
                if (stop_when_exhausted) return written;
                continue;
            }
            const Bytes head = list.pairs + list.taken * kPairBytes;
            order_defined &= head.defined(score_bytes);
            const int32_t rank = rank_of(head, score_bytes);
            if (best == nullptr || rank > best_rank) {
                best = &list;
                best_rank = rank;
            }
        }
        if (best == nullptr) return written;
        const Bytes pair = out + written * kPairBytes;
        pair.assign(best->pairs + best->taken++ * kPairBytes, kPairBytes);
        if (!order_defined) pair.mark(kPairBytes, false);
    }
}

}  // namespace

void sort32(const Call& call, const Address& dst, const Address& scores, const Address& indices, int64_t repeats) {
    Machine& machine = Machine::current();
    Instruction& record = machine.issue(call, Pipe::kVector);
    require_range(call, "repeatTime", repeats, machine.chip.traits.allows_zero_repeats ? 0 : 1, 255);
    const int64_t score_bytes = score_bytes_of(machine, scores.type);
    const int64_t count = repeats * kGroup;
    const Place score_place = machine.locate_in(Memory::kUb, scores, kBlockBytes);
    const Place index_place = machine.locate_in(Memory::kUb, indices, kBlockBytes);
    const Place out_place = machine.locate_in(Memory::kUb, dst, kBlockBytes);
    require_apart(machine, out_place, count * kPairBytes, score_place, count * score_bytes);
    require_apart(machine, out_place, count * kPairBytes, index_place, count * 4);
    const Bytes score = machine.read(score_place, 0, count * score_bytes);
    const Bytes index = machine.read(index_place, 0, count * 4);
    const Bytes out = machine.write(out_place, 0, count * kPairBytes);
    std::memset(out.data, 0, count * kPairBytes);
    out.mark(count * kPairBytes, true);
    for (int64_t first = 0; first < count; first += kGroup) {
        std::array<std::pair<int64_t, int64_t>, kGroup> order;
        for (int64_t i = first; i < first + kGroup; ++i) {
            order[i - first] = {-int64_t{rank_of(score + i * score_bytes, score_bytes)}, i};
        }
        std::sort(order.begin(), order.end());
        for (int64_t i = 0; i < kGroup; ++i) {
            const Bytes pair = out + (first + i) * kPairBytes;
            pair.assign(score + order[i].second * score_bytes, score_bytes);
            (pair + 4).assign(index + order[i].second * 4, 4);
        }
        if (!(score + first * score_bytes).defined(kGroup * score_bytes)) {
            (out + first * kPairBytes).mark(kGroup * kPairBytes, false);
        }
    }
    charge_vector(machine, record, static_cast<double>(count) / machine.chip.sort_elements, count * kPairBytes);
}

void merge_sorted(const Call& call, const Merge& merge) {
    Machine& machine = Machine::current();
    Instruction& record = machine.issue(call, Pipe::kVector);
    const int64_t score_bytes = score_bytes_of(machine, merge.dst.type);
    require_range(call, "repeatTimes", merge.repeats, machine.chip.traits.allows_zero_repeats ? 0 : 1, 255);
    const int64_t total = std::accumulate(merge.lengths, merge.lengths + merge.list_count, int64_t{0});
    const Place out_place = machine.locate_in(Memory::kUb, merge.dst, kBlockBytes);
    std::vector<Place> places;
    for (int i = 0; i < merge.list_count; ++i) {
        require_range(call, "elementLengths", merge.lengths[i], 0, kMaxListLength);
        places.push_back(machine.locate_in(Memory::kUb, merge.lists[i], kPairBytes));
        const bool follows = merge.lengths[i] == merge.lengths[0] &&
                             places[i].offset == places[0].offset + i * merge.lengths[0] * kPairBytes;
        if (merge.repeats > 1 && (!follows || merge.list_count != 4 || merge.stop_when_exhausted)) {
            machine.fail("parameter", "repeats need four adjacent lists of one length, and no stop on exhaustion");
        }
    }
    std::vector<uint8_t> data(total * kPairBytes);
    std::vector<uint8_t> state(total * kPairBytes);
    const Bytes staged{data.data(), state.data()};
    int64_t pairs = 0;
    for (int64_t repeat = 0; repeat < merge.repeats; ++repeat) {
        const int64_t skipped = repeat * total * kPairBytes;
        std::vector<List> lists;
        lists.reserve(places.size());
        for (size_t i = 0; i < places.size(); ++i) {
            lists.push_back({machine.read(places[i], skipped, merge.lengths[i] * kPairBytes), merge.lengths[i], 0});
        }
        const int64_t bytes = merge_lists(lists, staged, score_bytes, merge.stop_when_exhausted) * kPairBytes;
        machine.core->merged_counts = {};
        for (size_t i = 0; i < places.size(); ++i) {
            require_apart(machine, out_place, skipped + bytes, places[i], skipped + merge.lengths[i] * kPairBytes);
            machine.core->merged_counts[i] = lists[i].taken;
        }
        machine.write(out_place, skipped, bytes).assign(staged, bytes);
        pairs += bytes / kPairBytes;
    }
    charge_vector(machine, record, static_cast<double>(pairs) / machine.chip.sort_elements, pairs * kPairBytes);
}

const uint16_t* merged_counts(const Call& call) {
    Machine& machine = Machine::current();
    machine.stall_scalar(call);
    return machine.core->merged_counts.data();
}

}  // namespace ascendsim
