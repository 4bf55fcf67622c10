// Moves between UB and the 950's vector registers.
#include "vector_function.h"

namespace ascendsim {
namespace {

constexpr size_t kRememberedTensors = 32;
// A gather takes two cycles, in which UB serves no other load.
constexpr double kGatherVectors = 4;

Place place_in_ub(Machine& machine, int64_t address, int64_t alignment) {
    return machine.locate({Memory::kUb, false, DType::kUint8, address, INT64_MAX, nullptr}, alignment);
}

// A load always takes whole registers, and masks drop the rest later. So what lies past the tensor is undefined.
void read_within_tensor(const VectorRegister& held, Machine& machine, const Place& place, const Bytes& into,
                        int64_t count) {
    int64_t end = -1;
    for (const auto& [first, last] : machine.core->function.tensors) {
        if (first <= place.offset && place.offset < last) end = std::max(end, last);
    }
    const int64_t inside = end < 0 ? count : std::min(count, end - place.offset);
    into.assign(load_into(held, machine, place, 0, inside), inside);
    (into + inside).poison(count - inside);
}

int64_t bytes_in_ub(const Distribution& distribution) {
    switch (distribution.kind) {
        case Distribution::kOne:
            return distribution.element;
        case Distribution::kTwice:
        case Distribution::kWidened:
            return kRepeatBytes / distribution.ratio;
        case Distribution::kEveryOther:
        case Distribution::kAlternating:
            return 2 * kRepeatBytes;
        case Distribution::kBlock:
            return kBlockBytes;
        case Distribution::kToBlocks:
            return kBlocksPerRepeat * distribution.element;
        default:
            return kRepeatBytes;
    }
}

// The element in UB that a lane of that size takes, or -1 for zeros.
int64_t source_of(const Distribution& distribution, int64_t lane) {
    const int64_t per_block = kBlockBytes / distribution.element;
    switch (distribution.kind) {
        case Distribution::kOne:
            return 0;
        case Distribution::kTwice:
            return lane / 2;
        case Distribution::kWidened:
            return lane % distribution.ratio == 0 ? lane / distribution.ratio : -1;
        case Distribution::kBlock:
            return lane % per_block;
        case Distribution::kToBlocks:
            return lane / per_block;
        default:
            return 2 * lane;
    }
}

void check_distribution(const Machine& machine, const Distribution& distribution, bool has_two) {
    if (has_two != (distribution.kind == Distribution::kAlternating)) {
        machine.fail("parameter", "the distribution does not fit the number of registers");
    }
}

// The reference asks for a whole block, but a kernel of the vendor's gathers from any element, so it can be waived.
Place base_of(Machine& machine, const ScatteredAccess& access) {
    const Place place = place_in_ub(machine, access.address, access.element);
    if (access.address % kBlockBytes != 0)
        machine.report("parameter", text("baseAddr is ", access.address, "; allowed: a multiple of ", kBlockBytes));
    return place;
}

// Calls move(offset in UB, byte in the register, bytes) for each element that the mask has on.
template <typename Move>
void for_each_scattered(Machine& machine, const ScatteredAccess& access, int64_t masked_bytes, const Move& move) {
    for (int64_t lane = 0; lane < kRepeatBytes / access.lane_bytes; ++lane) {
        for (int64_t at = 0; at < access.element; at += masked_bytes) {
            const int64_t byte = lane * access.lane_bytes + at;
            if (!is_on(access.mask, byte)) continue;
            auto index = static_cast<uint64_t>(lane);
            if (access.indices != nullptr) {
                const Bytes given = bytes_in(*access.indices) + lane * access.index_bytes;
                if (!given.defined(access.index_bytes) || !is_known(access.mask, byte)) {
                    if (machine.options.check_uninitialised)
                        machine.report("uninitialised",
                                       text("index ", lane, " depends on memory that was never written"));
                    continue;
                }
                index = 0;
                std::memcpy(&index, given.data, access.index_bytes);
            }
            if (index * access.unit % access.element != 0)
                machine.fail("misaligned",
                             text("index ", lane, " is ", index, "; allowed: a multiple of ", access.element));
            move(static_cast<int64_t>(index * access.unit) + at, byte, masked_bytes);
        }
    }
}

}  // namespace

void note_address_taken(const Address& tensor) {
    auto& tensors = Machine::current().core->function.tensors;
    const std::pair<int64_t, int64_t> range{tensor.offset, tensor.end};
    if (tensor.memory != Memory::kUb || std::find(tensors.begin(), tensors.end(), range) != tensors.end()) return;
    if (tensors.size() == kRememberedTensors) tensors.pop_front();
    tensors.push_back(range);
}

void register_load(const Call& call, VectorRegister& dst, VectorRegister* second, int64_t address,
                   Distribution distribution) {
    const int64_t count = bytes_in_ub(distribution);
    Machine& machine = step(call, {count > kRepeatBytes ? 2.0 : 1.0});
    check_distribution(machine, distribution, second != nullptr);
    const int64_t element = distribution.element;
    const Place place = place_in_ub(machine, address, std::min(count, kBlockBytes));
    if (distribution.kind == Distribution::kPlain)
        return read_within_tensor(dst, machine, place, result_in(dst), count);
    uint8_t staged[2][2 * kRepeatBytes];
    const Bytes from{staged[0], staged[1]};
    read_within_tensor(dst, machine, place, from, count);
    Lanes256 result;
    Lanes256 odd;
    for (int64_t lane = 0; lane < kRepeatBytes / element; ++lane) {
        const int64_t source = source_of(distribution, lane);
        if (source >= 0) (result.bytes() + lane * element).assign(from + source * element, element);
        if (second != nullptr) (odd.bytes() + lane * element).assign(from + (source + 1) * element, element);
    }
    result.write_to(dst);
    if (second != nullptr) odd.write_to(*second);
}

void load_head(const Call& call, LoadHead& head) {
    step(call, {1});
    head.is_filled = true;
}

void load_unaligned(const Call& call, VectorRegister& dst, int64_t address, int64_t element, const LoadHead& head) {
    Machine& machine = step(call, {1});
    if (!head.is_filled && address % kBlockBytes != 0)
        machine.report("parameter", "no LoadUnAlignPre has filled the register that holds this load's first bytes");
    read_within_tensor(dst, machine, place_in_ub(machine, address, element), result_in(dst), kRepeatBytes);
}

void register_store(const Call& call, int64_t address, const VectorRegister& src, const VectorRegister* second,
                    const VectorRegister& mask, Distribution distribution) {
    const int64_t count = bytes_in_ub(distribution);
    Machine& machine = step(call, {0, count > kRepeatBytes ? 2.0 : 1.0}, {&src, second, &mask});
    check_distribution(machine, distribution, second != nullptr);
    const int64_t element = distribution.element;
    const Place place = place_in_ub(machine, address, std::min(count, kBlockBytes));
    const bool obeys_mask = distribution.kind != Distribution::kOne && second == nullptr;
    const int64_t lane_bytes = element * distribution.ratio;
    const auto is_written = [&](int64_t lane) { return !obeys_mask || is_on(&mask, lane * lane_bytes); };
    for (int64_t begin = 0, end = 0; begin < count / element; begin = end + 1) {
        for (end = begin; end < count / element && is_written(end);) ++end;
        if (end == begin) continue;
        const Bytes to = store_from(src, machine, place, begin * element, (end - begin) * element);
        for (int64_t lane = begin; lane < end; ++lane) {
            const Bytes from = second == nullptr ? bytes_in(src) + lane * lane_bytes
                                                 : bytes_in(lane % 2 == 0 ? src : *second) + lane / 2 * element;
            const Bytes target = to + (lane - begin) * element;
            obeys_mask && !is_known(&mask, lane * lane_bytes) ? target.poison(element) : target.assign(from, element);
        }
    }
}

void store_unaligned(const Call& call, int64_t address, const VectorRegister& src, int64_t bytes, StoreTail& tail) {
    Machine& machine = step(call, {0, 1}, {&src, &tail.bytes});
    require_range(call, "the bytes to store", bytes, 0, kRepeatBytes);
    if (tail.count > 0 && tail.address + tail.count != address) {
        machine.fail("parameter",
                     "this does not go on where the last store ended, and no StoreUnAlignPost came between");
    }
    uint8_t staged[2][kRepeatBytes + kBlockBytes];
    const Bytes pending{staged[0], staged[1]};
    pending.assign(bytes_in(tail.bytes), kBlockBytes);
    (pending + tail.count).assign(bytes_in(src), bytes);
    const int64_t begin = address - tail.count;
    const int64_t whole = std::max<int64_t>((address + bytes) / kBlockBytes * kBlockBytes - begin, 0);
    if (whole > 0) store_from(src, machine, place_in_ub(machine, begin, 1), 0, whole).assign(pending, whole);
    tail.count += bytes - whole;
    tail.address = begin + whole;
    result_in(tail.bytes).assign(pending + whole, tail.count);
}

void store_squeezed(const Call& call, int64_t address, const VectorRegister& src, StoreTail& tail) {
    const int64_t bytes = std::exchange(Machine::current().core->function.squeezed_bytes, -1);
    if (bytes < 0) reject(call, "without a count, each store must follow a Squeeze with STORE_REG of its own");
    const auto total = static_cast<int64_t>(read_register(call, Register::kSqueezedBytes));
    store_unaligned(call, address + total - bytes, src, bytes, tail);
}

void store_tail(const Call& call, StoreTail& tail) {
    Machine& machine = step(call, {0, 1}, {&tail.bytes});
    const int64_t count = std::exchange(tail.count, 0);
    if (count == 0) return;
    store_from(tail.bytes, machine, place_in_ub(machine, tail.address, 1), 0, count)
        .assign(bytes_in(tail.bytes), count);
}

void load_mask(const Call& call, VectorRegister& mask, int64_t address, int shift) {
    Machine& machine = step(call, {1});
    const int64_t count = shift < 0 ? 2 * kBlockBytes : kBlockBytes >> shift;
    Lanes256 bits;
    read_within_tensor(mask, machine, place_in_ub(machine, address, std::min(count, kBlockBytes)), bits.bytes(), count);
    spread_bits(mask, bits.bytes(), [&](int64_t i) { return shift < 0 ? 2 * i : i >> shift; });
}

void store_mask(const Call& call, int64_t address, const VectorRegister& mask, int64_t every) {
    VectorRegister bits;
    mask_to_bits(call, bits, mask, every);
    Machine& machine = step(call, {0, 1}, {&mask});
    const int64_t count = kBlockBytes / every;
    store_from(mask, machine, place_in_ub(machine, address, count), 0, count).assign(bytes_in(bits), count);
}

void register_gather(const Call& call, VectorRegister& dst, const ScatteredAccess& access) {
    Machine& machine = step(call, {kGatherVectors});
    const Place place = base_of(machine, access);
    Lanes256 result;
    ScatteredAccess whole_blocks = access;
    VectorRegister any_in_block;
    if (access.element == kBlockBytes) {
        for (int64_t at = 0; at < kRepeatBytes; at += kBlockBytes) {
            any_in_block.data[at] = *std::max_element(access.mask->data + at, access.mask->data + at + kBlockBytes);
            any_in_block.state[at] = kDefined;
        }
        whole_blocks.mask = &any_in_block;
    }
    for_each_scattered(machine, whole_blocks, access.element, [&](int64_t offset, int64_t byte, int64_t count) {
        (result.bytes() + byte).assign(load_into(dst, machine, place, offset, count), count);
    });
    result.write_to(dst);
}

void register_scatter(const Call& call, const VectorRegister& src, const ScatteredAccess& access) {
    Machine& machine = step(call, {0, 2}, {&src, access.indices, access.mask});
    const Place place = base_of(machine, access);
    // Whole blocks have no indices, and their mask goes by elements of that size.
    const int64_t masked_bytes = access.indices == nullptr ? access.index_bytes : access.element;
    std::vector<int64_t> offsets;
    for_each_scattered(machine, access, masked_bytes, [&](int64_t offset, int64_t byte, int64_t count) {
        store_from(src, machine, place, offset, count).assign(bytes_in(src) + byte, count);
        if (access.indices != nullptr) offsets.push_back(offset);
    });
    std::sort(offsets.begin(), offsets.end());
    const auto repeated = std::adjacent_find(offsets.begin(), offsets.end());
    if (repeated != offsets.end())
        machine.report("parameter", text("two lanes have the index ", *repeated / access.unit, ", and either may win"));
}

}  // namespace ascendsim
