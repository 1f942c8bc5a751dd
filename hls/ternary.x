// One layer of a network: a convolution, max or average pooling, or the sum of each window.
//
// Values arrive and leave in row, column, channel order, frames back to back. They wait in one line
// buffer, a ring of rows that all accumulators share. A row of a window is a run of neighbouring
// values there. A fully connected layer is a 1×1 convolution of a 1×1 map.
//
// Each clock may do three things: take a beat into the ring, add one step to the accumulators, and
// drain a beat of the group of channels that they finished last.
import std;
import endings;
import requant;

// The export flow sets these.
const KIND = u32:0;
const CHANNELS = u32:20;
const HEIGHT = u32:12;
const WIDTH = u32:12;
const KERNEL_ROWS = u32:5;
const KERNEL_COLUMNS = u32:5;
const STRIDE_ROWS = u32:1;
const STRIDE_COLUMNS = u32:1;
const PAD_TOP = u32:0;
const PAD_LEFT = u32:0;
const OUT_CHANNELS = u32:50;
const OUT_HEIGHT = u32:8;
const OUT_WIDTH = u32:8;
const IN_BITS = u32:8;  // Of a code, which stands for the value FACTOR × code + OFFSET
const IN_SIGNED = u32:1;
const FACTOR = s32:1;
const OFFSET = s32:0;
const VALUE_BITS = u32:8;
const LARGEST_VALUE = u32:128;  // In magnitude
const WEIGHT_CODING = u32:0;
const WEIGHT_BITS = u32:2;
const LARGEST_WEIGHT = u32:1;
const ENDING = u32:0;
const RECORD_BITS = u32:72;  // Of one output channel's constants
const THRESHOLDS = u32:1;
const LOWEST_OUT = s32:0;  // The code of a sum that passes no threshold
const OUT_BITS = u32:8;
const RELU = u32:0;  // For pooling and scores. Otherwise it is in the constants.
const ACCUMULATORS = u32:2;  // Output channels at once
const ROWS = u32:1;  // Of the window, read in a step. Each has its own copy of the ring.
const ROW_INPUTS = u32:2;  // Values read from each. Pooling has one for each accumulator.
const IN_LANES = u32:1;  // Values in a full beat
const OUT_LANES = u32:1;
const RING_BITS = u32:12;
const WHOLE_FRAME = u32:0;  // Start on a frame only when all of it has arrived.

// The values of KIND, WEIGHT_CODING and ENDING.
const WEIGHTED = u32:0;
const MAX_POOL = u32:1;
const TERNARY = u32:0;
const BIPOLAR = u32:1;
const SIGNED = u32:2;
const REQUANTISED = u32:0;
const THRESHOLDED = u32:1;
const SCORED = u32:2;

const INPUTS = ROWS * ROW_INPUTS;
const ROW = WIDTH * CHANNELS;
const FRAME = HEIGHT * ROW;
const RUN = KERNEL_COLUMNS * CHANNELS;
const AREA = KERNEL_ROWS * KERNEL_COLUMNS;
const GROUPS = std::ceil_div(OUT_CHANNELS, ACCUMULATORS);
const LAST_GROUP = OUT_CHANNELS - (GROUPS - u32:1) * ACCUMULATORS;
const ROW_STEPS = if KIND == WEIGHTED { std::ceil_div(RUN, ROW_INPUTS) } else { KERNEL_COLUMNS };
const ROW_TURNS = std::ceil_div(KERNEL_ROWS, ROWS);
const WEIGHT_WORDS = GROUPS * ROW_TURNS * ROW_STEPS;
const BEATS = (GROUPS - u32:1) * std::ceil_div(ACCUMULATORS, OUT_LANES) +
              std::ceil_div(LAST_GROUP, OUT_LANES);

// The worst sum has the largest product in every term, such as −128 under a weight of −1.
const PRODUCT = LARGEST_VALUE as u64 * LARGEST_WEIGHT as u64;
const TERMS = if KIND == WEIGHTED { AREA * CHANNELS } else { AREA };
const TERM_BITS = std::flog2(PRODUCT) as u32 + u32:2;
const STEP_BITS = std::flog2(PRODUCT * INPUTS as u64) as u32 + u32:2;
const SUM_BITS =
    if KIND == MAX_POOL { VALUE_BITS } else { std::flog2(PRODUCT * TERMS as u64) as u32 + u32:2 };

// A place in the frame, counted in values. It is negative in the padding before the frame.
const REACH = (HEIGHT + PAD_TOP + OUT_HEIGHT * STRIDE_ROWS + KERNEL_ROWS) * ROW +
              (PAD_LEFT + OUT_WIDTH * STRIDE_COLUMNS) * CHANNELS + RUN + INPUTS + IN_LANES;
type Place = sN[std::clog2(REACH + (u32:1 << RING_BITS)) + u32:2];
type Address = uN[RING_BITS];
type WeightAddress = uN[std::max(std::clog2(WEIGHT_WORDS), u32:1)];
type BeatAddress = uN[std::max(std::clog2(BEATS), u32:1)];
type InCount = uN[std::clog2(IN_LANES + u32:1)];
type OutCount = uN[std::clog2(OUT_LANES + u32:1)];
type GroupCount = uN[std::clog2(ACCUMULATORS + u32:1)];
type Sum = sN[SUM_BITS];
type Sums = Sum[ACCUMULATORS];
type Code = uN[IN_BITS];
type Value = sN[VALUE_BITS];
type Term = sN[TERM_BITS];
type Weight = uN[WEIGHT_BITS];
type Weights = Weight[INPUTS][ACCUMULATORS];
type Record = uN[RECORD_BITS];
type Out = sN[OUT_BITS];
type InBeat = (InCount, Code[IN_LANES]);
type OutBeat = (OutCount, Out[OUT_LANES]);

// ---- Arithmetic -------------------------------------------------------------------------------

fn decode(code: Code) -> Value {
    let level = if IN_SIGNED == u32:1 { code as sN[IN_BITS] as Value } else { code as Value };
    level * FACTOR as Value + OFFSET as Value
}

// A ternary weight is 01 for +1, 11 for −1, and 00. A bipolar one is 0 for +1, and 1 for −1.
fn times(value: Term, weight: Weight) -> Term {
    let is_negative = std::msb(weight);
    match WEIGHT_CODING {
        TERNARY => if is_negative { -value } else if std::lsb(weight) { value } else { Term:0 },
        BIPOLAR => if is_negative { -value } else { value },
        SIGNED => value * weight as sN[WEIGHT_BITS] as Term,
        _ => value * weight as Term,
    }
}

fn dot(values: Value[INPUTS], weights: Weight[INPUTS]) -> sN[STEP_BITS] {
    for (i, sum) in u32:0..INPUTS {
        sum + times(values[i] as Term, weights[i]) as sN[STEP_BITS]
    }(sN[STEP_BITS]:0)
}

fn accumulate(sums: Sums, values: Value[INPUTS], weights: Weights) -> Sums {
    for (k, added) in u32:0..ACCUMULATORS {
        update(added, k, sums[k] + dot(values, weights[k]) as Sum)
    }(sums)
}

fn pool(sums: Sums, values: Value[INPUTS]) -> Sums {
    for (k, pooled) in u32:0..ACCUMULATORS {
        let value = values[k] as Sum;
        update(pooled, k, if KIND == MAX_POOL { std::max(sums[k], value) } else { sums[k] + value })
    }(sums)
}

// Ties go to even. The offset of 128 keeps the division unsigned, and does not change parity.
fn mean(sum: Sum) -> s8 {
    type Wide = uN[SUM_BITS + u32:2];
    let twice = ((sum as sN[SUM_BITS + u32:2]) << 1) as Wide + (u32:257 * AREA) as Wide;
    let rounded = (twice / (u32:2 * AREA) as Wide) as u8;
    let is_tie = rounded as Wide * (u32:2 * AREA) as Wide == twice;
    ((if is_tie { rounded & u8:0xfe } else { rounded }) ^ u8:0x80) as s8
}

fn rectified(value: s32) -> s32 { if RELU == u32:1 && value < s32:0 { s32:0 } else { value } }

fn scaling(record: uN[72]) -> requant::Scaling {
    requant::Scaling {
        bias: record[0+:s32],
        multiplier: record[32+:u16],
        negative_multiplier: record[48+:u16],
        shift: record[64+:u8],
    }
}

// Every ending must compile for every width, and requantising has no 1-bit form.
const SCALED_BITS = std::max(OUT_BITS, u32:8);

fn result(sum: Sum, record: Record) -> Out {
    match ENDING {
        REQUANTISED => requant::requantize<SCALED_BITS>(sum, scaling(record as uN[72])) as Out,
        THRESHOLDED => endings::rank<OUT_BITS, THRESHOLDS>(sum, record) as Out + LOWEST_OUT as Out,
        SCORED => rectified(endings::score(sum, record)) as Out,
        _ => rectified(if KIND == MAX_POOL { sum as s32 } else { mean(sum) as s32 }) as Out,
    }
}

fn results(held: Sums, records: Record[OUT_LANES]) -> Out[OUT_LANES] {
    for (lane, beat) in u32:0..OUT_LANES {
        update(beat, lane, result(held[lane], records[lane]))
    }(zero!<Out[OUT_LANES]>())
}

// What padding counts as, and what a window starts from.
const NEUTRAL = (if KIND == MAX_POOL { s64:-1 << (VALUE_BITS - u32:1) } else { s64:0 }) as Value;
const FRESH = Sums:[NEUTRAL as Sum, ...];

fn masked(codes: Code[INPUTS], counts: bool[INPUTS]) -> Value[INPUTS] {
    for (i, kept) in u32:0..INPUTS {
        update(kept, i, if counts[i] { decode(codes[i]) } else { NEUTRAL })
    }(zero!<Value[INPUTS]>())
}

// ---- The scan ---------------------------------------------------------------------------------

// From the outermost loop to the innermost.
struct Scan {
    top: Place,  // The window's first row
    left: Place,  // Its first value within a row
    group: Place,  // The first output channel of the accumulators
    row: Place,  // Within the window
    step: Place,  // Within the window's row
    word: WeightAddress,
}

const FIRST_TOP = -((PAD_TOP * ROW) as Place);
const FIRST_LEFT = -((PAD_LEFT * CHANNELS) as Place);
const LAST_TOP = FIRST_TOP + ((OUT_HEIGHT - u32:1) * STRIDE_ROWS * ROW) as Place;
const LAST_LEFT = FIRST_LEFT + ((OUT_WIDTH - u32:1) * STRIDE_COLUMNS * CHANNELS) as Place;
const STEP = if KIND == WEIGHTED { ROW_INPUTS } else { CHANNELS };
const START = Scan { top: FIRST_TOP, left: FIRST_LEFT, ..zero!<Scan>() };

fn ends_row(scan: Scan) -> bool { scan.step == ((ROW_STEPS - u32:1) * STEP) as Place }

fn is_last_turn(scan: Scan) -> bool { scan.row == ((ROW_TURNS - u32:1) * ROWS * ROW) as Place }

fn ends_group(scan: Scan) -> bool { ends_row(scan) && is_last_turn(scan) }

fn is_last_group(scan: Scan) -> bool { scan.group == ((GROUPS - u32:1) * ACCUMULATORS) as Place }

fn ends_frame(scan: Scan) -> bool {
    ends_group(scan) && is_last_group(scan) && scan.left == LAST_LEFT && scan.top == LAST_TOP
}

fn advance(scan: Scan) -> Scan {
    let word = scan.word + WeightAddress:1;
    if !ends_row(scan) {
        Scan { step: scan.step + STEP as Place, word, ..scan }
    } else if !ends_group(scan) {
        Scan { row: scan.row + (ROWS * ROW) as Place, step: Place:0, word, ..scan }
    } else if !is_last_group(scan) {
        let group = scan.group + ACCUMULATORS as Place;
        Scan { group, row: Place:0, step: Place:0, word, ..scan }
    } else if scan.left != LAST_LEFT {
        Scan { top: scan.top, left: scan.left + (STRIDE_COLUMNS * CHANNELS) as Place, ..START }
    } else if scan.top != LAST_TOP {
        Scan { top: scan.top + (STRIDE_ROWS * ROW) as Place, ..START }
    } else {
        START
    }
}

fn column_of(scan: Scan) -> Place {
    scan.left + scan.step + if KIND == WEIGHTED { Place:0 } else { scan.group }
}

// The values of a step that are neither padding nor past the end of the window.
fn counted(scan: Scan) -> bool[INPUTS] {
    let column = column_of(scan);
    for (k, counts) in u32:0..INPUTS {
        let (r, i) = (k / ROW_INPUTS, k % ROW_INPUTS);
        let row = scan.top + scan.row + (r * ROW) as Place;
        let in_kernel = !is_last_turn(scan) || (ROW_TURNS - u32:1) * ROWS + r < KERNEL_ROWS;
        let in_rows = row >= Place:0 && row < FRAME as Place && in_kernel;
        let in_columns = column >= -(i as Place) && column < ROW as Place - i as Place;
        let in_run =
            KIND != WEIGHTED || !ends_row(scan) || (ROW_STEPS - u32:1) * ROW_INPUTS + i < RUN;
        update(counts, k, in_rows && in_columns && in_run)
    }(bool[INPUTS]:[false, ...])
}

// ---- The ring and the drain -------------------------------------------------------------------

struct Control {
    scan: Scan,
    origin: Address,  // Where the frame starts in the ring
    arrived: Place,  // Values taken since the start of the frame
    undrained: GroupCount,
    beat: BeatAddress,
}

const IDLE = Control { scan: START, ..zero!<Control>() };

// A whole beat is written, whatever its count, and must spare the window's rows.
fn has_room(control: Control) -> bool {
    let oldest = std::min(std::max(control.scan.top, Place:0), FRAME as Place);
    control.arrived - oldest <= ((u32:1 << RING_BITS) - IN_LANES) as Place
}

// The last row of windows also waits for rows that no window covers, and each row for one value at
// least. So a layer neither lags behind its last output nor runs ahead of its first input.
fn has_window(control: Control) -> bool {
    let bottom = std::max(control.scan.top + (KERNEL_ROWS * ROW) as Place, Place:1);
    let needs_all = WHOLE_FRAME == u32:1 || control.scan.top == LAST_TOP;
    control.arrived >= FRAME as Place || (!needs_all && control.arrived >= bottom)
}

fn drained(control: Control) -> OutCount {
    std::min(control.undrained, OUT_LANES as GroupCount) as OutCount
}

// A group may end only when the one before it leaves the drain.
fn steps(control: Control) -> bool {
    has_window(control) &&
    (!ends_group(control.scan) || control.undrained <= OUT_LANES as GroupCount)
}

fn write_address(control: Control) -> Address { control.origin + control.arrived as Address }

fn read_addresses(control: Control) -> Address[ROWS] {
    let scan = control.scan;
    let first = control.origin + (scan.top + scan.row + column_of(scan)) as Address;
    for (r, addresses) in u32:0..ROWS {
        update(addresses, r, first + (r * ROW) as Address)
    }(zero!<Address[ROWS]>())
}

fn next_control(control: Control, taken: InCount) -> Control {
    let (scan, stepping) = (control.scan, steps(control));
    let released = if stepping && ends_frame(scan) { FRAME as Place } else { Place:0 };
    let group = if is_last_group(scan) { LAST_GROUP } else { ACCUMULATORS } as GroupCount;
    let left = control.undrained - drained(control) as GroupCount;
    let is_last_beat = control.beat == (BEATS - u32:1) as BeatAddress;
    let beat = if is_last_beat { BeatAddress:0 } else { control.beat + BeatAddress:1 };
    Control {
        scan: if stepping { advance(scan) } else { scan },
        origin: control.origin + released as Address,
        arrived: control.arrived + taken as Place - released,
        undrained: if stepping && ends_group(scan) { group } else { left },
        beat: if control.undrained != GroupCount:0 { beat } else { control.beat },
    }
}

// Returns the accumulators and the drain after a clock whose step, if it has one, gave `added`.
fn next_sums(control: Control, sums: Sums, added: Sums, held: Sums) -> (Sums, Sums) {
    if steps(control) && ends_group(control.scan) {
        (FRESH, added)
    } else {
        (if steps(control) { added } else { sums }, array_slice(held, OUT_LANES, held))
    }
}

// The export flow ties the ring's write to its read request, so neither overtakes the other.
// A layer without weights or scalings ignores what it reads from them.
proc Layer {
    values_in: chan<InBeat> in;
    values_out: chan<OutBeat> out;
    fed_out: chan<bool> out;
    ring_write: chan<(Address, Code[IN_LANES])> out;
    ring_address: chan<Address[ROWS]> out;
    ring_read: chan<Code[INPUTS]> in;
    weights_address: chan<WeightAddress> out;
    weights_read: chan<Weights> in;
    scalings_address: chan<BeatAddress> out;
    scalings_read: chan<Record[OUT_LANES]> in;

    config(values_in: chan<InBeat> in, values_out: chan<OutBeat> out, fed_out: chan<bool> out,
           ring_write: chan<(Address, Code[IN_LANES])> out, ring_address: chan<Address[ROWS]> out,
           ring_read: chan<Code[INPUTS]> in, weights_address: chan<WeightAddress> out,
           weights_read: chan<Weights> in, scalings_address: chan<BeatAddress> out,
           scalings_read: chan<Record[OUT_LANES]> in) {
        (
            values_in, values_out, fed_out, ring_write, ring_address, ring_read, weights_address,
            weights_read, scalings_address, scalings_read,
        )
    }

    init { (IDLE, FRESH, FRESH) }

    next(state: (Control, Sums, Sums)) {
        let (control, sums, held) = state;
        let (tok, (count, beat), takes) =
            recv_if_non_blocking(join(), values_in, has_room(control), zero!<InBeat>());
        let tok = send_if(tok, ring_write, takes, (write_address(control), beat));
        let tok = send(tok, fed_out, has_window(control));
        let asked = join(
            send(tok, ring_address, read_addresses(control)),
            send(tok, weights_address, control.scan.word));
        let (tok, codes) = recv(asked, ring_read);
        let (tok, weights) = recv(tok, weights_read);
        let values = masked(codes, counted(control.scan));
        let added =
            if KIND == WEIGHTED { accumulate(sums, values, weights) } else { pool(sums, values) };

        let (tok, scalings) = recv(send(tok, scalings_address, control.beat), scalings_read);
        let beat = (drained(control), results(held, scalings));
        send_if(tok, values_out, control.undrained != GroupCount:0, beat);

        let (sums, held) = next_sums(control, sums, added, held);
        (next_control(control, if takes { count } else { InCount:0 }), sums, held)
    }
}
