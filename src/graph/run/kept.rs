//! The loops that nodes keep from one invoke to the next.
//!
//! A loop is planned when its node first runs after a change. So a reshape only notes when each value changed.

use crate::fallible::{OutOfMemory, try_filled, try_with_capacity};
use crate::loops::{Elementwise, MAX_OPERANDS, Transfer, Walk};

/// Loops take 1.5 KB each. Nodes past this many plan theirs at every invoke.
const MAX_KEPT: usize = 1 << 12;

pub enum Loop {
    Unplanned,
    Copy(Transfer),
    Kernel(Elementwise),
    /// For several links, with the size of each operand's elements.
    Tiles(Walk, [u8; MAX_OPERANDS]),
}

/// What a loop was planned for. It holds for as long as this and the workspace's plan stay the same.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Basis {
    /// The time of the last change to any of its operands.
    pub time: u64,
    /// A bit for each input that was first broadcast in place.
    pub spread: u32,
}

pub struct Kept {
    /// For each node, its loop's basis and place.
    notes: Vec<Option<(Basis, u32)>>,
    /// Its room is touched only as far as it is used. The last place of `MAX_KEPT` belongs to no node.
    loops: Vec<Loop>,
}

impl Kept {
    pub fn new(num_nodes: usize) -> Result<Self, OutOfMemory> {
        Ok(Self { notes: try_filled(None, num_nodes)?, loops: try_with_capacity(num_nodes.min(MAX_KEPT))? })
    }

    pub fn clear(&mut self) {
        self.notes.fill(None);
        self.loops.clear();
    }

    /// `plan` writes the loop where it lies, which spares a copy.
    #[inline(always)]
    pub fn get(&mut self, node: usize, basis: Basis, plan: impl FnOnce(&mut Loop)) -> &Loop {
        let place = match self.notes[node] {
            Some((old, place)) if old == basis => place as usize,
            _ => self.renew(node, basis, plan),
        };
        &self.loops[place]
    }

    #[inline(never)]
    fn renew(&mut self, node: usize, basis: Basis, plan: impl FnOnce(&mut Loop)) -> usize {
        let place = self.notes[node].map_or(self.loops.len().min(MAX_KEPT - 1), |(_, place)| place as usize);
        if place == self.loops.len() {
            self.loops.push(Loop::Unplanned);
        }
        plan(&mut self.loops[place]);
        self.notes[node] = (place < MAX_KEPT - 1).then_some((basis, place as u32));
        place
    }
}
