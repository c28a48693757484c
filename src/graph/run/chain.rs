//! Runs a chain of elementwise nodes in one pass, a tile at a time.

use arrayvec::ArrayVec;

use super::Frame;
use super::tile::{NO_SOURCE, SOURCES, TILE_BYTES, is_one_loop, run_tile};
use crate::array::{Array, ArrayMut};
use crate::error::Result;
use crate::fallible::{OutOfMemory, try_with_capacity};
use crate::graph::compile::fusion::{CARRIED, Chain, Fusion, Link};
use crate::kernels::fused::Source;
use crate::loops::{self, Access, Role, Walk, WalkOptions};
use crate::shape::Strides;

/// The values that a pass reads, each with its position among the sources.
type Inputs<'a> = ArrayVec<(u8, Array<'a>), SOURCES>;

/// Room for a result that the next link broadcasts, when the plan was made at shapes where it did not: a row
/// or a column, as a rule. A pass may read one such result and write the next, so there are two halves.
pub struct Spare(Vec<Half>);

#[repr(align(64))]
struct Half(#[expect(dead_code, reason = "it is reached by pointer")] [u8; Spare::HALF_SIZE]);

impl Spare {
    pub const HALF_SIZE: usize = 1 << 15;

    pub fn new(fusion: &Fusion) -> Result<Self, OutOfMemory> {
        let may_broadcast = |chain: &Chain| chain.links.len() > 1 && chain.leaves.len() > 1;
        Ok(Self(try_with_capacity(if fusion.chains.iter().any(may_broadcast) { 2 } else { 0 })?))
    }

    /// Only a chain with several leaves broadcasts, so only such a chain uses them.
    pub fn halves(&mut self) -> [*mut u8; 2] {
        [0, 1].map(|index| self.0.as_mut_ptr().wrapping_add(index).cast())
    }
}

impl Frame<'_> {
    #[inline]
    pub fn run_chain(&self, chain: &Chain) {
        let links = &self.program.fusion.links[chain.links.clone()];
        let output = self.output(links[links.len() - 1].output);
        let (count, output_data) = (output.shape().num_elements(), output.data_mut());
        if count == 0 {
            return;
        }
        let mut sources = [NO_SOURCE; SOURCES];
        let is_one_tile = count.saturating_mul(chain.widest) <= TILE_BYTES
            && output.layout().is_contiguous()
            && chain.leaves.iter().zip(&mut sources).all(|(&leaf, source)| {
                let leaf = self.input(leaf);
                let (len, data) = (leaf.shape().num_elements(), leaf.data());
                *source = Source { data, is_repeated: len != count };
                if len == count { leaf.layout().is_contiguous() } else { len == 1 && data != output_data }
            });
        if is_one_tile {
            // SAFETY: the arrays are one tile, and a leaf that the output overlaps coincides with it.
            unsafe { run_tile(links, &mut sources, count, output_data, false) };
        } else {
            self.run_passes(chain, links);
        }
    }

    /// Cuts the chain after each result that is stored because the next link broadcasts it.
    #[inline(never)]
    fn run_passes(&self, chain: &Chain, links: &[Link]) {
        let size = |link: &Link| self.geometry.placement(link.output).size;
        let capacity = |link: &Link| self.plan.slots[link.output as usize].capacity;
        let is_stored = |link: &Link| (1..=capacity(link).max(Spare::HALF_SIZE)).contains(&size(link));
        let mut carried = None;
        for (turn, links) in links.split_inclusive(is_stored).enumerate() {
            let last = &links[links.len() - 1];
            let output = if size(last) <= capacity(last) {
                self.output(last.output)
            } else {
                self.spare_output(last.output, turn)
            };
            let read =
                links.iter().flat_map(|link| link.sources).fold(0u32, |read, source| read | 1 << source);
            let leaves = (0..).zip(&chain.leaves).filter(|&(source, _)| read >> source & 1 != 0);
            let leaves = leaves.map(|(source, &leaf)| (source, spread_for(output, self.input(leaf))));
            let inputs = leaves.chain(carried).collect();
            match links {
                [link] => self.run_link(link, output, &inputs),
                _ => self.run_pass(links, output, &inputs, TILE_BYTES / chain.widest),
            }
            carried = Some((CARRIED, *output));
        }
    }

    #[inline(never)]
    fn run_link(&self, link: &Link, output: ArrayMut, inputs: &Inputs) {
        let find = |source| inputs.iter().find(|input| input.0 == source).expect("a pass has its sources").1;
        let inputs = link.sources.map(find);
        if link.is_convert {
            output.copy_from(inputs[0], self.pool);
        } else {
            output.compute(&link.kernel, &inputs[..link.kernel.num_inputs.into()], self.pool);
        }
    }

    #[inline(never)]
    fn run_pass(&self, links: &[Link], output: ArrayMut, inputs: &Inputs, tile_len: usize) {
        let mut strides = [Strides::default(); SOURCES];
        let operands = inputs.iter().zip(&mut strides);
        let operands =
            operands.map(|((_, input), strides)| (input.broadcast_operand(&output, strides), Access::Read));
        let roles: ArrayVec<Role, { 1 + SOURCES }> = std::iter::once((output.operand(), Access::Write))
            .chain(operands)
            .map(|(operand, access)| Role { operand, presented: operand.datatype, access })
            .collect();
        let data: ArrayVec<*mut u8, { 1 + SOURCES }> = std::iter::once(output.data_mut())
            .chain(inputs.iter().map(|input| input.1.data().cast_mut()))
            .collect();
        let cost: usize = links.iter().map(|link| usize::from(link.kernel.cost)).sum();
        // In registers, a link takes about a quarter of its kernel's time.
        let (cost, max_len) =
            if is_one_loop(links) { (cost.div_ceil(4), usize::MAX) } else { (cost, tile_len) };
        let options = WalkOptions { cost, max_len, max_repeated: SOURCES, ..WalkOptions::default() };
        let walk = Walk::new(output.shape().dims(), &roles, options);
        // SAFETY: the arrays' invariants, and a span is at most `max_len` of each operand.
        unsafe {
            walk.run(&data, self.pool, &|span| {
                let mut sources = [NO_SOURCE; SOURCES];
                for (operand, &(source, _)) in (1..).zip(inputs) {
                    sources[usize::from(source)] =
                        Source { data: span.data[operand], is_repeated: span.repeated >> operand & 1 != 0 };
                }
                run_tile(links, &mut sources, span.len, span.data[0], span.stream);
            });
        }
    }
}

/// An input that the output is planned over, and that now broadcasts to it, is first spread out.
#[inline]
fn spread_for<'a>(output: ArrayMut<'a>, input: Array<'a>) -> Array<'a> {
    let is_smaller = input.shape().num_elements() != output.shape().num_elements();
    if is_smaller && input.data() == output.data() { broadcast_in_place(input, output) } else { input }
}

#[cold]
#[inline(never)]
fn broadcast_in_place<'a>(input: Array<'a>, output: ArrayMut<'a>) -> Array<'a> {
    let (datatype, data, mut strides) = (input.datatype(), output.data_mut(), Strides::default());
    let size = datatype.size();
    assert!(
        input.layout().is_contiguous() && output.layout().is_contiguous() && size == output.datatype().size()
    );
    let operand = input.broadcast_operand(&output, &mut strides);
    // SAFETY: A2 and A3, and what was just asserted.
    unsafe {
        loops::broadcast_in_place(output.shape().dims(), output.operand(), operand, data);
        Array::new(data, datatype, output.layout())
    }
}
