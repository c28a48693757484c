//! In which order nodes run, and which of them anything needs.

use super::error::{GraphError, Result};
use super::model::{Graph, Node, Role, Value};
use crate::fallible::{TryGrow, try_collect, try_filled, try_with_capacity};

/// How much of a value, or of a node's work, the graph's outputs depend on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    Nothing,
    Shape,
    Elements,
}

/// The positions of all nodes, each after those that it depends on, and otherwise as they were defined.
pub fn order(graph: &Graph) -> Result<Vec<u32>> {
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
        return Err(GraphError::NoProducer(output.label()));
    }
    let mut order = try_with_capacity(graph.nodes.len())?;
    let mut visits = try_filled(Visit::New, graph.nodes.len())?;
    // Each open node, with the inputs that it has yet to visit.
    let mut path = Vec::new();
    for root in 0..graph.nodes.len() {
        let mut next = (visits[root] == Visit::New).then_some(root);
        loop {
            if let Some(position) = next.take() {
                visits[position] = Visit::Open;
                path.try_push((position, graph.inputs(&graph.nodes[position]).iter()))?;
            }
            let Some((position, inputs)) = path.last_mut() else { break };
            let Some(input) = inputs.next().map(|&id| graph.value(id)) else {
                visits[*position] = Visit::Done;
                order.push(*position as u32);
                path.pop();
                continue;
            };
            match input.producer.map(|producer| (producer as usize, visits[producer as usize])) {
                Some((producer, Visit::New)) => next = Some(producer),
                Some((_, Visit::Open)) => {
                    return Err(GraphError::Cycle(graph.nodes[*position].title.label(), input.label()));
                }
                None if matches!(input.role, Role::Internal) => {
                    return Err(GraphError::NoProducer(input.label()));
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
