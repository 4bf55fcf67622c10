// Runs the CPU operators of a library for emulated.py, which sends the calls on stdin and reads the results on stdout.
//
// Usage: server LIBRARY. It first writes the CPU's best SIMD level. Numbers are int64, and a blob is its size and
// bytes.
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <vector>

#include "op_runtime/c_api.h"

namespace {

class Blob {
public:
    // Aligned as torch's allocations are, and followed by a zero, which ends a text.
    explicit Blob(size_t size) : size_(size), data_(static_cast<char*>(aligned_alloc(64, size / 64 * 64 + 64)), free) {
        if (data_ == nullptr) std::exit(1);
        std::memset(data(), 0xff, size);  // Scratch that is read before it is written holds NaN.
        data()[size] = 0;
    }

    char* data() const { return data_.get(); }
    size_t size() const { return size_; }

private:
    size_t size_;
    std::unique_ptr<char, void (*)(void*)> data_;
};

void receive(void* to, size_t size) {
    if (std::fread(to, 1, size, stdin) != size) std::exit(0);
}

template <class Value = int64_t>
Value receive() {
    Value value;
    receive(&value, sizeof(value));
    return value;
}

Blob receive_blob() {
    Blob blob(receive());
    receive(blob.data(), blob.size());
    return blob;
}

void send(int64_t number) { std::fwrite(&number, sizeof(number), 1, stdout); }

void send(const char* data, size_t size) {
    send(static_cast<int64_t>(size));
    std::fwrite(data, 1, size, stdout);
}

// Answers with the status, and then with the message or with the scratch's size and every storage.
void serve(const OpRuntimeLibrary* library) {
    const Blob type = receive_blob();
    const auto level = static_cast<int32_t>(receive());
    const auto threads = static_cast<int32_t>(receive());
    std::vector<Blob> storages;
    for (int64_t count = receive(); count > 0; --count) storages.push_back(receive_blob());
    std::vector<OpRuntimeTensor> tensors(receive());
    std::vector<void*> addresses;
    for (OpRuntimeTensor& tensor : tensors) {
        tensor = receive<OpRuntimeTensor>();
        const int64_t storage = receive();
        const int64_t offset = receive();
        tensor.data = storage < 0 ? nullptr : storages[storage].data() + offset;
        addresses.push_back(tensor.data);
    }
    std::vector<OpRuntimeAttribute> attributes(receive());
    std::vector<Blob> texts;
    for (OpRuntimeAttribute& attribute : attributes) {
        attribute = receive<OpRuntimeAttribute>();
        texts.push_back(receive_blob());
        if (attribute.text != nullptr) attribute.text = texts.back().data();
    }

    uint64_t scratch_bytes = 0;
    OpRuntimeExecutor* executor = nullptr;
    OpRuntimeStatus status = op_runtime_plan_on_host(library, type.data(), tensors.data(), attributes.data(), level,
                                                     threads, &scratch_bytes, &executor);
    if (status == kOpRuntimeOk) {
        status = op_runtime_run_on_host(executor, addresses.data(), Blob(scratch_bytes).data());
        op_runtime_destroy(executor);
    }
    send(status);
    if (status != kOpRuntimeOk) return send(op_runtime_message(), std::strlen(op_runtime_message()));
    send(static_cast<int64_t>(scratch_bytes));
    for (const Blob& storage : storages) send(storage.data(), storage.size());
}

}  // namespace

int main(int count, char** arguments) {
    const OpRuntimeLibrary* library = nullptr;
    if (count != 2 || op_runtime_open(arguments[1], &library) != kOpRuntimeOk) {
        std::fprintf(stderr, "usage: server LIBRARY\n%s\n", op_runtime_message());
        return 1;
    }
    send(reinterpret_cast<int (*)()>(dlsym(dlopen(arguments[1], RTLD_NOW), "aa_best_simd_level"))());
    while (std::fflush(stdout) == 0) serve(library);
    return 1;
}
