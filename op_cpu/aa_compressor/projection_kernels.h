// Products of 16-bit tokens with 16-bit weights, summed in fp32.
#pragma once

#include "op_cpu/common/register_tile.h"
#include "op_cpu/simd/dot.h"
#include "op_cpu/simd/row_ends.h"

namespace aa::cpu {

// The weights are packed this many operands deep at a time, so that they stay in L2.
constexpr int kProjectionSteps = 256;
// Every level's panel of packed weights divides this.
constexpr int kProjectionPanel = 64;
// Up to this many tokens, packing the weights costs more than it saves.
constexpr int kMaxUnpackedTokens = 8;

// Each channel has a row of weights. `channels` and `depth` are multiples of 8.
struct Projection {
    const uint16_t* x;
    const uint16_t* weights;
    int tokens;
    int channels;
    int depth;
    float* sums;  // Written up to the next multiple of kMaxLanes channels.
    int64_t sums_stride;
    uint32_t* packed;  // kProjectionSteps words for each channel, in whole panels.
};

template <class Dot, class Level>
class Projector {
public:
    static void project(const Projection& job) {
        if (job.tokens <= kMaxUnpackedTokens) return project_unpacked(job);
        for (int done = 0; done < job.depth; done += kPackedDepth) {
            const int depth = job.depth - done < kPackedDepth ? job.depth - done : kPackedDepth;
            pack(job, done, depth);
            for (int token = 0; token < job.tokens; token += Simd::kTileRows) multiply(job, token, done, depth);
        }
    }

private:
    struct Simd : Level {
        static constexpr int kTileRows = kFloatTileRows<Level>;
    };
    using Ops = FloatOps<Simd>;
    using Floats = typename Simd::Floats;
    using Words = typename Simd::Words;
    using Operand = typename Dot::Operand;

    static constexpr int kLanes = Simd::kLanes;
    static constexpr int kPanel = Simd::kTileVectors * kLanes;
    static constexpr int kPackedDepth = kProjectionSteps * Dot::kDepth;
    static constexpr int kOperandsPerWord = 2 / Dot::kDepth;
    static constexpr Element kElement = Dot::kIsBf16 ? Element::kBf16 : Element::kHalf;
    static_assert(kProjectionPanel % kPanel == 0);

    struct OnWords {
        using Simd = Projector::Simd;
        using Words = Projector::Words;

        static AA_INLINE Floats accumulate(Floats sum, Words token, Words weights) {
            return Dot::accumulate(sum, bit_cast<Operand>(token), bit_cast<Operand>(weights));
        }
    };

    struct Ends {
        float* sums;
        int64_t stride;
        bool continues;

        AA_INLINE Floats start(int row, int vector) const {
            __builtin_prefetch(sums + row * stride + vector * kLanes, 1);
            return Floats{};
        }
        AA_INLINE void finish(int row, int vector, Floats sum) const {
            float* to = sums + row * stride + vector * kLanes;
            store(to, continues ? sum + load<Floats>(to) : sum);
        }
    };

    static AA_INLINE void pack(const Projection& job, int done, int depth) {
        for (int first = 0; first < job.channels; first += kLanes) {
            const char* rows[kLanes];
            for (int lane = 0; lane < kLanes; ++lane) {
                const int64_t channel = first + lane < job.channels ? first + lane : first;
                rows[lane] = reinterpret_cast<const char*>(job.weights + channel * job.depth + done);
                // The rows lie too far apart for the hardware to foresee.
                if (channel + kLanes < job.channels)
                    prefetch_row(rows[lane] + int64_t{2} * kLanes * job.depth, 2 * depth);
            }
            uint32_t* to = job.packed + first / kPanel * kPanel * kProjectionSteps + first % kPanel;
            for (int at = 0; at < 2 * depth; at += 16) to = transpose_operands<Dot>(rows, at, to, kPanel);
        }
    }

    // One register tile's tokens stay in L1, and meet every packed channel.
    static AA_INLINE void multiply(const Projection& job, int first_token, int done, int depth) {
        constexpr int kStride = kProjectionSteps + kMaxLanes;
        alignas(64) uint32_t operands[Simd::kTileRows * kStride];
        const int tokens = job.tokens - first_token;
        for (int row = 0; row < Simd::kTileRows; ++row) {
            const uint16_t* from = job.x + int64_t{first_token + (row < tokens ? row : 0)} * job.depth + done;
            if (row + Simd::kTileRows < tokens) prefetch_row(from + Simd::kTileRows * job.depth, 2 * depth);
            if constexpr (Dot::kDepth == 2) {
                __builtin_memcpy(operands + row * kStride, from, 2 * depth);
            } else {
                for (int at = 0; at < depth; at += kLanes) {
                    store(operands + row * kStride + at,
                          read_up_to<Simd, kElement>(reinterpret_cast<const char*>(from + at), depth - at));
                }
            }
        }
        for (int channel = 0; channel < job.channels; channel += kPanel) {
            const TileOperands tile{operands, kStride, job.packed + channel * kProjectionSteps, kPanel,
                                    depth / Dot::kDepth};
            const Ends ends{job.sums + first_token * job.sums_stride + channel, job.sums_stride, done > 0};
            multiply_up_to<OnWords>(tokens, (job.channels - channel + kLanes - 1) / kLanes, tile, ends);
        }
    }

    // Lanes run along the depth here, so the weights are read in place, four rows at a time.
    static AA_INLINE void project_unpacked(const Projection& job) {
        constexpr int kRows = 4;
        for (int64_t channel = 0; channel < job.channels; channel += kRows) {
            for (int64_t token = 0; token < job.tokens; ++token) {
                Floats sums[kRows][kOperandsPerWord] = {};
                const auto add_products = [&](int at, auto read) __attribute__((always_inline)) {
                    Operand own[kOperandsPerWord];
                    Dot::expand(read(job.x + token * job.depth + at), own);
                    AA_UNROLL
                    for (int row = 0; row < kRows; ++row) {
                        Operand weights[kOperandsPerWord];
                        Dot::expand(read(job.weights + (channel + row) * job.depth + at), weights);
                        AA_UNROLL
                        for (int i = 0; i < kOperandsPerWord; ++i)
                            sums[row][i] = Dot::accumulate(sums[row][i], own[i], weights[i]);
                    }
                };
                int at = 0;
                for (; at + 2 * kLanes <= job.depth; at += 2 * kLanes) {
                    add_products(at, [](const uint16_t* from) { return load<Words>(from); });
                }
                if (const int bytes = 2 * (job.depth - at); bytes > 0) {
                    add_products(at, [bytes](const uint16_t* from) { return Simd::load_first(from, bytes); });
                }
                AA_UNROLL
                for (int row = 0; row < kRows; ++row) {
                    if constexpr (kOperandsPerWord == 2) sums[row][0] += sums[row][1];
                    job.sums[token * job.sums_stride + channel + row] = Ops::template across<Ops::add>(sums[row][0])[0];
                }
            }
        }
    }
};

}  // namespace aa::cpu
