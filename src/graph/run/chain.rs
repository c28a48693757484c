//! Runs a chain of elementwise nodes in one pass, a tile at a time.

use arrayvec::ArrayVec;

use super::kept::{Basis, Loop};
use super::tile::{Block, Part, SOURCES, TILE_BYTES, is_one_loop, run_block, run_only_tile};
use super::{Frame, Values};
use crate::fallible::{OutOfMemory, try_with_capacity};
use crate::graph::compile::fusion::{CARRIED, Chain, Fusion, Link, MAX_LEAVES};
use crate::graph::model::Id;
use crate::loops::{self, Access, Elementwise, MAX_OPERANDS, Role, Transfer, Walk, WalkOptions, members};
use crate::shape::Strides;

/// Room for a result that the next link broadcasts, when the plan was made at shapes where it did not: a row
/// or a column, as a rule. A pass may read one such result and write the next, so there are two halves.
pub struct Spare(Vec<Half>);

#[repr(align(64))]
struct Half(#[expect(dead_code, reason = "it is reached by pointer")] [u8; Spare::HALF_SIZE]);

impl Spare {
    const HALF_SIZE: usize = 1 << 15;

    pub fn new(fusion: &Fusion) -> Result<Self, OutOfMemory> {
        let may_broadcast = |chain: &Chain| chain.links.len() > 1 && chain.leaves.len() > 1;
        Ok(Self(try_with_capacity(if fusion.chains.iter().any(may_broadcast) { 2 } else { 0 })?))
    }

    /// Only a chain with several leaves broadcasts, so only such a chain uses them.
    fn half(&mut self, turn: usize) -> *mut u8 {
        self.0.as_mut_ptr().wrapping_add(turn % 2).cast()
    }
}

/// Links that run together, at the end of a chain or before a result that is stored.
#[derive(Clone, Copy)]
struct Pass<'a> {
    chain: &'a Chain,
    links: &'a [Link],
    /// The result of the pass before, if there is one.
    carried: Id,
    basis: Basis,
}

impl Pass<'_> {
    /// A bit for each source that it reads from memory.
    fn read(&self) -> u32 {
        let later = self.links[1..].iter().flat_map(|link| link.sources).filter(|&source| source != CARRIED);
        later.chain(self.links[0].sources).fold(0, |read, source| read | 1 << source)
    }
}

impl Frame<'_> {
    #[inline(never)]
    pub(super) fn run_chain(&mut self, chain: &Chain) {
        let values = self.values;
        let links = &values.program.fusion.links[chain.links.clone()];
        let Some((last, earlier)) = links.split_last() else { return };
        let (layout, _, output) = values.address(last.output, last.output_datatype.size());
        let count = layout.shape().num_elements();
        if count == 0 {
            return;
        }
        let block = &mut Block::row(count, Part::row(output, last.output_datatype.size()));
        let mut basis = Basis { time: values.geometry.time(last.output), spread: 0 };
        let mut is_flat = layout.is_contiguous();
        for (source, &leaf) in chain.leaves.iter().enumerate().take(MAX_LEAVES) {
            let size = chain.sizes[source].into();
            let (layout, _, data) = values.address(leaf, size);
            let len = layout.shape().num_elements();
            block.sources[source] = Part::row(data, if len == count { size } else { 0 });
            basis.time = basis.time.max(values.geometry.time(leaf));
            if len == count {
                is_flat &= layout.is_contiguous();
            } else if data == output {
                (is_flat, basis.spread) = (false, basis.spread | 1 << source);
            } else {
                is_flat &= len == 1;
            }
        }
        // One tile needs no loop, so none is planned or kept for it.
        if is_flat && count.saturating_mul(chain.widest) <= TILE_BYTES {
            // SAFETY: the promise made to `new`. A leaf that the output overlaps coincides with it.
            return unsafe { run_only_tile(links, block) };
        }
        let pass = &mut Pass { chain, links, carried: last.output, basis };
        if !earlier.is_empty() || basis.spread != 0 {
            self.prepare(pass, &mut block.sources);
        }
        // SAFETY: the promise made to `new`, and `prepare` has run the links before the pass.
        unsafe { self.run_pass(pass, output, &block.sources) };
    }

    /// Runs a whole chain as far as the last result that is stored because the next link broadcasts it, and leaves
    /// the rest in `pass`. An input that the output is planned over, and that now broadcasts to it, is then
    /// spread out over the output's bytes.
    #[inline(never)]
    fn prepare(&mut self, pass: &mut Pass, sources: &mut [Part; SOURCES]) {
        let (values, links, mut turn) = (self.values, pass.links, 0);
        let (last, earlier) = links.split_last().expect("a chain has links");
        for (index, link) in earlier.iter().enumerate() {
            let (size, capacity) =
                (values.geometry.placement(link.output).size, self.plan.slots[link.output as usize].capacity);
            if (1..=capacity.max(Spare::HALF_SIZE)).contains(&size) {
                let output = if size <= capacity {
                    values.locate(link.output).data
                } else {
                    self.equipment.spare.half(turn)
                };
                let own = &links[links.len() - pass.links.len()..=index];
                // SAFETY: the promise made to `new`. The result has its bytes, or a half that the pass does not read.
                unsafe {
                    self.run_pass(
                        &Pass { links: own, basis: Basis { spread: 0, ..pass.basis }, ..*pass },
                        output,
                        sources,
                    )
                };
                (pass.links, pass.carried, turn) = (&links[index + 1..], link.output, turn + 1);
                sources[usize::from(CARRIED)].data = output;
            }
        }
        for source in members(pass.basis.spread).filter(|&source| pass.read() >> source & 1 != 0) {
            let (from, to) = (values.locate(pass.chain.leaves[source]), values.locate(last.output));
            assert!(
                from.layout.is_contiguous()
                    && to.layout.is_contiguous()
                    && from.datatype.size() == to.datatype.size()
            );
            let strides = &mut Strides::default();
            // SAFETY: the promise made to `new`, and what was just asserted.
            unsafe {
                loops::broadcast_in_place(
                    to.layout.dims(),
                    to.operand(),
                    from.operand_for(to.layout, strides),
                    to.data,
                )
            };
        }
    }

    /// # Safety
    /// `output` and `sources` have the addresses of the pass's operands, under the operands' contract.
    #[inline(never)]
    unsafe fn run_pass(&mut self, pass: &Pass, output: *mut u8, sources: &[Part; SOURCES]) {
        let (values, last) = (&self.values, &pass.links[pass.links.len() - 1]);
        let inputs = last.sources.map(|source| sources[usize::from(source.min(CARRIED))].data.cast_const());
        // SAFETY: the caller's promise, and the loop was planned for these operands.
        unsafe {
            match self.equipment.kept.get(last.node as usize, pass.basis, |kept| values.plan_pass(pass, kept))
            {
                Loop::Kernel(elementwise) => elementwise.run(output, &inputs, self.pool),
                Loop::Copy(transfer) => transfer.run(output, inputs[0], self.pool),
                Loop::Tiles(walk, sizes) => {
                    let (read, mut bases) = (pass.read(), [output; MAX_OPERANDS]);
                    (1..)
                        .zip(members(read))
                        .for_each(|(operand, source)| bases[operand] = sources[source].data);
                    let (links, tile_len) = (pass.links, TILE_BYTES / pass.chain.widest);
                    walk.run_by_rows(bases, self.pool, &|first, rows| {
                        let part = |operand: usize| Part {
                            data: first.data[operand],
                            step: if first.repeated >> operand & 1 == 0 { sizes[operand].into() } else { 0 },
                            stride: rows.strides[operand],
                        };
                        let mut block =
                            Block { rows: rows.len, stream: first.stream, ..Block::row(first.len, part(0)) };
                        (1..)
                            .zip(members(read))
                            .for_each(|(operand, source)| block.sources[source] = part(operand));
                        run_block(links, &block, tile_len);
                    });
                }
                Loop::Unplanned => unreachable!("it was just planned"),
            }
        }
    }
}

impl Values<'_> {
    fn plan_pass(&self, pass: &Pass, kept: &mut Loop) {
        let (links, read, widest) = (pass.links, pass.read(), pass.chain.widest);
        let (to, strides) = (self.locate(links[links.len() - 1].output), &mut [Strides::default(); SOURCES]);
        let (dims, output, mut operands) = (to.layout.dims(), to.operand(), [to.operand(); SOURCES]);
        for (source, strides) in strides.iter_mut().enumerate().filter(|&(source, _)| read >> source & 1 != 0)
        {
            let from = self.locate(pass.chain.leaves.get(source).copied().unwrap_or(pass.carried));
            operands[source] = if pass.basis.spread >> source & 1 == 0 {
                from.operand_for(to.layout, strides)
            } else {
                loops::Operand { datatype: from.datatype, ..output }
            };
        }
        if let [link] = links {
            let inputs =
                &link.sources.map(|source| operands[usize::from(source)])[..link.kernel.num_inputs.into()];
            match kept {
                _ if link.is_convert => *kept = Loop::Copy(Transfer::new(dims, output, inputs[0])),
                Loop::Kernel(old) => old.plan_again(link.kernel, dims, output, inputs),
                _ => *kept = Loop::Kernel(Elementwise::new(link.kernel, dims, output, inputs)),
            }
            return;
        }
        let inputs = members(read).map(|source| (operands[source], Access::Read));
        let roles: ArrayVec<Role, MAX_OPERANDS> = std::iter::once((output, Access::Write))
            .chain(inputs)
            .map(|(operand, access)| Role { operand, presented: operand.datatype, access })
            .collect();
        let cost: usize = links.iter().map(|link| usize::from(link.kernel.cost)).sum();
        // In registers, a link takes about a quarter of its kernel's time.
        let (cost, max_len) =
            if is_one_loop(links) { (cost.div_ceil(4), usize::MAX) } else { (cost, TILE_BYTES / widest) };
        let cheap_len = links.iter().try_fold(0, |len, link| Some(loops::cheap_len(&link.kernel)?.max(len)));
        let options = WalkOptions {
            cost,
            max_len,
            cheap_len,
            row_starts: 2 * links.len(),
            max_repeated: SOURCES,
            ..WalkOptions::default()
        };
        let sizes = std::array::from_fn(|at| roles.get(at).map_or(0, |role| role.presented.size() as u8));
        *kept = Loop::Tiles(Walk::new(dims, &roles, options), sizes);
    }
}
