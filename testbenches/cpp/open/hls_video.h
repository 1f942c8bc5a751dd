// Of the old video library, only the types that it brings in. Its functions need the vendor's own
// include folder.
#pragma once

#include "ap_axi_sdata.h"
#include "hls_math.h"
#include "hls_stream.h"
