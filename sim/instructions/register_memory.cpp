// Moves between UB and the 950's vector registers.
#include "vector_function.h"

namespace ascendsim {
namespace {

constexpr size_t kRememberedTensors = 32;

Place place_in_ub(Machine& machine, int64_t address, int64_t alignment) {
    return machine.locate({Memory::kUb, false, DType::kUint8, address, INT64_MAX, nullptr}, alignment);
}

// Calls visit(block, a bit for each byte).
template <typename Visit>
void for_each_block(int64_t begin, int64_t end, const Visit& visit) {
    for (int64_t at = begin; at < end; at = round_up(at + 1, kBlockBytes)) {
        const int64_t count = std::min(end, round_up(at + 1, kBlockBytes)) - at;
        visit(at / kBlockBytes, ~0U >> (kBlockBytes - count) << (at % kBlockBytes));
    }
}

Bytes read(Machine& machine, const Place& place, int64_t offset, int64_t count) {
    const Bytes bytes = machine.read(place, offset, count);
    const auto& stores = machine.core->function.stores;
    if (stores.empty() || !machine.options.check_races) return bytes;
    for_each_block(place.offset + offset, place.offset + offset + count, [&](int64_t block, uint32_t touched) {
        const auto found = stores.find(block);
        if (found == stores.end() || (found->second.bytes & touched) == 0) return;
        machine.report("race",
                       text("no LocalMemBar orders these accesses to UB, at bytes ", block * kBlockBytes, "..",
                            (block + 1) * kBlockBytes, "\n  write by ", machine.describe(found->second.by),
                            "\n  read by ", machine.describe(machine.running)),
                       {found->second.by, machine.running});
    });
    return bytes;
}

Bytes write(Machine& machine, const Place& place, int64_t offset, int64_t count) {
    const Bytes bytes = machine.write(place, offset, count);
    for_each_block(place.offset + offset, place.offset + offset + count, [&](int64_t block, uint32_t touched) {
        Touch& store = machine.core->function.stores[block];
        store = {machine.running, store.bytes | touched};
    });
    return bytes;
}

// A load always takes whole registers, and masks drop the rest later. So what lies past the tensor is undefined.
void read_within_tensor(Machine& machine, const Place& place, const Bytes& into, int64_t count) {
    int64_t end = -1;
    for (const auto& [first, last] : machine.core->function.tensors) {
        if (first <= place.offset && place.offset < last) end = std::max(end, last);
    }
    const int64_t inside = end < 0 ? count : std::min(count, end - place.offset);
    into.assign(read(machine, place, 0, inside), inside);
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
                    machine.fail("uninitialised", text("index ", lane, " depends on memory that was never written"));
                }
                index = 0;
                std::memcpy(&index, given.data, access.index_bytes);
            }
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
                   Distribution distribution, bool is_aligned) {
    const int64_t count = bytes_in_ub(distribution);
    Machine& machine = step(call, {count > kRepeatBytes ? 2.0 : 1.0});
    check_distribution(machine, distribution, second != nullptr);
    const int64_t element = distribution.element;
    const Place place = place_in_ub(machine, address, is_aligned ? std::min(count, kBlockBytes) : element);
    if (distribution.kind == Distribution::kPlain) return read_within_tensor(machine, place, bytes_in(dst), count);
    uint8_t staged[2][2 * kRepeatBytes];
    const Bytes from{staged[0], staged[1]};
    read_within_tensor(machine, place, from, count);
    Lanes256 result;
    for (int64_t lane = 0; lane < kRepeatBytes / element; ++lane) {
        const int64_t source = source_of(distribution, lane);
        if (source >= 0) (result.bytes() + lane * element).assign(from + source * element, element);
        if (second != nullptr) (bytes_in(*second) + lane * element).assign(from + (source + 1) * element, element);
    }
    result.write_to(dst);
}

void register_store(const Call& call, int64_t address, const VectorRegister& src, const VectorRegister* second,
                    const VectorRegister& mask, Distribution distribution) {
    const int64_t count = bytes_in_ub(distribution);
    Machine& machine = step(call, {0, count > kRepeatBytes ? 2.0 : 1.0});
    check_distribution(machine, distribution, second != nullptr);
    const int64_t element = distribution.element;
    const Place place = place_in_ub(machine, address, std::min(count, kBlockBytes));
    const bool obeys_mask = distribution.kind != Distribution::kOne && second == nullptr;
    const int64_t lane_bytes = element * distribution.ratio;
    const auto is_written = [&](int64_t lane) { return !obeys_mask || is_on(&mask, lane * lane_bytes); };
    for (int64_t begin = 0, end = 0; begin < count / element; begin = end + 1) {
        for (end = begin; end < count / element && is_written(end);) ++end;
        if (end == begin) continue;
        const Bytes to = write(machine, place, begin * element, (end - begin) * element);
        for (int64_t lane = begin; lane < end; ++lane) {
            const Bytes from = second == nullptr ? bytes_in(src) + lane * lane_bytes
                                                 : bytes_in(lane % 2 == 0 ? src : *second) + lane / 2 * element;
            const Bytes target = to + (lane - begin) * element;
            obeys_mask && !is_known(&mask, lane * lane_bytes) ? target.poison(element) : target.assign(from, element);
        }
    }
}

void store_unaligned(const Call& call, int64_t address, const VectorRegister& src, int64_t bytes, StoreTail& tail) {
    Machine& machine = step(call, {0, 1});
    require_range(call, "the bytes to store", bytes, 0, kRepeatBytes);
    if (tail.count > 0 && tail.address + tail.count != address) {
        machine.fail("parameter",
                     "this does not go on where the last store ended, and no StoreUnAlignPost came between");
    }
    uint8_t staged[2][kRepeatBytes + kBlockBytes];
    const Bytes pending{staged[0], staged[1]};
    pending.assign(bytes_in(tail.bytes), tail.count);
    (pending + tail.count).assign(bytes_in(src), bytes);
    const int64_t begin = address - tail.count;
    const int64_t whole = std::max<int64_t>((address + bytes) / kBlockBytes * kBlockBytes - begin, 0);
    if (whole > 0) write(machine, place_in_ub(machine, begin, 1), 0, whole).assign(pending, whole);
    tail.count += bytes - whole;
    tail.address = begin + whole;
    bytes_in(tail.bytes).assign(pending + whole, tail.count);
}

void store_squeezed(const Call& call, int64_t address, const VectorRegister& src, StoreTail& tail) {
    const int64_t bytes = std::exchange(Machine::current().core->function.squeezed_bytes, 0);
    const auto total = static_cast<int64_t>(read_register(call, Register::kSqueezedBytes));
    store_unaligned(call, address + total - bytes, src, bytes, tail);
}

void store_tail(const Call& call, StoreTail& tail) {
    Machine& machine = step(call, {0, 1});
    const int64_t count = std::exchange(tail.count, 0);
    if (count > 0) write(machine, place_in_ub(machine, tail.address, 1), 0, count).assign(bytes_in(tail.bytes), count);
}

void load_mask(const Call& call, VectorRegister& mask, int64_t address, int shift) {
    Machine& machine = step(call, {1});
    const int64_t count = shift < 0 ? 2 * kBlockBytes : kBlockBytes >> shift;
    Lanes256 bits;
    read_within_tensor(machine, place_in_ub(machine, address, std::min(count, kBlockBytes)), bits.bytes(), count);
    for (int64_t i = 0; i < kRepeatBytes; ++i) {
        const int64_t bit = shift < 0 ? 2 * i : i >> shift;
        mask.data[i] = bits.data[bit / 8] >> (bit % 8) & 1U;
        mask.state[i] = bits.state[bit / 8];
    }
}

void register_gather(const Call& call, VectorRegister& dst, const ScatteredAccess& access) {
    Machine& machine = step(call, {2});
    const Place place = place_in_ub(machine, access.address, kBlockBytes);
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
        (result.bytes() + byte).assign(read(machine, place, offset, count), count);
    });
    result.write_to(dst);
}

void register_scatter(const Call& call, const VectorRegister& src, const ScatteredAccess& access) {
    Machine& machine = step(call, {0, 2});
    const Place place = place_in_ub(machine, access.address, kBlockBytes);
    // Whole blocks have no indices, and their mask goes by elements of that size.
    const int64_t masked_bytes = access.indices == nullptr ? access.index_bytes : access.element;
    for_each_scattered(machine, access, masked_bytes, [&](int64_t offset, int64_t byte, int64_t count) {
        write(machine, place, offset, count).assign(bytes_in(src) + byte, count);
    });
}

}  // namespace ascendsim
