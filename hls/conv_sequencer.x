// Walks over a call's commands. It fetches each, makes it a job for conv.x, asks for the job's data,
// and waits until the results are in memory, where the next command may read them.
import std;
import dma;
import conv;

type Word = dma::Word;
type Place = conv::Place;

const COMMAND_BYTES = u32:48;

// Part of a map in memory, with the channels innermost.
struct Slice { offset: u32, pixel_step: u32, row_step: u32, rows: u16, columns: u16 }

// docs/conv.md lists the bytes.
struct Command {
    source: Slice,
    target: Slice,
    parameters: u32,
    channels: u16,
    out_channels: u16,
    kernel_rows: u8,
    kernel_columns: u8,
    stride_rows: u8,
    stride_columns: u8,
    pad_top: u8,
    pad_left: u8,
    pools: bool,
    relu: bool,
    resumes: bool,
    keeps: bool,
}

fn slice_of(word: Word) -> Slice {
    Slice {
        offset: word[0+:u32], pixel_step: word[32+:u32], row_step: word[64+:u32],
        rows: word[96+:u16], columns: word[112+:u16],
    }
}

fn command_of(words: Word[3]) -> Command {
    let last = words[2];
    Command {
        source: slice_of(words[0]), target: slice_of(words[1]), parameters: last[0+:u32],
        channels: last[32+:u16], out_channels: last[48+:u16], kernel_rows: last[64+:u8],
        kernel_columns: last[72+:u8], stride_rows: last[80+:u8], stride_columns: last[88+:u8],
        pad_top: last[96+:u8], pad_left: last[104+:u8], pools: last[112+:u1], relu: last[113+:u1],
        resumes: last[114+:u1], keeps: last[115+:u1],
    }
}

// A kernel size, stride or padding, times a count.
fn times(small: u8, count: u32) -> u32 { (small as u4) as u32 * (count as u18) as u32 }

fn row_values(c: Command) -> u32 { c.source.columns as u32 * c.channels as u32 }

fn weight_words(c: Command) -> u64 {
    let groups = (c.out_channels as u32 + conv::ACCUMULATORS - u32:1) / conv::ACCUMULATORS;
    let steps = (times(c.kernel_columns, c.channels as u32) + conv::INPUTS - u32:1) / conv::INPUTS;
    (groups as u11) as u64 * (times(c.kernel_rows, steps) as u22) as u64
}

// Along one axis: the first and the last window both touch the slice. Returns also where the last
// one ends.
fn fits_axis(size: u16, outputs: u16, kernel: u8, stride: u8, pad: u8) -> (bool, u32) {
    let last = times(stride, (outputs - u16:1) as u32);
    let in_range = kernel < u8:16 && stride < u8:16 && stride != u8:0 && pad < kernel;
    let fits = in_range && size != u16:0 && outputs != u16:0 && last < size as u32 + pad as u32;
    (fits, last + kernel as u32)
}

fn is_legal(c: Command) -> bool {
    let (source, target) = (c.source, c.target);
    let (rows_fit, bottom) =
        fits_axis(source.rows, target.rows, c.kernel_rows, c.stride_rows, c.pad_top);
    let (columns_fit, _) =
        fits_axis(source.columns, target.columns, c.kernel_columns, c.stride_columns, c.pad_left);
    let uses_all_rows = bottom >= source.rows as u32 + c.pad_top as u32;
    let ring_fits = row_values(c) < conv::RING_BYTES &&
                    times(c.kernel_rows, row_values(c)) <= conv::RING_BYTES - u32:16;
    let beats = (c.out_channels as u32 + conv::DRAIN_LANES - u32:1) / conv::DRAIN_LANES;
    let partials = (target.rows as u32 * target.columns as u32) as u64 * (beats as u11) as u64;
    let kind_fits = if c.pools {
        c.out_channels == c.channels && !c.resumes && !c.keeps
    } else {
        c.out_channels as u32 <= conv::MAX_OUTPUTS && c.parameters as u4 == u4:0 &&
        weight_words(c) <= conv::WEIGHT_WORDS as u64 &&
        (!(c.resumes || c.keeps) || partials <= conv::PARTIAL_WORDS as u64)
    };
    rows_fit && columns_fit && uses_all_rows && ring_fits && kind_fits &&
    c.channels != u16:0 && c.out_channels != u16:0
}

fn job_of(c: Command) -> conv::Job {
    let channels = c.channels as u32;
    conv::Job {
        keeps: c.keeps,
        resumes: c.resumes,
        pools: c.pools,
        relu: c.relu,
        rows: c.source.rows,
        kernel_rows: c.kernel_rows as u4,
        stride_rows: c.stride_rows as u4,
        pad_top: c.pad_top as u4,
        row: row_values(c) as Place,
        run: times(c.kernel_columns, channels) as Place,
        step: if c.pools { channels } else { conv::INPUTS } as Place,
        first_left: -(times(c.pad_left, channels) as Place),
        left_step: times(c.stride_columns, channels) as Place,
        top_step: times(c.stride_rows, row_values(c)) as Place,
        first_level: times(c.pad_top, row_values(c)) as Place,
        out_channels: c.out_channels,
        out_columns: c.target.columns,
        out_rows: c.target.rows,
        out_offset: c.target.offset,
        out_pixel_step: c.target.pixel_step,
        out_row_step: c.target.row_step,
        is_dense: c.target.pixel_step == c.out_channels as u32,
    }
}

fn pixels_box(c: Command) -> dma::Box {
    let is_dense = c.source.pixel_step == c.channels as u32;
    dma::Box {
        tag: conv::PIXELS,
        offset: c.source.offset,
        bytes: if is_dense { row_values(c) } else { c.channels as u32 },
        rows: if is_dense { u16:1 } else { c.source.columns },
        row_step: c.source.pixel_step,
        planes: c.source.rows,
        plane_step: c.source.row_step,
    }
}

// The phases of one command, in order. Those from FIRST_WORD to before ASK_SCALINGS take its words.
const IDLE = u4:0;
const ASK_COMMAND = u4:1;
const FIRST_WORD = u4:2;
const ASK_SCALINGS = u4:5;
const ASK_WEIGHTS = u4:6;
const ASK_PIXELS = u4:7;
const AWAIT_SUMS = u4:8;
const AWAIT_WRITES = u4:9;

fn box_of(phase: u4, offset: u32, c: Command) -> dma::Box {
    let scaling_bytes = (c.out_channels as u32) << 4;
    let weight_bytes = weight_words(c) as u32 * (conv::ACCUMULATORS * conv::INPUTS);
    match phase {
        ASK_COMMAND => dma::flat(conv::COMMAND, offset, COMMAND_BYTES),
        ASK_SCALINGS => dma::flat(conv::SCALINGS, c.parameters, scaling_bytes),
        ASK_WEIGHTS => dma::flat(conv::WEIGHTS, c.parameters + scaling_bytes, weight_bytes),
        _ => pixels_box(c),
    }
}

// The phases do not depend on what a command says, which keeps its products out of the state's loop.
// One that is refused goes through them with nothing sent.
proc Sequencer {
    count_in: chan<u32> in;
    words_in: chan<Word> in;
    summed_in: chan<bool> in;
    written_in: chan<bool> in;
    boxes_out: chan<dma::Box> out;
    jobs_out: chan<conv::Job> out;
    status_out: chan<(bool, bool)> out;  // The call is over; this command was refused.

    config(count_in: chan<u32> in, words_in: chan<Word> in, summed_in: chan<bool> in,
           written_in: chan<bool> in, boxes_out: chan<dma::Box> out, jobs_out: chan<conv::Job> out,
           status_out: chan<(bool, bool)> out) {
        (count_in, words_in, summed_in, written_in, boxes_out, jobs_out, status_out)
    }

    init { (IDLE, u32:0, u32:0, zero!<Word[3]>()) }

    next(state: (u4, u32, u32, Word[3])) {
        let (phase, left, offset, words) = state;
        let (tok, count) = recv_if(join(), count_in, phase == IDLE, u32:0);
        let takes_word = phase >= FIRST_WORD && phase < ASK_SCALINGS;
        let (tok, word) = recv_if(tok, words_in, takes_word, Word:0);

        let command = command_of(words);
        let legal = is_legal(command);
        let (tok, _) = recv_if(tok, summed_in, phase == AWAIT_SUMS && legal, false);
        let (tok, _) = recv_if(tok, written_in, phase == AWAIT_WRITES, false);
        let tok = send_if(tok, jobs_out, phase == ASK_SCALINGS && legal, job_of(command));
        let asks = match phase {
            ASK_COMMAND => true,
            ASK_SCALINGS | ASK_WEIGHTS => legal && !command.pools,
            ASK_PIXELS => legal,
            _ => false,
        };
        let tok = send_if(tok, boxes_out, asks, box_of(phase, offset, command));
        send_if(tok, status_out, phase == AWAIT_WRITES, (left == u32:1, !legal));

        let words = if takes_word { [words[1], words[2], word] } else { words };
        match phase {
            IDLE => (ASK_COMMAND, count, u32:0, words),
            AWAIT_WRITES => {
                let phase = if left == u32:1 { IDLE } else { ASK_COMMAND };
                (phase, left - u32:1, offset + COMMAND_BYTES, words)
            },
            _ => (phase + u4:1, left, offset, words),
        }
    }
}
