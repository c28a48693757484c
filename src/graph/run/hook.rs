//! An invoke that shows the caller each step, before it and after it.

use crate::error::Result;
use std::time::{Duration, Instant};

use super::Frame;
use crate::graph::compile::fusion::Membership;
use crate::graph::custom::Argument;
use crate::graph::model::{Id, Origin};
use crate::graph::op::{Op, View};
use crate::graph::text::Name;

/// One step of an invoke: a node, a chain of them, or a copy that is made for a node.
#[derive(Clone, Copy)]
pub struct Event<'a> {
    /// The number, kind and name are those of a chain's last node.
    pub number: u32,
    pub kind: &'static str,
    pub name: &'a Name,
    pub num_nodes: usize,
    pub num_inputs: usize,
    /// `None` before the step.
    pub time: Option<Duration>,
}

pub trait Hook: Send {
    /// A runtime has taken it, so the caller is to be told when it is dropped.
    fn adopt(&mut self);

    /// `values` has the inputs and then the outputs, each with the id that the caller knows it by. They
    /// have their elements, where they are not withheld, until this returns.
    fn notify(&mut self, event: Event, values: &mut dyn Iterator<Item = (Id, Argument)>) -> Result<()>;
}

impl Frame<'_> {
    #[inline(never)]
    pub fn run_with_hook(&mut self, hook: &mut dyn Hook) -> Result<()> {
        for position in 0..self.values.program.graph.nodes.len() {
            let mut outcome = self.notify(hook, position, None);
            let start = Instant::now();
            outcome = outcome.and_then(|()| self.step(position));
            let next = position + usize::from(outcome.is_ok());
            outcome = outcome.and_then(|()| self.notify(hook, position, Some(start.elapsed())));
            if let Err(error) = outcome {
                // State is new once its writer has run, so the copies to the caller's buffers still follow.
                let nodes = &self.values.program.graph.nodes;
                for export in (next..nodes.len()).take_while(|&at| matches!(nodes[at].op, Op::Export)) {
                    self.step(export).expect("a copy cannot fail");
                }
                return Err(self.blame(position, error));
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn notify(&self, hook: &mut dyn Hook, position: usize, time: Option<Duration>) -> Result<()> {
        let Some((event, inputs)) = self.event(position) else { return Ok(()) };
        let graph = &self.values.program.graph;
        let inputs = inputs.iter().map(|&id| (id, time.is_none()));
        let outputs = graph.outputs(&graph.nodes[position]).iter().map(|&id| (id, time.is_some()));
        let mut values = inputs.chain(outputs).filter_map(|(id, is_shown)| self.value(id, is_shown));
        hook.notify(Event { time, ..event }, &mut values)
    }

    /// With the values that the step reads. `None` where nothing happens that the caller could name.
    fn event(&self, position: usize) -> Option<(Event<'_>, &[Id])> {
        let (graph, fusion) = (&self.values.program.graph, &self.values.program.fusion);
        let node = &graph.nodes[position];
        let (inputs, num_nodes) = match fusion.memberships[position] {
            Membership::Last(chain) => match &fusion.chains[chain as usize] {
                chain if chain.links.len() > 1 => (&chain.leaves[..], chain.links.len()),
                _ => (graph.inputs(node), 1),
            },
            Membership::None if self.values.program.runs[position] => (graph.read_inputs(node), 1),
            _ => return None,
        };
        let kind = match node.op {
            Op::View(View::Contiguous | View::Copy, _) | Op::Export => {
                let is_params = matches!(graph.value(inputs[0]).origin, Origin::Params(_));
                (self.values.copies(node) && !is_params).then_some("copy")?
            }
            _ => node.title.kind,
        };
        let (number, name) = (node.title.number, &node.title.name);
        Some((Event { number, kind, name, num_nodes, num_inputs: inputs.len(), time: None }, inputs))
    }

    /// `None` for scratch. An output has no elements yet before its step, and an input may have none after it.
    fn value(&self, id: Id, is_shown: bool) -> Option<(Id, Argument<'_>)> {
        let Origin::Value(known_as) = self.values.program.graph.value(id).origin else { return None };
        let (argument, null) = (self.values.argument(id), std::ptr::null_mut::<u8>());
        Some((
            known_as,
            if is_shown { argument } else { Argument { data: null, params: null.cast(), ..argument } },
        ))
    }
}
