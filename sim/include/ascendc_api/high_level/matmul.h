// The Matmul object. On a cube core it does the work itself; on a vector core it asks the cube core for each step.
#pragma once

#include "matmul_batches.h"
#include "matmul_clients.h"

namespace AscendC {

template <typename A, typename B, typename C, typename Bias = C, const auto& MM_CFG = CFG_NORM,
          typename MM_CB = MatmulCallBackFunc<>>
class MatmulImpl {
    using Call = ascendsim::Call;
    using Composite = ascendsim::Composite;
    using Target = ascendsim::MatmulTarget;
    using Out = typename C::T;

public:
    using AType = A;
    using BType = B;
    using CType = C;
    using BiasType = Bias;

    void Init(const TCubeTiling* cubeTiling, TPipe* = nullptr, ASCENDSIM_SITE) {
        static_cast<void>(ascendsim::kUsesCube<A>);
        constexpr MatmulApiStaticTiling kKnown = ascendsim::static_tiling(MM_CFG);
        check_options({"Matmul", site}, kKnown.cfg);
        job_ = {};
        if (cubeTiling != nullptr) job_.tiling = *cubeTiling;
#define ASCENDSIM_FIELD(Type, name) \
    if constexpr (kKnown.name != -1) job_.tiling.name = kKnown.name;
        OP_RUNTIME_FIELDS_TCubeTiling(ASCENDSIM_FIELD);
#undef ASCENDSIM_FIELD
        job_.config = kKnown.cfg;
        job_.c_format = C::format;
        job_.sum_type =
            SupportType<typename A::T, int8_t, int4b_t>() ? ascendsim::DType::kInt32 : ascendsim::DType::kFloat;
    }
    void SetSubBlockIdx(uint8_t subBlockIdx) { sub_block_ = subBlockIdx; }
    uint8_t GetSubBlockIdx() const { return sub_block_; }
    void SetOrgShape(int orgM, int orgN, int orgK) { SetOrgShape(orgM, orgN, orgK, orgK); }
    void SetOrgShape(int orgM, int orgN, int orgKa, int orgKb, int orgKc = 0) {
        job_.tiling.M = orgM;
        job_.tiling.N = orgN;
        job_.tiling.Ka = orgKa;
        job_.tiling.Kb = orgKb;
        job_.c_columns = orgKc;
    }
    void SetSingleShape(int singleM, int singleN, int singleK) { SetTail(singleM, singleN, singleK); }
    void SetTail(int tailM = -1, int tailN = -1, int tailK = -1) {
        if (tailM != -1) job_.tiling.singleCoreM = tailM;
        if (tailN != -1) job_.tiling.singleCoreN = tailN;
        if (tailK != -1) job_.tiling.singleCoreK = tailK;
    }

    // Each takes a GlobalTensor, or a LocalTensor in UB.
    template <template <typename> class Tensor>
    void SetTensorA(const Tensor<typename A::T>& matrix, bool isTransposeA = false, ASCENDSIM_SITE) {
        job_.a = operand<A>({"SetTensorA", site}, ascendsim::at(matrix), isTransposeA, !isTransposeA);
    }
    template <template <typename> class Tensor>
    void SetTensorB(const Tensor<typename B::T>& matrix, bool isTransposeB = false, ASCENDSIM_SITE) {
        job_.b = operand<B>({"SetTensorB", site}, ascendsim::at(matrix), isTransposeB, isTransposeB);
    }
    template <template <typename> class Tensor>
    void SetBias(const Tensor<typename Bias::T>& bias, ASCENDSIM_SITE) {
        job_.bias = in_global_memory({"SetBias", site}, ascendsim::at(bias));
    }
    template <template <typename> class Tensor>
    void SetQuantVector(const Tensor<uint64_t>& quantTensor, ASCENDSIM_SITE) {
        job_.scales = in_global_memory({"SetQuantVector", site}, ascendsim::at(quantTensor));
        job_.scaling = ascendsim::Quantisation::kScalePerColumn;
    }
    void SetQuantScalar(const uint64_t quantScalar) {
        job_.scale = quantScalar;
        job_.scaling = ascendsim::Quantisation::kOneScale;
    }
    void SetBatchNum(int32_t batchA, int32_t batchB) {
        batch_a_ = batchA;
        batch_b_ = batchB;
    }
    void DisableBias() { job_.bias = {}; }
    void ClearBias() { DisableBias(); }
    void SetHF32(bool enableHF32 = false, int32_t transMode = 0) {
        job_.uses_hf32 = enableHF32;
        job_.hf32_rounding = transMode == 1 ? 1 : 0;
    }
    // Tiles are computed when they are taken, so none waits in a workspace.
    template <typename Workspace>
    void SetWorkspace(const Workspace&, int = 0) {}
    void SetLocalWorkspace(const LocalTensor<uint8_t>&) {}

    // One call without `sync` stands for all tiles: each GetTensorC then takes the next.
    template <bool sync = true>
    bool Iterate(bool enPartialSum = false, ASCENDSIM_SITE) {
        const Call call{"Iterate", site};
        if (job_.config.scheduleType == ScheduleType::OUTER_PRODUCT)
            ascendsim::not_implemented(call, "Iterate with OUTER_PRODUCT");
        takes_in_turn_ = !sync && !ascendsim::on_cube();
        is_taken_ = false;
        return job_.advance(call, enPartialSum);
    }

    template <bool sync = true>
    void GetTensorC(const GlobalTensor<Out>& gm, uint8_t enAtomic = 0, bool enSequentialWrite = false, ASCENDSIM_SITE) {
        take_tile({"GetTensorC", site}, {ascendsim::at(gm), enAtomic, enSequentialWrite});
    }
    template <bool sync = true>
    void GetTensorC(const LocalTensor<Out>& c, uint8_t enAtomic = 0, bool enSequentialWrite = false, ASCENDSIM_SITE) {
        into_ub({"GetTensorC", site}, {ascendsim::at(c), enAtomic, enSequentialWrite || takes_in_turn_},
                &MatmulImpl::take_tile);
    }

    // These have ended when they return, with or without `sync`.
    template <bool sync = true>
    void IterateAll(const GlobalTensor<Out>& gm, uint8_t enAtomic = 0, bool enSequentialWrite = false, bool = false,
                    bool fakeMsg = false, ASCENDSIM_SITE) {
        if (!fakeMsg) take_all({"IterateAll", site}, {ascendsim::at(gm), enAtomic, enSequentialWrite});
    }
    template <bool sync = true>
    void IterateAll(const LocalTensor<Out>& ubCmatrix, uint8_t enAtomic = 0, ASCENDSIM_SITE) {
        into_ub({"IterateAll", site}, {ascendsim::at(ubCmatrix), enAtomic}, &MatmulImpl::take_all);
    }
    // On a cube core the second and third arguments are enPartialSum and enAtomic, and SetBatchNum gives the sizes.
    template <bool sync = true, bool waitIterateBatch = false>
    void IterateBatch(const GlobalTensor<Out>& gm, uint32_t batchA, uint32_t batchB, bool enSequentialWrite,
                      uint32_t matrixStrideA = 0, uint32_t matrixStrideB = 0, uint32_t = 0, bool enPartialSum = false,
                      uint8_t enAtomic = 0, ASCENDSIM_SITE) {
        if (is_registered_ && !ascendsim::on_cube()) {
            SetBatchNum(batchA, batchB);
        } else {
            enPartialSum = batchA != 0;
            enAtomic = batchB;
        }
        take_batch({"IterateBatch", site}, {ascendsim::at(gm), enAtomic, enSequentialWrite}, enPartialSum,
                   matrixStrideA, matrixStrideB);
    }
    void WaitIterateAll() {}
    void WaitIterateBatch() {}
    void End() { job_.tile = -1; }

private:
    friend struct ascendsim::Matmuls;

    static void check_options(const Call& call, const MatmulConfig& config) {
        using ascendsim::not_implemented;
        if (!MM_CB::kIsEmpty) not_implemented(call, "MatmulCallBackFunc");
        if (A::ibShare && B::ibShare) not_implemented(call, "IBShare of both A and B");
        if (config.enableMixDualMaster) not_implemented(call, "enableMixDualMaster");
        const bool has_columns = A::format == CubeFormat::COLUMN_MAJOR || B::format == CubeFormat::COLUMN_MAJOR ||
                                 C::format == CubeFormat::COLUMN_MAJOR;
        if (has_columns && !ascendsim::kChip.matmul_takes_columns)
            ascendsim::reject(call, "only the 950 has COLUMN_MAJOR");
    }

    static ascendsim::Address in_global_memory(const Call& call, const ascendsim::Address& at) {
        return at.memory == ascendsim::Memory::kGlobal ? at : ascendsim::send_to_cube(call, at);
    }
    template <typename Type>
    ascendsim::MatmulOperand operand(const Call& call, const ascendsim::Address& at, bool is_transposed,
                                     bool lines_are_rows) {
        if (is_transposed && !Type::isTrans) ascendsim::reject(call, "a transpose needs ISTRANS in its MatmulType");
        job_.tile = -1;
        return {in_global_memory(call, at), ascendsim::bytes_of<typename Type::T>(8), Type::format == CubeFormat::NZ,
                lines_are_rows != (Type::format == CubeFormat::COLUMN_MAJOR),
                at.memory == ascendsim::Memory::kUb && ascendsim::kChip.matmul_reaches_ub};
    }

    // A vector core skips the work of an object that is not registered, as it skips every cube instruction.
    template <typename Work>
    void on_the_cube(const Call& call, const Work& work) const {
        auto whole = [&] {
            const Composite composite(call, Composite::kHighLevel);
            work();
        };
        if (ascendsim::on_cube()) return whole();
        if (!is_registered_) return;
        ascendsim::ask_cube(call, [](void* argument) { (*static_cast<decltype(whole)*>(argument))(); }, &whole);
    }

    void take_tile(const Call& call, const Target& target) {
        if (takes_in_turn_ && is_taken_) job_.advance(call, false);
        is_taken_ = true;
        on_the_cube(call, [&] { job_.produce(call, target); });
    }
    void take_all(const Call& call, const Target& target) {
        on_the_cube(call, [&] { job_.produce_all(call, target); });
    }
    void take_batch(const Call& call, const Target& target, bool adds, uint32_t step_a, uint32_t step_b) {
        if (adds) ascendsim::not_implemented(call, "enPartialSum for a batch");
        const ascendsim::MatmulBatch batch{{A::layout, batch_a_, step_a}, {B::layout, batch_b_, step_b}, C::layout};
        on_the_cube(call, [&] { batch.produce(call, job_, target); });
    }

    // The 950's cube writes UB itself, once the vector unit is done with it.
    void into_ub(const Call& call, Target target, void (MatmulImpl::*take)(const Call&, const Target&)) {
        using namespace ascendsim;
        const Composite composite(call, Composite::kHighLevel);
        const Address in_ub = target.at;
        if (target.atomic != 0) not_implemented(call, "enAtomic for a result in UB");
        if (in_ub.memory != Memory::kUb || on_cube())
            not_implemented(call, "a result on chip, other than in this core's UB");
        target.bytes = in_ub.end - in_ub.offset;
        if (kChip.matmul_reaches_ub) {
            target.ub = identity().sub_block_index == 0 ? UbTarget::kFirst : UbTarget::kSecond;
            order_pipes<HardEvent::V_MTE3>(call.site);
            return (this->*take)(call, target);
        }
        target.at = relay_of(call, in_ub);
        order_pipes<HardEvent::MTE2_MTE3>(call.site);
        (this->*take)(call, target);
        fetch_from_cube(call, in_ub, target.at);
    }

    ascendsim::MatmulJob job_;
    int32_t batch_a_ = 1;
    int32_t batch_b_ = 1;
    uint8_t sub_block_ = 0;
    bool is_registered_ = false;
    bool takes_in_turn_ = false;
    bool is_taken_ = false;
};

template <typename A, typename B, typename C, typename Bias = C, const auto& MM_CFG = CFG_NORM,
          typename MM_CB = MatmulCallBackFunc<>>
using Matmul = MatmulImpl<A, B, C, Bias, MM_CFG, MM_CB>;

}  // namespace AscendC
