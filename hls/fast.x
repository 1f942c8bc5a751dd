// FAST-9 corners with score and non-maximum suppression (NMS), LANES pixels a clock.
//
// Pixels arrive in raster order, each row starting on a new word. Scores leave in the same form.
// The scan runs LOOKAHEAD words past each row and four rows past the frame, because a score needs
// the three pixels and rows after it, and NMS one more.
import std;

// The export flow sets these two.
const LANES = u32:8;
const PROFILE = u32:0;

const OPENCV = u32:0;
const SAD = u32:1;

const MAX_WIDTH = u32:4096;
const ADDRESS_BITS = std::clog2(MAX_WIDTH / LANES);
const SCORE_BITS = if PROFILE == SAD { u32:12 } else { u32:8 };
const STORED_BITS = if PROFILE == SAD { u32:16 } else { u32:8 };
const WORD_BITS = u32:8 * LANES;
const LOOKAHEAD = (LANES + u32:2) / LANES;
const SPAN = u32:3 + LANES + LOOKAHEAD * LANES;

type Score = uN[SCORE_BITS];
type Scores = Score[LANES];
type Word = uN[WORD_BITS];  // The leftmost pixel is least significant, as in memory.
type Address = uN[ADDRESS_BITS];
type Count = s14;
type Window = u8[SPAN][7];  // Lane i has its centre at [3][3 + i].
type ScoreWindow = Score[LANES + u32:2][3];  // Lane i has its centre at [1][1 + i].

// ---- Scores -----------------------------------------------------------------------------------

// Once around the circle, as positions in a 7×7 window.
const RING_X = u32[16]:[3, 4, 5, 6, 6, 6, 5, 4, 3, 2, 1, 0, 0, 0, 1, 2];
const RING_Y = u32[16]:[0, 0, 1, 2, 3, 4, 5, 6, 6, 6, 5, 4, 3, 2, 1, 0];

fn ring_at(window: Window, lane: u32) -> u8[16] {
    for (k, ring) in u32:0..u32:16 {
        update(ring, k, window[RING_Y[k]][RING_X[k] + lane])
    }(u8[16]:[0, ...])
}

fn rotate(flags: u16, by: u32) -> u16 { (flags >> by) | (flags << (u32:16 - by)) }

fn has_arc(flags: u16) -> bool {
    let three = flags & rotate(flags, u32:1) & rotate(flags, u32:2);
    (three & rotate(three, u32:3) & rotate(three, u32:6)) != u16:0
}

fn pick<HIGH: bool>(a: u8, b: u8) -> u8 { if (a > b) == HIGH { a } else { b } }

// With BRIGHT, the highest level that a whole arc of nine reaches. Without, the lowest.
fn arc_level<BRIGHT: bool, WEAK: bool = {!BRIGHT}>(ring: u8[16]) -> u8 {
    let twos = for (k, runs) in u32:0..u32:8 {
        update(runs, k, pick<WEAK>(ring[u32:2 * k], ring[u32:2 * k + u32:1]))
    }(u8[8]:[0, ...]);
    let fours = for (k, runs) in u32:0..u32:8 {
        update(runs, k, pick<WEAK>(twos[k], twos[(k + u32:1) % u32:8]))
    }(twos);
    // A run of eight grows to nine at whichever end is better.
    let nines = for (k, runs) in u32:0..u32:8 {
        let eight = pick<WEAK>(fours[k], fours[(k + u32:2) % u32:8]);
        let leading = ring[(u32:2 * k + u32:15) % u32:16];
        let trailing = ring[(u32:2 * k + u32:8) % u32:16];
        update(runs, k, pick<WEAK>(eight, pick<BRIGHT>(leading, trailing)))
    }(twos);
    pick<BRIGHT>(
        pick<BRIGHT>(pick<BRIGHT>(nines[0], nines[1]), pick<BRIGHT>(nines[2], nines[3])),
        pick<BRIGHT>(pick<BRIGHT>(nines[4], nines[5]), pick<BRIGHT>(nines[6], nines[7])))
}

fn opencv_score(centre: u8, ring: u8[16], threshold: u8) -> u8 {
    let high = arc_level<true>(ring);
    let low = arc_level<false>(ring);
    // Two arcs of nine overlap, so one cannot lie above the centre and another below it.
    let margin =
        if high > centre { high - centre } else if low < centre { centre - low } else { u8:0 };
    if margin > threshold { margin - u8:1 } else { u8:0 }
}

fn total<N: u32>(terms: uN[N][16]) -> uN[N] {
    let fours = for (k, sums) in u32:0..u32:4 {
        let i = u32:4 * k;
        update(sums, k, (terms[i] + terms[i + u32:1]) + (terms[i + u32:2] + terms[i + u32:3]))
    }(uN[N][4]:[0, ...]);
    (fours[0] + fours[1]) + (fours[2] + fours[3])
}

// The sum of the terms whose bit is set in `chosen`.
fn sum_of<N: u32>(terms: u8[16], chosen: u16) -> uN[N] {
    total(
        for (k, kept) in u32:0..u32:16 {
            update(kept, k, if chosen[k+:u1] { terms[k] as uN[N] } else { uN[N]:0 })
        }(uN[N][16]:[0, ...]))
}

fn sad_score(centre: u8, ring: u8[16], threshold: u8) -> u12 {
    let upper = centre as s10 + threshold as s10;
    let lower = centre as s10 - threshold as s10;
    let (terms, bright, dark) = for (k, (terms, bright, dark)) in u32:0..u32:16 {
        let pixel = ring[k] as s10;
        let term = if pixel > upper { pixel - upper } else { lower - pixel };
        (
            update(terms, k, term as u8), bit_slice_update(bright, k, pixel > upper),
            bit_slice_update(dark, k, pixel < lower),
        )
    }((ring, u16:0, u16:0));
    let larger = std::max(sum_of<u32:12>(terms, bright), sum_of<u32:12>(terms, dark));
    if has_arc(bright) || has_arc(dark) { larger } else { u12:0 }
}

fn sad8_score(centre: u8, ring: u8[16], threshold: u8) -> u8 {
    let upper = centre + threshold;
    let lower = centre - threshold;
    let (terms, bright, dark) = for (k, (terms, bright, dark)) in u32:0..u32:16 {
        let pixel = ring[k];
        // Each term is |int8(pixel - centre)| - threshold, with the threshold folded into the
        // bounds. It is kept negated, because then the borrows are the two comparisons.
        let over = upper as u9 - pixel as u9;
        let under = pixel as u9 - lower as u9;
        let term = if (pixel - centre)[7+:u1] { under as u8 } else { over as u8 };
        (
            update(terms, k, term), bit_slice_update(bright, k, over[8+:u1]),
            bit_slice_update(dark, k, under[8+:u1]),
        )
    }((ring, u16:0, u16:0));
    let corner = (has_arc(bright) && upper >= centre) || (has_arc(dark) && lower <= centre);
    let larger = std::max(-sum_of<u32:8>(terms, bright), -sum_of<u32:8>(terms, dark));
    if corner { larger } else { u8:0 }
}

fn score_lanes(window: Window, threshold: u8, scored: bool[LANES]) -> Scores {
    for (lane, scores) in u32:0..LANES {
        let centre = window[3][u32:3 + lane];
        let ring = ring_at(window, lane);
        let score = match PROFILE {
            OPENCV => opencv_score(centre, ring, threshold) as Score,
            SAD => sad_score(centre, ring, threshold) as Score,
            _ => sad8_score(centre, ring, threshold) as Score,
        };
        update(scores, lane, if scored[lane] { score } else { Score:0 })
    }(zero!<Scores>())
}

// ---- Non-maximum suppression ------------------------------------------------------------------

// Scores outside the frame are 0. That equals mirroring them, since the mirror image of a missing
// neighbour is the opposite neighbour, which is compared anyway.
fn survives(near: ScoreWindow, x: u32) -> bool {
    let (left, right) = (x - u32:1, x + u32:1);
    let score = near[1][x];
    if PROFILE == OPENCV {
        score > near[0][left] && score > near[0][x] && score > near[0][right] &&
        score > near[1][left] && score > near[1][right] &&
        score > near[2][left] && score > near[2][x] && score > near[2][right]
    } else {
        score >= near[0][x] && score >= near[1][left] && score >= near[1][right] &&
        score >= near[2][x]
    }
}

fn suppress(near: ScoreWindow, nms: bool) -> uN[STORED_BITS][LANES] {
    for (lane, kept) in u32:0..LANES {
        let x = lane + u32:1;
        let score = if !nms || survives(near, x) { near[1][x] } else { Score:0 };
        update(kept, lane, score as uN[STORED_BITS])
    }(uN[STORED_BITS][LANES]:[0, ...])
}

// ---- Windows and borders ----------------------------------------------------------------------

// Replaces the three items before line[3] by the mirror image of the three after it.
fn mirror_start<B: u32, N: u32>(line: uN[B][N]) -> uN[B][N] {
    update(update(update(line, u32:0, line[6]), u32:1, line[5]), u32:2, line[4])
}

// line[i], or its mirror image if `remaining` says that it is one of the three past the end.
fn mirror_end<B: u32, N: u32>(line: uN[B][N], i: u32, remaining: Count) -> uN[B] {
    match remaining {
        s14:0 => line[i - u32:2],
        s14:-1 => line[i - u32:4],
        s14:-2 => line[i - u32:6],
        _ => line[i],
    }
}

struct Frame { width: u13, height: u13, threshold: u8, nms: bool }

// Where the scan is. The `_left` counts include this word and row, and go negative past the end.
struct Scan {
    frame: Frame,
    word: u13,
    row: u13,
    pixels_left: Count,
    rows_left: Count,
    row_goes_on: bool,  // The next step is in this row. False between frames.
}

// Seven rows of one word: six from the line buffer, oldest first, then the new one.
fn column_at(scan: Scan, stored: Word[6], word: Word) -> Word[7] {
    let column = stored ++ [word];
    let mirrored = update(column, u32:6, mirror_end(column, u32:6, scan.rows_left));
    let mirrored = if scan.row == u13:3 { mirror_start(mirrored) } else { mirrored };
    if PROFILE == OPENCV { column } else { mirrored }
}

fn slide_row(scan: Scan, old: u8[SPAN], word: Word) -> u8[SPAN] {
    let line = old ++ array_rev(word as u8[LANES]);
    let plain = array_slice(line, LANES, old);
    let mirrored = for (lane, row) in u32:0..LANES {
        let pixel = mirror_end(line, SPAN + lane, scan.pixels_left - lane as Count);
        update(row, SPAN - LANES + lane, pixel)
    }(plain);
    let mirrored = if scan.word == LOOKAHEAD as u13 { mirror_start(mirrored) } else { mirrored };
    if PROFILE == OPENCV { plain } else { mirrored }
}

fn slide(scan: Scan, window: Window, column: Word[7]) -> Window {
    for (y, moved) in u32:0..u32:7 {
        update(moved, y, slide_row(scan, window[y], column[y]))
    }(window)
}

// `held` is the word under NMS with the score to its left; `column` brings the score to its right.
fn slide_scores(held: Score[LANES + u32:1][3], column: Scores[3])
    -> (ScoreWindow, Score[LANES + u32:1][3]) {
    for (y, (near, moved)) in u32:0..u32:3 {
        let next_held = [held[y][LANES]] ++ column[y];
        (update(near, y, held[y] ++ [column[y][0]]), update(moved, y, next_held))
    }((zero!<ScoreWindow>(), held))
}

// ---- The scan ---------------------------------------------------------------------------------

// The next step: in this row, in the next, or if not `busy` the first of `offered`.
//
// XLS makes no stage shorter than the longest loop through the state. So each count passes one
// adder and one select, and the end of a row is found a step ahead.
fn advance(scan: Scan, busy: bool, finished: bool, offered: Frame) -> Scan {
    let frame = if busy { scan.frame } else { offered };
    let goes_on = scan.row_goes_on;
    let two_more = scan.pixels_left > (Count:2 - LOOKAHEAD as Count) * LANES as Count;
    Scan {
        frame,
        word: if goes_on { scan.word + u13:1 } else { u13:0 },
        row: if busy { scan.row + !goes_on as u13 } else { u13:0 },
        pixels_left: if goes_on { scan.pixels_left - LANES as Count } else { frame.width as Count },
        rows_left: if busy { scan.rows_left - !goes_on as Count } else { offered.height as Count },
        row_goes_on: !finished && (!goes_on || two_more),
    }
}

// The lanes whose centre, LOOKAHEAD words and three rows behind the scan, may be a corner.
fn scored_lanes(scan: Scan) -> bool[LANES] {
    let border = if PROFILE == OPENCV { Count:3 } else { Count:0 };
    let in_rows = scan.row as Count >= border + Count:3 && scan.rows_left > border - Count:3;
    for (lane, scored) in u32:0..LANES {
        let behind = (LOOKAHEAD * LANES - lane) as Count;
        let first_word = ((behind + border) as u32 + LANES - u32:1) / LANES;
        let inside = scan.word >= first_word as u13 && scan.pixels_left > border - behind;
        update(scored, lane, in_rows && inside)
    }(bool[LANES]:[false, ...])
}

// NMS trails the scores by one word, so the first step of a row emits the end of an earlier row.
fn emits(scan: Scan) -> bool {
    if scan.word == u13:0 {
        scan.row > u13:4
    } else {
        scan.row > u13:3 && scan.word > LOOKAHEAD as u13
    }
}

// A row takes at least two steps, so a RAM word is written before the next row reads it, provided
// that the write is scheduled with the read's response. The export flow constrains that.
proc Fast {
    frame_in: chan<Frame> in;
    pixels_in: chan<Word> in;
    scores_out: chan<uN[STORED_BITS][LANES]> out;
    lines_address: chan<Address> out;
    lines_read: chan<Word[6]> in;
    lines_write: chan<(Address, Word[6])> out;
    history_address: chan<Address> out;
    history_read: chan<Scores[2]> in;
    history_write: chan<(Address, Scores[2])> out;

    config(frame_in: chan<Frame> in, pixels_in: chan<Word> in,
           scores_out: chan<uN[STORED_BITS][LANES]> out, lines_address: chan<Address> out,
           lines_read: chan<Word[6]> in, lines_write: chan<(Address, Word[6])> out,
           history_address: chan<Address> out, history_read: chan<Scores[2]> in,
           history_write: chan<(Address, Scores[2])> out) {
        (
            frame_in, pixels_in, scores_out, lines_address, lines_read, lines_write,
            history_address, history_read, history_write,
        )
    }

    init { (false, zero!<Scan>(), zero!<Window>(), zero!<Score[LANES + u32:1][3]>()) }

    next(state: (bool, Scan, Window, Score[LANES + u32:1][3])) {
        let (busy, scan, window, held) = state;
        let (tok, frame) = recv_if(join(), frame_in, !busy, zero!<Frame>());

        let in_row = busy && scan.pixels_left > Count:0;
        let (tok, word) = recv_if(tok, pixels_in, in_row && scan.rows_left > Count:0, Word:0);
        let address = scan.word as Address;
        let tok = send(tok, lines_address, address);
        let (tok, stored) = recv(tok, lines_read);
        let column = column_at(scan, stored, word);
        let tok = send_if(tok, lines_write, in_row, (address, array_slice(column, u32:1, stored)));

        let window = slide(scan, window, column);
        let scores = score_lanes(window, scan.frame.threshold, scored_lanes(scan));

        let has_scores = busy && scan.word >= LOOKAHEAD as u13;
        let address = (scan.word - LOOKAHEAD as u13) as Address;
        let tok = send(tok, history_address, address);
        let (tok, above) = recv(tok, history_read);
        let tok = send_if(tok, history_write, has_scores, (address, [above[1], scores]));
        let (near, held) =
            slide_scores(held, if has_scores { above ++ [scores] } else { zero!<Scores[3]>() });
        send_if(tok, scores_out, busy && emits(scan), suppress(near, scan.frame.nms));

        let finished = busy && scan.rows_left == Count:-4;
        (!finished, advance(scan, busy, finished, frame), window, held)
    }
}
