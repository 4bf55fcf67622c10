// How the generations of chips differ, apart from sizes and rates. Both the headers and the instructions ask here.
#pragma once

namespace ascendsim {

// A class of its own, because clang 15 cannot use a member template for its own class's constant defaults.
struct Generation {
    int arch = 0;  // As in __NPU_ARCH__.

    // For tables with a column for each generation.
    template <typename T>
    constexpr T pick(const T& on_910b, const T& on_950) const {
        return arch == 3510 ? on_950 : on_910b;
    }
};

struct Capabilities : Generation {
    bool init_resets_more = pick(false, true);  // InitSocState: the deq scale and HF32 mode too.

    // Copies.
    bool has_wide_copy_fields = pick(false, true);
    bool limits_ub_stride = pick(false, true);
    bool pads_without_margins = pick(false, true);  // The 910B then repeats the first element.
    bool has_compact_padding = pick(false, true);
    bool fills_l0 = pick(true, false);
    int bias_table_unit_bytes = pick(64, 32);

    // The cube and its loads.
    bool l0a_is_nz = pick(false, true);
    bool load_obeys_dst_gap = pick(true, false);
    bool transposes_into_l0a = pick(true, false);
    bool has_load_2d_v2 = pick(false, true);
    bool moves_matrices_with_load_3d = pick(true, false);
    bool multiplies_int4 = pick(true, false);
    bool multiplies_fp8 = pick(false, true);
    int hf32_mantissa_bits = pick(11, 10);
    bool obeys_k_direction_align = pick(true, false);

    // Fixpipe.
    bool fixpipe_limits_rows = pick(true, false);
    bool fixpipe_nz_stride_counts_elements = pick(false, true);
    int fixpipe_nd_stride_unit_bytes = pick(1024, 64);
    bool fixpipe_writes_any_form_to_l1 = pick(false, true);
    bool has_more_quant_modes = pick(false, true);
    bool deq_scalar_has_shift = pick(true, false);

    // The vector unit.
    bool has_more_vector_types = pick(false, true);  // Bytes, unsigned integers and bf16.
    bool flushes_subnormals = pick(false, true);     // In Exp, Ln, Sqrt and Div, whose plain form is also inexact.
    bool orders_vector_calls = pick(false, true);    // Each one ends before the next begins, without a barrier.
    bool cube_skips_vector_calls = pick(true, false);
    bool allows_zero_repeats = pick(true, false);
    bool every_call_sets_mask = pick(true, false);  // On the 950, only a call with a bit mask does.
    bool compare_obeys_mask = pick(false, true);
    bool reduction_writes_masked_blocks = pick(false, true);
    bool reduction_uses_scratch = pick(true, false);
    bool sums_counts_in_order = pick(true, false);  // The repeats of a ReduceSum with a count, and not as a tree.
    bool select_uses_reserved_ub = pick(true, false);
    bool count_sum_ends_in_scalar = pick(true, false);  // ReduceSum with a count waits for its own result.
    bool vec_index_needs_tpipe = pick(true, false);
    bool read_waits_for_written_bank = pick(true, false);

    // The high-level API.
    bool matmul_reaches_ub = pick(false, true);  // On the 910B, data in UB goes through global memory.
    bool matmul_takes_columns = pick(false, true);
    bool takes_unaligned_rows = pick(false, true);  // In Broadcast and the reductions.

    // Queues. Where a vector core's buffers have ids of their own, they take none of the kernel's flags.
    bool has_buffer_ids = pick(false, true);

    // Flags between cores.
    bool has_paired_cross_core_mode = pick(false, true);
    bool cross_core_wait_holds_one_pipe = pick(false, true);
};

}  // namespace ascendsim
