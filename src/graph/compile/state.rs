//! State: outputs that overwrite an input, and what must therefore run before them.

use super::schedule::{Need, need_of_node};
use crate::error::{Error, Result, invalid};
use crate::fallible::{OutOfMemory, TryGrow, try_collect, try_filled};
use crate::graph::lists::Lists;
use crate::graph::model::{Graph, Id, Node, Role};
use crate::graph::op::Op;

/// The value whose bytes a view shows, unless it is a copy. An external output is always one.
fn source(graph: &Graph, id: Id) -> Option<Id> {
    let value = graph.value(id);
    let node = &graph.nodes[value.producer? as usize];
    (matches!(node.op, Op::View(..)) && value.role == Role::Internal).then(|| graph.inputs(node)[0])
}

/// For each value, the one whose bytes it may show through any number of views: often itself.
pub fn viewed(graph: &Graph, order: &[u32]) -> Result<Vec<Id>, OutOfMemory> {
    let mut viewed = try_collect(0..graph.next_id())?;
    for &output in order.iter().flat_map(|&position| graph.outputs(&graph.nodes[position as usize])) {
        if let Some(source) = source(graph, output) {
            viewed[output as usize] = viewed[source as usize];
        }
    }
    Ok(viewed)
}

/// For each node, those that must come earlier because it overwrites what they read or write.
pub fn earlier_nodes(graph: &Graph, viewed: &[Id], needs: &[Need]) -> Result<Lists, OutOfMemory> {
    let mut overwriters = try_filled(None, graph.values.len())?;
    for value in &graph.values {
        if let Some(old) = value.replaces {
            overwriters[old as usize] = value.producer;
        }
    }
    let mut pairs = Vec::new();
    let runs = |(node, _): &(&Node, u32)| need_of_node(graph, node, needs) == Need::Elements;
    for (node, position) in graph.nodes.iter().zip(0..).filter(runs) {
        let read = graph.read_inputs(node).iter().filter_map(|&id| overwriters[viewed[id as usize] as usize]);
        let written = graph.outputs(node).iter().filter_map(|&id| overwriters[id as usize]);
        for writer in read.filter(|&writer| writer != position).chain(written) {
            pairs.try_push((writer, position))?;
        }
    }
    Lists::new(graph.nodes.len(), &pairs)
}

/// For a node that must come earlier than `writer`, and cannot.
#[cold]
pub fn unordered(graph: &Graph, writer: &Node, other: &Node) -> Error {
    let operands = graph.read_inputs(other).iter().chain(graph.outputs(other));
    let shown = operands.filter_map(|&id| std::iter::successors(Some(id), |&id| source(graph, id)).last());
    let replacement = |old| graph.outputs(writer).iter().find(|&&new| graph.value(new).replaces == Some(old));
    let (old, &new) = shown
        .filter(|&old| graph.value(old).is_replaced)
        .find_map(|old| Some((old, replacement(old)?)))
        .expect("the two share some state");
    let [old, new] = [old, new].map(|id| graph.value(id).label());
    let (writer, other) = (writer.label(), other.label());
    invalid!("{writer} overwrites {old} with {new}, but {other} must come first and depends on that write")
}
