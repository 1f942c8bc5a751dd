// A device that is two: the sparse engine's, and Verilator's from the same initial state. Both get
// the same inputs, and every output is compared in every cycle. lockstep.py writes the settings.
#include <dlfcn.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <iomanip>
#include <string>
#include <vector>

namespace {

struct Engine {
    void* (*open)(int, const char*, void**);
    bool (*clock)(void*);
    void (*close)(void*);

    void load(const std::string& path) {
        void* library = dlopen(path.c_str(), RTLD_NOW);
        if (!library) std::puts(dlerror()), std::exit(1);
        open = reinterpret_cast<decltype(open)>(dlsym(library, "bt_device_open"));
        clock = reinterpret_cast<decltype(clock)>(dlsym(library, "bt_device_clock"));
        close = reinterpret_cast<decltype(close)>(dlsym(library, "bt_device_close"));
    }
};

struct Pin {
    std::string name;
    size_t bytes;
    bool is_input;
};

struct Settings {
    Engine sparse, verilator;
    std::string difference_file, agreed_file;
    uint64_t cycles_left;  // Over all power-ups. After these, the sparse engine goes on alone.
    std::vector<Pin> pins;

    Settings() {
        std::ifstream file(SETTINGS_FILE);
        for (Engine* engine : {&sparse, &verilator}) {
            std::string path;
            file >> std::quoted(path);
            engine->load(path);
        }
        file >> difference_file >> agreed_file >> cycles_left;
        for (Pin pin; file >> std::quoted(pin.name) >> pin.bytes >> pin.is_input;) pins.push_back(pin);
    }
};

struct Device {
    Settings& settings;
    void *sparse, *verilator;
    std::vector<void*> ours, theirs;
    uint64_t cycle = 0;

    bool differ(const std::string& name, const void* a, const void* b, size_t bytes) const {
        std::ofstream file(settings.difference_file);
        file << cycle << '\n' << name << std::hex << std::setfill('0');
        for (const void* value : {a, b}) {
            file << '\n';
            for (size_t i = bytes; i--;) file << std::setw(2) << +static_cast<const uint8_t*>(value)[i];
        }
        return false;
    }

    bool clock_both() {
        const std::vector<Pin>& pins = settings.pins;
        for (size_t i = 0; i < pins.size(); ++i) {
            if (pins[i].is_input) std::memcpy(theirs[i], ours[i], pins[i].bytes);
        }
        const bool goes_on[] = {settings.sparse.clock(sparse), settings.verilator.clock(verilator)};
        ++cycle;
        if (goes_on[0] != goes_on[1]) return differ("whether it goes on", goes_on, goes_on + 1, 1);
        if (!goes_on[0]) return false;
        for (size_t i = 0; i < pins.size(); ++i) {
            if (std::memcmp(ours[i], theirs[i], pins[i].bytes)) {
                return differ(pins[i].name, ours[i], theirs[i], pins[i].bytes);
            }
        }
        if (!--settings.cycles_left) std::ofstream(settings.agreed_file);
        return true;
    }
};

}  // namespace

extern "C" void* bt_device_open(int seed, const char* waves, void** pins) {
    static Settings settings;
    const std::vector<void*> none(settings.pins.size());
    auto* device = new Device{settings, nullptr, nullptr, none, none};
    device->sparse = settings.sparse.open(seed, nullptr, device->ours.data());
    if (settings.cycles_left) device->verilator = settings.verilator.open(seed, waves, device->theirs.data());
    std::memcpy(pins, device->ours.data(), none.size() * sizeof(void*));
    return device;
}

extern "C" bool bt_device_clock(Device* device) {
    Settings& settings = device->settings;
    return settings.cycles_left ? device->clock_both() : settings.sparse.clock(device->sparse);
}

extern "C" void bt_device_close(Device* device) {
    if (device->verilator) device->settings.verilator.close(device->verilator);
    device->settings.sparse.close(device->sparse);
    delete device;
}
