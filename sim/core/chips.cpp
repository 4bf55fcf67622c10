#include "chips.h"

#include <strings.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "text.h"

namespace ascendsim {
namespace {

struct Model {
    const char* name;
    const char* family;
    int cube_cores;
    int mhz;
    int l2_mib;
};

// From the vendor's platform files. The first chip of a family stands for it.
constexpr Model kModels[] = {
    {"Ascend910B3", "ascend910b", 20, 1800, 192},      {"Ascend910B1", "ascend910b", 24, 1850, 192},
    {"Ascend910B2", "ascend910b", 24, 1800, 192},      {"Ascend910B4", "ascend910b", 20, 1500, 96},
    {"Ascend910B4-1", "ascend910b", 20, 1500, 168},    {"Ascend910_9391", "ascend910_93", 24, 1850, 192},
    {"Ascend910_9392", "ascend910_93", 24, 1850, 192}, {"Ascend910_9381", "ascend910_93", 24, 1800, 192},
    {"Ascend910_9382", "ascend910_93", 24, 1800, 192}, {"Ascend910_9372", "ascend910_93", 20, 1800, 192},
    {"Ascend910_9362", "ascend910_93", 20, 1500, 168}, {"Ascend950PR_9589", "ascend950", 32, 1650, 128},
    {"Ascend950PR_9579", "ascend950", 28, 1650, 128},  {"Ascend950PR_9599", "ascend950", 36, 1800, 128},
};

// Sourced: published, or arithmetic on published data. Fitted: chosen to match others' measurements of real cards.
// Assumed: no figure is known.
constexpr Figure::Value sourced(double number) { return {number, Origin::kSourced}; }
constexpr Figure::Value fitted(double number) { return {number, Origin::kFitted}; }
constexpr Figure::Value assumed(double number) { return {number, Origin::kAssumed}; }

void override_figure(Chip& chip, const std::string& name, double value) {
    const auto& table = figure_table();
    const auto figure = std::find_if(table.begin(), table.end(), [&](const Figure& row) { return name == row.name; });
    if (figure == table.end()) {
        std::string known;
        for (const Figure& row : table) known += text(known.empty() ? "" : ", ", row.name);
        throw std::invalid_argument(text("figures has the unknown name '", name, "'; allowed: ", known));
    }
    const bool is_count = name == "cube_cores" || name == "queue_depth" || name == "ub_bank_groups" ||
                          name == "line_bytes" || name.find("_kib") != std::string::npos;
    const double most = name == "cube_cores" || name == "ub_bank_groups" ? 64 : 1e5;
    if (!(value > 0 && value <= most) || (is_count && value != std::floor(value))) {
        throw std::invalid_argument(text("figure ", name, " is ", value, "; allowed: a positive ",
                                         is_count ? "whole " : "", "number up to ", most));
    }
    chip.*figure->member = value;
}

}  // namespace

const std::vector<Figure>& figure_table() {
#define FIGURE(name) #name, &Chip::name
    // clang-format off
    static const std::vector<Figure> table = {
        {FIGURE(cube_cores),            sourced(0),     sourced(0),     "cube cores, each with two vector cores"},
        {FIGURE(mhz),                   sourced(0),     sourced(0),     "clock"},
        {FIGURE(l2_mib),                sourced(0),     sourced(0),     "L2 size"},
        {FIGURE(ub_kib),                sourced(192),   sourced(248),   "UB size"},
        {FIGURE(l1_kib),                sourced(512),   sourced(512),   "L1 size"},
        {FIGURE(l0a_kib),               sourced(64),    sourced(64),    "L0A size"},
        {FIGURE(l0b_kib),               sourced(64),    sourced(64),    "L0B size"},
        {FIGURE(l0c_kib),               sourced(128),   sourced(256),   "L0C size"},
        {FIGURE(bias_kib),              sourced(1),     sourced(4),     "bias table size"},
        {FIGURE(scales_kib),            sourced(2),     sourced(4),     "size of Fixpipe's buffer of scales"},
        {FIGURE(hbm_tb_per_s),          sourced(1.49),  sourced(1.63),  "HBM bandwidth, shared"},
        {FIGURE(l2_tb_per_s),           sourced(6.0),   sourced(5.4),   "L2 bandwidth, shared"},
        {FIGURE(l2_usable_share),       assumed(0.75),  assumed(0.75),   "share of L2 that holds data"},
        {FIGURE(l2_to_ub_rate),         sourced(68),    sourced(51),    "bytes a cycle, one core, L2 hit to UB"},
        {FIGURE(l2_to_l1_rate),         sourced(114),   sourced(83),    "bytes a cycle, one core, L2 hit to L1"},
        {FIGURE(hbm_to_ub_rate),        sourced(59),    assumed(51),    "bytes a cycle, one core, HBM to UB"},
        {FIGURE(hbm_to_l1_rate),        sourced(78),    assumed(78),    "bytes a cycle, one core, HBM to L1"},
        {FIGURE(ub_to_gm_rate),         sourced(64),    sourced(128),   "bytes a cycle, one core, MTE3 to GM"},
        {FIGURE(fixpipe_to_gm_rate),    assumed(76),    assumed(85),    "bytes a cycle, one core, Fixpipe to GM"},
        {FIGURE(least_transfer_cycles), sourced(21),    sourced(39),    "least cycles of a GM transfer"},
        {FIGURE(l2_latency),            assumed(200),   assumed(200),   "cycles until a read that hits L2 lands"},
        {FIGURE(hbm_latency),           fitted(400),    fitted(500),    "cycles until a read that misses L2 lands"},
        {FIGURE(write_latency),         assumed(170),   assumed(170),   "cycles until a GM write lands"},
        {FIGURE(line_bytes),            sourced(512),   sourced(128),   "misaligned rows move whole lines of this size"},
        {FIGURE(ub_burst_bytes),        fitted(11),     assumed(11),    "HBM bytes lost on each separate row to UB"},
        {FIGURE(l1_burst_bytes),        fitted(51),     assumed(11),    "HBM bytes lost on each separate row to L1"},
        {FIGURE(l1_burst_cycles),       fitted(1.5),    fitted(0),      "cycles that each separate row to L1 adds"},
        {FIGURE(write_back_cost),       fitted(1.45),   fitted(1.45),   "HBM time of a byte that L2 writes back, in bytes read"},
        {FIGURE(uncached_burst_bytes),  fitted(70),     assumed(70),    "further loss on each row that bypasses L2"},
        {FIGURE(ub_contention),         sourced(1.64),  sourced(1.02),  "slowdown when cores read one address, to UB"},
        {FIGURE(l1_contention),         sourced(1.26),  sourced(1.97),  "slowdown when cores read one address, to L1"},
        {FIGURE(l0a_rate),              sourced(256),   sourced(256),   "bytes a cycle, L1 to L0A"},
        {FIGURE(l0b_rate),              sourced(128),   sourced(256),   "bytes a cycle, L1 to L0B"},
        {FIGURE(mte1_start),            fitted(22),     fitted(39),     "start-up cycles of a load to L0"},
        {FIGURE(on_chip_rate),          assumed(256),   assumed(256),   "bytes a cycle, other copies on chip"},
        {FIGURE(fixpipe_elements),      sourced(64),    sourced(64),    "elements a cycle through Fixpipe"},
        {FIGURE(fixpipe_start),         assumed(20),    assumed(20),    "start-up cycles of a Fixpipe that stays on chip"},
        {FIGURE(mmad_start),            sourced(10),    sourced(10),    "start-up cycles of an Mmad"},
        {FIGURE(fp32_k_per_cycle),      sourced(4),     sourced(1),     "depth of an fp32 Mmad step"},
        {FIGURE(hf32_k_per_cycle),      sourced(8),     sourced(8),     "the same in HF32 mode"},
        {FIGURE(vector_start),          sourced(13),    fitted(22),     "start-up cycles of a vector instruction"},
        {FIGURE(vector_drain),          fitted(9),      assumed(9),     "further cycles until its result can be used"},
        {FIGURE(ub_bank_groups),        sourced(16),    sourced(8),     "UB bank groups, each read once a cycle"},
        {FIGURE(mul_add_cycles),        sourced(2),     sourced(1),     "cycles a repeat of MulAddDst"},
        {FIGURE(exp_elements),          sourced(32),    sourced(16),    "elements a cycle of Exp, Ln, Sqrt and Div"},
        {FIGURE(compact_cycles),        sourced(2),     sourced(5),     "cycles a repeat of GatherMask"},
        {FIGURE(gather_elements),       sourced(5),     sourced(16),    "elements a cycle of Gather"},
        {FIGURE(reduce_cycles),         sourced(7),     sourced(1),     "cycles a repeat of a reduction; fp32 blocks take 1"},
        {FIGURE(sort_elements),         sourced(2),     assumed(2),     "elements a cycle of Sort32 and MrgSort"},
        {FIGURE(block_cycles),          fitted(1),      assumed(1),     "scalar cycles of a basic block of the kernel's code"},
        {FIGURE(fetch_cycles),          fitted(35),     assumed(35),    "further cycles when a core first runs that block"},
        {FIGURE(issue_cycles),          fitted(1),      assumed(1),     "scalar cycles to issue an instruction"},
        {FIGURE(queue_depth),           assumed(32),    assumed(32),    "instructions that a pipe can hold waiting"},
        {FIGURE(scalar_access_cycles),  fitted(8),      assumed(8),     "cycles of a GetValue or SetValue"},
        {FIGURE(flag_cycles),           assumed(10),    assumed(10),    "cycles until another pipe sees a flag"},
        {FIGURE(cross_core_cycles),     assumed(400),   assumed(400),   "cycles until another core sees a flag"},
        {FIGURE(launch_us),             sourced(1.2),   sourced(0.85),  "launch cost"},
        {FIGURE(dispatch_us),           fitted(0.1),    fitted(0.01),   "further launch cost for each further core"},
    };
    // clang-format on
#undef FIGURE
    return table;
}

Chip find_chip(const std::string& soc, const std::map<std::string, double>& overrides) {
    // npu-smi prints names without the brand.
    const std::string full = soc[0] == '9' ? "Ascend" + soc : soc;
    const auto* model = std::find_if(std::begin(kModels), std::end(kModels), [&](const Model& candidate) {
        return strcasecmp(full.c_str(), candidate.name) == 0 || strcasecmp(full.c_str(), candidate.family) == 0;
    });
    if (model == std::end(kModels)) {
        std::string known = "ascend910b, ascend910_93, ascend950";
        for (const Model& candidate : kModels) known += text(", ", candidate.name);
        throw std::invalid_argument(text("soc is '", soc, "'; allowed: ", known));
    }
    Chip chip{};
    chip.name = model->name;
    chip.family = model->family;
    chip.traits = {chip.family == "ascend950" ? 3510 : 2201};
    for (const Figure& row : figure_table()) chip.*row.member = chip.traits.pick(row.on_910b, row.on_950).number;
    chip.cube_cores = model->cube_cores;
    chip.mhz = model->mhz;
    chip.l2_mib = model->l2_mib;
    for (const auto& [name, value] : overrides) override_figure(chip, name, value);
    return chip;
}

int64_t Chip::bytes_of(Memory memory) const {
    const double kib[] = {ub_kib,     l1_kib,       l0a_kib,      l0b_kib,     l0c_kib, bias_kib,
                          scales_kib, l0a_kib / 16, l0b_kib / 16, l0b_kib / 4, 0,       0};
    return static_cast<int64_t>(kib[static_cast<int>(memory)]) * 1024;
}

}  // namespace ascendsim
