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
      product_(problem.float_scores ? kernels.float_product : kernels.product),
      head_dim_(static_cast<int>(problem.head_dim)),
      layout_(head_dim_, product_.planes),
      own_state_(arena, problem, plan.queries),
      block_(arena, problem, tensors, plan.key_heads),
      mask_reader_(arena, problem, tensors.mask, plan.rows, kernels.mask) {
    const int64_t in_flight = std::min(plan.queries, plan.key_heads * kMaxSoftmaxRows);
    queries_ = arena.take<Query>(plan.queries);
    query_scales_ = arena.take<float>(plan.queries);
    prepared_ = arena.take<uint32_t>(plan.queries * layout_.stride());
    packed_keys_ = arena.take<uint32_t>(kBlockKeys * layout_.steps);
    packed_values_ = arena.take<uint32_t>(kBlockKeys / 2 * head_dim_);
    products_ = arena.take<int32_t>(in_flight * kBlockKeys);
    quantized_ = {arena.take<int16_t>(in_flight * kBlockKeys), arena.take<float>(in_flight),
                  arena.take<Leader>(in_flight)};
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
    const auto attend_to_block = [&](int first, int count, Range remaining) {
        if (block_.size() == 0) return;
        mask_reader_.start_block(task.rows.size());
        if (count > kMaxSoftmaxRows) return attend_by_head(task, state, remaining);
        attend_by_strip(state, first, static_cast<int>(heads.size()), count);
    };
    if (problem_.sparse_count < 0) {
        for (Range remaining = task.keys; remaining.size() > 0;) {
            block_.take_range(task.request, heads.begin, remaining);
            attend_to_block(0, queries_per_head(task), remaining);
        }
        return;
    }
    const auto group = static_cast<int>(problem_.heads_per_group);
    take_turns(task.rows.size(), task.keys, [&](int64_t index, Range& remaining) {
        const int64_t row = task.rows.begin + index;
        const int64_t list = (task.request.first_row + row) * problem_.key_heads + heads.begin;
        const PickList picks{tensors_.sparse_indices + list * problem_.sparse_count,
                             task.request.visible_keys({row, row + 1}, problem_.window)};
        block_.take_listed(task.request, heads.begin, picks, remaining);
        attend_to_block(static_cast<int>(index) * group, group, remaining);
    });
}

void AttentionWorker::prepare_queries(const Task& task) {
    const MaskShape& mask = problem_.mask;
    const int64_t head_bytes = head_dim_ * element_bytes(problem_.query);
    for_each_query(task, [&](int query, int64_t row, int64_t key_head, int64_t head, int64_t index) {
        const int64_t offset =
            task.request.index * mask.request_stride + head * mask.head_stride + row * mask.row_stride;
        queries_[query] = {{offset, row - task.rows.begin},
                           task.request.visible_keys({row, row + 1}, problem_.window).end};
        const float scale = problem_.query_scale.per_token ? tensors_.query_scale[index] : problem_.query_scale.value;
        // An infinite scale becomes NaN, or it would hide the keys whose scores are negative.
        query_scales_[query] = (scale + scale * 0.0F) * problem_.softmax_scale;
        const char* elements = tensors_.query + index * head_bytes;
        uint32_t* prepared = prepared_ + query * layout_.stride();
        prefetch_row(elements + rows_ahead() * head_bytes, head_bytes);
        if (problem_.float_scores) {
            const float* channels = channels_of(tensors_.key_channel_scale, key_head);
            query_scales_[query] *=
                kernels_.prepare_float_query(elements, problem_.query, channels, head_dim_, prepared);
        } else {
            product_.prepare_row(reinterpret_cast<const int8_t*>(elements), head_dim_, prepared);
        }
    });
}

// Packs a head's keys and values once, and takes a few register tiles of queries at a time through both
// products.
void AttentionWorker::attend_by_head(const Task& task, const AttentionState& state, Range remaining) {
    const int64_t first_head = heads_of(task).begin;
    const int heads = static_cast<int>(heads_of(task).size());
    const int per_head = queries_per_head(task);
    const int tile_rows = kMaxSoftmaxRows / product_.tile_rows * product_.tile_rows;
    Prefetcher none{};
    const int tiles = static_cast<int>(divide_up(per_head, tile_rows));
    const int keys_per_tile = static_cast<int>(divide_up(block_.size(), tiles));
    block_.gather_scales(heads, 0, block_.size());
    for (int head = 0; head < heads; ++head) {
        // What comes next is this block's next head, or else the next block's first. Listed keys have only one head.
        const bool is_last = head + 1 == heads;
        Range ahead = is_last ? remaining : Range{block_.positions()[0], remaining.begin};
        if (problem_.sparse_count >= 0) ahead = {};
        bool is_packed = false;  // A mask may hide the whole block.
        for (int row = 0; row < per_head; row += tile_rows) {
            const int first = head * per_head + row;
            const SoftmaxTile tile = make_tile(state, head, first, std::min(tile_rows, per_head - row));
            if (tile.keys == 0) continue;
            if (!is_packed) {
                vet_scales(head);
                product_.pack(block_.keys(head, 0, block_.size()), packed_keys_, none);
                if (!problem_.global_probs)
                    kernels_.values.pack(block_.values(head, 0, block_.size()), packed_values_, none);
                is_packed = true;
            }
            product_.multiply(prepared_ + first * layout_.stride(), tile.rows, packed_keys_, tile.keys, head_dim_,
                              {products_, kBlockKeys, false});
            const int64_t next = ahead.begin + row / tile_rows * keys_per_tile;
            block_.prefetch(task.request, first_head + (is_last ? 0 : head + 1),
                            ahead.within({next, next + keys_per_tile}));
            softmax(tile, state, first, 0);
            if (problem_.global_probs) continue;
            float* totals = state.totals + first * head_dim_;
            kernels_.values.weigh({quantized_.probs, quantized_.steps, totals, tile.rows}, packed_values_, tile.keys,
                                  head_dim_);
            add_leaders(head, 0, tile.rows, totals);
        }
    }
}

// With few queries the cache is the limit. It is read a strip of keys at a time, across the heads, while the next
// strip is prefetched in the order in which it is stored.
void AttentionWorker::attend_by_strip(const AttentionState& state, int first_query, int heads, int per_head) {
    const int keys = block_.size();
    const bool is_direct = per_head <= kMaxDirectRows;
    const int strip_keys = is_direct && heads > 1 ? kMaxLanes : 2 * kMaxLanes;
    float* const totals = state.totals + first_query * state.width;
    Prefetcher prefetcher = block_.prefetcher(strip_keys, heads);
    for (int key = 0; key < keys; key += strip_keys) {
        block_.gather_scales(heads, key, std::min(strip_keys, keys - key));
        for (int head = 0; head < heads; ++head) {
            const Columns strip = block_.keys(head, key, std::min(strip_keys, keys - key));
            const uint32_t* queries = prepared_ + (first_query + head * per_head) * layout_.stride();
            const Sums sums{products_ + head * per_head * kBlockKeys + key, kBlockKeys, false};
            if (is_direct) {
                product_.multiply_direct(queries, per_head, strip, sums, prefetcher);
            } else {
                product_.pack(strip, packed_keys_, prefetcher);
                product_.multiply(queries, per_head, packed_keys_, strip.count, head_dim_, sums);
            }
        }
    }
    for (int head = 0; head < heads; ++head) {
        SoftmaxTile tile = make_tile(state, head, first_query + head * per_head, per_head);
        tile.keys = keys;
        tile.products += head * per_head * kBlockKeys;
        vet_scales(head);
        softmax(tile, state, first_query + head * per_head, head * per_head);
    }
    if (problem_.global_probs) return;
    for (int key = 0; key < keys; key += strip_keys) {
        for (int head = 0; head < heads; ++head) {
            const Columns strip = block_.values(head, key, std::min(strip_keys, keys - key));
            const int first = head * per_head;
            const QuantizedRows rows = quantized_.from(first);
            const Weighing weighing{rows.probs + key, rows.steps, totals + first * head_dim_, per_head};
            if (per_head <= kMaxDirectValueRows) {
                kernels_.values.weigh_direct(weighing, strip, prefetcher);
            } else {
                kernels_.values.pack(strip, packed_values_, prefetcher);
                kernels_.values.weigh(weighing, packed_values_, strip.count, head_dim_);
            }
        }
    }
    for (int head = 0; head < heads; ++head) {
        add_leaders(head, head * per_head, per_head, totals + head * per_head * head_dim_);
    }
}

void AttentionWorker::vet_scales(int head) const {
    kernels_.softmax.vet_scales(block_.key_scales(head), block_.value_scales(head), block_.size());
}

void AttentionWorker::add_leaders(int head, int buffer_row, int rows, float* totals) const {
    for (int row = 0; row < rows; ++row) {
        const Leader leader = quantized_.leaders[buffer_row + row];
        if (leader.key == Leader::kNone) continue;
        const Columns value = block_.values(head, leader.key, 1);
        kernels_.values.add(value.addresses[0] + value.offset, leader.weight, head_dim_, totals + row * head_dim_);
    }
}

// Works out how much of the block each of these queries sees, and reads their masks.
SoftmaxTile AttentionWorker::make_tile(const AttentionState& state, int head, int first, int rows) {
    SoftmaxTile tile;  // Clearing its arrays would take a noticeable time.
    tile.rows = rows;
    tile.keys = 0;
    tile.products = products_;
    tile.has_float_products = problem_.float_scores != 0;
    tile.query_scales = query_scales_ + first;
    tile.key_scales = block_.key_scales(head);
    tile.value_scales = block_.value_scales(head);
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
        kernels_.softmax.quantize(tile, head_dim_, state.totals + first * head_dim_, quantized_.from(buffer_row));
    }
}

// Returns the sum of round(127 p) * v, which fp32 holds exactly.
const float* AttentionWorker::weigh_shortlist(const Task& task, int64_t key_head, Shortlist& shortlist,
                                              Running running) {
    std::fill_n(weighed_, head_dim_, 0.0F);
    kernels_.shortlist.settle(shortlist, running, quantized_.probs);
    if (shortlist.count == 0) return weighed_;
    Prefetcher none{};
    const float step = 1.0F;
    block_.take_values(task.request, key_head, shortlist.positions, shortlist.count);
    kernels_.values.weigh_direct({quantized_.probs, &step, weighed_, 1}, block_.values(0, 0, shortlist.count), none);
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
                                  std::isnan(running.sum) ? running.sum : global_factor, nullptr, head_dim_,
                                  problem_.output, out);
        } else {
            kernels_.values.write(state.totals + query * head_dim_, 1.0F / (running.sum * problem_.output_scale),
                                  channels_of(tensors_.value_channel_scale, key_head), head_dim_, problem_.output, out);
        }
        if (problem_.return_lse) tensors_.lse[index] = running.max + std::log(running.sum);
    });
}

}  // namespace aa::cpu
