// How a function of a C interface answers.
#pragma once

#include <new>
#include <string>

#include "op_runtime/c_api.h"
#include "op_runtime/errors.h"

namespace op_runtime {

// What op_runtime_message gives this thread.
OP_RUNTIME_EXPORT std::string& message();

template <typename Body>
OpRuntimeStatus guarded(const Body& body) {
    const auto failed = [](const std::exception& error, OpRuntimeStatus status) {
        message() = error.what();
        return status;
    };
    try {
        body();
        return kOpRuntimeOk;
    } catch (const BadType& error) {
        return failed(error, kOpRuntimeBadType);
    } catch (const std::invalid_argument& error) {
        return failed(error, kOpRuntimeBadValue);
    } catch (const Fault& error) {
        return failed(error, kOpRuntimeFault);
    } catch (const std::bad_alloc& error) {
        return failed(error, kOpRuntimeNoMemory);
    } catch (const std::exception& error) {
        return failed(error, kOpRuntimeFailed);
    }
}

}  // namespace op_runtime
