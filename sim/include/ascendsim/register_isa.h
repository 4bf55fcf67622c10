// The 950's instructions on vector registers. Those between two instructions of isa.h form one vector function.
#pragma once

#include "isa.h"

namespace ascendsim {

// As a mask, it has a byte for each bit. Registers exist only in a vector function, so the last to go ends it.
struct ASCENDSIM_EXPORT VectorRegister {
    VectorRegister();
    VectorRegister(const VectorRegister& other);
    VectorRegister& operator=(const VectorRegister&) = default;
    ~VectorRegister();

    alignas(8) uint8_t data[kRepeatBytes];
    uint8_t state[kRepeatBytes];  // Whether each byte is defined.
    int64_t newest_load = 0;      // The last load that its value comes from.
    bool is_second = false;       // Of a pair, whose halves count as one register.
};

// What an unaligned store has yet to write.
struct StoreTail {
    VectorRegister bytes;
    int64_t count = 0;
    int64_t address = 0;
};

// What an unaligned load has read ahead. Only that it has done so is kept, since the bytes are still in UB.
struct LoadHead {
    bool is_filled = false;
};

// Either may stand in one register.
struct UnalignedRegister : StoreTail, LoadHead {};

// Without a mask, every lane is on.
struct RegisterOp {
    VectorOp op;
    DType type;
    VectorRegister* dst;
    const VectorRegister* src0;
    const VectorRegister* src1;  // Where it is null, `scalar` stands in.
    uint64_t scalar;
    const VectorRegister* mask;
    bool merges = false;
    uint8_t mode = 0;  // As for a VectorInstruction. For kIndex, whether the lanes count down.
};

// Arithmetic on 32-bit integers, whose results have more bits: a carry in a mask, or a product's upper half.
struct WideOp {
    VectorOp op;  // kAdd, kSub or kMul.
    DType type;
    VectorRegister* low;
    VectorRegister* high;
    const VectorRegister* src0;
    const VectorRegister* src1;
    const VectorRegister* carry;  // May be null.
    const VectorRegister* mask;
};

struct RegisterCast {
    DType to;
    DType from;
    int position;  // Of the narrower element within the wider one.
    Rounding rounding;
    bool saturates;
    bool is_fused;  // With the arithmetic next to it, so that it takes no time.
};

enum class Shuffle : uint8_t {
    kInterleave,
    kDeinterleave,
    kPackLow,
    kPackHigh,
    kUnpackLow,
    kUnpackHigh,
    kSpreadFirst,
    kSpreadLast,
    kSqueeze,
    kSqueezeAndCount,
    kCountBefore,
    kPermute
};

struct RegisterShuffle {
    Shuffle kind;
    DType type;  // The narrower one, for packing.
    VectorRegister* dst[2];
    const VectorRegister* src[2];
    const VectorRegister* mask = nullptr;
};

// How elements in UB map to the lanes of one or two registers.
struct Distribution {
    enum Kind : uint8_t { kPlain, kOne, kTwice, kEveryOther, kWidened, kBlock, kToBlocks, kAlternating };
    Kind kind;
    int element;    // Bytes in UB.
    int ratio = 1;  // Of a widened lane to the element.
};

// Sets every `period`th of the first `count` lanes.
ASCENDSIM_EXPORT void make_mask(const Call& call, VectorRegister& mask, int64_t element, int64_t count, int period = 1);
// Each bit of `bits` becomes `spread` bits of the mask.
ASCENDSIM_EXPORT void mask_from_bits(const Call& call, VectorRegister& mask, const VectorRegister& bits, int64_t first,
                                     int64_t spread);
ASCENDSIM_EXPORT void register_op(const Call& call, const RegisterOp& op);
ASCENDSIM_EXPORT void register_wide_op(const Call& call, const WideOp& op);
ASCENDSIM_EXPORT void register_cast(const Call& call, VectorRegister& dst, const VectorRegister& src,
                                    const VectorRegister& mask, const RegisterCast& cast);
ASCENDSIM_EXPORT void register_shuffle(const Call& call, const RegisterShuffle& shuffle);
ASCENDSIM_EXPORT void register_reduce(const Call& call, const RegisterOp& op, DType to, Reduction::Span span);
ASCENDSIM_EXPORT void register_histogram(const Call& call, VectorRegister& dst, const VectorRegister& src,
                                         const VectorRegister& mask, int first_bin, bool is_cumulative);

// Addresses are offsets in UB. A load is cut off where the tensor ends whose address the kernel took.
ASCENDSIM_EXPORT void note_address_taken(const Address& tensor);
ASCENDSIM_EXPORT void register_load(const Call& call, VectorRegister& dst, VectorRegister* second, int64_t address,
                                    Distribution distribution);
ASCENDSIM_EXPORT void load_head(const Call& call, LoadHead& head);
ASCENDSIM_EXPORT void load_unaligned(const Call& call, VectorRegister& dst, int64_t address, int64_t element,
                                     const LoadHead& head);
ASCENDSIM_EXPORT void register_store(const Call& call, int64_t address, const VectorRegister& src,
                                     const VectorRegister* second, const VectorRegister& mask,
                                     Distribution distribution);
ASCENDSIM_EXPORT void store_unaligned(const Call& call, int64_t address, const VectorRegister& src, int64_t bytes,
                                      StoreTail& tail);
ASCENDSIM_EXPORT void store_squeezed(const Call& call, int64_t address, const VectorRegister& src, StoreTail& tail);
ASCENDSIM_EXPORT void store_tail(const Call& call, StoreTail& tail);
// `shift` is 1 to use each bit twice, and -1 to use every other one.
ASCENDSIM_EXPORT void load_mask(const Call& call, VectorRegister& mask, int64_t address, int shift);
// These take every `every`th bit of the mask.
ASCENDSIM_EXPORT void store_mask(const Call& call, int64_t address, const VectorRegister& mask, int64_t every);
ASCENDSIM_EXPORT void mask_to_bits(const Call& call, VectorRegister& bits, const VectorRegister& mask, int64_t every);

// Each lane of `lane_bytes` moves `element` bytes, at its index times `unit`. Without indices, a lane is its own.
struct ScatteredAccess {
    int64_t address;
    int64_t lane_bytes;
    int64_t element;
    int64_t unit;
    const VectorRegister* indices;
    int64_t index_bytes;
    const VectorRegister* mask;
};
ASCENDSIM_EXPORT void register_gather(const Call& call, VectorRegister& dst, const ScatteredAccess& access);
ASCENDSIM_EXPORT void register_scatter(const Call& call, const VectorRegister& src, const ScatteredAccess& access);

struct Accesses {
    bool loads;
    bool stores;
};
ASCENDSIM_EXPORT void memory_barrier(const Call& call, Accesses earlier, Accesses later);

}  // namespace ascendsim
