//! Joins elementwise nodes into chains, in which each result is read by the next node alone.

use std::ops::Range;

use arrayvec::ArrayVec;

use crate::abi::{BinaryOp, UnaryOp};
use crate::datatype::Datatype;
use crate::error::Result;
use crate::fallible::{OutOfMemory, TryGrow, try_collect, try_filled};
use crate::graph::model::{Graph, Id, Node, Role};
use crate::graph::op::Op;
use crate::kernels::fused::Action;
use crate::kernels::{Kernel, MAX_INPUTS, cast};
use crate::operators::{Formula, Work};

/// The values that a chain may read from memory. Each is a stream for the prefetcher to follow.
pub const MAX_LEAVES: usize = 6;

/// The source that stands for the result of the link before.
pub const CARRIED: u8 = MAX_LEAVES as u8;

/// The inputs of one link that may need a cast, for each of which a tile has a buffer.
pub const MAX_CASTS: usize = 2;

pub type Leaves = ArrayVec<Id, MAX_LEAVES>;

pub struct Link {
    pub kernel: Kernel,
    /// For each input, a position among the leaves or `CARRIED`. The last is repeated to fill the array.
    pub sources: [u8; MAX_INPUTS],
    pub input_datatypes: [Datatype; MAX_INPUTS],
    /// It has at most two inputs, and casts nothing.
    pub is_direct: bool,
    pub output_datatype: Datatype,
    pub output: Id,
    /// Its node's position.
    pub node: u32,
    /// On its own, it is a copy, for which the engine has faster ways.
    pub is_convert: bool,
    pub in_registers: Option<InRegisters>,
}

/// How a link runs as a step of [`crate::kernels::fused`].
#[derive(Clone, Copy)]
pub struct InRegisters {
    pub action: Action,
    /// The source that it acts on, which is `CARRIED` in all but a chain's first link.
    pub subject: u8,
    /// `None` for the kernel's params.
    pub operand: Option<u8>,
}

impl InRegisters {
    fn new(formula: Formula, kernel: &Kernel, [a, b, _]: [u8; MAX_INPUTS]) -> Option<Self> {
        let (action, subject, operand) = match formula {
            Formula::Unary(op) => (Action::unary(op)?, a, None),
            Formula::Binary(op) if kernel.num_inputs == 1 => (Action::binary(op, false)?, a, None),
            Formula::Binary(BinaryOp::Multiply) if a == b => (Action::Square, a, None),
            Formula::Binary(op) if b != CARRIED => (Action::binary(op, false)?, a, Some(b)),
            Formula::Binary(op) if a != CARRIED => (Action::binary(op, true)?, b, Some(a)),
            _ => return None,
        };
        Some(Self { action, subject, operand })
    }
}

pub struct Chain {
    /// Positions in `Fusion::links`.
    pub links: Range<usize>,
    pub leaves: Leaves,
    /// Of an element of each leaf.
    pub sizes: [u8; MAX_LEAVES],
    /// The largest element that any link handles, in bytes.
    pub widest: usize,
    /// No other node takes the shape of a result within it, so it is reshaped as one, at its last node.
    pub is_sealed: bool,
}

/// When a node does its work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Membership {
    /// It is no link, or does not run.
    None,
    /// As part of the chain that ends at this node.
    Before(u32),
    /// It ends this chain.
    Last(u32),
}

pub struct Fusion {
    pub links: Vec<Link>,
    pub chains: Vec<Chain>,
    /// One for each node.
    pub memberships: Vec<Membership>,
}

/// For each value, the node that reads it, if just one does; otherwise a number that no node has.
fn sole_readers(graph: &Graph, runs: &[bool]) -> Result<Vec<u32>, OutOfMemory> {
    // Not an `Option`: optimised code compares a `None`'s unwritten bytes, which valgrind reports to the host.
    const NONE: u32 = u32::MAX - 1;
    const SEVERAL: u32 = u32::MAX;
    let mut readers = try_filled(NONE, graph.values.len())?;
    for (node, position) in graph.nodes.iter().zip(0..).filter(|&(_, position)| runs[position as usize]) {
        for &input in graph.read_inputs(node) {
            let reader = &mut readers[input as usize];
            *reader = if *reader == NONE || *reader == position { position } else { SEVERAL };
        }
    }
    Ok(readers)
}

fn with_leaves(mut leaves: Leaves, inputs: impl Iterator<Item = Id>) -> Option<Leaves> {
    for input in inputs {
        if !leaves.contains(&input) {
            leaves.try_push(input).ok()?;
        }
    }
    Some(leaves)
}

/// What a node computes, if it can be a link.
fn as_link(graph: &Graph, node: &Node) -> Option<(Formula, Kernel)> {
    let elementwise = node.op.as_elementwise()?;
    let datatypes = graph.inputs(node).iter().map(|&id| graph.value(id).datatype);
    let kernel = match elementwise.work {
        Work::Compute(kernel) => kernel,
        Work::Copy => cast(datatypes.clone().next()?, graph.value(graph.outputs(node)[0]).datatype),
        Work::Fill(_) => return None,
    };
    let num_casts = datatypes.zip(kernel.inputs).filter(|(own, taken)| own != taken).count();
    // A tile may repeat all inputs but one.
    let takes_tiles = num_casts <= MAX_CASTS && kernel.max_repeated() + 1 >= kernel.num_inputs.into();
    takes_tiles.then_some((elementwise.formula, kernel))
}

/// A chain as far as one of its nodes.
#[derive(Clone)]
struct Prefix {
    leaves: Leaves,
    previous: Option<u32>,
    /// The first of its nodes that reads memory which is not the workspace.
    first_outside_read: u32,
    is_continued: bool,
}

/// A chain reads its leaves when its last node runs, so it ends before a node that may write to them: one
/// that overwrites a leaf as state, or a custom node, which may write to the caller's memory.
///
/// `viewed` has the value whose bytes each one may show. Without `joins`, each chain has one link.
pub fn fuse(graph: &Graph, runs: &[bool], viewed: &[Id], joins: bool) -> Result<Fusion, OutOfMemory> {
    let readers = sole_readers(graph, runs)?;
    let viewed = |id: Id| viewed.get(id as usize).copied().unwrap_or(id);
    let mut prefixes: Vec<Option<Prefix>> = try_collect(graph.nodes.iter().map(|_| None))?;
    let (mut last_outside_write, mut is_overwritten) = (0, try_filled(false, graph.values.len())?);
    for (node, position) in graph.nodes.iter().zip(0..).filter(|&(_, position)| runs[position as usize]) {
        let overwritten = graph.outputs(node).iter().find_map(|&output| graph.value(output).replaces);
        if as_link(graph, node).is_some() {
            let inputs = graph.inputs(node).iter().copied();
            let reads_outside = inputs.clone().any(|input| graph.value(viewed(input)).role != Role::Internal);
            let own_read = if reads_outside { position } else { u32::MAX };
            let continued = inputs.clone().filter(|_| joins).find_map(|carried| {
                let value = graph.value(carried);
                let is_private = value.role == Role::Internal && readers[carried as usize] == position;
                let previous = value.producer.filter(|_| is_private)?;
                let prefix = prefixes[previous as usize].as_mut()?;
                let shows_old_state = |&leaf: &Id| {
                    is_overwritten[viewed(leaf) as usize]
                        || viewed(leaf) != leaf && Some(viewed(leaf)) == overwritten
                };
                if prefix.first_outside_read < last_outside_write || prefix.leaves.iter().any(shows_old_state)
                {
                    return None;
                }
                let leaves =
                    with_leaves(prefix.leaves.clone(), inputs.clone().filter(|&input| input != carried))?;
                prefix.is_continued = true;
                Some((leaves, Some(previous), prefix.first_outside_read.min(own_read)))
            });
            let (leaves, previous, first_outside_read) = continued.unwrap_or_else(|| {
                (with_leaves(Leaves::new(), inputs).expect("one link's inputs fit"), None, own_read)
            });
            prefixes[position as usize] =
                Some(Prefix { leaves, previous, first_outside_read, is_continued: false });
        }
        for old in graph.outputs(node).iter().filter_map(|&output| graph.value(output).replaces) {
            is_overwritten[old as usize] = true;
        }
        if matches!(node.op, Op::Custom { .. }) {
            last_outside_write = position + 1;
        }
    }

    let memberships = try_filled(Membership::None, graph.nodes.len())?;
    let mut fusion = Fusion { links: Vec::new(), chains: Vec::new(), memberships };
    for (prefix, last) in prefixes.iter().zip(0..) {
        if let Some(Prefix { leaves, is_continued: false, .. }) = prefix {
            fusion.add_chain(graph, &prefixes, last, leaves)?;
        }
    }
    for (node, &runs) in graph.nodes.iter().zip(runs) {
        let lenders = &graph.inputs(node)[if runs { graph.read_inputs(node).len() } else { 0 }..];
        for producer in lenders.iter().filter_map(|&lender| graph.value(lender).producer) {
            if let Membership::Before(last) = fusion.memberships[producer as usize]
                && let Membership::Last(chain) = fusion.memberships[last as usize]
            {
                fusion.chains[chain as usize].is_sealed = false;
            }
        }
    }
    Ok(fusion)
}

impl Fusion {
    /// The chain of the node at this position, if it is sealed, and the position of its last node.
    #[inline]
    pub fn sealed_chain(&self, position: u32) -> Option<(&Chain, u32)> {
        let last =
            if let Membership::Before(last) = self.memberships[position as usize] { last } else { position };
        let Membership::Last(chain) = self.memberships[last as usize] else { return None };
        Some((&self.chains[chain as usize], last)).filter(|(chain, _)| chain.is_sealed)
    }

    fn add_chain(
        &mut self,
        graph: &Graph,
        prefixes: &[Option<Prefix>],
        last: u32,
        leaves: &Leaves,
    ) -> Result<(), OutOfMemory> {
        let (start, mut widest, mut next) = (self.links.len(), 1, Some(last));
        while let Some(position) = next.map(|position| position as usize) {
            let node = &graph.nodes[position];
            let (formula, kernel) = as_link(graph, node).expect("a chain is made of links");
            let (inputs, output) = (graph.inputs(node), graph.outputs(node)[0]);
            let inputs: [Id; MAX_INPUTS] = std::array::from_fn(|index| inputs[index.min(inputs.len() - 1)]);
            let sources = inputs.map(|input| {
                leaves.iter().position(|&leaf| leaf == input).map_or(CARRIED, |leaf| leaf as u8)
            });
            let input_datatypes = inputs.map(|id| graph.value(id).datatype);
            let output_datatype = graph.value(output).datatype;
            let datatypes =
                input_datatypes.into_iter().chain(kernel.inputs).chain([kernel.output, output_datatype]);
            widest = datatypes.clone().map(Datatype::size).fold(widest, usize::max);
            self.links.try_push(Link {
                kernel,
                sources,
                input_datatypes,
                is_direct: kernel.num_inputs < 3
                    && (input_datatypes, output_datatype) == (kernel.inputs, kernel.output),
                output_datatype,
                output,
                node: position as u32,
                is_convert: formula == Formula::Unary(UnaryOp::Convert),
                in_registers: InRegisters::new(formula, &kernel, sources)
                    .filter(|_| datatypes.clone().all(|datatype| datatype == Datatype::Fp32)),
            })?;
            self.memberships[position] = Membership::Before(last);
            next = prefixes[position].as_ref().and_then(|prefix| prefix.previous);
        }
        self.links[start..].reverse();
        self.memberships[last as usize] = Membership::Last(self.chains.len() as u32);
        self.chains.try_push(Chain {
            links: start..self.links.len(),
            leaves: leaves.clone(),
            sizes: std::array::from_fn(|at| {
                leaves.get(at).map_or(0, |&leaf| graph.value(leaf).datatype.size() as u8)
            }),
            widest,
            is_sealed: true,
        })
    }
}
