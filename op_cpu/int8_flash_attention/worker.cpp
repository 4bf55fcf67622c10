#include "op_cpu/int8_flash_attention/worker.h"

#include <algorithm>
#include <cmath>

#include "op_cpu/common/rounding.h"

namespace aa::cpu {

AttentionWorker::AttentionWorker(Arena& arena, const AttentionProblem& problem, const AttentionTensors& tensors,
                                 const AttentionPlan& plan, const Int8Kernels& kernels)
    : problem_(problem),
      tensors_(tensors),
      plan_(plan),
      kernels_(kernels),
      head_dim_(static_cast<int>(problem.head_dim)),
      layout_(head_dim_, kernels.product.planes),
      own_state_(arena, problem, plan.queries),
      block_(problem, tensors),
      mask_reader_(arena, problem, tensors.mask, plan.rows, kernels.mask) {
    const int64_t in_flight = std::min(plan.queries, plan.key_heads * kMaxSoftmaxRows);
    queries_ = arena.take<Query>(plan.queries);
    query_scales_ = arena.take<float>(plan.queries);
    prepared_ = arena.take<uint32_t>(plan.queries * layout_.stride());
    packed_keys_ = arena.take<uint32_t>(kBlockKeys * layout_.steps);
    packed_values_ = arena.take<uint32_t>(kBlockKeys / 4 * head_dim_);
    products_ = arena.take<int32_t>(in_flight * kBlockKeys);
    probs_ = arena.take<uint8_t>(in_flight * kBlockKeys);
    steps_ = arena.take<float>(in_flight);
    masks_ = arena.take<float>(kMaxSoftmaxRows * kBlockKeys);
    weighed_ = arena.take<float>(head_dim_);
}

Range AttentionWorker::heads_of(const Task& task) const {
    const int64_t first = task.key_head * plan_.key_heads;
    return {first, std::min(first + plan_.key_heads, problem_.key_heads)};
}

// Gives each query's index in the task, its row in the request, its key head and head, and its index in the tensors.
template <class Visit>
void AttentionWorker::for_each_query(const Task& task, Visit visit) const {
    const Range key_heads = heads_of(task);
    const int64_t group = problem_.heads_per_group;
    int query = 0;
    for (int64_t key_head = key_heads.begin; key_head < key_heads.end; ++key_head) {
        for (int64_t row = task.rows.begin; row < task.rows.end; ++row) {
            for (int64_t head = key_head * group; head < (key_head + 1) * group; ++head) {
                visit(query++, row, key_head, head, (task.request.first_row + row) * problem_.key_heads * group + head);
            }
        }
    }
}

void AttentionWorker::attend(const Task& task, const AttentionState& state) {
    state.reset(queries_of(task));
    if (task.keys.size() == 0) return;
    prepare_queries(task);
    const Range heads = heads_of(task);
    const int per_head = queries_per_head(task);
    for (Range remaining = task.keys; remaining.size() > 0;) {
        if (problem_.sparse_count < 0) {
            block_.take_range(task.request, heads.begin, remaining);
        } else {
            const int64_t list = (task.request.first_row + task.rows.begin) * problem_.key_heads + heads.begin;
            block_.take_listed(task.request, heads.begin, tensors_.sparse_indices + list * problem_.sparse_count,
                               task.request.visible_keys(task.rows, problem_.window), remaining);
        }
        if (block_.size() == 0) continue;
        mask_reader_.start_block(task.rows.size());
        if (per_head <= kMaxSoftmaxRows) {
            attend_by_strip(state, static_cast<int>(heads.size()), per_head);
        } else {
            attend_by_head(state, static_cast<int>(heads.size()), per_head);
        }
    }
}

void AttentionWorker::prepare_queries(const Task& task) {
    const MaskShape& mask = problem_.mask;
    for_each_query(task, [&](int query, int64_t row, int64_t /*key_head*/, int64_t head, int64_t index) {
        const int64_t offset =
            task.request.index * mask.request_stride + head * mask.head_stride + row * mask.row_stride;
        queries_[query] = {{offset, row - task.rows.begin},
                           task.request.visible_keys({row, row + 1}, problem_.window).end};
        const float scale = problem_.query_scale.per_token ? tensors_.query_scale[index] : problem_.query_scale.value;
        query_scales_[query] = scale * problem_.softmax_scale;
        prefetch_row(tensors_.query + (index + rows_ahead()) * head_dim_, head_dim_);
        kernels_.product.prepare_row(tensors_.query + index * head_dim_, head_dim_,
                                     prepared_ + query * layout_.stride());
    });
}

// Packs a head's keys and values once, and takes a few register tiles of queries at a time through both
// products.
void AttentionWorker::attend_by_head(const AttentionState& state, int heads, int per_head) {
    const int tile_rows = kMaxSoftmaxRows / kernels_.product.tile_rows * kernels_.product.tile_rows;
    Prefetcher none{};
    const int tiles = static_cast<int>(divide_up(per_head, tile_rows));
    const int keys_per_tile = static_cast<int>(divide_up(block_.size(), tiles));
    for (int head = 0; head < heads; ++head) {
        bool is_packed = false;  // A mask may hide the whole block.
        for (int row = 0; row < per_head; row += tile_rows) {
            const int first = head * per_head + row;
            const SoftmaxTile tile = make_tile(state, first, std::min(tile_rows, per_head - row));
            if (tile.keys == 0) continue;
            if (!is_packed) {
                block_.gather_scales(head);
                kernels_.product.pack(block_.keys(head, 0, block_.size()), packed_keys_, none);
                if (!problem_.global_probs)
                    kernels_.values.pack(block_.values(head, 0, block_.size()), packed_values_, none);
                is_packed = true;
            }
            kernels_.product.multiply(prepared_ + first * layout_.stride(), tile.rows, packed_keys_, tile.keys,
                                      head_dim_, {products_, kBlockKeys, false});
            if (head + 1 < heads) block_.prefetch(head + 1, row / tile_rows * keys_per_tile, keys_per_tile);
            softmax(tile, state, first, 0);
            if (problem_.global_probs) continue;
            kernels_.values.weigh({probs_, steps_, state.totals + first * head_dim_, tile.rows}, packed_values_,
                                  tile.keys, head_dim_);
        }
    }
}

// With few queries the cache is the limit. It is read a strip of keys at a time, across the heads, while the next
// strip is prefetched in the order in which it is stored.
void AttentionWorker::attend_by_strip(const AttentionState& state, int heads, int per_head) {
    const int keys = block_.size();
    const bool is_direct = per_head <= kMaxDirectRows;
    const int strip_keys = is_direct ? kMaxLanes : 2 * kMaxLanes;
    Prefetcher prefetcher = block_.prefetcher(strip_keys, heads);
    for (int key = 0; key < keys; key += strip_keys) {
        for (int head = 0; head < heads; ++head) {
            const Columns strip = block_.keys(head, key, std::min(strip_keys, keys - key));
            const uint32_t* queries = prepared_ + head * per_head * layout_.stride();
            const Sums sums{products_ + head * per_head * kBlockKeys + key, kBlockKeys, false};
            if (is_direct) {
                kernels_.product.multiply_direct(queries, per_head, strip, sums, prefetcher);
            } else {
                kernels_.product.pack(strip, packed_keys_, prefetcher);
                kernels_.product.multiply(queries, per_head, packed_keys_, strip.count, head_dim_, sums);
            }
        }
    }
    for (int head = 0; head < heads; ++head) {
        SoftmaxTile tile = make_tile(state, head * per_head, per_head);
        tile.keys = keys;
        tile.products += head * per_head * kBlockKeys;
        block_.gather_scales(head);
        softmax(tile, state, head * per_head, head * per_head);
    }
    if (problem_.global_probs) return;
    for (int key = 0; key < keys; key += strip_keys) {
        for (int head = 0; head < heads; ++head) {
            const Columns strip = block_.values(head, key, std::min(strip_keys, keys - key));
            const int first = head * per_head;
            kernels_.values.pack(strip, packed_values_, prefetcher);
            kernels_.values.weigh(
                {probs_ + first * kBlockKeys + key, steps_ + first, state.totals + first * head_dim_, per_head},
                packed_values_, strip.count, head_dim_);
        }
    }
}

// Works out how much of the block each of these queries sees, and reads their masks.
SoftmaxTile AttentionWorker::make_tile(const AttentionState& state, int first, int rows) {
    SoftmaxTile tile;  // Clearing its arrays would take a noticeable time.
    tile.rows = rows;
    tile.keys = 0;
    tile.products = products_;
    tile.query_scales = query_scales_ + first;
    tile.key_scales = block_.key_scales();
    tile.running = state.running + first;
    for (int row = 0; row < rows; ++row) {
        const Query& query = queries_[first + row];
        MaskSummary seen{block_.size(), true};
        if (problem_.sparse_count < 0) {
            seen.keys = static_cast<int>(std::clamp<int64_t>(query.key_end - block_.positions()[0], 0, seen.keys));
        }
        float* mask = masks_ + row * kBlockKeys;
        if (tensors_.mask != nullptr && seen.keys > 0) {
            seen = mask_reader_.read(query.mask_row, block_, seen.keys, tile.running[row].max, mask);
        }
        tile.visible[row] = seen.keys;
        tile.masks[row] = seen.is_zero ? nullptr : mask;
        tile.keys = std::max(tile.keys, seen.keys);
    }
    return tile;
}

void AttentionWorker::softmax(const SoftmaxTile& tile, const AttentionState& state, int first, int buffer_row) {
    if (problem_.global_probs) {
        kernels_.softmax.nominate(tile, block_.positions(), state.shortlists + first);
    } else {
        kernels_.softmax.quantize(tile, block_.value_scales(), head_dim_, state.totals + first * head_dim_,
                                  probs_ + buffer_row * kBlockKeys, steps_ + buffer_row);
    }
}

// Returns the sum of round(127 p) * v, which fp32 holds exactly.
const float* AttentionWorker::weigh_shortlist(const Task& task, int64_t key_head, Shortlist& shortlist,
                                              Running running) {
    std::fill_n(weighed_, head_dim_, 0.0F);
    kernels_.shortlist.settle(shortlist, running, probs_);
    if (shortlist.count == 0) return weighed_;
    Prefetcher none{};
    const float step = 1.0F;
    block_.take_values(task.request, key_head, shortlist.positions, shortlist.count);
    kernels_.values.pack(block_.values(0, 0, shortlist.count), packed_values_, none);
    kernels_.values.weigh({probs_, &step, weighed_, 1}, packed_values_, shortlist.count, head_dim_);
    return weighed_;
}

void AttentionWorker::finish(const Task& task, const AttentionState& state) {
    const int64_t head_bytes = head_dim_ * element_bytes(problem_.output);
    const float global_factor = problem_.value_scale.value / (127.0F * problem_.output_scale);
    for_each_query(task, [&](int query, int64_t /*row*/, int64_t key_head, int64_t /*head*/, int64_t index) {
        const Running running = state.running[query];
        char* out = static_cast<char*>(tensors_.out) + index * head_bytes;
        prefetch_row(out + rows_ahead() * head_bytes, head_bytes);
        if (running.sum == 0.0F) {
            std::fill_n(out, head_bytes, 0);
        } else if (problem_.global_probs) {
            kernels_.values.write(weigh_shortlist(task, key_head, state.shortlists[query], running),
                                  std::isnan(running.sum) ? running.sum : global_factor, head_dim_, problem_.output,
                                  out);
        } else {
            kernels_.values.write(state.totals + query * head_dim_, 1.0F / (running.sum * problem_.output_scale),
                                  head_dim_, problem_.output, out);
        }
        if (problem_.return_lse) tensors_.lse[index] = running.max + std::log(running.sum);
    });
}

}  // namespace aa::cpu
