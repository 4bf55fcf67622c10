#include "op_cpu/common/attention_grad/worker.h"

#include <numeric>

#include "op_cpu/common/indexed/gather.h"

namespace aa::cpu {
namespace {

int64_t picks_at_once(const AttentionGradProblem& problem) {
    return std::min(problem.most_keys, RowInFlight::kMostPicks);
}

// `count` is a multiple of 16.
float dot(const float* a, const float* b, int count) {
    float sums[kMaxLanes] = {};
    for (int first = 0; first < count; first += kMaxLanes) {
        for (int i = 0; i < kMaxLanes; ++i) sums[i] += a[first + i] * b[first + i];
    }
    return std::accumulate(sums, sums + kMaxLanes, 0.0F);
}

void transpose(const float* from, int64_t from_pitch, int rows, int columns, float* to, int64_t to_pitch) {
    for (int column = 0; column < columns; ++column) {
        for (int row = 0; row < rows; ++row) to[column * to_pitch + row] = from[row * from_pitch + column];
    }
}

}  // namespace

RowInFlight::RowInFlight(Arena& arena, const AttentionGradProblem& problem)
    : targets(arena.take<int32_t>(picks_at_once(problem))),
      weights(arena.take<float>(picks_at_once(problem) * 2 * problem.forward.heads_per_group + kMaxLanes)),
      operands(arena.take<float>(2 * problem.forward.heads_per_group * spread_pitch(problem.depth))),
      query_sums(arena.take<float>(problem.forward.heads_per_group * spread_pitch(problem.depth))) {}

GradWorker::GradWorker(Arena& arena, const AttentionGradProblem& problem, const AttentionGradTensors& tensors,
                       const GradientKernels& kernels)
    : problem_(problem),
      tensors_(tensors),
      kernels_(kernels),
      heads_(static_cast<int>(problem.forward.heads_per_group)),
      width_(static_cast<int>(problem.forward.head_dim)),
      depth_(problem.depth),
      lanes_(static_cast<int>(spread_pitch(heads_))),
      head_pitch_(spread_pitch(depth_)),
      token_pitch_(spread_pitch(problem.token_width)),
      transposed_(arena.take<float>(int64_t{depth_ + width_} * lanes_)),
      tokens_(arena.take<float>(kBlockKeys * token_pitch_)),
      scores_(arena.take<float>(int64_t{kBlockKeys} * lanes_)),
      grads_(arena.take<float>(int64_t{kBlockKeys} * lanes_)),
      weights_(arena.take<float>(int64_t{kBlockKeys} * 2 * heads_)) {}

void GradWorker::weigh(RowInFlight& row) const {
    row.picks = 0;
    if (row.is_done) return;
    const int64_t head = row.group * heads_;
    const bool is_first = row.next_key == 0;
    if (is_first) std::fill_n(row.query_sums, heads_ * head_pitch_, 0.0F);
    if (!take_picks(row)) {
        std::fill_n(tensors_.delta + head, heads_, 0.0F);
    } else if (is_first) {
        begin(row);
    }
    if (row.picks > 0) {
        float lse[kMaxIndexedGroup] = {};
        float deltas[kMaxIndexedGroup] = {};
        std::copy_n(tensors_.lse + head, heads_, lse);
        std::copy_n(tensors_.delta + head, heads_, deltas);
        if (heads_ % kMaxLanes != 0) std::fill_n(transposed_, (depth_ + width_) * lanes_, 0.0F);
        transpose(row.operands, head_pitch_, heads_, depth_, transposed_, lanes_);
        transpose(row.operands + heads_ * head_pitch_, head_pitch_, heads_, width_, transposed_ + depth_ * lanes_,
                  lanes_);
        for (int first = 0; first < row.picks; first += kBlockKeys) {
            weigh_block(row, first, std::min(kBlockKeys, row.picks - first), lse, deltas);
        }
    }
    for (int i = 0; row.is_done && i < heads_; ++i) {
        const float* sums = row.query_sums + i * head_pitch_;
        kernels_.narrow(sums, width_, tensors_.grads.query + 2 * (head + i) * width_);
        if (depth_ > width_)
            kernels_.narrow(sums + width_, kRopeDim, tensors_.grads.query_rope + 2 * (head + i) * kRopeDim);
    }
}

// Passes over the keys that the row cannot see. Returns false for a row that sees none at all.
bool GradWorker::take_picks(RowInFlight& row) const {
    const IndexedProblem& forward = problem_.forward;
    const JoinedKeys& joined = forward.joined;
    const Request& request = row.request;
    const int64_t number = row.group / forward.key_heads - request.first_row;
    const TaskKeys keys(forward, request, {number, number + 1});
    row.is_done = number < 0 || number >= request.rows || keys.window.size() == 0;
    if (row.is_done) return false;
    const int64_t first_key = request.first_key * forward.key_heads + row.group % forward.key_heads;
    const int64_t first_entry = problem_.key_rows + request.index * joined.sequences.key_rows;
    const int64_t per_entry = forward.sparse_block_size;
    const int shift = __builtin_ctzll(per_entry);
    int64_t at = row.next_key;
    for (; at < keys.own && row.picks < RowInFlight::kMostPicks; ++at) {
        int64_t position = keys.window.begin + at;
        if (forward.sparse_count != kNotListed) {
            position =
                tensors_.indices[row.group * forward.sparse_count + (at >> shift)] * per_entry + (at & (per_entry - 1));
        }
        if (position < keys.window.begin || position >= keys.window.end) continue;
        row.targets[row.picks++] = static_cast<int32_t>(first_key + position * forward.key_heads);
    }
    for (; at < keys.count && row.picks < RowInFlight::kMostPicks; ++at) {
        int64_t entry = at - keys.own;
        if (joined.listed_entries != kNotListed) entry = tensors_.indices[row.group * joined.listed_entries + entry];
        if (entry < 0 || entry >= keys.visible_entries) continue;
        row.targets[row.picks++] = static_cast<int32_t>(first_entry + entry);
    }
    row.next_key = at;
    row.is_done = at == keys.count;
    return true;
}

void GradWorker::begin(const RowInFlight& row) const {
    float* const out_grads = row.operands + heads_ * head_pitch_;
    widen_heads(tensors_.inputs.query, row.group, width_, row.operands);
    if (depth_ > width_) widen_heads(tensors_.inputs.query_rope, row.group, kRopeDim, row.operands + width_);
    widen_heads(tensors_.out_grad, row.group, width_, out_grads);
    for (int i = 0; i < heads_; ++i) {
        const int64_t head = row.group * heads_ + i;
        const char* out = tensors_.out + 2 * head * width_;
        kernels_.widen(&out, 1, width_, tokens_, 0);
        const float lse_grad = tensors_.lse_grad == nullptr ? 0.0F : tensors_.lse_grad[head];
        tensors_.delta[head] = dot(out_grads + i * head_pitch_, tokens_, width_) - lse_grad;
    }
}

void GradWorker::weigh_block(const RowInFlight& row, int first, int count, const float* lse,
                             const float* deltas) const {
    const int32_t* targets = row.targets + first;
    const bool has_values = problem_.value_is_key == 0;
    widen_keys(tensors_.inputs.key, targets, count, width_, tokens_);
    if (depth_ > width_) widen_keys(tensors_.inputs.key_rope, targets, count, kRopeDim, tokens_ + width_);
    if (has_values) widen_keys(tensors_.inputs.value, targets, count, width_, tokens_ + depth_);
    score(tokens_, count, transposed_, depth_, scores_);
    score(tokens_ + (has_values ? depth_ : 0), count, transposed_ + depth_ * lanes_, width_, grads_);

    float* const weights = row.weights + int64_t{first} * 2 * heads_;
    kernels_.weigh({scores_, grads_, count, heads_, lanes_, problem_.forward.scale, lse, deltas, weights});
    transpose(weights, int64_t{2} * heads_, count, heads_, weights_, kBlockKeys);
    float* sums[kMaxIndexedGroup] = {};
    for (int head = 0; head < heads_; ++head) sums[head] = row.query_sums + head * head_pitch_;
    kernels_.multiply({weights_, kBlockKeys, heads_, tokens_, token_pitch_, count, depth_, sums, 0, true});
}

void GradWorker::widen_heads(const char* tensor, int64_t group, int width, float* to) const {
    const char* rows[kMaxIndexedGroup] = {};
    for (int head = 0; head < heads_; ++head) rows[head] = tensor + 2 * (group * heads_ + head) * width;
    kernels_.widen(rows, heads_, width, to, head_pitch_);
}

void GradWorker::widen_keys(const char* tensor, const int32_t* targets, int count, int width, float* to) const {
    const char* rows[kBlockKeys] = {};
    for (int key = 0; key < count; ++key) {
        const int64_t entry = targets[key] - problem_.key_rows;
        rows[key] =
            entry < 0 ? tensor + int64_t{2} * targets[key] * width : tensors_.inputs.entries + 2 * entry * width;
        // Each row is on a page of its own, and the page walks overlap here.
        __builtin_prefetch(rows[key], 0, 2);
    }
    kernels_.widen(rows, count, width, to, token_pitch_);
}

// Each lane gets a head, so the keys need no transposing.
void GradWorker::score(const float* keys, int count, const float* heads, int steps, float* scores) const {
    float* rows[kBlockKeys] = {};
    for (int key = 0; key < count; ++key) rows[key] = scores + key * lanes_;
    kernels_.multiply({keys, token_pitch_, count, heads, lanes_, steps, heads_, rows, 0, false});
}

void GradWorker::add_key_grads(const RowInFlight& row, const KeySums& sums, int owner, int owners) const {
    float* targets[kBlockKeys] = {};
    int count = 0;
    for (int pick = 0; pick < row.picks; ++pick) {
        if (owner_of(row.targets[pick], owners) != owner) continue;
        std::copy_n(row.weights + int64_t{pick} * 2 * heads_, 2 * heads_, weights_ + count * 2 * heads_);
        targets[count] = sums.row(row.targets[pick]);
        __builtin_prefetch(targets[count], 1, 2);
        if (++count < kBlockKeys) continue;
        add_block(row, targets, count);
        count = 0;
    }
    add_block(row, targets, count);
}

// Where the value is the key, one product over both kinds of weight gives the sum of the two gradients.
void GradWorker::add_block(const RowInFlight& row, float* const* targets, int count) const {
    const auto add = [&](const float* weights, const float* operands, int steps, int width, int column) {
        kernels_.multiply(
            {weights, int64_t{2} * heads_, count, operands, head_pitch_, steps, width, targets, column, true});
    };
    if (problem_.value_is_key != 0) {
        add(weights_, row.operands, 2 * heads_, width_, 0);
        add(weights_, row.operands + width_, heads_, depth_ - width_, width_);
    } else {
        add(weights_, row.operands, heads_, depth_, 0);
        add(weights_ + heads_, row.operands + heads_ * head_pitch_, heads_, width_, depth_);
    }
}

}  // namespace aa::cpu
