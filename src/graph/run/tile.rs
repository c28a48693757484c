//! Runs links of a chain on one tile, giving the bits that their nodes would give one by one.

use std::mem::MaybeUninit;

use arrayvec::ArrayVec;

use crate::datatype::{Datatype, Element};
use crate::graph::compile::fusion::{CARRIED, Link, MAX_CASTS, MAX_LEAVES};
use crate::kernels::fused::{MAX_BLOCK_LEN, MAX_FUSED_STEPS, MIN_STEPPED_LEN, Source};
use crate::kernels::movement::{Axis, CACHE_LINE};
use crate::kernels::{Kernel, MAX_INPUTS, Run, cast, isa};
use crate::loops;
use crate::threadpool::Pool;

/// Of one buffer. A tile's buffers and its part of each leaf stay in the L1 cache together.
pub const TILE_BYTES: usize = 4096;

/// The leaves, and what the first link takes over.
pub const SOURCES: usize = MAX_LEAVES + 1;

/// Where an operand's rows lie.
#[derive(Clone, Copy)]
pub struct Part {
    pub data: *mut u8,
    /// The bytes from one element to the next: their size, or 0 where one stands for the whole row.
    pub step: usize,
    /// The bytes from one row to the next.
    pub stride: usize,
}

impl Part {
    pub const fn row(data: *mut u8, step: usize) -> Self {
        Self { data, step, stride: 0 }
    }

    fn from(self, row: usize, start: usize) -> Self {
        Self { data: self.data.wrapping_add(row * self.stride + start * self.step), ..self }
    }
}

/// Rows of `len` elements in the output and in each source. It is a tile if it fits a buffer in every datatype of
/// the links.
#[derive(Clone, Copy)]
pub struct Block {
    pub len: usize,
    pub rows: usize,
    pub output: Part,
    pub sources: [Part; SOURCES],
    pub stream: bool,
}

impl Block {
    pub fn row(len: usize, output: Part) -> Self {
        Self { len, rows: 1, output, sources: [Part::row(std::ptr::null_mut(), 0); _], stream: false }
    }

    /// At most so many rows and elements, from these on.
    fn piece(&self, (row, rows): (usize, usize), (start, len): (usize, usize)) -> Self {
        Self {
            len: len.min(self.len - start),
            rows: rows.min(self.rows - row),
            output: self.output.from(row, start),
            sources: self.sources.map(|source| source.from(row, start)),
            stream: self.stream,
        }
    }

    /// Its rows, back to back in a buffer.
    fn packed(&self, data: *mut u8, datatype: Datatype) -> Part {
        Part { data, step: datatype.size(), stride: self.len * datatype.size() }
    }
}

/// Whether the links are one loop in registers, which needs no buffer and so no tiles.
pub fn is_one_loop(links: &[Link]) -> bool {
    links.len() > 1 && num_cheap(links) == links.len()
}

/// How many of the first links one loop in registers can run.
fn num_cheap(links: &[Link]) -> usize {
    links.iter().take(MAX_FUSED_STEPS).take_while(|link| link.in_registers.is_some()).count()
}

/// Two buffers in a frame of their own, so that those for casts and the loop in registers share their stack.
#[inline(never)]
fn with_buffers<T>(work: impl FnOnce([*mut u8; 2]) -> T) -> T {
    #[repr(align(64))]
    struct Buffers(MaybeUninit<[[u8; TILE_BYTES]; 2]>);

    let mut buffers = Buffers(MaybeUninit::uninit());
    work([0, TILE_BYTES].map(|offset| buffers.0.as_mut_ptr().cast::<u8>().wrapping_add(offset)))
}

/// Results take turns in two buffers: the next goes to the first, and the last is in the second.
fn take_turn(turns: &mut [*mut u8; 2]) -> *mut u8 {
    turns.swap(0, 1);
    turns[1]
}

/// Cuts a block into tiles of at most `tile_len` elements. Short rows share one, so that each kernel starts once for
/// all of them.
///
/// # Safety
/// The sources that the links name, and the output, are valid. The output is apart from each, or coincides with it.
pub unsafe fn run_block(links: &[Link], block: &Block, tile_len: usize) {
    // A long row ends after a whole number of the blocks that run in registers. The rest is a short row.
    let is_long = 2 * block.len > tile_len || block.rows == 1;
    let short_len = if block.rows == 1 {
        0
    } else if is_long {
        block.len % MAX_BLOCK_LEN
    } else {
        block.len
    };
    let long = Block { len: block.len - short_len, ..*block };
    let len = if is_one_loop(links) { block.len } else { tile_len };
    // SAFETY: the caller's promise.
    unsafe {
        for row in 0..if is_long { block.rows } else { 0 } {
            (0..long.len)
                .step_by(len)
                .for_each(|start| run_tile(links, &mut long.piece((row, 1), (start, len))));
        }
        if let Some(rows) = tile_len.checked_div(short_len) {
            for row in (0..block.rows).step_by(rows) {
                run_tile(
                    links,
                    &mut Block { stream: false, ..block.piece((row, rows), (long.len, short_len)) },
                );
            }
        }
    }
}

/// As `run_tile`, for a tile that is all there is. One kernel whose result is not repeated then needs no buffer.
///
/// # Safety
/// As for `run_block`.
#[inline(always)]
pub unsafe fn run_only_tile(links: &[Link], tile: &mut Block) {
    // SAFETY: the caller's promise.
    unsafe {
        if let [link @ Link { is_direct: true, sources: [a, b, _], .. }] = links
            && let inputs = [a, b].map(|&source| tile.sources[usize::from(source)])
            && inputs[0].step | inputs[1].step != 0
        {
            apply(&link.kernel, inputs, tile, tile.output, false);
        } else {
            run_tile(links, tile)
        }
    }
}

/// Runs each group of two or more cheap links in registers, and the links between through their kernels.
///
/// # Safety
/// As for `run_block`, on a tile, or on one row if the links are one loop.
#[inline(always)]
unsafe fn run_tile(mut links: &[Link], tile: &mut Block) {
    with_buffers(|mut turns| {
        let may_step = tile.rows == 1 && tile.len >= MIN_STEPPED_LEN;
        while !links.is_empty() {
            let is_stepped = |start: &usize| num_cheap(&links[*start..]) >= 2;
            let first_stepped = if may_step { (0..links.len()).find(is_stepped) } else { None };
            let count = if first_stepped == Some(0) {
                num_cheap(links)
            } else {
                first_stepped.unwrap_or(links.len())
            };
            let (group, rest) = links.split_at(count);
            // SAFETY: the caller's promise, and no source is in the buffer whose turn it is.
            unsafe {
                if first_stepped == Some(0) {
                    let output = if rest.is_empty() {
                        tile.output
                    } else {
                        tile.packed(take_turn(&mut turns), Datatype::Fp32)
                    };
                    run_in_registers(
                        group,
                        &Block { output, stream: tile.stream && rest.is_empty(), ..*tile },
                    );
                    tile.sources[usize::from(CARRIED)] = output;
                } else {
                    run_kernels(group, tile, rest.is_empty(), &mut turns);
                }
            }
            links = rest;
        }
    })
}

/// For one row, and at most `MAX_FUSED_STEPS` links that can all run in registers.
#[inline(never)]
unsafe fn run_in_registers(links: &[Link], row: &Block) {
    const SIZE: usize = size_of::<f32>();
    let form = |link: &Link| link.in_registers.expect("the links are cheap");
    let mut done = 0;
    // SAFETY: the caller's promise; the parts divide the elements between them.
    unsafe {
        while done < row.len {
            let output = row.output.from(0, done).data;
            // Only whole cache lines can be streamed.
            let gap = if row.stream { output.addr().wrapping_neg() % CACHE_LINE } else { 0 };
            if gap == 0 {
                let source = |source: u8| {
                    let part = row.sources[usize::from(source)].from(0, done);
                    Source { data: part.data, is_repeated: part.step == 0 }
                };
                let mut steps = ArrayVec::<_, MAX_FUSED_STEPS>::new();
                for link in links {
                    let params = Source { data: link.kernel.params.as_ptr().cast(), is_repeated: true };
                    steps.push((form(link).action, form(link).operand.map_or(params, source)));
                }
                let first = source(form(&links[0]).subject);
                done += isa().run_fused(first, &steps, row.len - done, output, row.stream);
            }
            // The kernels take the ends, and a tile from each NaN on.
            if done < row.len {
                let len = if gap < SIZE { TILE_BYTES } else { gap } / SIZE;
                let tile = &mut Block { stream: false, ..row.piece((0, 1), (done, len)) };
                with_buffers(|mut turns| run_kernels(links, tile, true, &mut turns));
                done += tile.len;
            }
        }
    }
}

/// Each link calls the kernel and the casts that its node alone would. The result becomes the carried source. It
/// lies in the output if the links `end` the pass.
#[inline(never)]
unsafe fn run_kernels(links: &[Link], tile: &mut Block, end: bool, turns: &mut [*mut u8; 2]) {
    // SAFETY: the caller's promise; each step writes a buffer that none of its inputs is in, or the output.
    unsafe {
        for (index, link) in links.iter().enumerate() {
            let Link { ref kernel, input_datatypes, output_datatype, .. } = *link;
            let is_last = end && index + 1 == links.len();
            let target = |turns: &mut _| {
                if is_last { tile.output } else { tile.packed(take_turn(turns), output_datatype) }
            };
            let source = |at: usize| tile.sources[usize::from(link.sources[at])];
            let stream = tile.stream && is_last;
            tile.sources[usize::from(CARRIED)] = if link.is_direct {
                apply(kernel, [source(0), source(1)], tile, target(turns), stream)
            } else {
                with_buffers(|casts: [_; MAX_CASTS]| {
                    let converted =
                        |part, from, to, output| apply(&cast(from, to), [part], tile, output, false);
                    let mut inputs: [Part; MAX_INPUTS] = std::array::from_fn(source);
                    let differing =
                        (0..kernel.num_inputs.into()).filter(|&at| input_datatypes[at] != kernel.inputs[at]);
                    for (at, buffer) in differing.zip(casts) {
                        let (from, to) = (input_datatypes[at], kernel.inputs[at]);
                        inputs[at] = converted(inputs[at], from, to, tile.packed(buffer, to));
                    }
                    if kernel.output == output_datatype {
                        return apply(kernel, inputs, tile, target(turns), stream);
                    }
                    let result =
                        apply(kernel, inputs, tile, tile.packed(take_turn(turns), kernel.output), false);
                    converted(result, kernel.output, output_datatype, target(turns))
                })
            };
        }
        let result = tile.sources[usize::from(CARRIED)];
        if end && result.step == 0 {
            let (datatype, mut element) = (links[links.len() - 1].output_datatype, Element::default());
            for data in (0..tile.rows).map(|row| result.from(row, 0).data) {
                element.0.as_mut_ptr().copy_from_nonoverlapping(data, datatype.size());
                loops::fill_flat(datatype, tile.len, data, &element, Pool::NONE);
            }
        }
    }
}

/// The result of repeated inputs is repeated too. Inputs past the kernel's own are ignored.
#[inline(always)]
unsafe fn apply<const N: usize>(
    kernel: &Kernel,
    inputs: [Part; N],
    tile: &Block,
    output: Part,
    stream: bool,
) -> Part {
    let all = (1 << kernel.num_inputs) - 1;
    let repeated = inputs.iter().rev().fold(0, |bits, input| bits << 1 | u8::from(input.step == 0)) & all;
    let is_repeated = repeated == all;
    let (len, repeated) = if is_repeated { (1, 0) } else { (tile.len, repeated) };
    let [a, b, c] = std::array::from_fn(|at| inputs[at.min(N - 1)]);
    let mut run = Run {
        repeated,
        stream,
        ..Run::new(len, output.data, [a.data, b.data, c.data].map(|data| data.cast_const()))
    };
    if tile.rows > 1 {
        let parts = [output, a, b, c];
        if !is_repeated
            && parts[..=kernel.num_inputs.into()].iter().all(|part| part.stride == len * part.step)
        {
            run.len *= tile.rows;
        } else {
            run.rows = Axis { len: tile.rows, strides: parts.map(|part| part.stride) };
        }
    }
    // SAFETY: the promise of `run_block`'s caller.
    unsafe { if run.rows.len == 1 { kernel.run(&run) } else { kernel.run_rows(&run) } };
    Part { step: if is_repeated { 0 } else { output.step }, ..output }
}
