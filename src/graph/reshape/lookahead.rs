//! Fetches what a reshape is likely to read: all that the last long one read.
//!
//! Between two tokens a model's weights push the graph out of every cache. Propagation learns of each node
//! from the one before, so on its own it would wait for one miss at a time.

use super::Propagation;
use crate::graph::model::widened;
use crate::graph::op::Op;
use crate::kernels::movement::{CACHE_LINE, prefetch};

/// A pass is long from this node on.
pub const MIN_NODES: usize = 16;
/// More would not stay in the cache until their turn.
pub const MAX_NODES: usize = 1024;

#[inline(always)]
fn fetch<T>(item: &T) {
    let start = std::ptr::from_ref(item).cast::<u8>();
    prefetch(start);
    if size_of::<T>() > 16 {
        prefetch(start.wrapping_add(size_of::<T>() - 1));
    }
}

/// For a small object of unknown size.
#[inline(always)]
fn fetch_lines(start: *const u8) {
    prefetch(start);
    prefetch(start.wrapping_add(CACHE_LINE));
}

impl Propagation<'_> {
    /// For each node of a long pass, from the one that makes it so.
    #[inline]
    pub fn note_visit(&mut self, position: u32, is_first: bool) {
        if is_first {
            self.look_ahead();
            self.requests.visited.clear();
        }
        let visited = &mut self.requests.visited;
        if visited.len() < visited.capacity() {
            visited.push(position);
        }
    }

    /// Each loop reads only what the one before it has fetched.
    #[inline(never)]
    fn look_ahead(&self) {
        let (program, graph) = (self.program, &self.program.graph);
        let nodes = self.requests.visited.iter().map(|&position| &graph.nodes[position as usize]);
        for &position in &self.requests.visited {
            fetch(&graph.nodes[position as usize]);
            fetch(&program.fusion.memberships[position as usize]);
        }
        for node in nodes.clone() {
            fetch(&graph.outputs(node)[0]);
            match &node.op {
                Op::Operator(selected) => fetch(&**selected),
                Op::View(_, terms) => graph.terms[widened(terms)].iter().step_by(3).for_each(fetch),
                _ => {}
            }
        }
        for node in nodes.clone() {
            graph.inputs(node).iter().take(3).for_each(|&id| fetch(self.geometry.placement(id)));
            let outputs = graph.outputs(node);
            fetch(graph.value(outputs[0]));
            fetch(&self.plan.slots[outputs[0] as usize]);
            for &id in outputs.iter().take(2) {
                fetch(self.geometry.placement(id));
                fetch(&program.needs[id as usize]);
            }
        }
        for node in nodes.clone() {
            program.dependents.of_shape.of(graph.outputs(node)[0]).first().into_iter().for_each(fetch);
            if let Op::Custom { index, .. } = node.op {
                fetch_lines(std::ptr::from_ref(self.customs.node(index)).cast());
            }
        }
        for node in nodes {
            if let Op::Custom { index, .. } = node.op {
                fetch_lines(self.customs.node(index).context());
            }
        }
    }
}
