// An older name of ap_cint.h.
#include "ap_cint.h"
