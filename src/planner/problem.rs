//! Checked requests, on a time axis that has no more points than the overlaps need.

use std::ops::Range;

use super::order::{pair, sorted_by_key};
use super::{BufferRequest, MAX_ARENA_SIZE, PlanError, check_count};
use crate::fallible::{OutOfMemory, try_collect, try_filled, try_with_capacity};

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
    pub fn sections(&self) -> Range<usize> {
        self.first as usize..self.end as usize
    }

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
}

/// A plan in the order of `Problem::buffers`.
pub struct Placement {
    pub offsets: Vec<usize>,
    pub arena_size: usize,
}

impl Placement {
    pub fn new(buffers: &[Buffer], offsets: Vec<usize>) -> Self {
        let arena_size = buffers.iter().zip(&offsets).map(|(buffer, offset)| offset + buffer.size).max();
        Self { offsets, arena_size: arena_size.unwrap_or(0) }
    }
}

impl Problem {
    /// Also returns the bytes of the fullest section, which are at most `MAX_ARENA_SIZE`.
    pub fn new(requests: &[BufferRequest]) -> Result<(Self, usize), PlanError> {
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
        let mut problem = Self { buffers, num_sections: 0 };
        let peak = problem.find_sections(requests)?;
        problem.buffers = largest_first(&problem.buffers)?;
        Ok((problem, peak))
    }

    /// The problem of these buffers alone, which all lie within `sections`.
    pub fn within(sections: Range<u32>, buffers: &[Buffer]) -> Result<Self, OutOfMemory> {
        let shift = sections.start;
        let buffers = try_collect(buffers.iter().map(|buffer| Buffer {
            first: buffer.first - shift,
            end: buffer.end - shift,
            ..*buffer
        }))?;
        Ok(Self { buffers: largest_first(&buffers)?, num_sections: sections.len() })
    }

    /// The buffers in order of birth, each with its index here as its `request`.
    pub fn by_first_section(&self) -> Result<Vec<Buffer>, OutOfMemory> {
        let buffers =
            try_collect(self.buffers.iter().zip(0..).map(|(buffer, request)| Buffer { request, ..*buffer }))?;
        sorted_by_key(&buffers, |buffer| buffer.first.into())
    }

    /// Reorders one offset for each buffer by `request`. The other requests get 0.
    pub fn in_request_order(
        &self,
        offsets: &[usize],
        num_requests: usize,
    ) -> Result<Vec<usize>, OutOfMemory> {
        let mut ordered = try_filled(0, num_requests)?;
        for (buffer, &offset) in self.buffers.iter().zip(offsets) {
            ordered[buffer.request as usize] = offset;
        }
        Ok(ordered)
    }

    pub fn largest_alignment(&self) -> usize {
        self.buffers.iter().map(|buffer| buffer.alignment).max().unwrap_or(1)
    }

    /// Whether every size is a multiple of every alignment.
    pub fn never_pads(&self) -> bool {
        let alignment = self.largest_alignment();
        self.buffers.iter().all(|buffer| buffer.size.is_multiple_of(alignment))
    }

    /// A number that divides the arena size of every plan without needless gaps.
    pub fn unit(&self) -> usize {
        let start = if self.never_pads() { 0 } else { self.largest_alignment() };
        self.buffers.iter().fold(start, |mut divisor, buffer| {
            let mut other = buffer.size;
            while other != 0 {
                (divisor, other) = (other, divisor % other);
            }
            divisor
        })
    }

    /// Sweeps the steps, and returns the peak. A section closes at the first death after a birth.
    fn find_sections(&mut self, requests: &[BufferRequest]) -> Result<usize, PlanError> {
        const DEATH: u64 = 1 << 31;
        let mut events = try_collect((0..2 * self.buffers.len()).map(|event| {
            let request = &requests[self.buffers[event / 2].request as usize];
            let (step, kind) =
                if event % 2 == 0 { (request.first_use, 0) } else { (request.last_use, DEATH) };
            u64::from(step) << 32 | kind | (event / 2) as u64
        }))?;
        events.sort_unstable();

        let (mut alive, mut peak, mut growing) = (0usize, 0, false);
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
                peak = peak.max(alive);
                growing = true;
            } else {
                self.num_sections += usize::from(std::mem::take(&mut growing));
                buffer.end = self.num_sections as u32;
                alive -= buffer.size;
            }
        }
        Ok(peak)
    }
}

#[inline(never)]
fn largest_first(buffers: &[Buffer]) -> Result<Vec<Buffer>, OutOfMemory> {
    sorted_by_key(buffers, |buffer| pair(!(buffer.size as u64), buffer.request))
}

pub fn smallest_alignment(buffers: &[Buffer]) -> usize {
    buffers.iter().map(|buffer| buffer.alignment).min().unwrap_or(1)
}
