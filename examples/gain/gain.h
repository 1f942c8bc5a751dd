#pragma once

#include <ap_fixed.h>

typedef ap_fixed<16, 6, AP_RND, AP_SAT> sample_t;

void gain(const sample_t* src, sample_t* dst, sample_t factor, unsigned n);
