//! Checked requests, on a time axis that has no more points than the overlaps need.

use super::{BufferRequest, MAX_ARENA_SIZE, PlanError, check_count};
use crate::fallible::{try_collect, try_with_capacity};

/// A request that is not empty.
#[derive(Debug, Clone, Copy)]
pub struct Buffer {
    pub size: usize,
    pub alignment: usize,
    /// The first section in which the buffer is alive.
    pub first: u32,
    /// The section after its last.
    pub end: u32,
    /// Its index among the requests.
    pub request: u32,
}

impl Buffer {
    pub fn meets(&self, first: u32, end: u32) -> bool {
        self.first < end && first < self.end
    }
}

/// Rounds up to a power of two. Past the largest arena the result only stays past it.
pub fn align_up(offset: usize, alignment: usize) -> usize {
    offset.saturating_add(alignment - 1) & !(alignment - 1)
}

/// A section is a set of buffers that are alive together and that no other such set contains.
/// Two buffers share a section exactly when they share a step.
pub struct Problem {
    /// Largest first; equal sizes in the order of the requests.
    pub buffers: Vec<Buffer>,
    pub num_sections: usize,
    /// The bytes of the fullest section, at most `MAX_ARENA_SIZE`.
    pub peak: usize,
}

/// A plan in the order of `Problem::buffers`.
pub struct Placement {
    pub offsets: Vec<usize>,
    pub arena_size: usize,
}

impl Problem {
    pub fn new(requests: &[BufferRequest]) -> Result<Self, PlanError> {
        check_count(requests.len())?;
        let mut buffers = try_with_capacity(requests.len())?;
        for (index, &BufferRequest { size, alignment, first_use, last_use }) in requests.iter().enumerate() {
            if alignment != 0 && !alignment.is_power_of_two() {
                return Err(PlanError::BadAlignment { index, alignment });
            }
            if first_use > last_use {
                return Err(PlanError::ReversedLifetime { index, first_use, last_use });
            }
            if size != 0 {
                buffers.push(Buffer {
                    size,
                    alignment: alignment.max(1),
                    first: 0,
                    end: 0,
                    request: index as u32,
                });
            }
        }
        let mut problem = Self { buffers, num_sections: 0, peak: 0 };
        problem.find_sections(requests)?;
        problem.buffers.sort_unstable_by_key(|buffer| (std::cmp::Reverse(buffer.size), buffer.request));
        Ok(problem)
    }

    /// Sweeps the steps. A section closes at the first death after a birth.
    fn find_sections(&mut self, requests: &[BufferRequest]) -> Result<(), PlanError> {
        const DEATH: u64 = 1 << 31;
        let mut events = try_collect((0..2 * self.buffers.len()).map(|event| {
            let request = &requests[self.buffers[event / 2].request as usize];
            let (step, kind) =
                if event % 2 == 0 { (request.first_use, 0) } else { (request.last_use, DEATH) };
            u64::from(step) << 32 | kind | (event / 2) as u64
        }))?;
        events.sort_unstable();

        let (mut alive, mut growing) = (0usize, false);
        for event in events {
            let buffer = &mut self.buffers[(event & (DEATH - 1)) as usize];
            if event & DEATH == 0 {
                buffer.first = self.num_sections as u32;
                alive = alive.saturating_add(buffer.size);
                if alive > MAX_ARENA_SIZE {
                    return Err(PlanError::ArenaTooLarge {
                        index: buffer.request as usize,
                        size: buffer.size,
                    });
                }
                self.peak = self.peak.max(alive);
                growing = true;
            } else {
                self.num_sections += usize::from(std::mem::take(&mut growing));
                buffer.end = self.num_sections as u32;
                alive -= buffer.size;
            }
        }
        Ok(())
    }
}
