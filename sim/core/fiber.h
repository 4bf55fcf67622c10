// A function that runs on its own stack and can pause. Cores take turns on one thread, so a run is repeatable.
#pragma once

#include <ucontext.h>

#include <exception>
#include <functional>

#include "lazy_array.h"

namespace ascendsim {

class Fiber {
public:
    explicit Fiber(std::function<void()> body) : body_(std::move(body)), stack_(kStackBytes) {
        mprotect(stack_.data(), kGuardBytes, PROT_NONE);
        getcontext(&inside_);
        inside_.uc_stack.ss_sp = stack_.data();
        inside_.uc_stack.ss_size = kStackBytes;
        inside_.uc_link = &outside_;
        makecontext(&inside_, &Fiber::enter, 0);
    }

    // Runs until the body pauses or ends, and gives what it has thrown.
    std::exception_ptr resume() {
        starting = this;
        swapcontext(&outside_, &inside_);
        return error_;
    }
    void pause() { swapcontext(&inside_, &outside_); }
    // For code that cannot throw. The body never goes on.
    void abandon(std::exception_ptr error) {
        error_ = std::move(error);
        finished_ = true;
        pause();
    }
    bool finished() const { return finished_; }

private:
    static constexpr size_t kStackBytes = 1 << 20;
    static constexpr size_t kGuardBytes = 1 << 16;
    static inline thread_local Fiber* starting = nullptr;

    static void enter() {
        Fiber& self = *starting;
        try {
            self.body_();
        } catch (...) {
            self.error_ = std::current_exception();
        }
        self.finished_ = true;
    }

    std::function<void()> body_;
    LazyArray<char> stack_;
    ucontext_t inside_{};
    ucontext_t outside_{};
    std::exception_ptr error_;
    bool finished_ = false;
};

}  // namespace ascendsim
