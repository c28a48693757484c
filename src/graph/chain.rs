//! Runs a chain of elementwise nodes in one pass, a tile at a time.

use arrayvec::ArrayVec;

use super::execute::Frame;
use super::fusion::{CARRIED, Chain, Link};
use super::model::Id;
use super::tile::{NO_SOURCE, SOURCES, TILE_BYTES, is_one_loop, run_tile};
use crate::engine::{self, Access, Operand, Role, Sequence, Walk, WalkOptions};
use crate::kernels::fused::Source;
use crate::shape::Strides;

/// Links that run together, and the values that they read, each with its position among the sources.
struct Pass<'a> {
    links: &'a [Link],
    inputs: ArrayVec<(u8, Id), SOURCES>,
    tile_len: usize,
}

impl Frame<'_> {
    /// # Safety
    /// The frame's contract.
    #[inline]
    pub unsafe fn run_chain(&self, chain: &Chain) {
        let links = &self.program.fusion.links[chain.links.clone()];
        let output = links[links.len() - 1].output;
        let (layout, output_data) = (self.geometry.layout(output), self.data(output));
        let count = layout.shape().num_elements();
        if count == 0 {
            return;
        }
        let mut sources = [NO_SOURCE; SOURCES];
        let is_one_tile = count.saturating_mul(chain.widest) <= TILE_BYTES
            && layout.is_contiguous()
            && chain.leaves.iter().zip(&mut sources).all(|(&leaf, source)| {
                let (layout, data) = (self.geometry.layout(leaf), self.data(leaf));
                let len = layout.shape().num_elements();
                *source = Source { data, is_repeated: len != count };
                if len == count { layout.is_contiguous() } else { len == 1 && data != output_data }
            });
        // SAFETY: the caller's promise; a leaf that the output overlaps has been seen to coincide with it.
        unsafe {
            if is_one_tile {
                run_tile(links, &mut sources, count, output_data, false);
            } else {
                self.run_passes(chain, links);
            }
        }
    }

    /// Cuts the chain after each result that is stored because the next link broadcasts it.
    #[inline(never)]
    unsafe fn run_passes(&self, chain: &Chain, links: &[Link]) {
        let is_stored = |link: &Link| {
            (1..=self.plan.slots[link.output as usize].capacity)
                .contains(&self.geometry.placement(link.output).size)
        };
        let mut carried = None;
        for links in links.split_inclusive(is_stored) {
            let read =
                links.iter().flat_map(|link| link.sources).fold(0u32, |read, source| read | 1 << source);
            let leaves =
                (0..).zip(chain.leaves.iter().copied()).filter(|&(source, _)| read >> source & 1 != 0);
            let inputs = leaves.chain(carried.map(|id| (CARRIED, id))).collect();
            // SAFETY: the frame's contract, and a stored result has its bytes.
            unsafe { self.run_pass(&Pass { links, inputs, tile_len: TILE_BYTES / chain.widest }) };
            carried = links.last().map(|link| link.output);
        }
    }

    unsafe fn run_pass(&self, &Pass { links, ref inputs, tile_len }: &Pass) {
        let output = links[links.len() - 1].output;
        let (layout, output_data) = (self.geometry.layout(output), self.data(output));
        let (dims, count) = (layout.dims(), layout.shape().num_elements());
        let target = Operand { datatype: self.datatype(output), strides: layout.strides() };
        let mut strides = ArrayVec::<Strides, SOURCES>::new();
        let mut data = ArrayVec::<*mut u8, { 1 + SOURCES }>::from_iter([output_data]);
        for &(_, input) in inputs {
            let (own, own_data) = (self.geometry.layout(input), self.data(input));
            let mut own_strides = own.broadcast_strides(dims.len());
            if own_data == output_data && own.shape().num_elements() != count {
                let operand = Operand { datatype: self.datatype(input), strides: &own_strides[..dims.len()] };
                // SAFETY: only an input that the output is planned over has its address, and both are contiguous.
                unsafe { broadcast_in_place(dims, operand, own_data) };
                own_strides = layout.broadcast_strides(dims.len());
            }
            strides.push(own_strides);
            data.push(own_data);
        }
        let operand = |index: usize| Operand {
            datatype: self.datatype(inputs[index].1),
            strides: &strides[index][..dims.len()],
        };

        if let [Link { kernel, sources, is_convert, .. }] = links {
            let index_of =
                |source| inputs.iter().position(|input| input.0 == source).expect("a pass has its sources");
            let indices = sources.map(index_of);
            let (operands, data) = (indices.map(operand), indices.map(|index| data[1 + index].cast_const()));
            let arity = kernel.num_inputs.into();
            // SAFETY: the frame's contract.
            unsafe {
                if *is_convert {
                    engine::copy(dims, target, output_data, operands[0], data[0], self.pool);
                } else {
                    engine::apply(
                        kernel,
                        dims,
                        target,
                        output_data,
                        &operands[..arity],
                        &data[..arity],
                        self.pool,
                    );
                }
            }
            return;
        }

        let operands = (0..inputs.len()).map(|index| (operand(index), Access::Read));
        let roles: ArrayVec<Role, { 1 + SOURCES }> = std::iter::once((target, Access::Write))
            .chain(operands)
            .map(|(operand, access)| Role { operand, presented: operand.datatype, access })
            .collect();
        let cost: usize = links.iter().map(|link| usize::from(link.kernel.cost)).sum();
        // In registers, a link takes about a quarter of its kernel's time.
        let (cost, max_len) =
            if is_one_loop(links) { (cost.div_ceil(4), usize::MAX) } else { (cost, tile_len) };
        let walk =
            Walk::<{ 1 + SOURCES }>::new(dims, &roles, WalkOptions { cost, max_len, max_repeated: SOURCES });
        // SAFETY: the frame's contract, and a span is at most `max_len` of each operand.
        unsafe {
            walk.run(&data, self.pool, |span| {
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

/// Turns a contiguous value into its broadcast to `dims`, at the same address. No element moves
/// towards the start, so going backwards overwrites only what has been read.
///
/// # Safety
/// `operand` reads a contiguous value at `data`, which has room for `dims`.
unsafe fn broadcast_in_place(dims: &[i64], operand: Operand, data: *mut u8) {
    let (sequence, size) = (Sequence::new(dims, operand, operand.datatype), operand.datatype.size());
    for start in (0..sequence.len()).step_by(Sequence::BLOCK).rev() {
        let range = start..sequence.len().min(start + Sequence::BLOCK);
        // SAFETY: the caller's promise; the range is one block, which is read whole before it is written.
        unsafe {
            sequence.read(data, range, |block, len| data.add(start * size).copy_from(block, len * size))
        };
    }
}
