//! Runs links of a chain on one tile, giving the bits that their nodes would give one by one.

use std::mem::MaybeUninit;

use arrayvec::ArrayVec;

use crate::datatype::Element;
use crate::graph::compile::fusion::{CARRIED, Link, MAX_CASTS, MAX_LEAVES};
use crate::kernels::fused::{MAX_FUSED_STEPS, MIN_STEPPED_LEN, Source};
use crate::kernels::movement::CACHE_LINE;
use crate::kernels::{Kernel, MAX_INPUTS, Run, cast, isa};
use crate::loops;
use crate::threadpool::Pool;

/// Of one buffer. A tile's buffers and its part of each leaf stay in the L1 cache together.
pub const TILE_BYTES: usize = 4096;

/// The leaves, and what the first link takes over.
pub const SOURCES: usize = MAX_LEAVES + 1;

pub const NO_SOURCE: Source = Source { data: std::ptr::null(), is_repeated: false };

/// Whether the links are one loop in registers, which needs no buffer and so no tiles.
pub fn is_one_loop(links: &[Link]) -> bool {
    links.len() > 1 && num_cheap(links) == links.len()
}

/// How many of the first links one loop in registers can run.
fn num_cheap(links: &[Link]) -> usize {
    links.iter().take(MAX_FUSED_STEPS).take_while(|link| link.in_registers.is_some()).count()
}

#[repr(align(64))]
struct Buffers(MaybeUninit<[[u8; TILE_BYTES]; 2 + MAX_CASTS]>);

/// The buffers of one tile.
struct Room {
    /// Results take turns in these two: the next goes to the first, and the last is in the second.
    turns: [*mut u8; 2],
    /// For operands in a kernel's datatype.
    casts: [*mut u8; MAX_CASTS],
}

impl Room {
    #[inline(always)]
    fn take_turn(&mut self) -> *mut u8 {
        self.turns = [self.turns[1], self.turns[0]];
        self.turns[1]
    }
}

/// Runs each group of two or more cheap links in registers, and the links between through their kernels.
///
/// # Safety
/// The sources that the links name, and the output, have `len` elements, which fit a tile in every
/// datatype of the links, unless those are one loop. The output is apart from each source, or
/// coincides with it.
#[inline(never)]
pub unsafe fn run_tile(
    mut links: &[Link],
    sources: &mut [Source; SOURCES],
    len: usize,
    output: *mut u8,
    stream: bool,
) {
    let mut buffers = Buffers(MaybeUninit::uninit());
    let base = buffers.0.as_mut_ptr().cast::<u8>();
    let [free, taken, casts @ ..]: [_; 2 + MAX_CASTS] =
        std::array::from_fn(|at| base.wrapping_add(at * TILE_BYTES));
    let room = &mut Room { turns: [free, taken], casts };
    while !links.is_empty() {
        let is_stepped = |start: &usize| num_cheap(&links[*start..]) >= 2;
        let first_stepped = if len < MIN_STEPPED_LEN { None } else { (0..links.len()).find(is_stepped) };
        let count =
            if first_stepped == Some(0) { num_cheap(links) } else { first_stepped.unwrap_or(links.len()) };
        let (group, rest) = links.split_at(count);
        let (target, stream) = (rest.is_empty().then_some(output), stream && rest.is_empty());
        // SAFETY: the caller's promise, and no source is in the buffer whose turn it is.
        let data = unsafe {
            if first_stepped == Some(0) {
                let target = target.unwrap_or_else(|| room.take_turn());
                run_in_registers(group, sources, len, target, stream, room.casts);
                target
            } else {
                run_kernels(group, sources, len, target, stream, room)
            }
        };
        (sources[usize::from(CARRIED)], links) = (Source { data, is_repeated: false }, rest);
    }
}

/// For at most `MAX_FUSED_STEPS` links, which can all run in registers. They cast nothing, so where their
/// kernels step in, results take `turns` in the buffers for casts.
#[inline(never)]
unsafe fn run_in_registers(
    links: &[Link],
    sources: &[Source; SOURCES],
    len: usize,
    output: *mut u8,
    stream: bool,
    turns: [*mut u8; 2],
) {
    const SIZE: usize = size_of::<f32>();
    let from = |start: usize, source: Source| Source {
        data: source.data.wrapping_add(if source.is_repeated { 0 } else { start * SIZE }),
        ..source
    };
    let form = |link: &Link| link.in_registers.expect("the links are cheap");
    let mut done = 0;
    // SAFETY: the caller's promise; the parts divide the elements between them.
    unsafe {
        while done < len {
            // Only whole cache lines can be streamed.
            let gap = if stream { output.add(done * SIZE).addr().wrapping_neg() % CACHE_LINE } else { 0 };
            if gap == 0 {
                let source = |source: u8| from(done, sources[usize::from(source)]);
                let mut steps = ArrayVec::<_, MAX_FUSED_STEPS>::new();
                for link in links {
                    let params = Source { data: link.kernel.params.as_ptr().cast(), is_repeated: true };
                    steps.push((form(link).action, form(link).operand.map_or(params, source)));
                }
                let first = source(form(&links[0]).subject);
                done += isa().run_fused(first, &steps, len - done, output.add(done * SIZE), stream);
            }
            // The kernels take the ends, and a tile from each NaN on.
            let count = (len - done).min(if gap < SIZE { TILE_BYTES } else { gap } / SIZE);
            if count > 0 {
                let mut sources = sources.map(|source| from(done, source));
                let room = &mut Room { turns, casts: [std::ptr::null_mut(); _] };
                run_kernels(links, &mut sources, count, Some(output.add(done * SIZE)), false, room);
            }
            done += count;
        }
    }
}

/// Each link calls the kernel and the casts that its node alone would. Returns where the result is: at
/// `output`, or without one in the room.
#[inline(never)]
unsafe fn run_kernels(
    links: &[Link],
    sources: &mut [Source; SOURCES],
    len: usize,
    output: Option<*mut u8>,
    stream: bool,
    room: &mut Room,
) -> *mut u8 {
    // SAFETY: the caller's promise; each step writes a buffer that none of its inputs is in, or the output.
    unsafe {
        let converted = |source, from, to, buffer| apply(&cast(from, to), [source], len, buffer, false);
        for (index, link) in links.iter().enumerate() {
            let Link { ref kernel, input_datatypes, output_datatype, .. } = *link;
            let is_last = index + 1 == links.len();
            let target = |room: &mut Room| output.filter(|_| is_last).unwrap_or_else(|| room.take_turn());
            let source = |at: usize| sources[usize::from(link.sources[at])];
            sources[usize::from(CARRIED)] = if link.is_direct {
                apply(kernel, [source(0), source(1)], len, target(room), stream && is_last)
            } else {
                let mut inputs: [Source; MAX_INPUTS] = std::array::from_fn(source);
                let differing =
                    (0..kernel.num_inputs.into()).filter(|&at| input_datatypes[at] != kernel.inputs[at]);
                for (at, buffer) in differing.zip(room.casts) {
                    inputs[at] = converted(inputs[at], input_datatypes[at], kernel.inputs[at], buffer);
                }
                if kernel.output == output_datatype {
                    apply(kernel, inputs, len, target(room), stream && is_last)
                } else {
                    let result = apply(kernel, inputs, len, room.take_turn(), false);
                    converted(result, kernel.output, output_datatype, target(room))
                }
            };
        }
        let Source { data, is_repeated } = sources[usize::from(CARRIED)];
        if is_repeated {
            let (datatype, mut element) = (links[links.len() - 1].output_datatype, Element::default());
            element.0.as_mut_ptr().copy_from_nonoverlapping(data, datatype.size());
            loops::fill_flat(datatype, len, data.cast_mut(), &element, Pool::NONE);
        }
        data.cast_mut()
    }
}

/// The result of repeated inputs is repeated too. Inputs past the kernel's own are ignored.
#[inline(always)]
unsafe fn apply<const N: usize>(
    kernel: &Kernel,
    inputs: [Source; N],
    len: usize,
    output: *mut u8,
    stream: bool,
) -> Source {
    let all = (1 << kernel.num_inputs) - 1;
    let repeated = inputs.iter().rev().fold(0, |bits, input| bits << 1 | u8::from(input.is_repeated)) & all;
    let is_repeated = repeated == all;
    let (len, repeated) = if is_repeated { (1, 0) } else { (len, repeated) };
    let data = std::array::from_fn(|at| inputs[at.min(N - 1)].data);
    // SAFETY: the promise of `run_tile`'s caller.
    unsafe { kernel.run(&Run { repeated, stream, ..Run::new(len, output, data) }) };
    Source { data: output, is_repeated }
}
