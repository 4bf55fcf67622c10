#include "card.h"

#include <cstdlib>
#include <memory>
#include <utility>

#include "../core/text.h"

namespace ascendsim::card {
namespace {

thread_local std::string pending_message;

std::string setting(const char* variable, const char* fallback) {
    const char* value = std::getenv(variable);
    return value == nullptr ? fallback : value;
}

}  // namespace

Status fail(Status status, const std::string& message) {
    pending_message = message;
    return status;
}

Status guarded(const std::function<void()>& body) {
    try {
        body();
        return kOk;
    } catch (const Failure& error) {
        return fail(error.status, error.what());
    } catch (const op_runtime::BadType& error) {
        return fail(kInvalidParameter, error.what());
    } catch (const std::invalid_argument& error) {
        return fail(kTilingRefused, error.what());
    } catch (const Fault& error) {
        return fail(kCoreException, error.what());
    } catch (const std::bad_alloc&) {
        return fail(kNoMemory, "the simulated card's host is out of memory");
    } catch (const std::exception& error) {
        return fail(kNotOffered, error.what());
    }
}

const AscendSimOptions& options() {
    static const std::string soc = setting("ASCEND_ATTENTION_CARD", "ascend910b");
    static const AscendSimOptions all_checks = [] {
        AscendSimOptions made{};
        made.soc = soc.c_str();
        made.check_races = made.check_uninitialised = made.check_unwritten = 1;
        made.max_instructions = LaunchOptions().max_instructions;
        return made;
    }();
    return all_checks;
}

const Chip& chip() {
    static const Chip found = chip_of(options());
    return found;
}

bool validates_values() { return setting("ASCEND_ATTENTION_CARD_VALIDATE", "0") == "1"; }

Status plan(uint64_t* workspace_bytes, Plan** made, const std::function<Plan()>& make) {
    return guarded([&] {
        auto planned = std::make_unique<Plan>(make());
        *workspace_bytes = planned->workspace_bytes;
        *made = planned.release();
    });
}

Status launch_plan(void* workspace, uint64_t workspace_bytes, Plan* made, Stream* stream) {
    return guarded([&] {
        if (made == nullptr) throw Failure(kNullParameter, "the executor is null");
        // An executor serves one launch.
        const std::shared_ptr<Plan> owned(made);
        if (owned->workspace_bytes > (workspace == nullptr ? 0 : workspace_bytes)) {
            throw Failure(kInvalidParameter, text("the launch needs a workspace of ", made->workspace_bytes, " bytes"));
        }
        submit(stream, [owned, workspace] { return owned->run(workspace); });
    });
}

CANN_API const char* aclGetRecentErrMsg() {
    thread_local std::string handed_out;
    handed_out = std::exchange(pending_message, "");
    return handed_out.c_str();
}

}  // namespace ascendsim::card
