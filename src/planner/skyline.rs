//! A plan built from the bottom up, whose moves can be taken back.
//!
//! Any plan can be pressed down until each buffer rests on another or on the ground. So it is enough
//! to know each section's floor, and to ask of a valley which buffer lies on it.

use std::ops::Range;

use super::problem::{Buffer, Placement, Problem, align_up, smallest_alignment};
use crate::fallible::{OutOfMemory, TryGrow, try_filled};

/// Bounds the memory that taking moves back needs, to about 200 MB.
const MAX_TRAIL: usize = 1 << 22;

/// An address, or the place just above it once it is settled that nothing starts there.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Level(usize);

impl Level {
    /// The wall beside a section that no waiting buffer crosses.
    pub const SHEER: Self = Self(usize::MAX);

    pub fn at(address: usize) -> Self {
        Self(address.saturating_mul(2))
    }

    pub fn closed(self) -> Self {
        Self(self.0 | 1)
    }

    pub fn is_closed(self) -> bool {
        self == self.closed()
    }

    pub fn address(self) -> usize {
        self.0 / 2
    }
}

/// Where a waiting buffer would land: the highest floor under it.
#[derive(Clone, Copy)]
pub struct Landing {
    pub level: Level,
    /// False when it would lie only on space that was given up, and so could have been lower.
    pub supported: bool,
}

/// A run of sections with one floor. It is a valley if both walls are higher.
#[derive(Clone)]
pub struct Plateau {
    pub sections: Range<usize>,
    pub floor: Level,
    pub walls: [Level; 2],
}

#[derive(Clone)]
pub enum Move {
    Place(u32),
    /// Gives up the space below a level in these sections.
    Raise(Range<usize>, Level),
}

/// What takes a move back.
pub struct Undo {
    pub sections: Range<usize>,
    floor: Level,
    placed: Option<u32>,
    trail_len: usize,
}

pub struct Skyline {
    /// The problem's buffers by first section, with `request` the index in the problem.
    pub buffers: Vec<Buffer>,
    /// `None` while the buffer waits.
    pub offsets: Vec<Option<usize>>,
    pub landings: Vec<Landing>,
    pub floors: Vec<Level>,
    /// The padded sizes of each section's waiting buffers, summed.
    pub loads: Vec<usize>,
    pub steps: u64,
    /// Every offset is a multiple of this, so a buffer takes up a multiple too.
    pub grain: usize,
    /// Whether buffers can be stacked in any order without padding.
    pub never_pads: bool,
    /// The fullest section with its unavoidable padding. No plan is lower.
    pub least_capacity: usize,
    /// The first buffer born in or after each section.
    born_from: Vec<u32>,
    /// How many waiting buffers are alive both in a section and in the one before.
    crossing: Vec<u32>,
    /// Each section's buffers, the waiting ones first; `waiting` says where those are.
    members: Vec<u32>,
    waiting: Vec<Range<usize>>,
    /// The landings that moves have replaced.
    trail: Vec<(u32, Landing)>,
}

impl Skyline {
    pub fn new(problem: &Problem) -> Result<Self, OutOfMemory> {
        let num_sections = problem.num_sections;
        let buffers = problem.by_first_section()?;
        let grain = smallest_alignment(&buffers);

        let (mut crossing, mut loads) = (try_filled(0, num_sections + 1)?, try_filled(0, num_sections)?);
        let mut born_from = try_filled(0, num_sections + 1)?;
        // The topmost buffer of a section needs no padding.
        let mut spared = try_filled(0, num_sections)?;
        for buffer in &buffers {
            born_from[buffer.first as usize + 1] += 1;
            crossing[buffer.sections()][1..].iter_mut().for_each(|count| *count += 1);
            let padded = align_up(buffer.size, grain);
            for section in buffer.sections() {
                loads[section] += padded;
                spared[section] = (padded - buffer.size).max(spared[section]);
            }
        }
        let (mut waiting, mut total) = (try_filled(0..0, num_sections)?, 0);
        for section in 0..num_sections {
            waiting[section] = total..total;
            total += (crossing[section] + born_from[section + 1]) as usize;
            born_from[section + 1] += born_from[section];
        }
        let mut members = try_filled(0, total)?;
        for (buffer, id) in buffers.iter().zip(0..) {
            for list in &mut waiting[buffer.sections()] {
                members[list.end] = id;
                list.end += 1;
            }
        }
        Ok(Self {
            offsets: try_filled(None, buffers.len())?,
            landings: try_filled(Landing { level: Level::at(0), supported: true }, buffers.len())?,
            floors: try_filled(Level::at(0), num_sections)?,
            steps: total as u64,
            trail: Vec::new(),
            never_pads: problem.never_pads(),
            least_capacity: loads.iter().zip(spared).map(|(load, spared)| load - spared).max().unwrap_or(0),
            buffers,
            loads,
            grain,
            born_from,
            crossing,
            members,
            waiting,
        })
    }

    /// The run of equal floors around a section.
    pub fn plateau_around(&mut self, section: usize) -> Plateau {
        let floor = self.floors[section];
        let (mut start, mut end) = (section, section + 1);
        while self.crossing[start] != 0 && self.floors[start - 1] == floor {
            start -= 1;
        }
        while self.crossing[end] != 0 && self.floors[end] == floor {
            end += 1;
        }
        self.steps += (4 + end - start) as u64;
        let left = if self.crossing[start] != 0 { self.floors[start - 1] } else { Level::SHEER };
        let right = if self.crossing[end] != 0 { self.floors[end] } else { Level::SHEER };
        Plateau { sections: start..end, floor, walls: [left, right] }
    }

    /// The buffers, waiting or not, whose first section is one of these.
    pub fn born_in(&self, sections: Range<usize>) -> Range<u32> {
        self.born_from[sections.start]..self.born_from[sections.end]
    }

    pub fn is_too_deep(&self) -> bool {
        self.trail.len() > MAX_TRAIL
    }

    /// The plan, once no buffer waits.
    pub fn placement(&self) -> Result<Placement, OutOfMemory> {
        let mut placement = Placement { offsets: try_filled(0, self.buffers.len())?, arena_size: 0 };
        for (buffer, offset) in self.buffers.iter().zip(&self.offsets) {
            let offset = offset.expect("no buffer waits");
            placement.offsets[buffer.request as usize] = offset;
            placement.arena_size = placement.arena_size.max(offset + buffer.size);
        }
        Ok(placement)
    }

    /// The offset and the padded end of a waiting buffer if it were dropped now.
    pub fn drop_zone(&self, id: u32) -> Range<usize> {
        let buffer = &self.buffers[id as usize];
        let offset = align_up(self.landings[id as usize].level.address(), buffer.alignment);
        offset..offset.saturating_add(align_up(buffer.size, self.grain))
    }

    /// Makes a move on the floor of a valley. Also returns the sections in which a buffer now lands higher.
    pub fn apply(&mut self, action: Move) -> Result<(Undo, Range<usize>), OutOfMemory> {
        let (sections, landing, placed) = match action {
            Move::Raise(sections, level) => (sections, Landing { level, supported: false }, None),
            Move::Place(id) => {
                let zone = self.drop_zone(id);
                self.offsets[id as usize] = Some(zone.start);
                self.stop_waiting(id);
                let landing = Landing { level: Level::at(zone.end), supported: true };
                (self.buffers[id as usize].sections(), landing, Some(id))
            }
        };
        let floor = self.floors[sections.start];
        let undo = Undo { sections: sections.clone(), floor, placed, trail_len: self.trail.len() };
        self.floors[sections.clone()].fill(landing.level);

        let at_start = &self.members[self.waiting[sections.start].clone()];
        let later = self.born_in(sections.start + 1..sections.end);
        self.trail.try_make_room(at_start.len() + later.len())?;
        self.steps += (at_start.len() + later.len() + sections.len()) as u64;
        let mut lifted = sections;
        for id in at_start.iter().copied().chain(later.filter(|&id| self.offsets[id as usize].is_none())) {
            let old = &mut self.landings[id as usize];
            if old.level < landing.level {
                lifted = hull(&lifted, &self.buffers[id as usize].sections());
            } else if old.level > landing.level || old.supported {
                continue;
            }
            self.trail.push((id, std::mem::replace(old, landing)));
        }
        Ok((undo, lifted))
    }

    fn stop_waiting(&mut self, id: u32) {
        let buffer = self.buffers[id as usize];
        self.crossing[buffer.sections()][1..].iter_mut().for_each(|count| *count -= 1);
        for section in buffer.sections() {
            self.loads[section] -= align_up(buffer.size, self.grain);
            let list = &mut self.members[self.waiting[section].clone()];
            let position = list.iter().position(|&member| member == id).expect("the buffer was waiting");
            list.swap(position, list.len() - 1);
            self.waiting[section].end -= 1;
            self.steps += 4 + position as u64 / 2;
        }
    }

    /// Takes back the latest move.
    pub fn revert(&mut self, undo: &Undo) {
        for (id, landing) in self.trail.drain(undo.trail_len..) {
            self.landings[id as usize] = landing;
        }
        self.floors[undo.sections.clone()].fill(undo.floor);
        if let Some(id) = undo.placed {
            self.offsets[id as usize] = None;
            self.crossing[undo.sections.clone()][1..].iter_mut().for_each(|count| *count += 1);
            for section in undo.sections.clone() {
                self.loads[section] += align_up(self.buffers[id as usize].size, self.grain);
                self.waiting[section].end += 1;
            }
        }
    }

    /// Looks among `sections`, where buffers were just lifted to `level`, for one whose waiting buffers
    /// cannot be stacked under `ceiling`. Returns it, and the sections whose state proves that.
    pub fn find_overflow(
        &mut self,
        sections: Range<usize>,
        level: Level,
        ceiling: usize,
    ) -> Option<(usize, Range<usize>)> {
        self.steps += sections.len() as u64;
        for section in sections {
            // Hang the stack from the ceiling, and fill it from below with whatever lands low enough.
            let mut bottom = ceiling - self.loads[section];
            let mut rest = &mut self.members[self.waiting[section].clone()];
            while Level::at(bottom) < level && !rest.is_empty() {
                let mut stacked = 0;
                for position in 0..rest.len() {
                    let id = rest[position] as usize;
                    self.steps += 1;
                    if self.landings[id].level <= Level::at(bottom) {
                        bottom += align_up(self.buffers[id].size, self.grain);
                        // Keeping the order that worked makes one pass enough the next time.
                        rest.swap(stacked, position);
                        stacked += 1;
                        if Level::at(bottom) >= level {
                            break;
                        }
                    }
                }
                if stacked == 0 {
                    let stuck = rest.iter().map(|&id| self.buffers[id as usize].sections());
                    let blame = obstacles(&self.floors, section, Level::at(bottom), stuck, &mut self.steps);
                    return Some((section, blame));
                }
                rest = &mut rest[stacked..];
            }
        }
        None
    }
}

/// A narrow range around `section` in which each of the lifetimes has a floor above `level`.
fn obstacles(
    floors: &[Level],
    section: usize,
    level: Level,
    lifetimes: impl Iterator<Item = Range<usize>> + Clone,
    steps: &mut u64,
) -> Range<usize> {
    let all = lifetimes.clone().fold(section..section + 1, |all, lifetime| hull(&all, &lifetime));
    let left = (all.start..=section).rev().find(|&other| floors[other] > level);
    let right = (section..all.end).find(|&other| floors[other] > level);
    *steps += (20 + right.unwrap_or(all.end) - left.unwrap_or(all.start)) as u64;
    [left, right]
        .into_iter()
        .flatten()
        .filter(|wall| lifetimes.clone().all(|lifetime| lifetime.contains(wall)))
        .min_by_key(|wall| wall.abs_diff(section))
        .map_or(left.unwrap_or(section)..right.unwrap_or(section) + 1, |wall| {
            wall.min(section)..wall.max(section) + 1
        })
}

pub fn hull(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    a.start.min(b.start)..a.end.max(b.end)
}
