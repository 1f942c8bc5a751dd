// From a sum to an activation or a score, in a network that was trained quantised.
// Each function takes one output channel's constants, as they lie in memory.
import std;

// The constants are LIMITS signed limits of SUM bits, from the low end, and then a direction.
// Returns how many levels the activation lies above the lowest.
pub fn rank<OUT: u32, LIMITS: u32, SUM: u32, WORD: u32>(sum: sN[SUM], word: uN[WORD]) -> uN[OUT] {
    let word = word as uN[LIMITS * SUM + u32:1];
    let passed = for (k, passed) in u32:0..LIMITS {
        passed + (sum > word[k * SUM+:sN[SUM]]) as uN[OUT]
    }(uN[OUT]:0);
    if std::msb(word) { LIMITS as uN[OUT] - passed } else { passed }
}

// The constants are a 64-bit offset, a 25-bit multiplier and a 6-bit shift, from the low end.
// The network's checks make sure that the result fits.
pub fn score<SUM: u32, WORD: u32>(sum: sN[SUM], word: uN[WORD]) -> s32 {
    let word = word as uN[95];
    ((sum as s64 * word[64+:s25] as s64 + word[0+:s64]) >> word[89+:u6]) as s32
}
