// Cuts a step's keys or values into the right operands of a product, and loads them into L1 ahead of their use.
#pragma once

#include "../cube_tiles.h"
#include "rounds.h"

namespace aa::flash {

// Some keys of a step, from one of their columns on.
struct Chunk {
    const Lane& lane;
    int64_t round;
    int32_t first;
    int32_t count;
    int32_t column;
};

// The right operand of one Mmad.
struct Patch {
    int32_t first;
    int32_t count;
    int32_t column;
    int32_t columns;
    int32_t member;

    __aicore__ inline int32_t rows() const { return round_up(count, kFractalSide); }
};

// The patches of one product. Those that add up follow each other. A tile has a patch for each member of the team.
struct Patches {
    const Lane* team = nullptr;  // Null if there is no product.
    int64_t round = 0;
    bool of_values = false;
    int32_t width = 0;
    int32_t members = 1;
    int32_t chunk = 1;
    int32_t panel = 1;

    __aicore__ inline int32_t chunks() const { return ceil_div(team->key_count(), chunk); }
    __aicore__ inline int32_t panels() const { return ceil_div(width, panel); }
    __aicore__ inline int32_t tiles() const { return team == nullptr ? 0 : chunks() * panels(); }
    __aicore__ inline int32_t size() const { return tiles() * members; }
    __aicore__ inline Patch at(int32_t index) const {
        const int32_t tile = index / members;
        const int32_t first = (of_values ? tile % chunks() : tile / panels()) * chunk;
        const int32_t column = (of_values ? tile / chunks() : tile % panels()) * panel;
        return {first, smaller(chunk, team->key_count() - first), column, smaller(panel, width - column),
                index % members};
    }
};

// The scalar unit runs only a few instructions ahead of the cube, so a load that is issued where it is needed is late.
template <typename Stored, typename Cube, typename Operands>
class Feed {
public:
    __aicore__ inline Feed(Cube& cube, const Operands& operands) : cube_(cube), operands_(operands) {}

    // Starts the loads of the very next product, if nothing has yet.
    __aicore__ inline void start(const Patches& patches) {
        for (; loaded_ < smaller(kTilesAhead, patches.tiles()); ++loaded_) load(patches, loaded_);
    }

    // Takes each patch in turn, and returns its tile. `following` is the very next product, or none.
    __aicore__ inline NzTile<Stored> take(const Patches& patches, int32_t index, const Patches& following) {
        const Patch patch = patches.at(index);
        if (patch.member == 0) {
            const int32_t own = patches.tiles();
            const int32_t end = smaller(index / patches.members + 1 + kTilesAhead, own + following.tiles());
            for (; loaded_ < smaller(end, own); ++loaded_) load(patches, loaded_);
            for (; loaded_ < end; ++loaded_) load(following, loaded_ - own);
            if (index + patches.members == patches.size()) loaded_ -= own;
            ++taken_;
        }
        return Cube::template stream_tile<Stored>(taken_ - 1, patch.rows(), patches.members * patch.columns);
    }

private:
    static constexpr int32_t kTilesAhead = sizeof(Stored) == 1 ? 2 : 3;

    __aicore__ inline void load(const Patches& patches, int32_t number) {
        const Patch patch = patches.at(number * patches.members);
        const NzTile<Stored> tile = cube_.template begin_stream<Stored>(patch.rows(), patches.members * patch.columns);
        const Chunk chunk{*patches.team, patches.round, patch.first, patch.count, patch.column};
        if (patches.of_values) {
            operands_.load_values(tile, chunk);
        } else {
            operands_.load_keys(tile, chunk);
        }
        cube_.end_stream();
    }

    Cube& cube_;
    const Operands& operands_;
    int32_t loaded_ = 0;  // Tiles, from the first of the product at hand.
    int64_t taken_ = 0;
};

}  // namespace aa::flash
