// How a vector core uses a Matmul object: its cube core serves it, and data in UB goes through the system workspace.
#pragma once

#include "library_tilings.h"
#include "workbench.h"

namespace ascendsim {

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

struct Matmuls {
    // Each object may be followed by its tiling.
    template <typename Object, typename... Rest>
    static void enrol(Object& object, Rest&&... rest) {
        object.is_registered_ = true;
        start(object, rest...);
    }

private:
    template <typename Object>
    static void start(Object& object) {
        object.Init(nullptr);
    }
    template <typename Object, typename Next, typename... Rest>
    static void start(Object& object, Next& next, Rest&... rest) {
        if constexpr (std::is_class_v<Next>) {
            start(object);
            enrol(next, rest...);
        } else {
            object.Init(next);
            if constexpr (sizeof...(rest) > 0) enrol(rest...);
        }
    }
};

// Each vector core has an image of its UB in the system workspace.
inline Address relay_of(const Call& call, const Address& in_ub) {
    if (in_ub.memory != Memory::kUb || on_cube()) not_implemented(call, "a Matmul's tensor in L1 or L0C");
    const CoreIdentity& core = identity();
    const int64_t share = kSystemWorkspaceBytes / (core.block_count * core.sub_block_count) / 512 * 512;
    if (in_ub.end > share) not_implemented(call, "a Matmul's tensor this high in UB, with this many cores");
    Address relay{Memory::kGlobal, false, in_ub.type, core.block_index * share + in_ub.offset};
    relay.base = core.workspace;
    return relay;
}

inline Address send_to_cube(const Call& call, const Address& in_ub) {
    const Composite whole(call, Composite::kHighLevel);
    const Address relay = relay_of(call, in_ub);
    order_pipes<AscendC::HardEvent::V_MTE3>(call.site);
    barrier(call, Pipe::kMte3);
    copy_padded(call, relay, in_ub, {1, in_ub.end - in_ub.offset, 0, 0}, {});
    return relay;
}

// It fills the whole tensor, as the vendor's does.
inline void fetch_from_cube(const Call& call, const Address& in_ub, const Address& from) {
    copy_padded(call, in_ub, from, {1, in_ub.end - in_ub.offset, 0, 0}, {});
    order_pipes<AscendC::HardEvent::MTE2_V>(call.site);
}

}  // namespace ascendsim

#ifdef ASCENDC_CUBE_ONLY
#define REGIST_MATMUL_OBJ(tpipe, workspace, ...) \
    if (!::ascendsim::on_cube()) return;         \
    ::ascendsim::Matmuls::enrol(__VA_ARGS__)
#else
#define REGIST_MATMUL_OBJ(tpipe, workspace, ...)                                                  \
    static_cast<void>(::ascendsim::kUsesVector<void>);                                            \
    if (::ascendsim::on_cube())                                                                   \
        return ::ascendsim::serve_vector_cores({"REGIST_MATMUL_OBJ", ::ascendsim::Site::here()}); \
    const ::ascendsim::MatmulClient ascendsim_matmul_client(::ascendsim::Site::here());           \
    ::ascendsim::Matmuls::enrol(__VA_ARGS__)
#endif
#define REGIST_MATMUL_OBJ_STATIC REGIST_MATMUL_OBJ
