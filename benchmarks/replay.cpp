// Records what a device is given in each cycle, and plays that to other builds of it.
// As a device, it passes all on to the library RECORDED, whose pins have the sizes INPUT_BYTES.
#include <dlfcn.h>

#include <cstdint>
#include <cstdio>
#include <cstring>

// 0 for an output. A cycle is the number and the value of each input that changed, and then kEnd.
constexpr uint16_t kBytes[] = {INPUT_BYTES}, kEnd = 0xffff;
constexpr uint16_t kPins = sizeof kBytes / sizeof *kBytes;
// The outputs that are never X, by which builds are compared.
constexpr uint16_t kHandshakes[] = {HANDSHAKES};

static void* library = dlopen(RECORDED, RTLD_NOW);
static auto clock_recorded = reinterpret_cast<bool (*)(void*)>(dlsym(library, "bt_device_clock"));
static void* pins[kPins];
static char last[kPins][512];
static std::FILE* file;

extern "C" void* bt_device_open(int seed, const char* waves, void** addresses) {
    auto open = reinterpret_cast<decltype(&bt_device_open)>(dlsym(library, "bt_device_open"));
    void* device = open(seed, waves, pins);
    std::memcpy(addresses, pins, sizeof pins);
    std::memset(last, 0, sizeof last);
    file = std::fopen("recording.bin", "w");
    return device;
}

extern "C" bool bt_device_clock(void* device) {
    for (uint16_t pin = 0; pin < kPins; ++pin) {
        if (!std::memcmp(last[pin], pins[pin], kBytes[pin])) continue;
        std::fwrite(&pin, sizeof pin, 1, file);
        std::fwrite(std::memcpy(last[pin], pins[pin], kBytes[pin]), kBytes[pin], 1, file);
    }
    std::fwrite(&kEnd, sizeof kEnd, 1, file);
    return clock_recorded(device);
}

extern "C" void bt_device_close(void*) { std::fclose(file); }

// Returns the cycles. With `digest`, also hashes the handshakes of each.
extern "C" uint64_t bt_replay(bool (*clock)(void*), void* device, uint8_t** pins, const char* next,
                              const char* end, uint64_t* digest) {
    uint64_t cycles = 0;
    while (next < end) {
        uint16_t pin;
        std::memcpy(&pin, next, sizeof pin), next += sizeof pin;
        if (pin == kEnd) {
            clock(device);
            if (++cycles < 24 || !digest) continue;  // Before the reset has hold, they differ.
            for (uint16_t output : kHandshakes) *digest = *digest * 31 + *pins[output];
        } else if (kBytes[pin] == 1) {
            *pins[pin] = *next++;
        } else {
            std::memcpy(pins[pin], next, kBytes[pin]), next += kBytes[pin];
        }
    }
    return cycles;
}
