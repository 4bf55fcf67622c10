// The loop that takes a row from one floating type to another.
#pragma once

#include "op_cpu/simd/row_ends.h"

namespace aa::cpu {

// `next` is where the following row will go. The hardware cannot guess that, so the loop fetches it on the way.
using ConvertRow = void (*)(const char* from, char* to, int64_t count, const char* next);

template <class Simd>
struct RowConverter {
    static ConvertRow choose(Element source, Element target) {
        if (source == Element::kFloat) return choose_target<Element::kFloat>(target);
        if (source == Element::kHalf) return choose_target<Element::kHalf>(target);
        return source == Element::kBf16 ? choose_target<Element::kBf16>(target) : choose_target<Element::kFp8>(target);
    }

private:
    using Ops = FloatOps<Simd>;

    template <Element kSource>
    static ConvertRow choose_target(Element target) {
        if (target == Element::kFloat) return run<kSource, Element::kFloat>;
        if (target == Element::kHalf) return run<kSource, Element::kHalf>;
        return target == Element::kBf16 ? run<kSource, Element::kBf16> : run<kSource, Element::kFp8>;
    }

    template <Element kSource, Element kTarget>
    static void run(const char* from, char* to, int64_t count, const char* next) {
        constexpr int kSourceBytes = element_bytes(kSource);
        constexpr int kTargetBytes = element_bytes(kTarget);
        constexpr int kLineElements = 64 / kTargetBytes;
        int64_t done = 0;
        for (; done + kLineElements <= count; done += kLineElements) {
            __builtin_prefetch(next + done * kTargetBytes, 1);
            AA_UNROLL
            for (int lane = 0; lane < kLineElements; lane += Simd::kLanes) {
                Ops::template write<kTarget>(to + (done + lane) * kTargetBytes,
                                             Ops::template read<kSource>(from + (done + lane) * kSourceBytes));
            }
        }
        const auto rest = static_cast<int>(count - done);
        Ops::template write_row<kTarget>(to + done * kTargetBytes, rest, [&](int i) {
            return read_up_to<Simd, kSource>(from + (done + i) * kSourceBytes, rest - i);
        });
    }
};

}  // namespace aa::cpu
