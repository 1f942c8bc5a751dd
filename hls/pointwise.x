// A 1×1 convolution, tile by tile. Each of 64 lanes has one pixel of a tile, whose channels wait in
// RAM. Each clock multiplies one channel of all pixels by one weight from a stream. The RAM has two
// banks, so that the next tile loads while this one computes.
//
// A 1×1 map is the same product with the roles exchanged: the host gives the transposed weights as
// the map, and the pixel as the stream. Each lane is then an output channel, and `spread` gives
// each its own scaling.
import std;
import dma;
import requant;

const LANES = u32:64;
const MAX_CHANNELS = u32:1280;
const DRAIN_LANES = u32:4;

type Word = dma::Word;
type Address = uN[std::clog2(u32:2 * MAX_CHANNELS)];
type Sums = s32[LANES];
type Piece = dma::Piece<DRAIN_LANES>;

struct Layer {
    height: u16,
    width: u24,
    in_channels: u11,
    out_channels: u16,
    tile_height: u7,
    tile_width: u7,
    spread: bool,
    plane: u32,  // height × width
    band: u32,  // tile_height × width
    stream_bytes: u32,  // in_channels × out_channels
}

// ---- Tiles ------------------------------------------------------------------------------------

// The `_left` counts include this tile.
struct Tile { band_offset: u32, offset: u32, rows_left: u16, columns_left: u24 }

fn first_tile(layer: Layer) -> Tile {
    Tile { band_offset: u32:0, offset: u32:0, rows_left: layer.height, columns_left: layer.width }
}

fn rows_of(layer: Layer, tile: Tile) -> u7 { std::min(tile.rows_left, layer.tile_height as u16) as u7 }

fn columns_of(layer: Layer, tile: Tile) -> u7 {
    std::min(tile.columns_left, layer.tile_width as u24) as u7
}

fn ends_band(layer: Layer, tile: Tile) -> bool { tile.columns_left <= layer.tile_width as u24 }

fn is_last(layer: Layer, tile: Tile) -> bool {
    ends_band(layer, tile) && tile.rows_left <= layer.tile_height as u16
}

fn next_tile(layer: Layer, tile: Tile) -> Tile {
    if ends_band(layer, tile) {
        let offset = tile.band_offset + layer.band;
        let rows_left = tile.rows_left - layer.tile_height as u16;
        Tile { band_offset: offset, offset, rows_left, columns_left: layer.width }
    } else {
        let columns_left = tile.columns_left - layer.tile_width as u24;
        Tile { offset: tile.offset + layer.tile_width as u32, columns_left, ..tile }
    }
}

fn pixels_box(layer: Layer, tile: Tile) -> dma::Box {
    dma::Box {
        tag: u2:0, offset: tile.offset, bytes: columns_of(layer, tile) as u32,
        rows: rows_of(layer, tile) as u16, row_step: layer.width as u32,
        planes: layer.in_channels as u16, plane_step: layer.plane,
    }
}

fn scalings_box(layer: Layer, tile: Tile) -> dma::Box {
    if layer.spread {
        dma::flat(u2:0, tile.offset << 4, (columns_of(layer, tile) as u32) << 4)
    } else {
        dma::flat(u2:0, u32:0, (layer.out_channels as u32) << 4)
    }
}

fn address_of(bank: bool, channel: u11) -> Address {
    channel as Address + if bank { MAX_CHANNELS as Address } else { Address:0 }
}

// ---- Filling a bank ---------------------------------------------------------------------------

// A partial tile's pixels take the first lanes, without gaps.
struct Fill { bank: bool, channel: u11, lane: u6 }

fn next_fill(fill: Fill, fetched: dma::Fetched) -> Fill {
    if fetched.ends_box {
        Fill { bank: !fill.bank, channel: u11:0, lane: u6:0 }
    } else if fetched.ends_plane {
        Fill { channel: fill.channel + u11:1, lane: u6:0, ..fill }
    } else {
        Fill { lane: fill.lane + fetched.count as u6, ..fill }
    }
}

// ---- Summing ----------------------------------------------------------------------------------

// `byte` is the weight's place in its bus word.
struct Scan { bank: bool, output: u16, channel: u11, byte: u4 }

fn ends_output(layer: Layer, scan: Scan) -> bool { scan.channel + u11:1 == layer.in_channels }

fn ends_tile(layer: Layer, scan: Scan) -> bool {
    ends_output(layer, scan) && scan.output + u16:1 == layer.out_channels
}

fn next_scan(layer: Layer, scan: Scan) -> Scan {
    if ends_tile(layer, scan) {
        Scan { bank: !scan.bank, ..zero!<Scan>() }
    } else if ends_output(layer, scan) {
        Scan { output: scan.output + u16:1, channel: u11:0, byte: scan.byte + u4:1, ..scan }
    } else {
        Scan { channel: scan.channel + u11:1, byte: scan.byte + u4:1, ..scan }
    }
}

fn accumulate(sums: Sums, pixels: s8[LANES], weight: s8) -> Sums {
    for (lane, added) in u32:0..LANES {
        update(added, lane, sums[lane] + (pixels[lane] as s16 * weight as s16) as s32)
    }(sums)
}

// ---- Draining ---------------------------------------------------------------------------------

// It walks only over the tile's own pixels, so what idle lanes hold goes nowhere.
struct Drain {
    active: bool,
    tile: Tile,
    output: u16,
    output_offset: u32,
    row: u7,
    row_offset: u32,
    column: u7,
    lane: u6,
}

fn count_of(layer: Layer, drain: Drain) -> u7 {
    let most = if layer.spread { u7:1 } else { DRAIN_LANES as u7 };
    std::min(columns_of(layer, drain.tile) - drain.column, most)
}

fn ends_row(layer: Layer, drain: Drain) -> bool {
    drain.column + count_of(layer, drain) == columns_of(layer, drain.tile)
}

fn empties(layer: Layer, drain: Drain) -> bool {
    ends_row(layer, drain) && drain.row + u7:1 == rows_of(layer, drain.tile)
}

fn leaves_tile(layer: Layer, drain: Drain) -> bool {
    empties(layer, drain) && drain.output + u16:1 == layer.out_channels
}

fn next_drain(layer: Layer, drain: Drain) -> Drain {
    let count = count_of(layer, drain);
    let lane = drain.lane + count as u6;
    if leaves_tile(layer, drain) {
        Drain { tile: next_tile(layer, drain.tile), ..zero!<Drain>() }
    } else if empties(layer, drain) {
        let (output, output_offset) = (drain.output + u16:1, drain.output_offset + layer.plane);
        Drain { tile: drain.tile, output, output_offset, ..zero!<Drain>() }
    } else if ends_row(layer, drain) {
        let row_offset = drain.row_offset + layer.width as u32;
        Drain { row: drain.row + u7:1, row_offset, column: u7:0, lane, ..drain }
    } else {
        Drain { column: drain.column + count, lane, ..drain }
    }
}

fn piece_of(layer: Layer, drain: Drain, held: Sums, scaling: requant::Scaling) -> Piece {
    let data = for (k, data) in u32:0..DRAIN_LANES {
        let sum = if k as u7 < count_of(layer, drain) { held[drain.lane + k as u6] } else { s32:0 };
        update(data, k, requant::requantize<u32:8>(sum, scaling))
    }(s8[DRAIN_LANES]:[0, ...]);
    Piece {
        is_last: leaves_tile(layer, drain) && is_last(layer, drain.tile),
        ends_run: ends_row(layer, drain),
        offset: drain.tile.offset + drain.output_offset + drain.row_offset + drain.column as u32,
        count: count_of(layer, drain) as u5,
        data,
    }
}

// ---- All of it --------------------------------------------------------------------------------

struct Control {
    layer: Layer,
    wanted: Tile,  // The next to load, if `wants_more`
    wants_more: bool,
    claimed: u2,  // Banks that are loading or full
    just_filled: bool,  // The RAM takes a clock to show its last piece.
    full: u2,
    fill: Fill,
    scan: Scan,
    drain: Drain,
}

fn start(layer: Layer) -> Control {
    let drain = Drain { tile: first_tile(layer), ..zero!<Drain>() };
    Control { layer, wanted: first_tile(layer), wants_more: true, drain, ..zero!<Control>() }
}

fn asks(control: Control) -> bool { control.wants_more && control.claimed != u2:2 }

// An output may end only when the one before it leaves the drain.
fn steps(control: Control) -> bool {
    let drain_is_free = !control.drain.active || empties(control.layer, control.drain);
    control.full != u2:0 && (!ends_output(control.layer, control.scan) || drain_is_free)
}

fn next_control(control: Control, fetched: dma::Fetched, fills: bool) -> Control {
    let (layer, scan, drain) = (control.layer, control.scan, control.drain);
    let freed = (steps(control) && ends_tile(layer, scan)) as u2;
    let drain = if drain.active { next_drain(layer, drain) } else { drain };
    Control {
        layer,
        wanted: if asks(control) { next_tile(layer, control.wanted) } else { control.wanted },
        wants_more: control.wants_more && !(asks(control) && is_last(layer, control.wanted)),
        claimed: control.claimed + asks(control) as u2 - freed,
        just_filled: fills && fetched.ends_box,
        full: control.full + control.just_filled as u2 - freed,
        fill: if fills { next_fill(control.fill, fetched) } else { control.fill },
        scan: if steps(control) { next_scan(layer, scan) } else { scan },
        drain: Drain { active: drain.active || (steps(control) && ends_output(layer, scan)), ..drain },
    }
}

// At most two tiles are asked for at once, and the DMA queues that many, so asking never blocks.
// Waiting for a weight or a scaling does, but those were asked for together with their tile.
proc Pointwise {
    layer_in: chan<Layer> in;
    pixels_ask: chan<dma::Box> out;
    weights_ask: chan<dma::Box> out;
    scalings_ask: chan<dma::Box> out;
    pixels_in: chan<dma::Fetched> in;
    weights_in: chan<Word> in;
    scalings_in: chan<Word> in;
    tiles_write: chan<(Address, u6, Word)> out;
    tiles_address: chan<Address> out;
    tiles_read: chan<s8[LANES]> in;
    pieces_out: chan<Piece> out;

    config(layer_in: chan<Layer> in, pixels_ask: chan<dma::Box> out,
           weights_ask: chan<dma::Box> out, scalings_ask: chan<dma::Box> out,
           pixels_in: chan<dma::Fetched> in, weights_in: chan<Word> in, scalings_in: chan<Word> in,
           tiles_write: chan<(Address, u6, Word)> out, tiles_address: chan<Address> out,
           tiles_read: chan<s8[LANES]> in, pieces_out: chan<Piece> out) {
        (
            layer_in, pixels_ask, weights_ask, scalings_ask, pixels_in, weights_in, scalings_in,
            tiles_write, tiles_address, tiles_read, pieces_out,
        )
    }

    init { (zero!<Control>(), Word:0, zero!<requant::Scaling>(), zero!<Sums>(), zero!<Sums>()) }

    next(state: (Control, Word, requant::Scaling, Sums, Sums)) {
        let (control, word, scaling, sums, held) = state;
        let (layer, scan, drain) = (control.layer, control.scan, control.drain);
        let (tok, new_layer, starts) = recv_non_blocking(join(), layer_in, zero!<Layer>());
        send_if(tok, pixels_ask, asks(control), pixels_box(layer, control.wanted));
        send_if(tok, weights_ask, asks(control), dma::flat(u2:0, u32:0, layer.stream_bytes));
        send_if(tok, scalings_ask, asks(control), scalings_box(layer, control.wanted));

        let (tok, fetched, fills) = recv_non_blocking(tok, pixels_in, zero!<dma::Fetched>());
        let target = address_of(control.fill.bank, control.fill.channel);
        let tok = send_if(tok, tiles_write, fills, (target, control.fill.lane, fetched.data));

        let tok = send(tok, tiles_address, address_of(scan.bank, scan.channel));
        let (tok, pixels) = recv(tok, tiles_read);
        let needs_word = steps(control) && scan.byte == u4:0;
        let (tok, new_word) = recv_if(tok, weights_in, needs_word, Word:0);
        let word = if needs_word { new_word } else { word };
        let added = accumulate(sums, pixels, word[(scan.byte ++ u3:0)+:s8]);

        let needs_scaling = drain.active && (layer.spread || drain.lane == u6:0);
        let (tok, record) = recv_if(tok, scalings_in, needs_scaling, Word:0);
        let scaling = if needs_scaling { dma::scaling_of(record) } else { scaling };
        send_if(tok, pieces_out, drain.active, piece_of(layer, drain, held, scaling));

        let hands_over = steps(control) && ends_output(layer, scan);
        (
            if starts { start(new_layer) } else { next_control(control, fetched, fills) }, word,
            scaling, if hands_over { zero!<Sums>() } else if steps(control) { added } else { sums },
            if hands_over { added } else { held },
        )
    }
}
