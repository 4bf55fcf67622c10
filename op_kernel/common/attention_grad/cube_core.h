// The cube core's five products. Keys are the rows of the scores, so a key's gradient leaves the cube as one row.
#pragma once

#include "../gradients/key_gather.h"
#include "../gradients/products.h"
#include "steps.h"

namespace aa::attention_grad {

template <typename T>
class CubeCore {
public:
    __aicore__ inline explicit CubeCore(const Arguments& arguments)
        : arguments_(arguments),
          problem_(arguments.tiling.problem),
          cube_(AscendC::GetBlockIdx()),
          heads_(arguments.heads()),
          lanes_(arguments.tiling.lanes),
          width_(arguments.width()),
          depth_(problem_.depth) {}

    // The second half of a step runs a round late, while the vector cores weigh the next one.
    __aicore__ inline void run() {
        Steps steps(arguments_, cube_);
        Step previous = {};
        for (int64_t round = 0; round == 0 || previous.active; ++round) {
            const Step current = steps.next();
            if (current.active) score(current, round);
            if (previous.active) differentiate(previous, round - 1);
            previous = current;
        }
        score_grads_.drain();
        products_.finish();
    }

private:
    static constexpr int32_t kPanels = kLatentDim / kTileSide;
    using ScoreGrads = Buffers<AscendC::TPosition::A1, T, Products<T>::kFreeL1, 2, kHalfKeys * kMaxIndexedGroup>;
    static constexpr int32_t kHeldElements = kMaxIndexedGroup * (2 * kLatentDim + kRopeDim);
    using Held = Buffers<AscendC::TPosition::A1, T, ScoreGrads::kEnd, 1, kHeldElements>;
    static_assert(Held::kEnd <= Chip::kL1Bytes);

    __aicore__ inline void score(const Step& step, int64_t round) {
        hold_queries(step);
        Gathered::await(round);
        for (int32_t member = 0; member < kVectorsPerCube; ++member) {
            const int64_t worker = cube_ * kVectorsPerCube + member;
            GM_ADDR gathered = arguments_.gathered(worker, round);
            // The rope part goes first, so that the panels which also serve as values can all stay in L1.
            const bool has_rope = depth_ > width_;
            if (has_rope) {
                multiply_heads(load_panel(gathered, step, width_, depth_), queries_, width_, false);
                products_.release();
            }
            NzTile<T> keys[kPanels];
            for (int32_t column = 0; column < width_; column += kTileSide) {
                keys[column / kTileSide] = load_panel(gathered, step, column, width_);
                multiply_heads(keys[column / kTileSide], queries_, column, has_rope || column > 0);
                if (problem_.value_is_key == 0) products_.release();
            }
            products_.store(arguments_.scores(worker, round, 0), step.half, lanes_);
            for (int32_t column = 0; column < width_; column += kTileSide) {
                const NzTile<T> values = problem_.value_is_key != 0
                                             ? keys[column / kTileSide]
                                             : load_panel(gathered, step, depth_ + column, depth_ + width_);
                multiply_heads(values, out_grads_, column, column > 0);
                products_.release();
            }
            products_.store(arguments_.scores(worker, round, 1), step.half, lanes_);
        }
        Scored::post(round);
    }

    __aicore__ inline void differentiate(const Step& step, int64_t round) {
        hold_queries(step);
        Weighed::await(round);
        score_grads_.begin_fill();
        for (int32_t member = 0; member < kVectorsPerCube; ++member) {
            const GlobalTensor<T> source = arguments_.weights<T>(cube_ * kVectorsPerCube + member, round, 1);
            score_grads(step, member).load(0, source, step.half, lanes_);
        }
        score_grads_.end_fill();
        score_grads_.begin_use();
        for (int32_t member = 0; member < kVectorsPerCube; ++member) find_key_grads(step, round, member);
        find_query_grads(step, round);
        score_grads_.end_use();
        Differentiated::post(round);
    }

    // Where the value is the key, the two gradients add up in L0C.
    __aicore__ inline void find_key_grads(const Step& step, int64_t round, int32_t member) {
        const int64_t worker = cube_ * kVectorsPerCube + member;
        const auto parcel = global_tensor<T>(parcel_of(arguments_.tiling.sums, arguments_.workspace, worker, round));
        const NzTile<T> probabilities =
            products_.load(arguments_.weights<T>(worker, round, 0), step.half, heads_, lanes_);
        for (int32_t column = 0; column < depth_; column += kTileSide) {
            sum_heads(score_grads(step, member), queries_, column, false);
            if (problem_.value_is_key != 0 && column < width_) sum_heads(probabilities, out_grads_, column, true);
            products_.store(parcel[column], step.half, problem_.token_width);
        }
        for (int32_t column = 0; problem_.value_is_key == 0 && column < width_; column += kTileSide) {
            sum_heads(probabilities, out_grads_, column, false);
            products_.store(parcel[depth_ + column], step.half, problem_.token_width);
        }
        products_.release();
    }

    // They are too many for L0C, so a block of several steps adds them up in the workspace.
    __aicore__ inline void find_query_grads(const Step& step, int64_t round) {
        // The last step's writes are done, because later products have waited for their buffers in L0C.
        if (!step.is_first()) AscendC::SetAtomicAdd<float>();
        for (int32_t column = 0; column < depth_; column += kTileSide) {
            for (int32_t member = 0; member < kVectorsPerCube; ++member) {
                GM_ADDR gathered = arguments_.gathered(cube_ * kVectorsPerCube + member, round);
                products_.template multiply<Over::kRows, Over::kRows>(
                    score_grads(step, member), load_panel(gathered, step, column, depth_), step.half, member > 0);
                products_.release();
            }
            const int64_t head = step.group * heads_;
            if (!step.is_first() || !step.is_last()) {
                products_.store(global_tensor<float>(arguments_.query_sums(cube_, step.block))[column], heads_, depth_);
            } else if (column < width_) {
                products_.store(global_tensor<T>(arguments_.grads.query)[head * width_ + column], heads_, width_);
            } else {
                products_.store(global_tensor<T>(arguments_.grads.query_rope)[head * kRopeDim], heads_, kRopeDim);
            }
        }
        AscendC::DisableDmaAtomic();
    }

    // L1 holds two blocks' queries and output gradients if they fit. Otherwise a block's last step loads its own again.
    __aicore__ inline void hold_queries(const Step& step) {
        const int32_t elements = lanes_ * (depth_ + width_);
        const auto slot = static_cast<int32_t>(2 * elements <= kHeldElements ? step.block % 2 : 0);
        queries_ = {Held::at(0)[slot * elements], lanes_, depth_};
        out_grads_ = {queries_.data[lanes_ * depth_], lanes_, width_};
        if (held_blocks_[slot] == step.block) return;
        held_blocks_[slot] = step.block;
        const int64_t head = step.group * heads_;
        // No flag says that they have come: each product also waits for an operand that is loaded after them.
        order_pipes<HardEvent::MTE1_MTE2>();
        queries_.some_columns(0, width_).load(0, global_tensor<T>(arguments_.inputs.query)[head * width_], heads_,
                                              width_);
        if (depth_ > width_) {
            const GlobalTensor<T> rope = global_tensor<T>(arguments_.inputs.query_rope)[head * kRopeDim];
            queries_.some_columns(width_, kRopeDim).load(0, rope, heads_, kRopeDim);
        }
        out_grads_.load(0, global_tensor<T>(arguments_.out_grad)[head * width_], heads_, width_);
    }

    // The panel that starts at this column of the gathered tokens, in a part that ends at `end`.
    __aicore__ inline NzTile<T> load_panel(GM_ADDR gathered, const Step& step, int32_t column, int32_t end) {
        const int32_t columns = smaller(kTileSide, end - column);
        return products_.load(gathered_panel<T>(gathered, kHalfKeys, column), step.half, columns, columns);
    }

    __aicore__ inline NzTile<T> score_grads(const Step& step, int32_t member) const {
        return {ScoreGrads::at(member), step.half, heads_};
    }

    // [key][head], over one panel.
    __aicore__ inline void multiply_heads(const NzTile<T>& panel, const NzTile<T>& heads, int32_t column,
                                          bool accumulate) {
        products_.template multiply<Over::kColumns, Over::kColumns>(panel, heads.some_columns(column, panel.columns),
                                                                    panel.columns, accumulate);
    }

    // [key][column], for one panel.
    __aicore__ inline void sum_heads(const NzTile<T>& weights, const NzTile<T>& heads, int32_t column,
                                     bool accumulate) {
        const NzTile<T> panel = heads.some_columns(column, smaller(kTileSide, heads.columns - column));
        products_.template multiply<Over::kColumns, Over::kRows>(weights, panel, heads_, accumulate);
    }

    const Arguments& arguments_;
    const AttentionGradProblem& problem_;
    int64_t cube_;
    int32_t heads_;
    int32_t lanes_;
    int32_t width_;
    int32_t depth_;
    Products<T> products_;
    NzTile<T> queries_ = {};
    NzTile<T> out_grads_ = {};
    int64_t held_blocks_[2] = {-1, -1};
    IntoL1<1> score_grads_{Products<T>::kFreeEventId};
};

}  // namespace aa::attention_grad
