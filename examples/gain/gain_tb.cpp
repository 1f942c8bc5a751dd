// Scales a ramp by several factors, and holds each result against floating point.
#include <algorithm>
#include <cmath>
#include <cstdio>

#include "gain.h"

int main() {
    const unsigned size = 256;
    const double step = 1.0 / 1024;
    sample_t src[size], dst[size];
    for (unsigned i = 0; i < size; i++) src[i] = -32 + 255 * i * step;

    int errors = 0;
    unsigned n = size;
    for (double factor : {1.0, 0.5, -0.375, 2.0}) {
        gain(src, dst, factor, n);
        for (unsigned i = 0; i < n; i++) {
            const double exact = std::min(std::max(src[i].to_double() * factor, -32.0), 32 - step);
            errors += std::fabs(dst[i].to_double() - exact) > step / 2;
        }
        n--;  // The last bus word is then only partly used.
    }
    std::printf("%d samples are wrong\n", errors);
    return errors != 0;
}
