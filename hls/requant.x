// From a sum to an activation. Every kernel with weights uses this.
import std;

// One output channel's constants. In memory the last field is least significant.
pub struct Scaling { shift: u8, negative_multiplier: u16, multiplier: u16, bias: s32 }

// The low six bits of `shift` count. `sum` has at most 32 bits, so nothing here overflows.
pub fn requantize<OUT: u32, IN: u32>(sum: sN[IN], scaling: Scaling) -> sN[OUT] {
    let biased = sum as s33 + scaling.bias as s33;
    let factor = if biased < s33:0 { scaling.negative_multiplier } else { scaling.multiplier };
    let product = biased as s49 * factor as s49;

    // One extra bit below the point holds the half.
    let shift = scaling.shift as u6;
    let doubled = (product as s50) << 1;
    let halves = doubled >> shift;
    let beyond_half = (doubled as u50 & !(all_ones!<u50>() << shift)) != u50:0;
    let tail = halves as u2;
    let rounds_up = tail[0+:u1] && (beyond_half || tail[1+:u1]);

    let (low, high) = (std::signed_min_value<OUT>(), std::signed_max_value<OUT>());
    let floor = halves >> 1;
    if floor >= high as s50 {
        high
    } else if floor < low as s50 {
        low
    } else {
        floor as sN[OUT] + (rounds_up as uN[OUT]) as sN[OUT]
    }
}
