// The Matmul object. On a cube core it does the work itself; on a vector core it asks the cube core for each step.
#pragma once

#include "matmul_config.h"
#include "matmul_tiles.h"

namespace ascendsim {

constexpr MatmulApiStaticTiling static_tiling(const MatmulApiStaticTiling& tiling) { return tiling; }
constexpr MatmulApiStaticTiling static_tiling(const MatmulConfig& config) {
    return AscendC::GetMatmulApiTiling<void, void, void, void>(config);
}

// What REGIST_MATMUL_OBJ leaves in a vector core's kernel. It tells the cube core when that kernel ends.
class MatmulClient {
public:
    explicit MatmulClient(Site site) : call_{"REGIST_MATMUL_OBJ", site} {}
    MatmulClient(const MatmulClient&) = delete;
    MatmulClient& operator=(const MatmulClient&) = delete;
    // NOLINTNEXTLINE(bugprone-unsafe-to-allow-exceptions): a fault in sending must get out.
    ~MatmulClient() noexcept(false) {
        if (std::uncaught_exceptions() == 0) ask_cube(call_, nullptr, nullptr);
    }

private:
    Call call_;
};

inline void register_matmuls() {}
template <typename Object, typename... Rest>
void register_matmuls(Object& object, const TCubeTiling* tiling, Rest&&... rest) {
    object.Init(tiling);
    register_matmuls(rest...);
}
template <typename Object>
void register_matmuls(Object& object) {
    object.Init(nullptr);
}

}  // namespace ascendsim

#ifdef ASCENDC_CUBE_ONLY
#define REGIST_MATMUL_OBJ(tpipe, workspace, ...) \
    if (!::ascendsim::on_cube()) return;         \
    ::ascendsim::register_matmuls(__VA_ARGS__)
#else
#define REGIST_MATMUL_OBJ(tpipe, workspace, ...)                                                  \
    static_cast<void>(::ascendsim::kUsesVector<void>);                                            \
    if (::ascendsim::on_cube())                                                                   \
        return ::ascendsim::serve_vector_cores({"REGIST_MATMUL_OBJ", ::ascendsim::Site::here()}); \
    const ::ascendsim::MatmulClient ascendsim_matmul_client(::ascendsim::Site::here());           \
    ::ascendsim::register_matmuls(__VA_ARGS__)
#endif

namespace AscendC {

template <typename A, typename B, typename C, typename Bias = C, const auto& MM_CFG = CFG_NORM>
class MatmulImpl {
    using Call = ascendsim::Call;
    using Address = ascendsim::Address;
    using Out = typename C::T;
    using Sum = std::conditional_t<SupportType<typename A::T, int8_t, int4b_t>(), int32_t, float>;

public:
    void Init(const TCubeTiling* cubeTiling, TPipe* = nullptr) {
        static_cast<void>(ascendsim::kUsesCube<A>);
        constexpr MatmulApiStaticTiling kKnown = ascendsim::static_tiling(MM_CFG);
        if (cubeTiling != nullptr) tiling_ = *cubeTiling;
#define ASCENDSIM_FIELD(Type, name) \
    if constexpr (kKnown.name != -1) tiling_.name = kKnown.name;
        OP_RUNTIME_FIELDS_TCubeTiling(ASCENDSIM_FIELD)
#undef ASCENDSIM_FIELD
            c_columns_ = tiling_.N;
    }
    void SetSubBlockIdx(uint8_t) {}
    void SetOrgShape(int orgM, int orgN, int orgK) { SetOrgShape(orgM, orgN, orgK, orgK); }
    void SetOrgShape(int orgM, int orgN, int orgKa, int orgKb, int orgKc = 0) {
        tiling_.M = orgM;
        tiling_.N = orgN;
        tiling_.Ka = orgKa;
        tiling_.Kb = orgKb;
        c_columns_ = orgKc == 0 ? orgN : orgKc;
    }
    void SetSingleShape(int singleM, int singleN, int singleK) { SetTail(singleM, singleN, singleK); }
    void SetTail(int tailM = -1, int tailN = -1, int tailK = -1) {
        if (tailM != -1) tiling_.singleCoreM = tailM;
        if (tailN != -1) tiling_.singleCoreN = tailN;
        if (tailK != -1) tiling_.singleCoreK = tailK;
    }
    void SetTensorA(const GlobalTensor<typename A::T>& gm, bool isTransposeA = false) {
        a_ = operand<A>(gm, !isTransposeA);
    }
    void SetTensorB(const GlobalTensor<typename B::T>& gm, bool isTransposeB = false) {
        b_ = operand<B>(gm, isTransposeB);
    }
    void SetBias(const GlobalTensor<typename Bias::T>& biasGlobal) { bias_ = ascendsim::at(biasGlobal); }
    void DisableBias() { bias_ = {}; }
    void ClearBias() { DisableBias(); }
    void SetQuantScalar(const uint64_t quantScalar) {
        scale_ = quantScalar;
        scaling_ = ascendsim::Quantisation::kOneScale;
    }
    void SetQuantVector(const GlobalTensor<uint64_t>& quantTensor) {
        scales_ = ascendsim::at(quantTensor);
        scaling_ = ascendsim::Quantisation::kScalePerColumn;
    }
    template <typename Workspace>
    void SetWorkspace(const Workspace&, int = 0) {}

    // The product is made when it is taken, so that two vector cores can share their cube core's L0C.
    template <bool sync = true>
    bool Iterate(bool enPartialSum = false, ASCENDSIM_SITE) {
        if (enPartialSum) ascendsim::not_implemented({"Iterate", site}, "enPartialSum");
        if (tiling_.baseM <= 0 || tiling_.baseN <= 0)
            ascendsim::reject({"Iterate", site}, "the Matmul object has no tiling");
        if (++tile_ < tiles_down() * CeilDivision(tiling_.singleCoreN, tiling_.baseN)) return true;
        tile_ = -1;
        return false;
    }

    template <bool sync = true>
    void GetTensorC(const GlobalTensor<Out>& gm, uint8_t enAtomic = 0, bool enSequentialWrite = false, ASCENDSIM_SITE) {
        on_the_cube({"GetTensorC", site},
                    [&](const Call& call) { produce(call, ascendsim::at(gm), enAtomic, enSequentialWrite); });
    }
    // The tile goes through the system workspace.
    template <bool sync = true>
    void GetTensorC(const LocalTensor<Out>& c, uint8_t = 0, bool enSequentialWrite = false, ASCENDSIM_SITE) {
        using namespace ascendsim;
        const Call call{"GetTensorC", site};
        const Composite composite(call, Composite::kHighLevel);
        if (!enSequentialWrite || C::format != CubeFormat::ND)
            not_implemented(call, "GetTensorC into UB, unless it is ND and sequential");
        constexpr int64_t kBytesPerCore = 192 << 10;
        GlobalTensor<Out> relay;
        relay.SetGlobalBuffer(reinterpret_cast<Out*>(GetSysWorkSpacePtr() + GetBlockIdx() * kBytesPerCore));
        drain(call, Pipe::kMte2);
        GetTensorC(relay, 0, true, site);
        const int64_t bytes = bytes_of<Out>(rows().count * columns().count);
        order_pipes<HardEvent::V_MTE2>(site);
        order_pipes<HardEvent::MTE3_MTE2>(site);
        copy_padded(call, at(c), at(relay), {1, bytes, 0, 0}, {});
        order_pipes<HardEvent::MTE2_V>(site);
    }

    template <bool sync = true>
    void IterateAll(const GlobalTensor<Out>& gm, uint8_t enAtomic = 0, bool enSequentialWrite = false, bool = false,
                    ASCENDSIM_SITE) {
        if (enSequentialWrite) ascendsim::not_implemented({"IterateAll", site}, "enSequentialWrite");
        on_the_cube({"IterateAll", site}, [&](const Call& call) {
            for (tile_ = -1; Iterate(false, site);) produce(call, ascendsim::at(gm), enAtomic, false);
        });
    }
    void WaitIterateAll() {}
    void End() { tile_ = -1; }

private:
    template <typename Type>
    ascendsim::MatmulOperand operand(const GlobalTensor<typename Type::T>& gm, bool lines_are_rows) {
        tile_ = -1;
        return {ascendsim::at(gm), ascendsim::bytes_of<typename Type::T>(8), Type::format == CubeFormat::NZ,
                lines_are_rows};
    }
    static ascendsim::MatmulOperand sized(ascendsim::MatmulOperand operand, int64_t lines, int64_t depth) {
        operand.stored_rows = operand.lines_are_rows ? lines : depth;
        operand.stored_columns = operand.lines_are_rows ? depth : lines;
        return operand;
    }

    int32_t tiles_down() const { return CeilDivision(tiling_.singleCoreM, tiling_.baseM); }
    int32_t tiles_across() const { return CeilDivision(tiling_.singleCoreN, tiling_.baseN); }
    static ascendsim::Span span(int64_t index, int64_t base, int64_t size) {
        return {index * base, ascendsim::smaller(base, size - index * base)};
    }
    ascendsim::Span rows() const {
        return span(tiling_.iterateOrder == 1 ? tile_ / tiles_across() : tile_ % tiles_down(), tiling_.baseM,
                    tiling_.singleCoreM);
    }
    ascendsim::Span columns() const {
        return span(tiling_.iterateOrder == 1 ? tile_ % tiles_across() : tile_ / tiles_down(), tiling_.baseN,
                    tiling_.singleCoreN);
    }

    template <typename Work>
    static void on_the_cube(const Call& call, const Work& work) {
        auto whole = [&] {
            const ascendsim::Composite composite(call, ascendsim::Composite::kHighLevel);
            work(call);
        };
        if (ascendsim::on_cube()) return whole();
        ascendsim::ask_cube(call, [](void* argument) { (*static_cast<decltype(whole)*>(argument))(); }, &whole);
    }

    ascendsim::Quantisation quantisation() const {
        using namespace ascendsim;
        if (std::is_same_v<Out, Sum> && scaling_ == Quantisation::kUnscaled) return kQuantModes[NoQuant];
        return {dtype_of<Sum>(), std::is_same_v<Out, uint8_t> ? DType::kInt8 : dtype_of<Out>(), scaling_, false};
    }

    void produce(const Call& call, Address to, uint8_t atomic, bool is_sequential) {
        using namespace ascendsim;
        if (tile_ < 0) reject(call, "no Iterate has left a tile to take");
        if (a_.at.memory == Memory::kNone || b_.at.memory == Memory::kNone)
            reject(call, "SetTensorA and SetTensorB must come first");
        auto& tiles = Pipes::shared_state<MatmulTiles>(*GetTPipePtr(call.site));
        const Span y = rows();
        const Span x = columns();
        tiles.multiply(call, sized(a_, tiling_.M, tiling_.Ka), sized(b_, tiling_.N, tiling_.Kb), y, x,
                       tiling_.singleCoreK, tiling_.isBias != 0 ? bias_ : Address{}, dtype_of<Sum>());
        constexpr bool kIsNz = C::format == CubeFormat::NZ;
        const int64_t pitch =
            kIsNz ? (is_sequential ? y.count : tiling_.M) * BLOCK_CUBE : (is_sequential ? x.count : c_columns_);
        if (!is_sequential)
            to.offset +=
                bytes_of<Out>(kIsNz ? x.first / BLOCK_CUBE * pitch + y.first * BLOCK_CUBE : y.first * pitch + x.first);
        CopyOut copy{to,
                     {},
                     y.count,
                     kIsNz ? whole(x.count, BLOCK_CUBE) : x.count,
                     0,
                     bytes_of<Out>(pitch),
                     !kIsNz,
                     false,
                     quantisation(),
                     0};
        copy.scale_bits = scale_;
        Address scales = scaling_ == Quantisation::kScalePerColumn ? scales_ : Address{};
        scales.offset += x.first * 8;
        if (atomic != 0) {
            set_register(call, Register::kAtomicOp, atomic);
            set_register(call, Register::kAtomicType, static_cast<uint64_t>(dtype_of<Out>()));
        }
        barrier(call, Pipe::kFixpipe);
        tiles.copy_out(call, copy, dtype_of<Sum>(), scales);
        if (atomic != 0) set_register(call, Register::kAtomicOp, 0);
    }

    TCubeTiling tiling_;
    ascendsim::MatmulOperand a_;
    ascendsim::MatmulOperand b_;
    Address bias_;
    Address scales_;
    uint64_t scale_ = 0;
    ascendsim::Quantisation::Scale scaling_ = ascendsim::Quantisation::kUnscaled;
    int32_t c_columns_ = 0;
    int32_t tile_ = -1;
};

template <typename A, typename B, typename C, typename Bias = C, const auto& MM_CFG = CFG_NORM>
using Matmul = MatmulImpl<A, B, C, Bias, MM_CFG>;

}  // namespace AscendC
