#include "op_cpu/aa_compressor/compressor.h"

#include <cmath>
#include <cstring>
#include <vector>

#include "op_cpu/common/team.h"
#include "op_cpu/levels/kernels.h"
#include "op_cpu/simd/half.h"

namespace aa::cpu {
namespace {

using aa_compressor::HostStep;

// Tokens are projected in rounds of this many, each of which packs the weights again.
constexpr int64_t kRoundTokens = 1024;
constexpr int64_t kMaxTerms = 256;
constexpr int64_t kMaxTaskChannels = 256;

float element_at(const void* tensor, Element element, int64_t index) {
    if (element == Element::kFloat) return static_cast<const float*>(tensor)[index];
    const uint16_t bits = static_cast<const uint16_t*>(tensor)[index];
    return element == Element::kBf16 ? from_bf16(bits) : from_fp16(bits);
}

class Compressor {
public:
    Compressor(Arena& arena, const CompressorProblem& problem, const CompressorTensors& tensors, SimdLevel level,
               int threads)
        : problem_(problem),
          tensors_(tensors),
          kernels_(kernels_for(level, problem.element == Element::kBf16).compressor),
          threads_(threads),
          half_row_(round_up(problem.channels, kMaxLanes)),
          row_stride_(2 * half_row_ + kMaxLanes),
          round_tokens_(even_piece(problem.tokens, kRoundTokens)),
          task_channels_(std::min(round_up(divide_up(2 * half_row_, threads), kProjectionPanel), kMaxTaskChannels)),
          history_(problem.tokens > round_tokens_ ? problem.groups * problem.ratio - 1 : 0),
          projected_(arena.take<float>((history_ + round_tokens_) * row_stride_)),
          packed_(arena.take<uint32_t>(
              round_tokens_ > kMaxUnpackedTokens ? task_count() * task_channels_ * kProjectionSteps : 0)) {}

    void run() {
        find_steps();
        auto step = steps_.begin();
        for (; round_begin_ < problem_.tokens; round_begin_ += round_tokens_) {
            const int64_t round_end = std::min<int64_t>(round_begin_ + round_tokens_, problem_.tokens);
            if (round_begin_ > 0) {
                std::memcpy(projected_, projected_ + round_tokens_ * row_stride_,
                            history_ * row_stride_ * sizeof(float));
            }
            project(round_end - round_begin_);
            tokens_.clear();
            entries_.clear();
            for (; step != steps_.end(); ++step) {
                list_work(*step, round_end);
                if (step->first_token + step->room > round_end) break;
            }
            for_each_piece(tokens_.size(), 32, threads_, [&](int64_t begin, int64_t end) {
                for (int64_t i = begin; i < end; ++i) add_bias(tokens_[i]);
            });
            for_each_piece(entries_.size(), 1, threads_, [&](int64_t i, int64_t) { write_entry(entries_[i]); });
            // By channels, so that of several tokens which a table sends to one row the last wins.
            for_each_piece(problem_.channels, tokens_.size() < 32 ? problem_.channels : task_channels_, threads_,
                           [&](int64_t begin, int64_t end) { write_state(begin, end - begin); });
        }
    }

private:
    struct Step : HostStep {
        int64_t request;
        int64_t first_row;
    };

    // A token of this round. An entry is named by its last token.
    struct Token {
        const Step* step;
        int64_t position;
    };

    int64_t task_count() const { return 2 * divide_up(problem_.channels, task_channels_); }

    // Also zeroes the rows that no entry fills.
    void find_steps() {
        int64_t end_row = 0;
        const auto pad_to = [&](int64_t row) {
            std::fill(tensors_.result + end_row * problem_.width, tensors_.result + row * problem_.width, 0);
        };
        for (int64_t request = 0; request < problem_.batch; ++request) {
            const HostStep step = aa_compressor::step_of(problem_, tensors_.lengths, request);
            const int64_t first_row = problem_.is_packed ? end_row : request * (problem_.rows / problem_.batch);
            pad_to(first_row);
            steps_.push_back({step, request, first_row});
            end_row = first_row + step.end / problem_.ratio - step.start / problem_.ratio;
        }
        pad_to(problem_.rows);
    }

    void project(int64_t tokens) const {
        for_each_piece(task_count(), 1, threads_, [&](int64_t task, int64_t) {
            const int64_t matrix = task % 2;
            const int64_t channel = task / 2 * task_channels_;
            kernels_.project(
                {tensors_.x + round_begin_ * problem_.hidden, tensors_.matrices[matrix] + channel * problem_.hidden,
                 static_cast<int>(tokens), static_cast<int>(std::min(task_channels_, problem_.channels - channel)),
                 problem_.hidden, projected_ + history_ * row_stride_ + matrix * half_row_ + channel, row_stride_,
                 tokens > kMaxUnpackedTokens ? packed_ + task * task_channels_ * kProjectionSteps : nullptr});
        });
    }

    void list_work(const Step& step, int64_t round_end) {
        const int64_t end = std::min(step.end, step.start + round_end - step.first_token);
        for (int64_t position = step.start + std::max<int64_t>(round_begin_ - step.first_token, 0); position < end;
             ++position) {
            tokens_.push_back({&step, position});
            if ((position + 1) % problem_.ratio == 0) entries_.push_back({&step, position});
        }
    }

    float* projected_row(const Token& token) const {
        const int64_t in_x = token.step->first_token + token.position - token.step->start;
        return projected_ + (history_ + in_x - round_begin_) * row_stride_;
    }

    // Null for a token without a page.
    float* state_row(const Token& token) const {
        if (problem_.table_width == 0) return nullptr;
        const int64_t page =
            tensors_.table[token.step->request * problem_.table_width + token.position / problem_.page_size];
        if (page == 0) return nullptr;
        return tensors_.state + page * problem_.page_stride +
               token.position % problem_.page_size * 2 * problem_.channels;
    }

    void add_bias(const Token& token) const {
        float* gates = projected_row(token) + half_row_;
        const float* bias = tensors_.ape + token.position % problem_.ratio * problem_.channels;
        for (int64_t i = 0; i < problem_.channels; ++i) gates[i] += bias[i];
    }

    void write_state(int64_t channel, int64_t count) const {
        for (const Token& token : tokens_) {
            if (float* to = state_row(token); to != nullptr) {
                const float* from = projected_row(token) + channel;
                std::copy_n(from, count, to + channel);
                std::copy_n(from + half_row_, count, to + problem_.channels + channel);
            }
        }
    }

    void write_entry(const Token& last) const {
        const Step& step = *last.step;
        Term terms[kMaxTerms];
        int count = 0;
        const int64_t first = last.position + 1 - int64_t{problem_.groups} * problem_.ratio;
        for (int64_t position = std::max<int64_t>(first, 0); position <= last.position; ++position) {
            const bool is_stored = position < step.start;
            const float* row = is_stored ? state_row({&step, position}) : projected_row({&step, position});
            if (row == nullptr) continue;
            row += (position - first) / problem_.ratio * problem_.width;
            terms[count++] = {row, row + (is_stored ? problem_.channels : half_row_)};
        }
        float entry[kMaxEntryWidth];
        kernels_.pool(terms, count, problem_.width, entry);

        const int64_t row = step.first_row + last.position / problem_.ratio - step.start / problem_.ratio;
        normalise(entry);
        rotate(entry + problem_.width - problem_.rope_width, row);
        std::transform(entry, entry + problem_.width, tensors_.result + row * problem_.width, [&](float value) {
            return problem_.element == Element::kBf16 ? to_bf16(value) : to_fp16(value);
        });
    }

    void normalise(float* entry) const {
        float squares = 0;
        for (int i = 0; i < problem_.width; ++i) squares += entry[i] * entry[i];
        const float factor = 1 / std::sqrt(squares / static_cast<float>(problem_.width) + problem_.epsilon);
        for (int i = 0; i < problem_.width; ++i) {
            entry[i] *= factor * element_at(tensors_.norm_weight, problem_.norm_element, i);
        }
    }

    void rotate(float* channels, int64_t row) const {
        const auto turned = [&](int64_t i, float own, float partner) {
            const int64_t angle = row * problem_.rope_width + i;
            return own * element_at(tensors_.rope_cos, problem_.rope_element, angle) +
                   partner * element_at(tensors_.rope_sin, problem_.rope_element, angle);
        };
        const int64_t pairs = problem_.rope_width / 2;
        for (int64_t pair = 0; pair < pairs; ++pair) {
            const int64_t first = problem_.is_interleaved ? 2 * pair : pair;
            const int64_t second = first + (problem_.is_interleaved ? 1 : pairs);
            const float before = channels[first];
            channels[first] = turned(first, before, -channels[second]);
            channels[second] = turned(second, channels[second], before);
        }
    }

    const CompressorProblem& problem_;
    const CompressorTensors& tensors_;
    const CompressorKernels& kernels_;
    const int threads_;
    // A projected row is its values, then its gates. Its stride keeps the rows of a tile in different cache sets.
    const int64_t half_row_;
    const int64_t row_stride_;
    const int64_t round_tokens_;
    const int64_t task_channels_;
    const int64_t history_;  // The rows of the round before that this one's entries may need.
    float* const projected_;
    uint32_t* const packed_;

    int64_t round_begin_ = 0;
    std::vector<Step> steps_;
    std::vector<Token> tokens_;
    std::vector<Token> entries_;
};

}  // namespace

size_t compressor_scratch_bytes(const CompressorProblem& problem, SimdLevel level, int threads) {
    return measure_scratch<Compressor, CompressorTensors>(problem, level, threads);
}

void run_compressor(const CompressorProblem& problem, const CompressorTensors& tensors, SimdLevel level, int threads,
                    void* scratch) {
    Arena arena(scratch);
    Compressor(arena, problem, tensors, level, threads).run();
}

}  // namespace aa::cpu
