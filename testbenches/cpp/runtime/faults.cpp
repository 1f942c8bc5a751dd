// Turns a crash, a failed assertion or a sanitizer's finding into a message to Python.
#include <execinfo.h>
#include <signal.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>

#include "runtime.h"

extern "C" {
// These exist only in a sanitized program.
#define WEAK __attribute__((weak))
WEAK void __asan_set_error_report_callback(void (*)(const char*));
WEAK void* __asan_get_report_address();
WEAK int __asan_get_report_access_type();
WEAK const char* __asan_get_report_description();
WEAK const char* __asan_locate_address(void*, char* name, size_t, void** start, size_t* size);
WEAK void __ubsan_get_current_report_data(const char** kind, const char** message,
                                          const char** file, unsigned* line, unsigned* column,
                                          char** address);
}

namespace bittrue {

uint64_t steps, step_limit = UINT64_MAX;
std::string undefined_behaviour;
bool is_in_call;

void fault(const char* kind, const std::string& detail, uint64_t address) {
    step_limit = UINT64_MAX;
    void* stack[64];
    Words words = {address};
    for (int i = 0, depth = backtrace(stack, 64); i < depth; i++) {
        words.push_back(reinterpret_cast<uint64_t>(stack[i]));
    }
    fflush(nullptr);
    send({"fault", kind, detail, packed(words), undefined_behaviour});
    _exit(0);
}

namespace {

void on_signal(int number, siginfo_t* info, void*) {
    if (number == SIGVTALRM) fault("endless");
    bool has_address = number == SIGSEGV || number == SIGBUS;
    fault("signal", strsignal(number), has_address ? reinterpret_cast<uint64_t>(info->si_addr) : 0);
}

// Not `__asan_on_error`, in which looking up an address would wait for a lock that it holds.
void on_bad_access(const char*) {
    if (!is_in_call) return;
    void *address = __asan_get_report_address(), *start = nullptr;
    char name[128] = "";
    size_t size = 0;
    __asan_locate_address(address, name, sizeof name, &start, &size);
    std::string detail = std::string(__asan_get_report_description()) + " " + name;
    fault(__asan_get_report_access_type() ? "write" : "read", detail, uint64_t(address));
}

// Before the user's own static constructors, which may crash too.
__attribute__((constructor(101))) void catch_signals() {
    static char room[1 << 18];  // The user's stack may be what ran out.
    stack_t stack = {room, 0, sizeof room};
    sigaltstack(&stack, nullptr);
    struct sigaction action = {};
    action.sa_sigaction = on_signal;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    for (int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGVTALRM}) {
        sigaction(number, &action, nullptr);
    }
    if (__asan_set_error_report_callback) __asan_set_error_report_callback(on_bad_access);
    void* first;
    backtrace(&first, 1);  // It loads a library, which a signal handler must not.
}

}  // namespace
}  // namespace bittrue

using namespace bittrue;

extern "C" {

void __sanitizer_cov_trace_pc() {
    if (++steps > step_limit) fault("endless");
}

void __assert_fail(const char* condition, const char*, unsigned, const char*) {
    fault("assert", condition);
}

void __ubsan_on_report() {
    const char *kind, *message, *file;
    unsigned line, column;
    char* address;
    __ubsan_get_current_report_data(&kind, &message, &file, &line, &column, &address);
    // The ap_int headers rely on wrapping, and on wide shifts.
    bool is_library = strstr(file, "/ap_") && !strstr(kind, "divide");
    if (undefined_behaviour.empty() && !is_library) {
        undefined_behaviour = std::string(file) + ":" + std::to_string(line) + ": " + message;
    }
}
}
