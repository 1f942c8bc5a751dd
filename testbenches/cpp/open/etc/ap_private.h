#pragma once

#include_next <etc/ap_private.h>

// An unset variable is found by filling it with 0 in one build and with 0xfe in another. A type of
// one bit would cut both to 0.
template <>
inline ap_private<1, false, true>::ap_private() {
    VAL = VAL != 0;
}
template <>
inline ap_private<1, true, true>::ap_private() {
    VAL = -(VAL != 0);
}
