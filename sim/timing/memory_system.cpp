#include "memory_system.h"

#include <algorithm>

namespace ascendsim {
namespace {

constexpr uint64_t kSectorBytes = 128;

}  // namespace

MemorySystem::MemorySystem(const Chip& chip, uint64_t address_space_bytes, Profile& profile)
    : hbm{profile, Profile::Shared::kHbm, chip.hbm_tb_per_s * 1e6 / chip.mhz},
      l2{profile, Profile::Shared::kL2, chip.l2_tb_per_s * 1e6 / chip.mhz},
      chip_(chip),
      capacity_(static_cast<uint64_t>(chip.l2_mib * chip.l2_usable_share * (1 << 20)) / kSectorBytes + 1),
      serials_(address_space_bytes / kSectorBytes + 1),
      dirty_(capacity_) {}

bool MemorySystem::touch_sector(uint64_t sector, const Transfer& transfer, Traffic& traffic) {
    uint64_t& serial = serials_[sector];
    const bool hit = serial != 0 && next_serial_ - serial <= capacity_;
    if (!hit) {
        if (transfer.bypass_l2) return false;
        serial = next_serial_++;
        if (dirty_[serial % capacity_] != 0) traffic.evicted += kSectorBytes;
        dirty_[serial % capacity_] = 0;
    }
    if (transfer.writes) dirty_[serial % capacity_] = 1;
    return hit || transfer.writes;
}

MemorySystem::Traffic MemorySystem::look_up(const Transfer& transfer) {
    const bool contiguous = transfer.step == transfer.row_bytes;
    const uint64_t rows = contiguous ? 1 : transfer.rows;
    const uint64_t bytes = uint64_t{transfer.row_bytes} * (contiguous ? transfer.rows : 1);
    const auto line = static_cast<uint64_t>(chip_.line_bytes);
    const double per_burst = (transfer.on_chip == Memory::kL1 ? chip_.l1_burst_bytes : chip_.ub_burst_bytes) +
                             (transfer.bypass_l2 ? chip_.uncached_burst_bytes : 0);
    Traffic traffic;
    traffic.bursts = static_cast<double>(rows);
    for (uint64_t row = 0; row < rows; ++row) {
        const uint64_t begin = transfer.address + row * transfer.step;
        const uint64_t end = begin + bytes;
        uint64_t missed = 0;
        for (uint64_t sector = begin / kSectorBytes; sector * kSectorBytes < end; ++sector) {
            if (!touch_sector(sector, transfer, traffic)) missed += kSectorBytes;
        }
        traffic.missed += static_cast<double>(std::min(missed, bytes));
        traffic.hit += static_cast<double>(bytes - std::min(missed, bytes));
        if (missed == 0) continue;
        traffic.wasted += per_burst + static_cast<double>(missed - std::min(missed, bytes));
        if (begin % kBlockBytes != 0 && rows > 1) traffic.wasted += static_cast<double>(line);
    }
    return traffic;
}

MemorySystem::Service MemorySystem::serve(const Instruction& instruction, double start) {
    const Transfer& transfer = instruction.transfer;
    const Traffic traffic = look_up(transfer);
    const bool to_l1 = transfer.on_chip != Memory::kUb;
    const double moved = traffic.hit + traffic.missed;
    double cycles = traffic.hit / (to_l1 ? chip_.l2_to_l1_rate : chip_.l2_to_ub_rate) +
                    traffic.missed / (to_l1 ? chip_.hbm_to_l1_rate : chip_.hbm_to_ub_rate);
    if (to_l1) cycles += traffic.bursts * chip_.l1_burst_cycles;
    double latency = traffic.missed > 0 ? chip_.hbm_latency : chip_.l2_latency;
    if (transfer.writes) {
        cycles = moved / (instruction.pipe == Pipe::kFixpipe ? chip_.fixpipe_to_gm_rate : chip_.ub_to_gm_rate);
        latency = chip_.write_latency;
    }
    const double hbm_bytes = traffic.missed + traffic.evicted;
    double hbm_cost = traffic.missed + traffic.wasted + traffic.evicted * chip_.write_back_cost;
    Reader* reader = nullptr;
    if (transfer.bypass_l2 && !transfer.writes) {
        reader = &uncached_readers_[transfer.address];
        if (reader->until > start && reader->core != instruction.core) {
            hbm_cost *= to_l1 ? chip_.l1_contention : chip_.ub_contention;
        }
    }
    const double alone = start + std::max({cycles, chip_.least_transfer_cycles, double{instruction.cycles}});
    const double done = std::max(
        {alone, hbm.serve(start, hbm_bytes, hbm_cost - hbm_bytes), l2.serve(start, transfer.bypass_l2 ? 0 : moved)});
    if (reader != nullptr) *reader = {instruction.core, done + latency};
    // Time spent queueing for a shared channel also covers the trip.
    return {done, std::max(0.0, alone + latency - done)};
}

}  // namespace ascendsim
