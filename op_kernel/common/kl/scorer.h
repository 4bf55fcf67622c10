// The cube core's products of queries and keys, which both directions begin with.
#pragma once

#include "../gradients/key_gather.h"
#include "../gradients/products.h"
#include "../indexed/problem.h"
#include "walk.h"

namespace aa::kl {

using gradients::kTileSide;
using gradients::Over;

template <typename T>
class Scorer {
public:
    // One or more heads of a tensor that has `all_heads` in a row.
    struct Source {
        GM_ADDR tensor;
        int64_t all_heads;
        int64_t first_head;
        int32_t width;

        __aicore__ inline int64_t stride() const { return all_heads * width; }
        __aicore__ inline GlobalTensor<T> at(int64_t row, int32_t column) const {
            return global_tensor<T>(tensor)[row * stride() + first_head * width + column];
        }
    };

    __aicore__ inline explicit Scorer(const Arguments& arguments)
        : arguments_(arguments), problem_(arguments.tiling.problem) {}

    __aicore__ inline static int64_t worker(int32_t side) { return AscendC::GetBlockIdx() * kVectorsPerCube + side; }

    __aicore__ inline Source index_queries(const Walk& walk) const {
        return {arguments_.index_query, problem_.selections * problem_.index_heads,
                walk.selection * problem_.index_heads, problem_.index_dim};
    }
    __aicore__ inline Source index_keys(const Walk& walk) const {
        return {arguments_.index_key, problem_.selections, walk.selection, problem_.index_dim};
    }

    __aicore__ inline void score(const Walk& walk, int32_t side) {
        const Lines lines = walk.lines(side);
        if (lines.rows == 0) return;
        const int64_t key_heads = problem_.selections * problem_.key_heads;
        const bool is_attention = walk.is_attention();
        const Source queries = is_attention ? Source{arguments_.query, key_heads * lines.heads,
                                                     walk.key_head() * lines.heads, problem_.head_dim}
                                            : index_queries(walk);
        const Source keys =
            is_attention ? Source{arguments_.key, key_heads, walk.key_head(), problem_.head_dim} : index_keys(walk);
        const int32_t rope = is_attention ? problem_.rope_dim : 0;

        const NzTile<T> held = begin_queries(lines, queries.width + rope);
        load_lines(held.some_columns(0, queries.width), queries, lines, 0);
        if (rope > 0) {
            load_lines(held.some_columns(queries.width, rope), {arguments_.query_rope, lines.heads, 0, rope}, lines, 0);
        }
        use_queries();
        for (int32_t first = 0; first < walk.key_count(); first += kTileSide) {
            for (int32_t column = 0; column < held.columns; column += kTileSide) {
                const bool is_rope = column >= keys.width;
                const NzTile<T> right = load_keys(walk, side, is_rope ? Source{arguments_.key_rope, 1, 0, rope} : keys,
                                                  first, is_rope ? 0 : column, column);
                products.template multiply<Over::kColumns, Over::kColumns>(held.some_columns(column, right.columns),
                                                                           right, right.columns, column > 0);
                products.release();
            }
            products.store_in_strips(arguments_.products(worker(side), walk.round)[first * lines.count()],
                                     lines.count(), kFloatLanes, !is_attention);
        }
        end_queries();
    }

    // A tile of the step's keys from `first` on. Among gathered keys, the source's `column` is `gathered_column`.
    __aicore__ inline NzTile<T> load_keys(const Walk& walk, int32_t side, const Source& source, int32_t first,
                                          int32_t column, int32_t gathered_column) {
        const int32_t keys = smaller(kTileSide, walk.key_count() - first);
        const int32_t columns = smaller(kTileSide, source.width - column);
        if (arguments_.is_listed()) {
            GM_ADDR slot = arguments_.gathered(worker(side), walk.round);
            return products.load(gradients::gathered_panel<T>(slot, kStepKeys, gathered_column)[first * columns], keys,
                                 columns, columns);
        }
        return products.load(source.at(walk.block.request().first_key + walk.first_key() + first, column), keys,
                             columns, source.stride());
    }

    // Queries have buffers of their own, so that whole rows arrive at once and serve all of a step's keys.
    __aicore__ inline NzTile<T> begin_queries(const Lines& lines, int32_t columns) {
        return {Queries::at(queries_.begin_fill()), round_up(lines.count(), kFractalSide), columns};
    }
    __aicore__ inline static void load_lines(const NzTile<T>& tile, const Source& source, const Lines& lines,
                                             int32_t column) {
        const int32_t rows_at_once = source.all_heads == lines.heads || lines.heads == 1 ? lines.rows : 1;
        const int64_t stride = lines.heads == 1 ? source.stride() : source.width;
        for (int32_t row = 0; row < lines.rows; row += rows_at_once) {
            tile.load(row * lines.heads, source.at(lines.first_row + row, column), rows_at_once * lines.heads, stride);
        }
    }
    __aicore__ inline void use_queries() {
        queries_.end_fill();
        queries_.begin_use();
    }
    __aicore__ inline void end_queries() {
        // The next queries but one may now overwrite them.
        queries_.end_use();
    }

    // The vector cores have gathered for rounds that do not exist.
    __aicore__ inline void finish() {
        for (int32_t round = 0; round < kLead; ++round) Gathered::await();
        queries_.drain();
        products.finish();
    }

    gradients::Products<T> products;

private:
    using Queries =
        Buffers<AscendC::TPosition::A1, T, gradients::Products<T>::kFreeL1, 2, kMostLines*(kLatentDim + kRopeDim)>;
    static_assert(Queries::kEnd <= Chip::kL1Bytes);

    const Arguments& arguments_;
    const KlProblem& problem_;
    IntoL1<Queries::kCount> queries_{gradients::Products<T>::kFreeEventId};
};

}  // namespace aa::kl
