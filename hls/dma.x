// What a core and the strided DMA say to each other. rtl/bt_gather.sv and bt_scatter.sv have the
// same fields, the first most significant.
import requant;

pub type Word = uN[128];

// `planes` × `rows` runs of `bytes` each, at any alignment. None of the three is 0.
pub struct Box {
    tag: u2,
    offset: u32,
    bytes: u32,
    rows: u16,
    row_step: u32,
    planes: u16,
    plane_step: u32,
}

// The bytes of one bus word that belong to a run, the first least significant.
pub struct Fetched { tag: u2, ends_box: bool, ends_plane: bool, count: u5, data: Word }

// Bytes to write. Each piece continues the one before it, unless that ended its run.
pub struct Piece<BYTES: u32> {
    is_last: bool,
    ends_run: bool,
    offset: u32,
    count: u5,
    data: s8[BYTES],
}

pub fn flat(tag: u2, offset: u32, bytes: u32) -> Box {
    Box { tag, offset, bytes, rows: u16:1, row_step: u32:0, planes: u16:1, plane_step: u32:0 }
}

// From the 16 bytes that a channel's constants take in memory.
pub fn scaling_of(word: Word) -> requant::Scaling {
    requant::Scaling {
        shift: word[64+:u8], negative_multiplier: word[48+:u16], multiplier: word[32+:u16],
        bias: word[0+:s32],
    }
}
