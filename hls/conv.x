// One job of the convolution engine: a convolution or a max pool of one slice of a map.
//
// The job's scalings and weights arrive first, and stay in RAM. Then its rows pass through a ring,
// with the channels innermost, so that a row of a window is a run of neighbouring values. Each
// clock, every accumulator takes four values of that run for its own output channel. Padding is a
// mask on those values. conv_sequencer.x makes the jobs, and checks that they fit.
import std;
import dma;
import requant;

// The export flow sets this.
const LANES = u32:64;

pub const INPUTS = u32:4;
pub const ACCUMULATORS = LANES / INPUTS;
pub const DRAIN_LANES = std::max(ACCUMULATORS / u32:8, u32:1);
pub const RING_BYTES = u32:1 << 17;
pub const WEIGHT_WORDS = (u32:1 << 18) / LANES;
pub const MAX_OUTPUTS = u32:1024;
pub const PARTIAL_WORDS = (u32:1 << 15) / DRAIN_LANES;

// What a read is for.
pub const COMMAND = u2:0;
pub const SCALINGS = u2:1;
pub const WEIGHTS = u2:2;
pub const PIXELS = u2:3;

// A count of values within some rows. It is negative in the padding.
pub type Place = s24;
type Word = dma::Word;
type Address = uN[std::clog2(RING_BYTES)];
type WeightAddress = uN[std::clog2(WEIGHT_WORDS)];
type WeightLane = uN[std::clog2(LANES)];
type ScalingAddress = uN[std::clog2(MAX_OUTPUTS / DRAIN_LANES)];
type ScalingLane = uN[std::clog2(u32:16 * DRAIN_LANES)];
type PartialAddress = uN[std::clog2(PARTIAL_WORDS)];
type Lane = uN[std::clog2(ACCUMULATORS)];
type Values = s8[ACCUMULATORS];
type Weights = s8[INPUTS][ACCUMULATORS];
type Sums = s32[ACCUMULATORS];
type Beat = s32[DRAIN_LANES];
type Piece = dma::Piece<DRAIN_LANES>;

pub struct Job {
    keeps: bool,  // The sums go to the partial RAM, and nothing is written.
    resumes: bool,  // They start from the partial RAM.
    pools: bool,
    relu: bool,  // For pooling. With weights it is in the scalings.
    rows: u16,
    kernel_rows: u4,
    stride_rows: u4,
    pad_top: u4,
    row: Place,  // Values in a row of the slice
    run: Place,  // In a row of a window
    step: Place,  // From one step of the run to the next
    first_left: Place,
    left_step: Place,
    top_step: Place,
    first_level: Place,  // Values in the padding rows
    out_channels: u16,
    out_columns: u16,
    out_rows: u16,
    out_offset: u32,
    out_pixel_step: u32,
    out_row_step: u32,
    is_dense: bool,  // An output row is one run.
}

// ---- Arithmetic -------------------------------------------------------------------------------

fn accumulate(sums: Sums, values: Values, weights: Weights) -> Sums {
    for (k, added) in u32:0..ACCUMULATORS {
        let dot = for (i, dot) in u32:0..INPUTS {
            dot + (values[i] as s16 * weights[k][i] as s16) as s18
        }(s18:0);
        update(added, k, sums[k] + dot as s32)
    }(sums)
}

// The lanes hold the maxima plus 128, so that a window starts from zero as a sum does.
fn pool(sums: Sums, values: Values) -> Sums {
    for (k, pooled) in u32:0..ACCUMULATORS {
        update(pooled, k, std::max(sums[k] as u8, values[k] as u8 ^ u8:0x80) as s32)
    }(sums)
}

fn masked(job: Job, values: Values, counts: bool[ACCUMULATORS]) -> Values {
    for (i, kept) in u32:0..ACCUMULATORS {
        update(kept, i, if counts[i] { values[i] } else if job.pools { s8:-128 } else { s8:0 })
    }(values)
}

fn activation(job: Job, sum: s32, record: Word) -> s8 {
    let largest = (sum as u8 ^ u8:0x80) as s8;
    if job.pools {
        if job.relu && largest < s8:0 { s8:0 } else { largest }
    } else {
        requant::requantize<u32:8>(sum, dma::scaling_of(record))
    }
}

// ---- The scan ---------------------------------------------------------------------------------

// From the outermost loop to the innermost.
struct Scan {
    rows_left: u16,  // Of the output, this one included; 0 between jobs
    y: s18,  // The window's first row
    top: Address,  // Where that is in the ring
    column: u16,
    left: Place,
    group: u16,  // The first output channel of the accumulators
    row: u4,  // Within the window
    row_offset: Address,
    step: Place,
    word: WeightAddress,
}

fn ends_run(job: Job, scan: Scan) -> bool { scan.step + job.step >= job.run }

fn ends_group(job: Job, scan: Scan) -> bool {
    ends_run(job, scan) && scan.row + u4:1 == job.kernel_rows
}

fn ends_pixel(job: Job, scan: Scan) -> bool {
    ends_group(job, scan) && job.out_channels - scan.group <= ACCUMULATORS as u16
}

fn ends_row(job: Job, scan: Scan) -> bool {
    ends_pixel(job, scan) && scan.column + u16:1 == job.out_columns
}

fn advance(job: Job, scan: Scan) -> Scan {
    let word = scan.word + WeightAddress:1;
    let group = Scan { row: u4:0, row_offset: Address:0, step: Place:0, word, ..scan };
    let pixel = Scan { group: u16:0, word: WeightAddress:0, ..group };
    if ends_row(job, scan) {
        Scan {
            rows_left: scan.rows_left - u16:1, y: scan.y + job.stride_rows as s18,
            top: scan.top + job.top_step as Address, column: u16:0, left: job.first_left, ..pixel
        }
    } else if ends_pixel(job, scan) {
        Scan { column: scan.column + u16:1, left: scan.left + job.left_step, ..pixel }
    } else if ends_group(job, scan) {
        Scan { group: scan.group + ACCUMULATORS as u16, ..group }
    } else if ends_run(job, scan) {
        Scan { row: scan.row + u4:1, row_offset: scan.row_offset + job.row as Address, ..group }
    } else {
        Scan { step: scan.step + job.step, word, ..scan }
    }
}

fn place_of(job: Job, scan: Scan) -> Place {
    scan.left + scan.step + if job.pools { scan.group as Place } else { Place:0 }
}

// The values of a step that are neither padding nor past the end of the window's row. A pool's are
// all of one pixel, so the first speaks for them.
fn counted(job: Job, scan: Scan) -> bool[ACCUMULATORS] {
    let (y, place) = (scan.y + scan.row as s18, place_of(job, scan));
    let in_rows = y >= s18:0 && y < job.rows as s18;
    let room = std::min(job.row - place, job.run - scan.step);
    for (i, counts) in u32:0..ACCUMULATORS {
        let ahead = if i < INPUTS && !job.pools { i as Place } else { Place:0 };
        update(counts, i, in_rows && place >= -ahead && ahead < room)
    }(bool[ACCUMULATORS]:[false, ...])
}

// ---- The drain --------------------------------------------------------------------------------

struct Drain {
    active: bool,
    rows_left: u16,
    row_offset: u32,
    column: u16,
    pixel_offset: u32,
    channel: u16,
    partial: PartialAddress,
}

fn drains_pixel(job: Job, drain: Drain) -> bool {
    job.out_channels - drain.channel <= DRAIN_LANES as u16
}

fn drains_row(job: Job, drain: Drain) -> bool {
    drains_pixel(job, drain) && drain.column + u16:1 == job.out_columns
}

fn drains_job(job: Job, drain: Drain) -> bool { drains_row(job, drain) && drain.rows_left == u16:1 }

fn empties(job: Job, drain: Drain) -> bool {
    drains_pixel(job, drain) || drain.channel as Lane == (ACCUMULATORS - DRAIN_LANES) as Lane
}

fn next_drain(job: Job, drain: Drain) -> Drain {
    let drain = Drain { active: !empties(job, drain), partial: drain.partial + PartialAddress:1, ..drain };
    if drains_row(job, drain) {
        let offset = drain.row_offset + job.out_row_step;
        Drain {
            rows_left: drain.rows_left - u16:1, row_offset: offset, column: u16:0,
            pixel_offset: offset, channel: u16:0, ..drain
        }
    } else if drains_pixel(job, drain) {
        let pixel_offset = drain.pixel_offset + job.out_pixel_step;
        Drain { column: drain.column + u16:1, pixel_offset, channel: u16:0, ..drain }
    } else {
        Drain { channel: drain.channel + DRAIN_LANES as u16, ..drain }
    }
}

fn totals(job: Job, drain: Drain, held: Sums, earlier: Beat) -> Beat {
    let first = (drain.channel as Lane) & !((DRAIN_LANES - u32:1) as Lane);
    for (k, beat) in u32:0..DRAIN_LANES {
        update(beat, k, held[first | k as Lane] + if job.resumes { earlier[k] } else { s32:0 })
    }(earlier)
}

fn piece_of(job: Job, drain: Drain, sums: Beat, records: Word[DRAIN_LANES]) -> Piece {
    let count = std::min(job.out_channels - drain.channel, DRAIN_LANES as u16) as u5;
    let data = for (k, data) in u32:0..DRAIN_LANES {
        update(data, k, if k as u5 < count { activation(job, sums[k], records[k]) } else { s8:0 })
    }(s8[DRAIN_LANES]:[0, ...]);
    Piece {
        is_last: drains_job(job, drain),
        ends_run: if job.is_dense { drains_row(job, drain) } else { drains_pixel(job, drain) },
        offset: drain.pixel_offset + drain.channel as u32,
        count,
        data,
    }
}

// ---- All of it --------------------------------------------------------------------------------

struct Control {
    job: Job,
    loaded: u16,  // Bus words of the scalings or weights so far
    rows_in: u16,
    level: Place,  // Values in the ring, from the window's first row on
    scan: Scan,
    drain: Drain,
}

fn start(job: Job) -> Control {
    let (rows_left, offset) = (job.out_rows, job.out_offset);
    Control {
        job,
        loaded: u16:0,
        rows_in: u16:0,
        level: job.first_level,
        scan: Scan { rows_left, y: -(job.pad_top as s18), left: job.first_left, ..zero!<Scan>() },
        drain: Drain { rows_left, row_offset: offset, pixel_offset: offset, ..zero!<Drain>() },
    }
}

// A whole bus word is written, whatever its count, and must spare the window's rows.
fn has_room(control: Control) -> bool { control.level <= (RING_BYTES - u32:16) as Place }

// A group may end only when the one before it leaves the drain.
fn steps(control: Control) -> bool {
    let (job, scan, drain) = (control.job, control.scan, control.drain);
    let has_rows = control.rows_in == job.rows ||
                   control.rows_in as s18 >= scan.y + job.kernel_rows as s18;
    let drain_is_free = !drain.active || empties(job, drain);
    scan.rows_left != u16:0 && has_rows && (!ends_group(job, scan) || drain_is_free)
}

fn next_control(control: Control, fetched: dma::Fetched, takes: bool) -> Control {
    let (job, scan, drain) = (control.job, control.scan, control.drain);
    let (stepping, fills) = (steps(control), takes && fetched.tag == PIXELS);
    let added = if fills { fetched.count as Place } else { Place:0 };
    let released = if stepping && ends_row(job, scan) { job.top_step } else { Place:0 };
    let drain = if drain.active { next_drain(job, drain) } else { drain };
    Control {
        job,
        loaded: if takes && fetched.ends_box { u16:0 } else { control.loaded + takes as u16 },
        rows_in: control.rows_in + (fills && fetched.ends_plane) as u16,
        level: control.level + added - released,
        scan: if stepping { advance(job, scan) } else { scan },
        drain: Drain { active: drain.active || (stepping && ends_group(job, scan)), ..drain },
    }
}

// The export flow ties the writes of the ring and the weights to their read requests.
proc Conv {
    job_in: chan<Job> in;
    fetched_in: chan<dma::Fetched> in;
    pieces_out: chan<Piece> out;
    done_out: chan<bool> out;
    ring_write: chan<(Address, Word)> out;
    ring_address: chan<Address> out;
    ring_read: chan<Values> in;
    weights_write: chan<(WeightAddress, WeightLane, Word)> out;
    weights_address: chan<WeightAddress> out;
    weights_read: chan<Weights> in;
    scalings_write: chan<(ScalingAddress, ScalingLane, Word)> out;
    scalings_address: chan<ScalingAddress> out;
    scalings_read: chan<Word[DRAIN_LANES]> in;
    partials_write: chan<(PartialAddress, Beat)> out;
    partials_address: chan<PartialAddress> out;
    partials_read: chan<Beat> in;

    config(job_in: chan<Job> in, fetched_in: chan<dma::Fetched> in, pieces_out: chan<Piece> out,
           done_out: chan<bool> out, ring_write: chan<(Address, Word)> out,
           ring_address: chan<Address> out, ring_read: chan<Values> in,
           weights_write: chan<(WeightAddress, WeightLane, Word)> out,
           weights_address: chan<WeightAddress> out, weights_read: chan<Weights> in,
           scalings_write: chan<(ScalingAddress, ScalingLane, Word)> out,
           scalings_address: chan<ScalingAddress> out, scalings_read: chan<Word[DRAIN_LANES]> in,
           partials_write: chan<(PartialAddress, Beat)> out,
           partials_address: chan<PartialAddress> out, partials_read: chan<Beat> in) {
        (
            job_in, fetched_in, pieces_out, done_out, ring_write, ring_address, ring_read,
            weights_write, weights_address, weights_read, scalings_write, scalings_address,
            scalings_read, partials_write, partials_address, partials_read,
        )
    }

    init { (zero!<Control>(), zero!<Sums>(), zero!<Sums>()) }

    next(state: (Control, Sums, Sums)) {
        let (control, sums, held) = state;
        let (job, scan, drain) = (control.job, control.scan, control.drain);
        let (tok, new_job, starts) = recv_non_blocking(join(), job_in, zero!<Job>());
        let (tok, fetched, takes) =
            recv_if_non_blocking(tok, fetched_in, has_room(control), zero!<dma::Fetched>());
        let (byte, data) = (control.loaded ++ u4:0, fetched.data);
        let weight = ((byte / LANES as u20) as WeightAddress, byte as WeightLane, data);
        let scaling = ((control.loaded / DRAIN_LANES as u16) as ScalingAddress, byte as ScalingLane, data);
        let tok = join(
            send_if(tok, scalings_write, takes && fetched.tag == SCALINGS, scaling),
            send_if(tok, weights_write, takes && fetched.tag == WEIGHTS, weight),
            send_if(tok, ring_write, takes && fetched.tag == PIXELS, (scan.top + control.level as Address, data)));

        let address = scan.top + scan.row_offset + place_of(job, scan) as Address;
        let tok = join(send(tok, ring_address, address), send(tok, weights_address, scan.word));
        let (tok, values) = recv(tok, ring_read);
        let (tok, weights) = recv(tok, weights_read);
        let values = masked(job, values, counted(job, scan));
        let added = if job.pools { pool(sums, values) } else { accumulate(sums, values, weights) };

        let tok = join(
            send(tok, scalings_address, (drain.channel / DRAIN_LANES as u16) as ScalingAddress),
            send(tok, partials_address, drain.partial));
        let (tok, records) = recv(tok, scalings_read);
        let (tok, earlier) = recv(tok, partials_read);
        let beat = totals(job, drain, held, earlier);
        let tok = send_if(tok, partials_write, drain.active && job.keeps, (drain.partial, beat));
        let tok = send_if(tok, pieces_out, drain.active && !job.keeps, piece_of(job, drain, beat, records));
        send_if(tok, done_out, drain.active && drains_job(job, drain), true);

        let hands_over = steps(control) && ends_group(job, scan);
        (
            if starts { start(new_job) } else { next_control(control, fetched, takes) },
            if hands_over { zero!<Sums>() } else if steps(control) { added } else { sums },
            if hands_over { added } else { held },
        )
    }
}
