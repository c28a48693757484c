//! In which order nodes run, and which of them anything needs.

use super::state;
use crate::error::{Result, invalid};
use crate::fallible::{TryGrow, try_collect, try_filled, try_with_capacity};
use crate::graph::lists::Lists;
use crate::graph::model::{Graph, Node, Role, Value};

/// How much of a value, or of a node's work, the graph's outputs depend on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    Nothing,
    Shape,
    Elements,
}

/// The positions of all nodes, each after those that it depends on and those that are `earlier` than it,
/// and otherwise as they were defined. `earlier` is for state, in a graph that has been ordered without.
pub fn order(graph: &Graph, earlier: Option<&Lists>) -> Result<Vec<u32>> {
    #[derive(Clone, Copy, PartialEq)]
    enum Visit {
        New,
        Open,
        Done,
    }

    let lacks_producer = |value: &&Value| value.producer.is_none();
    if let Some(output) =
        graph.values.iter().filter(lacks_producer).find(|value| matches!(value.role, Role::Output(_)))
    {
        return Err(output.no_producer());
    }
    let node = |position: u32| &graph.nodes[position as usize];
    // The node that must come earlier for this edge. A node's edges count its inputs first.
    let earlier_at = |position: u32, edge: u32| {
        let index = (edge as usize).checked_sub(node(position).inputs.len())?;
        earlier?.of(position).get(index).copied()
    };
    let mut order = try_with_capacity(graph.nodes.len())?;
    let mut visits = try_filled(Visit::New, graph.nodes.len())?;
    // Each open node, with the number of edges that it has followed.
    let mut path = Vec::new();
    for root in 0..graph.nodes.len() as u32 {
        let mut next = Some(root);
        loop {
            if let Some(position) = next.take().filter(|&position| visits[position as usize] == Visit::New) {
                visits[position as usize] = Visit::Open;
                path.try_push((position, 0))?;
            }
            let Some((position, num_followed)) = path.last_mut() else { break };
            let (position, edge) = (*position, *num_followed);
            *num_followed += 1;
            let input = graph.inputs(node(position)).get(edge as usize).map(|&id| graph.value(id));
            next = input.map_or_else(|| earlier_at(position, edge), |input| input.producer);
            match (input, next.map(|next| visits[next as usize])) {
                (None, None) => {
                    visits[position as usize] = Visit::Done;
                    order.push(position);
                    path.pop();
                }
                (Some(input), None) if input.role == Role::Internal => {
                    return Err(input.no_producer());
                }
                (Some(input), Some(Visit::Open)) if earlier.is_none() => {
                    let (node, input) = (node(position).label(), input.label());
                    return Err(invalid!("{node} is in a cycle: its input, {input}, depends on its output"));
                }
                (_, Some(Visit::Open)) => {
                    let mut edges = path.iter().rev();
                    let (writer, other) = edges
                        .find_map(|&(writer, count)| Some((writer, earlier_at(writer, count - 1)?)))
                        .expect("the inputs alone make no cycle");
                    return Err(state::unordered(graph, node(writer), node(other)));
                }
                _ => {}
            }
        }
    }
    Ok(order)
}

/// A node without outputs is there for its effects.
pub fn need_of_node(graph: &Graph, node: &Node, needs: &[Need]) -> Need {
    graph.outputs(node).iter().map(|&output| needs[output as usize]).max().unwrap_or(Need::Elements)
}

/// One for each value. All outputs of a node are needed as much as any of them.
pub fn needs(graph: &Graph, order: &[u32]) -> Result<Vec<Need>> {
    let mut needs = try_collect(graph.values.iter().map(|value| match value.role {
        Role::Output(_) => Need::Elements,
        _ if value.is_replaced => Need::Elements,
        _ => Need::Nothing,
    }))?;
    for node in order.iter().rev().map(|&position| &graph.nodes[position as usize]) {
        let need = need_of_node(graph, node, &needs);
        let mut raise = |ids: &[u32], need: Need| {
            ids.iter().for_each(|&id| needs[id as usize] = needs[id as usize].max(need));
        };
        raise(graph.outputs(node), need);
        raise(graph.read_inputs(node), need);
        raise(graph.inputs(node), need.min(Need::Shape));
    }
    Ok(needs)
}
