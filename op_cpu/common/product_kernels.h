// Products of rows with int8 columns: queries with keys, and activations with weights. With int8 rows they are exact.
#pragma once

#include "op_cpu/common/prefetch.h"
#include "op_cpu/common/register_tile.h"
#include "op_cpu/simd/int8_dot.h"

namespace aa::cpu {

// No level's panel of packed columns is wider, and each one's width divides this.
constexpr int kMaxPanelColumns = 64;
// Up to this many rows, packing the columns costs more than it saves.
constexpr int kMaxDirectRows = 3;

// Columns as they are stored: `depth` bytes at `offset` from each address.
struct Columns {
    const char* const* addresses;  // Valid up to the next multiple of kMaxLanes.
    int count;
    int64_t offset;
    int depth;  // At least 1.
};

// Sums are written up to the next multiple of kMaxLanes columns.
struct Sums {
    int32_t* data;
    int64_t row_stride;
    bool accumulate;  // Adds to what is there.
};

// A prepared row is its planes, then kMaxLanes zero words, then the value at which its sums start.
struct RowLayout {
    int plane_words;
    int steps;

    AA_INLINE RowLayout(int depth, int planes) : plane_words((depth + 15) / 16 * 4), steps(planes * plane_words) {}
    AA_INLINE int start_index() const { return steps + kMaxLanes; }
    AA_INLINE int64_t stride() const { return steps + 2 * kMaxLanes; }
};

struct ProductKernels {
    int planes;
    int tile_rows;
    void (*prepare_row)(const int8_t* row, int depth, uint32_t* prepared);
    // Takes a word for each step and column, in whole panels.
    void (*pack)(const Columns& columns, uint32_t* packed, Prefetcher& prefetcher);
    void (*multiply)(const uint32_t* prepared, int rows, const uint32_t* packed, int columns, int depth, Sums sums);
    void (*multiply_direct)(const uint32_t* prepared, int rows, const Columns& columns, Sums sums,
                            Prefetcher& prefetcher);
};

template <class Dot>
struct Product {
    using Simd = typename Dot::Simd;
    using Ints = typename Simd::Ints;
    using Words = typename Simd::Words;
    using Accumulator = typename Dot::Accumulator;

    static constexpr int kLanes = Simd::kLanes;
    static constexpr int kVectorBytes = sizeof(Words);
    static constexpr int kPanel = Simd::kTileVectors * kLanes;
    static_assert(kMaxPanelColumns % kPanel == 0);

    static void prepare_row(const int8_t* row, int depth, uint32_t* prepared) {
        const RowLayout layout(depth, Dot::kPlanes);
        Accumulator excess = {};
        AA_UNROLL
        for (int plane = 0; plane < Dot::kPlanes; ++plane) {
            for (int at = 0; at < depth; at += kVectorBytes) {
                const Words bytes =
                    at + kVectorBytes <= depth ? load<Words>(row + at) : Simd::load_first(row + at, depth - at);
                store(prepared + plane * layout.plane_words + at / 4, Dot::row_operand(bytes, plane));
                if (Dot::kHasOffsets) excess = Dot::accumulate(excess, bytes, Dot::column_operand(Words{}, plane));
            }
        }
        store(prepared + layout.steps, Words{});
        uint32_t start = 0;
        AA_UNROLL
        for (int lane = 0; lane < kLanes; ++lane) start -= bit_cast<Words>(excess)[lane];
        prepared[layout.start_index()] = start;
    }

    static void pack(const Columns& columns, uint32_t* packed, Prefetcher& shared_prefetcher) {
        const RowLayout layout(columns.depth, Dot::kPlanes);
        const int whole = columns.depth / 16 * 16;
        const int64_t offset = columns.offset;
        Prefetcher prefetcher = shared_prefetcher;
        for (int first = 0; first < columns.count; first += kLanes) {
            const char* const* addresses = columns.addresses + first;
            uint32_t* to = packed + first / kPanel * kPanel * layout.steps + first % kPanel;
            for (int at = 0; at < whole; at += 16, to += 4 * kPanel) {
                prefetcher.advance_by<kLanes / 4>();
                pack_words(addresses, offset + at, layout, to);
            }
            if (whole == columns.depth) continue;
            char padded[kLanes][16] = {};
            const char* ends[kLanes];
            for (int lane = 0; lane < kLanes; ++lane) {
                __builtin_memcpy(padded[lane], addresses[lane] + offset + whole, columns.depth - whole);
                ends[lane] = padded[lane];
            }
            pack_words(ends, 0, layout, to);
        }
        shared_prefetcher = prefetcher;
    }

    static void multiply(const uint32_t* prepared, int rows, const uint32_t* packed, int columns, int depth,
                         Sums sums) {
        const RowLayout layout(depth, Dot::kPlanes);
        for (int column = 0; column < columns; column += kPanel) {
            for (int row = 0; row < rows; row += Simd::kTileRows) {
                const uint32_t* first = prepared + row * layout.stride();
                const TileOperands operands{first, layout.stride(), packed + column * layout.steps, kPanel,
                                            layout.steps};
                const Ends ends{first + layout.start_index(),
                                layout.stride(),
                                {sums.data + row * sums.row_stride + column, sums.row_stride, sums.accumulate}};
                multiply_up_to<Dot>(rows - row, (columns - column + kLanes - 1) / kLanes, operands, ends);
            }
        }
    }

    // Lanes run along the depth here, so the columns are read in place, four at a time.
    static void multiply_direct(const uint32_t* prepared, int rows, const Columns& columns, Sums sums,
                                Prefetcher& prefetcher) {
        if (rows == 1) return multiply_rows<1>(prepared, columns, sums, prefetcher);
        if (rows == 2) return multiply_rows<2>(prepared, columns, sums, prefetcher);
        multiply_rows<kMaxDirectRows>(prepared, columns, sums, prefetcher);
    }

private:
    struct Ends {
        const uint32_t* starts;
        int64_t start_stride;
        Sums sums;

        AA_INLINE Accumulator start(int row, int /*vector*/) const {
            return bit_cast<Accumulator>(Dot::kHasOffsets ? broadcast<Words>(starts[row * start_stride]) : Words{});
        }
        AA_INLINE void finish(int row, int vector, Accumulator finished) const {
            const auto total = bit_cast<Ints>(finished);
            int32_t* to = sums.data + row * sums.row_stride + vector * kLanes;
            store(to, sums.accumulate ? total + load<Ints>(to) : total);
        }
    };

    static AA_INLINE void pack_words(const char* const* addresses, int64_t offset, RowLayout layout, uint32_t* to) {
        Words words[4];
        Simd::load_columns(addresses, offset, words);
        AA_UNROLL
        for (int plane = 0; plane < Dot::kPlanes; ++plane) {
            AA_UNROLL
            for (int i = 0; i < 4; ++i) {
                store(to + (plane * layout.plane_words + i) * kPanel, Dot::column_operand(words[i], plane));
            }
        }
    }

    template <int kRows>
    static void multiply_rows(const uint32_t* prepared, const Columns& columns, Sums sums,
                              Prefetcher& shared_prefetcher) {
        const RowLayout layout(columns.depth, Dot::kPlanes);
        const Columns own = columns;
        Prefetcher prefetcher = shared_prefetcher;
        for (int first = 0; first < own.count; first += 4) {
            const char* const* addresses = own.addresses + first;
            Accumulator partial[kRows][4] = {};
            int64_t at = 0;
            for (; at + kVectorBytes <= own.depth; at += kVectorBytes) {
                prefetcher.advance_by<kLanes / 4>();
                AA_UNROLL
                for (int i = 0; i < 4; ++i) {
                    add_products(partial, i, prepared + at / 4, layout, load<Words>(addresses[i] + own.offset + at));
                }
            }
            if (at < own.depth) {
                prefetcher.advance_by<kLanes / 4>();
                Words ends[4];
                for (int i = 0; i < 4; ++i) ends[i] = Simd::load_first(addresses[i] + own.offset + at, own.depth - at);
                AA_UNROLL
                for (int i = 0; i < 4; ++i) add_products(partial, i, prepared + at / 4, layout, ends[i]);
            }
            AA_UNROLL
            for (int row = 0; row < kRows; ++row) {
                using Four = uint32_t __attribute__((vector_size(16)));
                int32_t totals[4];
                Dot::store_totals(totals, partial[row]);
                const uint32_t start = Dot::kHasOffsets ? prepared[row * layout.stride() + layout.start_index()] : 0;
                int32_t* to = sums.data + row * sums.row_stride + first;
                store(to, load<Four>(totals) + start + (sums.accumulate ? load<Four>(to) : Four{}));
            }
        }
        shared_prefetcher = prefetcher;
    }

    // The rows share the widening of a column's bytes.
    template <int kRows>
    static AA_INLINE void add_products(Accumulator (&sums)[kRows][4], int column, const uint32_t* rows,
                                       RowLayout layout, Words bytes) {
        AA_UNROLL
        for (int plane = 0; plane < Dot::kPlanes; ++plane) {
            const Words operand = Dot::column_operand(bytes, plane);
            AA_UNROLL
            for (int row = 0; row < kRows; ++row) {
                const auto words = load<Words>(rows + row * layout.stride() + plane * layout.plane_words);
                sums[row][column] = Dot::accumulate(sums[row][column], words, operand);
            }
        }
    }
};

template <class Dot>
constexpr ProductKernels kProductKernelsOf = {
    Dot::kPlanes,       Dot::Simd::kTileRows,   Product<Dot>::prepare_row,
    Product<Dot>::pack, Product<Dot>::multiply, Product<Dot>::multiply_direct};

}  // namespace aa::cpu
