"""`ap_int`, `ap_uint`, `ap_fixed` and `ap_ufixed` on NumPy arrays, bit for bit as in C++.

A `Format` is one C++ type. An `Array` holds values of one format as raw integers: the value is
`raw * 2**-fraction_bits`. Operators widen their result, so bits are lost only in a division, a
shift, or a conversion to another format, which rounds first and then handles overflow.
"""

from bittrue.golden.fixed._array import Array
from bittrue.golden.fixed._format import Format

__all__ = ["Array", "Format"]
