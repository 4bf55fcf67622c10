// The instructions of the core model. The AscendC headers lower every call to these; kernels never name them.
#pragma once

#include <cstdint>
#include <type_traits>

#include "export.h"
#include "op_runtime/dtypes.h"
#include "small_types.h"

namespace ascendsim {

// A line of kernel source. As a default argument, here() gives the caller's.
class Site {
public:
    static Site here(const char* file = __builtin_FILE(), int line = __builtin_LINE()) { return Site(line, file); }
    const char* file;
    int line;

private:
    explicit Site(int at, const char* in) : file(in), line(at) {}
};

struct Call {
    const char* name;
    Site site;
};

enum class Pipe : uint8_t { kScalar, kVector, kCube, kMte1, kMte2, kMte3, kFixpipe, kAll };
enum class Memory : uint8_t {
    kUb,
    kL1,
    kL0a,
    kL0b,
    kL0c,
    kBias,
    kScales,
    kL0aScales,
    kL0bScales,
    kSparseIndices,
    kGlobal,
    kNone
};
#define ASCENDSIM_ROW(cann_name, code, torch_name, bytes, type, name) k##name,
enum class DType : uint8_t { OP_RUNTIME_INSTRUCTION_DTYPES(ASCENDSIM_ROW) kBit, kInt4, kE2m1, kE1m2, kOpaque, kNone };
#undef ASCENDSIM_ROW

// An fp8 number in L0A or L0B that has a scale beside it.
template <typename T>
struct Scaled {
    T number;
};

template <typename T>
constexpr DType dtype_of() {
#define ASCENDSIM_ROW(cann_name, code, torch_name, bytes, type, name) \
    if (std::is_same_v<T, type> || std::is_same_v<T, Scaled<type>>) return DType::k##name;
    OP_RUNTIME_INSTRUCTION_DTYPES(ASCENDSIM_ROW)
#undef ASCENDSIM_ROW
    if (std::is_same_v<T, int4b_t>) return DType::kInt4;
    if (kIsNibble<T>) return std::is_same_v<T, Float4Pair<1>> ? DType::kE2m1 : DType::kE1m2;
    if (!std::is_integral_v<T>) return sizeof(T) == 1 ? DType::kOpaque : DType::kNone;
    // Other spellings of an integer, such as char and long long.
    const bool is_signed = std::is_signed_v<T>;
    if (sizeof(T) == 1) return is_signed ? DType::kInt8 : DType::kUint8;
    if (sizeof(T) == 2) return is_signed ? DType::kInt16 : DType::kUint16;
    if (sizeof(T) == 4) return is_signed ? DType::kInt32 : DType::kUint32;
    return is_signed ? DType::kInt64 : DType::kUint64;
}

constexpr bool is_nibble(DType type) { return type >= DType::kInt4 && type <= DType::kE1m2; }

template <typename T>
inline uint64_t bits_of(const T& value) {
    uint64_t bits = 0;
    std::memcpy(&bits, &value, sizeof(T));
    return bits;
}

constexpr int64_t kBlockBytes = 32;
constexpr int64_t kRepeatBytes = 256;
constexpr int64_t kFractalBytes = 512;
constexpr int64_t kSystemWorkspaceBytes = 16 << 20;

struct Address {
    Memory memory = Memory::kNone;
    bool bypass_l2 = false;
    DType type = DType::kNone;
    int64_t offset = 0;          // Bytes into the on-chip buffer, or from `base`.
    int64_t end = 0;             // On chip: where the tensor ends.
    const void* base = nullptr;  // Global: the pointer that the tensor was made from, which decides its bounds.
};

// --- The running core

struct CoreIdentity {
    bool is_cube;
    int64_t block_index;
    int64_t block_count;
    int64_t sub_block_index;
    int64_t sub_block_count;
    uint64_t tiling_key;
    uint8_t* workspace;
    void* tpipe;
    uint32_t mutexes_in_use = 0;
};

// While one of these lives, all instructions count as the one call that the kernel made.
class ASCENDSIM_EXPORT Composite {
public:
    // The vendor builds its high-level calls from other instructions than we do, so their times are estimates.
    enum Kind : uint8_t { kBasic, kHighLevel };

    explicit Composite(const Call& call, Kind kind = kBasic);
    Composite(const Composite&) = delete;
    Composite& operator=(const Composite&) = delete;
    ~Composite();

private:
    Call call_;
};

ASCENDSIM_EXPORT CoreIdentity& identity();
ASCENDSIM_EXPORT uint8_t* shared_scalar_buffer();  // Of a cube core and its vector cores.
ASCENDSIM_EXPORT int64_t memory_bytes(Memory memory);
[[noreturn]] ASCENDSIM_EXPORT void reject(const Call& call, const char* reason);
// Returns if the user has waived it.
ASCENDSIM_EXPORT void report_misuse(const Call& call, const char* reason);
[[noreturn]] ASCENDSIM_EXPORT void not_implemented(const Call& call, const char* feature);
ASCENDSIM_EXPORT void require_range(const Call& call, const char* name, int64_t value, int64_t low, int64_t high);
ASCENDSIM_EXPORT void require_fits(const Call& call, const Address& tensor);

// --- Registers

enum class Register : uint8_t {
    kMaskCounts,
    kAtomicOp,
    kHf32,
    kLoopIn,
    kLoopOut,
    kControlFlips,  // The bits of the control register that differ from kUsualControl.
    kAtomicType,
    kHf32Rounding,
    kMaskLow,
    kMaskHigh,
    kCompareLow,
    kCompareHigh,
    kDeqScale,
    kPadValue,
    kFixpipeScale,
    kFixpipeScales,
    kNzToNd,
    kLoadStride,
    kSqueezedBytes,
    kReduced,
    kCount
};
enum class AtomicOp : uint8_t { kNone, kAdd, kMax, kMin };

// As under torch_npu: floats overflow to infinity, integers saturate, and a Cast's own SatMode does not count.
constexpr int kKeepsInfinityBit = 48;
constexpr int kWrapsIntegersBit = 59;
constexpr int kOverridesSatModeBit = 60;
constexpr uint64_t kUsualControl = uint64_t{1} << kKeepsInfinityBit | uint64_t{1} << kOverridesSatModeBit;

// The 950 can repeat each copy in two nested loops. The inner one comes first.
struct CopyLoops {
    int64_t counts[2] = {1, 1};
    int64_t dst_steps[2] = {};
    int64_t src_steps[2] = {};
};
ASCENDSIM_EXPORT void set_copy_loops(const Call& call, Register which, const CopyLoops& loops);

ASCENDSIM_EXPORT void set_register(const Call& call, Register which, uint64_t value);
// Reports a register that this kernel has not set.
ASCENDSIM_EXPORT uint64_t read_register(const Call& call, Register which);

// --- Scalar accesses

ASCENDSIM_EXPORT void scalar_load(const Call& call, const Address& from, void* value, int64_t bytes);
ASCENDSIM_EXPORT void scalar_store(const Call& call, const Address& to, const void* value, int64_t bytes);
ASCENDSIM_EXPORT void load_tiling(const Call& call, const void* tiling, void* value, int64_t bytes);
// These go past the data cache. An update gives the old value; `compared` is for kSwapIfEqual.
enum class Update : uint8_t { kLoad, kStore, kAdd, kMax, kMin, kSwap, kSwapIfEqual };
ASCENDSIM_EXPORT uint64_t update_uncached(const Call& call, const Address& at, Update update, uint64_t value,
                                          uint64_t compared = 0);
ASCENDSIM_EXPORT int64_t count_instructions(const Call& call);
// Prints as DumpTensor does. It costs no time, and takes part in no check.
ASCENDSIM_EXPORT void dump(const Call& call, const Address& from, uint32_t tag, int64_t count, int64_t per_line);
// The line of `only`, or all if that is null.
ASCENDSIM_EXPORT void clean_data_cache(const Call& call, const Address* only);

// --- Synchronisation

// A buffer's id works like a flag, but has no limit and need not be waited for.
enum class FlagKind : uint8_t { kEvent, kBuffer };
ASCENDSIM_EXPORT void set_flag(const Call& call, Pipe from, Pipe to, int32_t id, FlagKind kind = FlagKind::kEvent);
ASCENDSIM_EXPORT void wait_flag(const Call& call, Pipe from, Pipe to, int32_t id, FlagKind kind = FlagKind::kEvent);
ASCENDSIM_EXPORT void barrier(const Call& call, Pipe pipe);
ASCENDSIM_EXPORT void cross_core_set(const Call& call, int mode, Pipe pipe, int id);
ASCENDSIM_EXPORT void cross_core_wait(const Call& call, int mode, Pipe pipe, int id);
// Holds the scalar unit, and so all later instructions, until the pipe is idle.
ASCENDSIM_EXPORT void drain(const Call& call, Pipe pipe);

// Stand for flags that cores poll in global memory. Each `post` lets one `await` of that mailbox through.
// Without `drains`, a post follows only MTE3's work.
ASCENDSIM_EXPORT void post(const Call& call, const void* flags, int64_t index, bool drains = true);
ASCENDSIM_EXPORT void await(const Call& call, const void* flags, int64_t index, bool drains = true);
ASCENDSIM_EXPORT void lock(const Call& call, Pipe pipe, int id);
ASCENDSIM_EXPORT void unlock(const Call& call, Pipe pipe, int id);

// A vector core has its cube core do some work, and waits for it. A null `work` tells the cube that no more will come.
ASCENDSIM_EXPORT void ask_cube(const Call& call, void (*work)(void*), void* argument);
ASCENDSIM_EXPORT void serve_vector_cores(const Call& call);

// --- Data movement

struct Rows {
    int64_t count;
    int64_t bytes;
    int64_t dst_step;
    int64_t src_step;
};

// Rows on chip are padded to whole blocks.
struct Padding {
    int64_t left_bytes;
    int64_t right_bytes;
    bool has_value;
    uint64_t value;
    bool is_compact = false;  // Only the last row is padded.
};

struct NzTarget {
    int64_t row_step;
    int64_t column_step;
    bool transposes = false;  // The source holds columns, `src_step` apart.
};

ASCENDSIM_EXPORT void copy_rows(const Call& call, const Address& dst, const Address& src, const Rows& rows);
ASCENDSIM_EXPORT void copy_padded(const Call& call, const Address& dst, const Address& src, const Rows& rows,
                                  const Padding& padding);
ASCENDSIM_EXPORT void copy_nd_to_nz(const Call& call, const Address& dst, const Address& src, const Rows& rows,
                                    const NzTarget& target);
ASCENDSIM_EXPORT void fill_rows(const Call& call, const Address& dst, const Rows& rows, uint64_t value);

// One axis of a copy of single elements, innermost first. Steps are in elements.
struct Axis {
    int64_t size;
    int64_t dst_step;
    int64_t src_step;
    int64_t before;
    int64_t after;
};
// Padding repeats the nearest element, unless it has a value.
ASCENDSIM_EXPORT void copy_axes(const Call& call, const Address& dst, const Address& src, const Axis* axes, int rank,
                                const uint64_t* padding);

// --- The cube

// A grid of fractals; steps are in bytes. Transposing 8-bit or 32-bit data turns squares of two fractals.
struct FractalGrid {
    int64_t rows;
    int64_t columns;
    int64_t dst_row_step;
    int64_t dst_column_step;
    int64_t src_row_step;
    int64_t src_column_step;
    bool transpose;
    int64_t dst_pair_step = kFractalBytes;
    int64_t src_pair_step = kFractalBytes;
    bool ends_in_half_square = false;  // In the last column, the source has only the first fractal of each square.
};

// Small buffers lie beside L0A and L0B, and an operand's address decides its place in them.
inline Address scales_beside(const Address& operand) {
    const Memory memory = operand.memory == Memory::kL0a ? Memory::kL0aScales : Memory::kL0bScales;
    return {memory, false, DType::kE8m0, operand.offset / 16, INT64_MAX, nullptr};
}
inline Address indices_beside(const Address& operand) {
    return {Memory::kSparseIndices, false, DType::kUint8, operand.offset / 4, INT64_MAX, nullptr};
}

struct MatrixProduct {
    // Scaled: 32 elements along k share a power of two. Sparse: B holds two of every four, and indices say which.
    enum Form : uint8_t { kPlain, kScaled, kSparse };

    Address c;
    Address a;
    Address b;
    Address bias;
    int64_t m;
    int64_t n;
    int64_t k;
    bool accumulate;
    bool a_is_vector;
    bool k_aligned_to_16;
    int unit_flag;
    Form form = kPlain;
};

// What a quantPre mode does. With `from` as kNone, it keeps the type.
struct Quantisation {
    enum Scale : uint8_t { kUnscaled, kOneScale, kScalePerColumn };
    DType from;
    DType to;
    Scale scale;
    bool only_on_950;
};
enum class UbTarget : uint8_t { kFirst, kSecond, kSplitRows, kSplitColumns };

struct CopyOut {
    Address dst;
    Address src;
    int64_t m;
    int64_t n;
    int64_t src_rows;
    int64_t dst_step;  // Bytes between rows, or between column strips when the output stays Nz.
    bool row_major;
    bool relu;
    Quantisation quantisation;
    int unit_flag;
    int64_t matrices = 1;
    int64_t src_matrix_step = 0;
    int64_t dst_matrix_step = 0;
    UbTarget ub_target = UbTarget::kFirst;
    uint64_t scale_bits = 0;  // deqScalar.
    Address scales = {};
    bool splits_channels = false;  // Into strips of 8 columns.
    bool column_major = false;     // Then `dst_step` is between columns.
};

ASCENDSIM_EXPORT void load_fractals(const Call& call, const Address& dst, const Address& src, const FractalGrid& grid);
ASCENDSIM_EXPORT void multiply(const Call& call, const MatrixProduct& product);
ASCENDSIM_EXPORT void clear_unit_flags(const Call& call);
ASCENDSIM_EXPORT void copy_out(const Call& call, const CopyOut& copy);

// --- The vector unit

enum class VectorOp : uint8_t {
    kAdd,
    kSub,
    kMul,
    kDiv,
    kMax,
    kMin,
    kAnd,
    kOr,
    kAddRelu,
    kMulAdd,
    kLeakyRelu,
    kShiftLeft,
    kShiftRight,
    kAbs,
    kRelu,
    kNot,
    kExp,
    kLn,
    kSqrt,
    kDuplicate,
    kIndex,
    kCast,
    kCompare,
    kSelect,
    kCopy,
    kXor,
    kNeg,
    kReciprocal,
    kRsqrt,
    kLog2,
    kLog10,
    kSubRelu,
    kAbsSub,
    kExpSub,
    kScaleDst,  // dst * src0 + src1
    kScaleDstRelu,
    kAddDeqRelu,
    kDequantise
};
enum class Rounding : uint8_t { kNone, kNearestEven, kDown, kUp, kNearestAway, kTowardZero, kOdd };
enum class Comparison : uint8_t { kLess, kGreater, kEqual, kLessEqual, kGreaterEqual, kNotEqual };

// Strides are in blocks. Without a repeat stride, the operand is contiguous.
struct Operand {
    Address at;
    int64_t block_stride = 1;
    int64_t repeat_stride = -1;
};

// The elements that an instruction covers, as the call gave them.
struct Lanes {
    // kAll ignores the mask register, and leaves it alone.
    enum class Kind : uint8_t { kCount, kLeading, kBits, kRegister, kAll };
    Kind kind;
    uint64_t low;
    uint64_t high = 0;
    int64_t repeats = 0;
};

// What the 950 does only if asked.
constexpr uint8_t kDividesExactly = 1;
constexpr uint8_t kKeepsSubnormals = 2;
// Added to the Rounding of a Cast.
constexpr uint8_t kRoundingBits = 7;
constexpr uint8_t kWrapsIntegers = 8;
constexpr uint8_t kSaturatesFloats = 16;

struct VectorInstruction {
    VectorOp op;
    Lanes lanes;
    Operand dst;
    Operand src0 = {};
    Operand src1 = {};  // Where it is absent, `scalar` stands in.
    uint64_t scalar = 0;
    uint8_t mode = 0;  // A Rounding, a Comparison, the bits above, or whether a right shift rounds.
    Operand selector = {};
    bool scalar_comes_first = false;
    Address scalar_at = {};              // Where the scalar is, if in UB.
    bool uses_compare_register = false;  // In place of a Compare's `dst`, or of a Select's `selector`.
};

struct Compaction {
    Address dst;
    Operand src;
    Operand pattern;
    int fixed_pattern;  // 0 when `pattern` is a tensor.
    int64_t elements_per_repeat;
    int64_t repeats;
    uint32_t mask;  // The argument, which stays in the register.
};

enum class ResultForm : uint8_t { kValueThenIndex, kIndexThenValue, kValue, kIndex };

struct Reduction {
    enum Span : uint8_t { kPair, kBlock, kRepeat, kAll };

    VectorOp op;  // kAdd, kMax or kMin.
    Span span;
    ResultForm form;
    Lanes lanes;
    Address dst;
    int64_t dst_stride;  // In units of one repeat's results.
    Operand src;
    Address scratch = {};  // Where kAll may keep the results of its repeats.
};

// Each lane has an offset in bytes into `table`.
struct Gathering {
    Operand dense;
    Address table;
    Address offsets;
    Lanes lanes;
    bool scatters = false;
    bool moves_blocks = false;
};

// Sixteen blocks become sixteen others. Steps are in bytes.
struct BlockTranspose {
    Address dst[16];
    Address src[16];
    int64_t repeats = 1;
    int64_t dst_step = 0;
    int64_t src_step = 0;
    bool dst_high_half = false;  // For 8-bit data.
    bool src_high_half = false;
};

struct Merge {
    Address dst;
    Address lists[4];
    int64_t lengths[4];
    int list_count;
    int64_t repeats;
    bool stop_when_exhausted;
};

ASCENDSIM_EXPORT void vector_op(const Call& call, const VectorInstruction& instruction);
ASCENDSIM_EXPORT void cast_scalar(const Call& call, void* dst, DType to, const void* src, DType from,
                                  Rounding rounding);
ASCENDSIM_EXPORT void reduce(const Call& call, const Reduction& reduction);
ASCENDSIM_EXPORT void broadcast_blocks(const Call& call, const Operand& dst, const Address& src, int64_t repeats);
ASCENDSIM_EXPORT uint64_t compact(const Call& call, const Compaction& compaction);
ASCENDSIM_EXPORT void gather(const Call& call, const Gathering& gathering);
ASCENDSIM_EXPORT void transpose_blocks(const Call& call, const BlockTranspose& transpose);
ASCENDSIM_EXPORT void transpose_matrix(const Call& call, const Address& dst, const Address& src, int64_t rows,
                                       int64_t columns);
// Takes the elements of two lists in turn, and gives the halves of the result. Or it undoes that.
ASCENDSIM_EXPORT void interleave(const Call& call, const Address (&dst)[2], const Address (&src)[2], int64_t count,
                                 bool undoes);
ASCENDSIM_EXPORT void move_compare_register(const Call& call, const Address& tensor, bool into_register);
ASCENDSIM_EXPORT void sort32(const Call& call, const Address& dst, const Address& scores, const Address& indices,
                             int64_t repeats);
ASCENDSIM_EXPORT void merge_sorted(const Call& call, const Merge& merge);
ASCENDSIM_EXPORT const uint16_t* merged_counts(const Call& call);

}  // namespace ascendsim
