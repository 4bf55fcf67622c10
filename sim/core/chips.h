// The chips that can be simulated, and every figure that the model uses.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "ascendsim/capabilities.h"
#include "ascendsim/isa.h"

namespace ascendsim {

struct Chip {
    std::string name;
    std::string family;
    Capabilities traits;

    // The table in chips.cpp gives each figure's value, origin and meaning.
    double cube_cores, mhz, l2_mib;
    double ub_kib, l1_kib, l0a_kib, l0b_kib, l0c_kib, bias_kib, scales_kib;
    double hbm_tb_per_s, l2_tb_per_s, l2_usable_share;
    double l2_to_ub_rate, l2_to_l1_rate, hbm_to_ub_rate, hbm_to_l1_rate, ub_to_gm_rate, fixpipe_to_gm_rate;
    double least_transfer_cycles, l2_latency, hbm_latency, write_latency;
    double line_bytes, ub_burst_bytes, l1_burst_bytes, l1_burst_cycles, write_back_cost;
    double uncached_burst_bytes, ub_contention, l1_contention;
    double l0a_rate, l0b_rate, mte1_start, on_chip_rate, fixpipe_elements, fixpipe_start;
    double mmad_start, fp32_k_per_cycle, hf32_k_per_cycle;
    double vector_start, vector_drain, ub_bank_groups, mul_add_cycles, exp_elements, compact_cycles, gather_elements,
        reduce_cycles, sort_elements;
    double block_cycles, fetch_cycles, issue_cycles, queue_depth, scalar_access_cycles, flag_cycles, cross_core_cycles;
    double launch_us, dispatch_us;

    int64_t bytes_of(Memory memory) const;
};

enum class Origin : uint8_t { kSourced, kFitted, kAssumed };

struct Figure {
    struct Value {
        double number;
        Origin origin;
    };
    const char* name;
    double Chip::* member;
    Value on_910b;
    Value on_950;
    const char* meaning;
};

const std::vector<Figure>& figure_table();

// `soc` is a family or a chip, in any letter case. Throws std::invalid_argument.
Chip find_chip(const std::string& soc, const std::map<std::string, double>& overrides);

}  // namespace ascendsim
