//! Joins elementwise nodes into chains, in which each result is read by the next node alone.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::model::{Graph, Id, Op, Operator, Role};
use crate::datatype::Datatype;
use crate::fallible::{OutOfMemory, TryGrow, try_collect, try_filled};
use crate::kernels::Kernel;
use crate::kernels::fused::Action;
use crate::operator::{BinaryOp, UnaryOp};

/// The values that a chain may read from memory. Each is a stream for the prefetcher to follow.
pub const MAX_LEAVES: usize = 6;

/// The source that stands for the result of the link before.
pub const CARRIED: u8 = MAX_LEAVES as u8;

pub type Leaves = ArrayVec<Id, MAX_LEAVES>;

pub struct Link {
    pub kernel: Kernel,
    /// For each input, a position among the leaves or `CARRIED`. A single input is there twice.
    pub sources: [u8; 2],
    pub input_datatypes: [Datatype; 2],
    pub output_datatype: Datatype,
    pub output: Id,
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
    fn new(operator: Operator, kernel: &Kernel, [a, b]: [u8; 2]) -> Option<Self> {
        let (action, subject, operand) = match operator {
            Operator::Unary(op) => (Action::unary(op)?, a, None),
            Operator::Binary(op) if kernel.num_inputs == 1 => (Action::binary(op, false)?, a, None),
            Operator::Binary(BinaryOp::Multiply) if a == b => (Action::Square, a, None),
            Operator::Binary(op) if b != CARRIED => (Action::binary(op, false)?, a, Some(b)),
            Operator::Binary(op) if a != CARRIED => (Action::binary(op, true)?, b, Some(a)),
            Operator::Binary(_) => return None,
        };
        Some(Self { action, subject, operand })
    }
}

pub struct Chain {
    /// Positions in `Fusion::links`.
    pub links: Range<usize>,
    pub leaves: Leaves,
    /// The largest element that any link handles, in bytes.
    pub widest: usize,
}

/// When a node does its work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Membership {
    /// It is not elementwise, or does not run.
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

/// A chain as far as one of its nodes.
struct Prefix {
    operator: Operator,
    kernel: Kernel,
    leaves: Leaves,
    previous: Option<usize>,
    is_continued: bool,
}

pub fn fuse(graph: &Graph, runs: &[bool]) -> Result<Fusion, OutOfMemory> {
    let readers = sole_readers(graph, runs)?;
    let mut prefixes: Vec<Option<Prefix>> = try_collect(graph.nodes.iter().map(|_| None))?;
    for (position, node) in graph.nodes.iter().enumerate().filter(|&(position, _)| runs[position]) {
        let Op::Elementwise(operator, kernel) = node.op else { continue };
        let inputs = graph.inputs(node).iter().copied();
        let continued = inputs.clone().find_map(|carried| {
            let value = graph.value(carried);
            let is_private =
                matches!(value.role, Role::Internal) && readers[carried as usize] == position as u32;
            let previous = value.producer.filter(|_| is_private)? as usize;
            let prefix = prefixes[previous].as_mut()?;
            let leaves =
                with_leaves(prefix.leaves.clone(), inputs.clone().filter(|&input| input != carried))?;
            prefix.is_continued = true;
            Some((leaves, Some(previous)))
        });
        let (leaves, previous) =
            continued.unwrap_or_else(|| (with_leaves(Leaves::new(), inputs).expect("two inputs fit"), None));
        prefixes[position] = Some(Prefix { operator, kernel, leaves, previous, is_continued: false });
    }

    let memberships = try_filled(Membership::None, graph.nodes.len())?;
    let mut fusion = Fusion { links: Vec::new(), chains: Vec::new(), memberships };
    for (last, prefix) in prefixes.iter().enumerate() {
        if let Some(Prefix { leaves, is_continued: false, .. }) = prefix {
            fusion.add_chain(graph, &prefixes, last, leaves)?;
        }
    }
    Ok(fusion)
}

impl Fusion {
    fn add_chain(
        &mut self,
        graph: &Graph,
        prefixes: &[Option<Prefix>],
        last: usize,
        leaves: &Leaves,
    ) -> Result<(), OutOfMemory> {
        let (start, mut widest, mut next) = (self.links.len(), 1, Some(last));
        while let Some(position) = next
            && let Some(Prefix { operator, kernel, previous, .. }) = prefixes[position]
        {
            let node = &graph.nodes[position];
            let (inputs, output) = (graph.inputs(node), graph.outputs(node)[0]);
            let inputs = [inputs[0], inputs[inputs.len() - 1]];
            let source =
                |input| leaves.iter().position(|&leaf| leaf == input).map_or(CARRIED, |leaf| leaf as u8);
            let [a, b, output_datatype] = [inputs[0], inputs[1], output].map(|id| graph.value(id).datatype);
            let datatypes = [a, b, output_datatype, kernel.inputs[0], kernel.output];
            widest = datatypes.into_iter().map(Datatype::size).fold(widest, usize::max);
            let sources = inputs.map(source);
            self.links.try_push(Link {
                kernel,
                sources,
                input_datatypes: [a, b],
                output_datatype,
                output,
                is_convert: operator == Operator::Unary(UnaryOp::Convert),
                in_registers: InRegisters::new(operator, &kernel, sources)
                    .filter(|_| datatypes == [Datatype::Fp32; 5]),
            })?;
            self.memberships[position] = Membership::Before(last as u32);
            next = previous;
        }
        self.links[start..].reverse();
        self.memberships[last] = Membership::Last(self.chains.len() as u32);
        self.chains.try_push(Chain { links: start..self.links.len(), leaves: leaves.clone(), widest })
    }
}
