//! The buffers that wait for a place: finds the best one whose life lies within a range of sections.
//!
//! They are the leaves of a k-d tree, which is cut by births and by deaths in turn. A search follows only
//! the nodes that the range's two ends cut through, and of those only the ones that could do better.

use std::ops::Range;

use super::problem::Buffer;
use crate::fallible::{OutOfMemory, try_collect, try_filled};

/// What waits at or below a node.
#[derive(Clone, Copy, PartialEq)]
struct Node {
    /// The least rank, and that buffer's lifetime.
    rank: u32,
    first: u32,
    end: u32,
    latest_first: u32,
    earliest_end: u32,
}

impl Node {
    const EMPTY: Self =
        Self { rank: u32::MAX, first: 0, end: u32::MAX, latest_first: 0, earliest_end: u32::MAX };

    fn join(self, other: Self) -> Self {
        Self {
            latest_first: self.latest_first.max(other.latest_first),
            earliest_end: self.earliest_end.min(other.earliest_end),
            ..if self.rank < other.rank { self } else { other }
        }
    }
}

pub struct Waiting {
    /// The root is 1, the children of `n` are `2n` and `2n + 1`, and the second half are the leaves.
    nodes: Vec<Node>,
    /// By rank: the buffer's index, and its leaf.
    ranked: Vec<(u32, u32)>,
}

impl Waiting {
    /// `order` has the indices of the buffers that wait, the best first.
    pub fn new(buffers: &[Buffer], order: &[usize]) -> Result<Self, OutOfMemory> {
        let mut waiting = Self {
            nodes: try_filled(Node::EMPTY, 2 * order.len().next_power_of_two())?,
            ranked: try_collect(order.iter().map(|&index| (index as u32, 0)))?,
        };
        let lives = try_collect(
            waiting
                .ranked
                .iter()
                .map(|&(index, _)| [buffers[index as usize].first, buffers[index as usize].end]),
        )?;
        waiting.build(1, &mut try_collect(0..order.len() as u64)?, &lives);
        Ok(waiting)
    }

    /// The low half of each key is a rank, and the high half is scratch.
    fn build(&mut self, node: usize, keys: &mut [u64], lives: &[[u32; 2]]) {
        if keys.is_empty() {
            return;
        }
        if node >= self.nodes.len() / 2 {
            let rank = keys[0] as u32;
            let [first, end] = lives[rank as usize];
            self.nodes[node] = Node { rank, first, end, latest_first: first, earliest_end: end };
            self.ranked[rank as usize].1 = node as u32;
            return;
        }
        for key in &mut *keys {
            let rank = *key as u32;
            *key = u64::from(lives[rank as usize][node.ilog2() as usize % 2]) << 32 | u64::from(rank);
        }
        keys.select_nth_unstable(keys.len() / 2);
        let (low, high) = keys.split_at_mut(keys.len() / 2);
        self.build(2 * node, low, lives);
        self.build(2 * node + 1, high, lives);
        self.nodes[node] = self.nodes[2 * node].join(self.nodes[2 * node + 1]);
    }

    /// Removes the best buffer that lives within these sections, and returns its index.
    pub fn take_best_within(&mut self, sections: &Range<u32>) -> Option<usize> {
        let &(index, leaf) = self.ranked.get(self.least_rank(1, sections, u32::MAX) as usize)?;
        let (mut node, mut summary) = (leaf as usize, Node::EMPTY);
        while node > 0 && self.nodes[node] != summary {
            self.nodes[node] = summary;
            summary = summary.join(self.nodes[node ^ 1]);
            node /= 2;
        }
        Some(index as usize)
    }

    /// The least of `best` and the ranks under this node that live within the sections.
    fn least_rank(&self, node: usize, sections: &Range<u32>, best: u32) -> u32 {
        let here = &self.nodes[node];
        if here.rank >= best || here.latest_first < sections.start || here.earliest_end > sections.end {
            return best;
        }
        // A leaf that has come this far passes this test too.
        if sections.start <= here.first && here.end <= sections.end {
            return here.rank;
        }
        let better = 2 * node + usize::from(self.nodes[2 * node].rank != here.rank);
        let best = self.least_rank(better, sections, best);
        self.least_rank(better ^ 1, sections, best)
    }
}
