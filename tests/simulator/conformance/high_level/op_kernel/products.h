// The ways to drive a Matmul object.
#pragma once

#include "lib/matmul_intf.h"
#include "operands.h"

// One core's part of C.
struct Share {
    __aicore__ explicit Share(const TCubeTiling& cube) {
        const int32_t down = CeilDivision(cube.M, cube.singleCoreM);
        row = static_cast<int32_t>(GetBlockIdx()) % down * cube.singleCoreM;
        column = static_cast<int32_t>(GetBlockIdx()) / down * cube.singleCoreN;
        rows = Std::min(cube.singleCoreM, cube.M - row);
        columns = Std::min(cube.singleCoreN, cube.N - column);
    }
    int32_t row, column, rows, columns;
};

template <typename Object>
struct Product {
    using In = typename Object::AType::T;
    using Out = typename Object::CType::T;

    Object& object;
    const Tensors& tensors;
    const MatmulOptions& options;
    const TCubeTiling& cube = options.cube;
    Share share{cube};
    GlobalTensor<Out> c = tensor_at<Out>(tensors.out)[share.row * cube.N + share.column];

    __aicore__ void aim(int32_t from, int32_t depth) {
        const int32_t a = options.turns_a ? from * cube.M + share.row : share.row * cube.Ka + from;
        int32_t b = options.turns_b ? share.column * cube.Kb + from : from * cube.N + share.column;
        if (Object::BType::format == CubeFormat::NZ) b = share.column * cube.Kb;
        object.SetHF32(options.operands == Operands::kHf32);
        object.SetTail(share.rows, share.columns, depth);
        object.SetTensorA(tensor_at<In>(tensors.inputs[0])[a], options.turns_a);
        object.SetTensorB(tensor_at<In>(tensors.inputs[1])[b], options.turns_b);
        if (options.operands == Operands::kInt8Scaled) {
            object.SetQuantVector(tensor_at<uint64_t>(tensors.inputs[2])[share.column]);
        } else if (cube.isBias != 0 && from == 0) {
            object.SetBias(tensor_at<typename Object::BiasType::T>(tensors.inputs[2])[share.column]);
        } else {
            object.DisableBias();
        }
    }

    __aicore__ void into_global_memory() {
        const bool is_split = options.flow == Flow::kPartialSums || options.flow == Flow::kAtomicSums;
        const int32_t first = is_split ? cube.Ka / 2 : cube.Ka;
        aim(0, first);
        if (options.flow == Flow::kTiles) {
            while (object.Iterate()) object.GetTensorC(c);
        } else if (options.flow == Flow::kPartialSums) {
            object.Iterate();
            aim(first, cube.Ka - first);
            object.Iterate(true);
            object.GetTensorC(c);
        } else {
            object.IterateAll(c);
        }
        if (options.flow == Flow::kAtomicSums) {
            aim(first, cube.Ka - first);
            object.IterateAll(c, 1);
        }
        object.End();
    }

    // The vector unit negates what it is given.
    __aicore__ void pass_on(const LocalTensor<Out>& tile, int32_t row, int32_t column, int32_t rows, int32_t columns) {
        Muls(tile, tile, Out(-1), rows * columns);
        SetFlag<HardEvent::V_MTE3>(EVENT_ID0);
        WaitFlag<HardEvent::V_MTE3>(EVENT_ID0);
        const auto bytes = [](int32_t count) { return static_cast<uint32_t>(count * sizeof(Out)); };
        DataCopyPad(c[row * cube.N + column], tile,
                    DataCopyExtParams(static_cast<uint16_t>(rows), bytes(columns), 0, bytes(cube.N - columns), 0));
    }

    __aicore__ void tiles_through_ub(TPipe& pipe) {
        const auto tile = allocate<Out>(pipe, cube.baseM * cube.baseN * sizeof(Out));
        const int32_t down = CeilDivision(share.rows, cube.baseM);
        const int32_t across = CeilDivision(share.columns, cube.baseN);
        const bool asks_once = options.flow == Flow::kTilesUnasked;
        aim(0, cube.Ka);
        if (asks_once) object.template Iterate<false>();
        for (int32_t i = 0; asks_once ? i < down * across : object.Iterate(); ++i) {
            object.GetTensorC(tile, 0, true);
            const int32_t row = (cube.iterateOrder == 1 ? i / across : i % down) * cube.baseM;
            const int32_t column = (cube.iterateOrder == 1 ? i % across : i / down) * cube.baseN;
            pass_on(tile, row, column, Std::min(cube.baseM, share.rows - row),
                    Std::min(cube.baseN, share.columns - column));
        }
        object.End();
    }

    // A comes from UB too, where its rows are padded. Only the 910B has to be told so.
    __aicore__ void all_through_ub(TPipe& pipe) {
        const auto a = load<In>(pipe, tensors.inputs[0], cube.M * AlignUp(cube.Ka, 16) * sizeof(In));
        const auto result = allocate<Out>(pipe, cube.M * cube.N * sizeof(Out));
        if (__NPU_ARCH__ == 2201) object.SetOrgShape(cube.M, cube.N, AlignUp(cube.Ka, 16), cube.Kb);
        aim(0, cube.Ka);
        object.SetTensorA(a, options.turns_a);
        object.IterateAll(result);
        pass_on(result, 0, 0, cube.M, cube.N);
        object.End();
    }
};

template <typename T, bool kTurns = false, CubeFormat kFormat = CubeFormat::ND>
using InGm = MatmulType<TPosition::GM, kFormat, T, kTurns>;
