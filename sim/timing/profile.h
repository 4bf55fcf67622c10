// Where a launch's time went: totals for each source line, and a timeline of bounded size. Times are in cycles.
#pragma once

#include <string>
#include <vector>

#include "../core/instruction.h"
#include "ascendsim/launch.h"

namespace ascendsim {

class Profile {
public:
    enum class Shared : uint8_t { kL2 = kPipeCount, kHbm };

    Profile(const std::vector<std::string>& cores, bool every_instruction);

    void add_work(const Instruction& instruction);
    void add_code(const Instruction& next, double start, double cycles);
    void add_traffic(Shared memory, double start, double cycles, double bytes);
    void add_stall(size_t core, Pipe pipe, uint16_t label, int cause, double cycles);

    void write(LaunchReport& report, double mhz);

private:
    static constexpr int kCauses = Stall::kFetch + 1;
    static constexpr int kTracksPerCore = kPipeCount + 2;

    struct Totals {
        double cycles = 0;
        double bytes = 0;
        int64_t instructions = 0;
        std::array<double, kCauses> stalls{};
    };
    // A slice that later ones may join. It takes the label of the longest.
    struct Last {
        size_t index = SIZE_MAX;
        double longest = 0;
    };

    Totals& totals(size_t core, Pipe pipe, uint16_t label);
    void add_slice(const Slice& slice);
    void place(Slice slice);

    std::vector<bool> is_cube_;
    bool every_instruction_;
    std::vector<Totals> totals_;  // [label][kind of core][pipe]
    std::vector<Slice> slices_;
    size_t kept_ = 0;         // All of them, except while they are merged in place.
    std::vector<Last> last_;  // Of each track.
    double grain_ = 0;        // Slices that start within this of a track's last are merged into it.
};

}  // namespace ascendsim
