#include "gain.h"

// Multiplies n samples by a factor. Each product is rounded, and then saturated.
void gain(const sample_t* src, sample_t* dst, sample_t factor, unsigned n) {
#pragma HLS INTERFACE m_axi port = src bundle = gmem depth = 256
#pragma HLS INTERFACE m_axi port = dst bundle = gmem depth = 256
#pragma HLS INTERFACE s_axilite port = factor
#pragma HLS INTERFACE s_axilite port = n
#pragma HLS INTERFACE s_axilite port = return
    for (unsigned i = 0; i < n; i++) {
#pragma HLS PIPELINE II = 1
        dst[i] = src[i] * factor;
    }
}
