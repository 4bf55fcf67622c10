// How a fault is worded, and whether the user has waived it.
#include <string_view>

#include "machine.h"

namespace ascendsim {
namespace {

// A waiver may leave out the first folders of the path.
bool names_file(const std::string& given, std::string_view path) {
    if (given.size() > path.size() || path.substr(path.size() - given.size()) != given) return false;
    return given.size() == path.size() || path[path.size() - given.size() - 1] == '/';
}

}  // namespace

std::string Machine::describe(const Call& what, const Core& where) const {
    return text(what.name, " at ", what.site.file, ":", what.site.line, " on ", where.name);
}

std::string Machine::describe(Stamp stamp) const {
    return text(describe(labels[stamp.label], cores[core_of(stamp)]), ", ", pipe_of(stamp), " pipe");
}

void Machine::fail(const char* kind, const std::string& what) const {
    throw Fault(text(kind, ": ", what, "\n  in ", describe(running)));
}

Waived* Machine::find_waiver(const char* kind, std::initializer_list<Stamp> involved) {
    for (Waived& each : waived_) {
        for (const Stamp stamp : involved) {
            const Site& site = labels[stamp.label].site;
            const Waiver& waiver = each.waiver;
            if (waiver.line == site.line && waiver.kind == kind && names_file(waiver.file, site.file)) return &each;
        }
    }
    return nullptr;
}

// Saves wording a report that may come millions of times.
bool Machine::is_waived_again(const char* kind, std::initializer_list<Stamp> involved) {
    Waived* waived = find_waiver(kind, involved);
    if (waived == nullptr || waived->count == 0) return false;
    ++waived->count;
    return true;
}

void Machine::report(const char* kind, const std::string& message, std::initializer_list<Stamp> involved) {
    Waived* waived = find_waiver(kind, involved);
    if (waived == nullptr) throw Fault(text(kind, ": ", message));
    if (waived->count++ == 0) waived->first_report = text(kind, ": ", message);
}

}  // namespace ascendsim
