// Turns a linear layer's int32 sums into its output.
#pragma once

#include "op_cpu/common/product_kernels.h"
#include "op_cpu/simd/floats.h"

namespace aa::cpu {

// Up to kMaxPanelColumns outputs of some rows.
struct OutputPanel {
    float offsets[kMaxPanelColumns];  // An int32 bias.
    float alphas[kMaxPanelColumns];
    float biases[kMaxPanelColumns];  // Times beta.
    const float* row_scales;         // May be null.
    int columns;
    Element element;
    int64_t row_bytes;
};

using WritePanel = void (*)(const OutputPanel& panel, const int32_t* sums, int rows, char* to);

template <class Simd>
void write_panel(const OutputPanel& panel, const int32_t* sums, int rows, char* to) {
    using Ops = FloatOps<Simd>;
    using Floats = typename Simd::Floats;
    for (int row = 0; row < rows; ++row, sums += kMaxPanelColumns, to += panel.row_bytes) {
        const float row_scale = panel.row_scales == nullptr ? 1.0F : panel.row_scales[row];
        Ops::write_row(panel.element, to, panel.columns, [&](int i) {
            const Floats products =
                Ops::from_ints(load<typename Simd::Ints>(sums + i)) + load<Floats>(panel.offsets + i);
            return products * load<Floats>(panel.alphas + i) * row_scale + load<Floats>(panel.biases + i);
        });
    }
}

}  // namespace aa::cpu
