// TPipe, TQue and TBuf: buffers laid out in order of their creation, and queues that set and wait for flags.
#pragma once

#include <exception>
#include <new>

#include "sync.h"
#include "tensor.h"

namespace ascendsim {

// Reaches what the vendor's TPipe does not offer to kernels.
struct Pipes {
    template <typename TPipe>
    static uint32_t end_of_buffers(const TPipe& pipe, Memory memory) {
        return pipe.next_address_[static_cast<int>(memory)];
    }
    template <typename TPipe>
    static int16_t new_buffer_id(TPipe& pipe) {
        return pipe.buffer_ids_++ & INT16_MAX;
    }
    // The Matmul objects of a core share their buffers.
    template <typename State, typename TPipe>
    static State& shared_state(TPipe& pipe) {
        static_assert(sizeof(State) <= sizeof(pipe.shared_state_) && std::is_trivially_destructible_v<State>);
        if (!pipe.has_shared_state_) new (pipe.shared_state_) State;
        pipe.has_shared_state_ = true;
        return *std::launder(reinterpret_cast<State*>(pipe.shared_state_));
    }
};

struct QueueBuffer {
    enum class State : uint8_t { kFree, kHeld, kQueued };
    uint32_t address = 0;
    uint32_t bytes = 0;
    State state = State::kFree;
    AscendC::HardEvent freed_event = AscendC::HardEvent::MAX;
    int16_t freed_id = -1;
    int16_t queued_id = -1;
    int16_t own_id = -1;  // Where buffers have ids.
};

inline FlagKind queue_flags() { return kChip.has_buffer_ids && !on_cube() ? FlagKind::kBuffer : FlagKind::kEvent; }

// The pipe that fills, and the pipe that empties, the buffer of a queue between two memories.
constexpr AscendC::HardEvent queue_event(AscendC::TPosition src, AscendC::TPosition dst, bool forward) {
    // From VECIN to VECOUT, data only passes through UB.
    const bool passes = src == AscendC::TPosition::VECIN && dst == AscendC::TPosition::VECOUT;
    const Memory from = passes ? Memory::kGlobal : memory_of(src);
    const Memory to = passes ? Memory::kGlobal : memory_of(dst);
    pipe_t producer = PIPE_V;
    pipe_t consumer = PIPE_V;
    if (from == Memory::kGlobal) producer = PIPE_MTE2;
    if (from == Memory::kL1) producer = PIPE_MTE1;
    if (from == Memory::kL0c) producer = PIPE_M;
    if (to == Memory::kGlobal) consumer = PIPE_MTE3;
    if (to == Memory::kL1) consumer = PIPE_MTE1;
    if (to == Memory::kL0a || to == Memory::kL0b || to == Memory::kBias) consumer = PIPE_M;
    if (to == Memory::kScales) producer = consumer = PIPE_FIX;
    if (from == Memory::kUb && to == Memory::kL1) producer = PIPE_MTE3;
    if (from == Memory::kL0c) consumer = PIPE_FIX;
    return static_cast<AscendC::HardEvent>(forward ? producer * 8 + consumer : consumer * 8 + producer);
}

constexpr AscendC::TPosition queue_source(AscendC::TPosition position) {
    using P = AscendC::TPosition;
    if (position == P::VECIN || memory_of(position) == Memory::kL1) return P::GM;
    return position == P::A2 || position == P::B2 || position == P::C2 || position == P::C2PIPE2GM ? P::A1 : position;
}

constexpr AscendC::TPosition queue_target(AscendC::TPosition position) {
    using P = AscendC::TPosition;
    return position == P::VECOUT || position == P::CO1 ? P::GM : position;
}

}  // namespace ascendsim

namespace AscendC {

using TEventID = int8_t;

template <TPosition src, TPosition dst, int32_t depth, auto mask = 0>
class TQueBind;
template <TPosition pos = TPosition::LCM>
class TBuf;

class TPipe;

// Lays out buffers, for a TPipe or for one of its pools.
class BufferSource {
public:
    template <TPosition src, TPosition dst, int32_t depth, auto mask>
    bool InitBuffer(TQueBind<src, dst, depth, mask>& que, uint8_t num, uint32_t len, ASCENDSIM_SITE) {
        ascendsim::require_range({"InitBuffer", site}, "num", num, 1, kMaxBuffers);
        que = {};
        que.buffers_ = &buffers_[buffer_count_];
        que.buffer_count_ = num;
        for (int i = 0; i < num; ++i) add_buffer(que.kPosition, len, site).freed_event = que.kFreedEvent;
        return true;
    }
    template <TPosition pos>
    bool InitBuffer(TBuf<pos>& buf, uint32_t len, ASCENDSIM_SITE) {
        buf.buffer_ = add_buffer(pos, len, site);
        return true;
    }

    template <typename Pool>
    bool InitBufPool(Pool& bufPool, uint32_t len, ASCENDSIM_SITE) {
        const ascendsim::QueueBuffer& whole = add_buffer(Pool::kPosition, len, site);
        bufPool.place(whole.address, whole.bytes);
        return true;
    }
    template <typename Pool, typename Other>
    bool InitBufPool(Pool& bufPool, uint32_t len, Other& shareBuf, ASCENDSIM_SITE) {
        ascendsim::require_range({"InitBufPool", site}, "len", len, 0, shareBuf.limit_ - shareBuf.begin_);
        bufPool.place(shareBuf.begin_, AlignUp(len, ONE_BLK_SIZE));
        return true;
    }

    static void await_freed(ascendsim::QueueBuffer* buffers, int count, ascendsim::Site site);

protected:
    static constexpr int kMaxBuffers = 64;

    void place(uint32_t begin, uint32_t bytes) {
        begin_ = begin;
        limit_ = begin + bytes;
        buffer_count_ = 0;
        for (uint32_t& address : next_address_) address = begin;
    }
    ascendsim::QueueBuffer& add_buffer(TPosition position, uint32_t len, ascendsim::Site site) {
        if (buffer_count_ == kMaxBuffers) ascendsim::reject({"InitBuffer", site}, "a TPipe holds at most 64 buffers");
        uint32_t& next = next_address_[static_cast<int>(ascendsim::memory_of(position))];
        const uint32_t bytes =
            len == 0 ? 0 : LocalTensor<uint8_t>(position, next, AlignUp(len, ONE_BLK_SIZE), site).GetSize();
        next += bytes;
        if (next > limit_) ascendsim::reject({"InitBuffer", site}, "the buffers are larger than their TBufPool");
        return buffers_[buffer_count_++] = {next - bytes, bytes};
    }
    void await_freed_buffers(ascendsim::Site site) { await_freed(buffers_, buffer_count_, site); }

    ascendsim::QueueBuffer buffers_[kMaxBuffers];
    int buffer_count_ = 0;
    uint32_t next_address_[static_cast<int>(ascendsim::Memory::kNone) + 1] = {};
    uint32_t begin_ = 0;
    uint32_t limit_ = UINT32_MAX;
};

template <TPosition pos, uint32_t bufIDSize = 4>
class TBufPool : public BufferSource {
public:
    static constexpr TPosition kPosition = pos;

    TBufPool(ASCENDSIM_SITE) : made_at_(site) {}
    TBufPool(const TBufPool&) = default;
    TBufPool& operator=(const TBufPool&) = default;
    // NOLINTNEXTLINE(bugprone-unsafe-to-allow-exceptions): its waits can fault, and that report must get out.
    ~TBufPool() noexcept(false) {
        if (std::uncaught_exceptions() == 0 && ascendsim::queue_flags() == ascendsim::FlagKind::kEvent)
            await_freed_buffers(made_at_);
    }

    void Reset(ASCENDSIM_SITE) {
        await_freed_buffers(site);
        place(begin_, limit_ - begin_);
    }

private:
    ascendsim::Site made_at_;
};

// What EXTERN_IMPL_BUFPOOL gives a pool that lays out its buffers itself.
#define EXTERN_IMPL_BUFPOOL(Pool, position, count)                                     \
public:                                                                                \
    static constexpr ::AscendC::TPosition kPosition = position;                        \
    void Init() {                                                                      \
        next_ = begin_;                                                                \
        size_ = 0;                                                                     \
    }                                                                                  \
    void Reset(ASCENDSIM_SITE) {                                                       \
        ::AscendC::BufferSource::await_freed(buffers_, size_, site);                   \
        Init();                                                                        \
    }                                                                                  \
    ::ascendsim::QueueBuffer* GetBufHandle(uint8_t index) { return &buffers_[index]; } \
    uint32_t GetCurAddr() const { return next_; }                                      \
    void SetCurAddr(uint32_t address) { next_ = address; }                             \
    uint8_t GetCurBufSize() const { return size_; }                                    \
    void SetCurBufSize(uint8_t size) { size_ = size; }                                 \
    void place(uint32_t begin, uint32_t) {                                             \
        begin_ = begin;                                                                \
        Init();                                                                        \
    }                                                                                  \
                                                                                       \
private:                                                                               \
    ::ascendsim::QueueBuffer buffers_[count];                                          \
    uint32_t begin_ = 0;                                                               \
    uint32_t next_ = 0;                                                                \
    uint8_t size_ = 0

class TPipe : public BufferSource {
public:
    TPipe(ASCENDSIM_SITE) : made_at_(site) {
        InitSocState(site);
        Init(site);
    }
    TPipe(const TPipe&) = delete;
    TPipe& operator=(const TPipe&) = delete;
    // NOLINTNEXTLINE(bugprone-unsafe-to-allow-exceptions): its waits can fault, and that report must get out.
    ~TPipe() noexcept(false) {
        if (!destroyed_ && std::uncaught_exceptions() == 0) Destroy(made_at_);
    }

    void Init(ASCENDSIM_SITE) {
        ascendsim::identity().tpipe = this;
        destroyed_ = false;
        forget_buffers();
        if (!ascendsim::on_cube()) return;
        for (int id = 0; id < kPresetFlags; ++id)
            SetFlag<HardEvent::M_MTE1>(AllocEventID<HardEvent::M_MTE1>(site), site);
    }
    void Reset(ASCENDSIM_SITE) {
        await_freed_buffers(site);
        forget_buffers();
        InitSocState(site);
    }
    void Destroy(ASCENDSIM_SITE) {
        DestroyWithoutPipeAll(site);
        PipeBarrier<PIPE_ALL>(site);
    }
    void DestroyWithoutPipeAll(ASCENDSIM_SITE) {
        destroyed_ = true;
        ascendsim::identity().tpipe = this;
        await_freed_buffers(site);
        for (int id = 0; id < kPresetFlags && ascendsim::on_cube(); ++id) {
            WaitFlag<HardEvent::M_MTE1>(id, site);
            ReleaseEventID<HardEvent::M_MTE1>(static_cast<TEventID>(id));
        }
        ascendsim::identity().tpipe = nullptr;
    }

    TEventID FetchEventID(HardEvent evt, ASCENDSIM_SITE) {
        const int id = __builtin_ctz(~unsigned{used_ids_[static_cast<int>(evt)]});
        if (id > EVENT_ID7) ascendsim::reject({"AllocEventID", site}, "all 8 ids of this event are in use");
        return static_cast<TEventID>(id);
    }
    template <HardEvent evt>
    TEventID FetchEventID(ASCENDSIM_SITE) {
        return FetchEventID(evt, site);
    }
    template <HardEvent evt>
    TEventID AllocEventID(ASCENDSIM_SITE) {
        const TEventID id = FetchEventID(evt, site);
        used_ids_[static_cast<int>(evt)] |= 1U << id;
        return id;
    }
    template <HardEvent evt>
    void ReleaseEventID(TEventID id) {
        ReleaseEventID(evt, id);
    }
    void ReleaseEventID(HardEvent evt, TEventID id) { used_ids_[static_cast<int>(evt)] &= ~(1U << id); }

private:
    friend struct ascendsim::Pipes;
    // On a cube core, a pipe starts with these M_MTE1 flags set, for the Matmul object.
    static constexpr int kPresetFlags = 3;

    void forget_buffers() {
        buffer_count_ = 0;
        has_shared_state_ = false;
        for (uint32_t& address : next_address_) address = 0;
        for (uint8_t& ids : used_ids_) ids = 0;
    }

    ascendsim::Site made_at_;
    alignas(8) unsigned char shared_state_[512];
    bool has_shared_state_ = false;
    uint8_t used_ids_[static_cast<int>(HardEvent::MAX)] = {};
    uint16_t buffer_ids_ = 0;
    bool destroyed_ = false;
};

}  // namespace AscendC

// The vendor declares this one outside its namespace.
inline AscendC::TPipe* GetTPipePtr(ASCENDSIM_SITE) {
    void* pipe = ascendsim::identity().tpipe;
    if (pipe == nullptr) ascendsim::reject({"GetTPipePtr", site}, "this core has no TPipe");
    return static_cast<AscendC::TPipe*>(pipe);
}

namespace ascendsim {

// One pipe gives a queue's buffer to another. This returns the id to take it over by.
template <AscendC::HardEvent kEvent>
int16_t hand_over(const Call& call, QueueBuffer& buffer) {
    AscendC::TPipe& pipe = *GetTPipePtr(call.site);
    const FlagKind kind = queue_flags();
    if (kind == FlagKind::kBuffer && buffer.own_id < 0) buffer.own_id = Pipes::new_buffer_id(pipe);
    const int16_t id = kind == FlagKind::kBuffer ? buffer.own_id : pipe.AllocEventID<kEvent>(call.site);
    set_event(call, kEvent, id, kind);
    return id;
}

inline void take_over(const Call& call, AscendC::HardEvent event, int16_t& id) {
    wait_event(call, event, id, queue_flags());
    // A pool may outlive its TPipe.
    auto* pipe = static_cast<AscendC::TPipe*>(identity().tpipe);
    if (pipe != nullptr && queue_flags() == FlagKind::kEvent)
        pipe->ReleaseEventID(event, static_cast<AscendC::TEventID>(id));
    id = -1;
}

}  // namespace ascendsim

namespace AscendC {

inline void BufferSource::await_freed(ascendsim::QueueBuffer* buffers, int count, ascendsim::Site site) {
    for (int i = 0; i < count; ++i) {
        ascendsim::QueueBuffer& buffer = buffers[i];
        if (buffer.freed_id >= 0) ascendsim::take_over({"TPipe", site}, buffer.freed_event, buffer.freed_id);
    }
}

template <TPosition pos>
class TBuf {
public:
    template <typename T>
    LocalTensor<T> Get(ASCENDSIM_SITE) {
        return GetWithOffset<T>(ascendsim::elements_in<T>(buffer_.bytes), 0, site);
    }
    template <typename T>
    LocalTensor<T> Get(uint32_t len, ASCENDSIM_SITE) {
        return GetWithOffset<T>(len, 0, site);
    }
    template <typename T>
    LocalTensor<T> GetWithOffset(uint32_t size, uint32_t bufOffset, ASCENDSIM_SITE) {
        ascendsim::require_range({"TBuf::Get", site}, "the end in bytes", bufOffset + ascendsim::bytes_of<T>(size), 0,
                                 buffer_.bytes);
        return LocalTensor<uint8_t>(pos, buffer_.address + bufOffset,
                                    AlignUp(ascendsim::bytes_of<T>(size), ONE_BLK_SIZE), site)
            .template ReinterpretCast<T>();
    }

    void InitStartBufHandle(ascendsim::QueueBuffer*, uint8_t, uint32_t) {}
    template <typename Pool>
    void InitBufHandle(Pool*, uint32_t, ascendsim::QueueBuffer* handle, uint32_t curPoolAddr, uint32_t len) {
        buffer_ = *handle = {curPoolAddr, len};
    }
    // It is a queue of one buffer, which sets no flags.
    template <typename T>
    LocalTensor<T> AllocTensor(ASCENDSIM_SITE) {
        return Get<T>(site);
    }
    template <typename T>
    void FreeTensor(LocalTensor<T>&) {}

private:
    friend class BufferSource;
    ascendsim::QueueBuffer buffer_;
};

template <TPosition src, TPosition dst, int32_t depth, auto mask>
class TQueBind {
    // At depth 0 the kernel keeps its tensors itself, and may queue all of its buffers.
    static constexpr int kDepth = depth == 0 ? 8 : depth;
    using State = ascendsim::QueueBuffer::State;

public:
    template <typename T>
    LocalTensor<T> AllocTensor(ASCENDSIM_SITE) {
        const ascendsim::Call call{"AllocTensor", site};
        if (!HasIdleBuffer()) ascendsim::reject(call, "the queue has no free buffer, so the core would spin for ever");
        while (buffers_[cursor_].state != State::kFree) cursor_ = (cursor_ + 1) % buffer_count_;
        ascendsim::QueueBuffer& buffer = buffers_[cursor_];
        cursor_ = (cursor_ + 1) % buffer_count_;
        if (buffer.freed_id >= 0) ascendsim::take_over(call, kFreedEvent, buffer.freed_id);
        return hand_out<T>(buffer, site);
    }
    template <typename T>
    bool EnQue(const LocalTensor<T>& tensor, ASCENDSIM_SITE) {
        const ascendsim::Call call{"EnQue", site};
        if (!VacantInQue()) ascendsim::reject(call, "the queue is full");
        ascendsim::QueueBuffer& buffer = find_held(call, tensor);
        buffer.state = State::kQueued;
        buffer.queued_id = ascendsim::hand_over<kQueuedEvent>(call, buffer);
        queue_[(head_ + queued_++) % kDepth] = &buffer;
        return true;
    }
    template <typename T>
    LocalTensor<T> DeQue(ASCENDSIM_SITE) {
        const ascendsim::Call call{"DeQue", site};
        if (queued_ == 0) {
            // At depth 1, a card hands out the last tensor again.
            if (depth != 1 || queue_[0] == nullptr) ascendsim::reject(call, "the queue is empty");
            ascendsim::report_misuse(call, "the queue is empty");
            return hand_out<T>(*queue_[0], site);
        }
        ascendsim::QueueBuffer& buffer = *queue_[head_];
        head_ = (head_ + 1) % kDepth;
        --queued_;
        ascendsim::take_over(call, kQueuedEvent, buffer.queued_id);
        return hand_out<T>(buffer, site);
    }
    template <typename T>
    void FreeTensor(LocalTensor<T>& tensor, ASCENDSIM_SITE) {
        const ascendsim::Call call{"FreeTensor", site};
        ascendsim::QueueBuffer& buffer = find_held(call, tensor);
        buffer.state = State::kFree;
        buffer.freed_id = ascendsim::hand_over<kFreedEvent>(call, buffer);
    }

    template <typename T>
    void AllocTensor(LocalTensor<T>& tensor, ASCENDSIM_SITE) {
        tensor = AllocTensor<T>(site);
    }
    template <typename T>
    void DeQue(LocalTensor<T>& tensor, ASCENDSIM_SITE) {
        tensor = DeQue<T>(site);
    }
    void InitStartBufHandle(ascendsim::QueueBuffer* first, uint8_t num, uint32_t) {
        *this = {};
        buffers_ = first;
        buffer_count_ = num;
    }
    template <typename Pool>
    void InitBufHandle(Pool*, uint32_t index, ascendsim::QueueBuffer* first, uint32_t curPoolAddr, uint32_t len) {
        first[index] = {curPoolAddr, len, State::kFree, kFreedEvent};
    }
    void FreeAllEvent(ASCENDSIM_SITE) {
        for (int i = 0; i < buffer_count_; ++i) {
            if (buffers_[i].freed_id >= 0)
                ascendsim::take_over({"FreeAllEvent", site}, kFreedEvent, buffers_[i].freed_id);
        }
    }

    bool VacantInQue() { return queued_ < kDepth; }
    bool HasTensorInQue() { return queued_ > 0; }
    int32_t GetTensorCountInQue() { return queued_; }
    bool HasIdleBuffer() {
        for (int i = 0; i < buffer_count_; ++i) {
            if (buffers_[i].state == State::kFree) return true;
        }
        return false;
    }

private:
    friend class BufferSource;
    static constexpr TPosition kPosition = dst == TPosition::GM ? src : dst;
    static constexpr HardEvent kQueuedEvent = ascendsim::queue_event(src, dst, true);
    static constexpr HardEvent kFreedEvent = ascendsim::queue_event(src, dst, false);

    template <typename T>
    static LocalTensor<T> hand_out(ascendsim::QueueBuffer& buffer, ascendsim::Site site) {
        buffer.state = State::kHeld;
        return LocalTensor<T>(kPosition, buffer.address, ascendsim::elements_in<T>(buffer.bytes), site);
    }
    template <typename T>
    ascendsim::QueueBuffer& find_held(const ascendsim::Call& call, const LocalTensor<T>& tensor) {
        for (int i = 0; i < buffer_count_; ++i) {
            if (buffers_[i].address == ascendsim::Tensors::start(tensor) && buffers_[i].state == State::kHeld)
                return buffers_[i];
        }
        ascendsim::reject(call, "the tensor is not one that this queue has handed out");
    }

    ascendsim::QueueBuffer* buffers_ = nullptr;
    ascendsim::QueueBuffer* queue_[kDepth] = {};
    int buffer_count_ = 0;
    int cursor_ = 0;
    int head_ = 0;
    int queued_ = 0;
};

template <TPosition pos, int32_t depth, auto mask = 0>
class TQue : public TQueBind<ascendsim::queue_source(pos), ascendsim::queue_target(pos), depth, mask> {};

}  // namespace AscendC
