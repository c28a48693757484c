//! An index of address ranges, so that a buffer is compared only with the few that it may overlap.
//!
//! It is a treap in which each region sums up those below it. Nothing is allocated after `new`.

use std::ops::Range;

use crate::array::{Footprint, greatest_common_divisor, ranges_meet};
use crate::error::Result;
use crate::fallible::{OutOfMemory, try_filled};

const NONE: u32 = u32::MAX;

/// A cover of some bytes: one tooth, and its repeats at every multiple of a period. Slices that take turns
/// in one buffer all meet as ranges, but not as combs.
#[derive(Clone, Copy, Default)]
struct Comb {
    start: usize,
    end: usize,
    /// 0 for a single tooth.
    period: usize,
}

impl Comb {
    /// The one that covers the smallest share of its period.
    fn of(footprint: &Footprint) -> Self {
        let Range { start, end } = footprint.bytes;
        let axes =
            footprint.dims.iter().zip(footprint.strides).filter(|&(&dim, &stride)| dim > 1 && stride > 0);
        let axes = axes.map(|(&dim, &stride)| (dim as usize, stride as usize * footprint.element_size));
        let (mut best, mut best_share) = (Self { start, end, period: 0 }, (1, 1));
        for (_, least) in axes.clone().filter(|_| start < end) {
            let (mut width, mut period) = (footprint.element_size, 0);
            for (dim, stride) in axes.clone() {
                if stride < least {
                    width += (dim - 1) * stride;
                } else {
                    period = greatest_common_divisor(period, stride);
                }
            }
            if (width as u128) * best_share.1 < best_share.0 * period as u128 {
                (best, best_share) =
                    (Self { start, end: start + width, period }, (width as u128, period as u128));
            }
        }
        best
    }

    fn join(self, other: Self) -> Self {
        let period = greatest_common_divisor(self.period, other.period);
        Self { start: self.start.min(other.start), end: self.end.max(other.end), period }
    }

    fn meets(self, other: Self) -> bool {
        let (first, second) = if self.start <= other.start { (self, other) } else { (other, self) };
        let (period, distance) =
            (greatest_common_divisor(self.period, other.period), second.start - first.start);
        match distance.checked_rem(period) {
            Some(distance) => {
                first.end - first.start > distance || second.end - second.start > period - distance
            }
            None => second.start < first.end,
        }
    }
}

#[derive(Clone, Default)]
pub struct Region {
    start: usize,
    /// One for each `Part`.
    ends: [usize; 2],
    /// Covers the bytes that are in use.
    comb: Comb,
    is_written: bool,
}

/// How much of a region counts. Slices of one buffer may each be given all the room up to its end.
#[derive(Clone, Copy)]
enum Part {
    InUse,
    Room,
}

impl Region {
    /// The footprint lies at the start of the room.
    pub fn new(footprint: &Footprint, room: Range<usize>, is_written: bool) -> Self {
        Self {
            start: room.start,
            ends: [footprint.bytes.end, room.end],
            comb: Comb::of(footprint),
            is_written,
        }
    }

    fn bytes(&self, part: Part) -> Range<usize> {
        self.start..self.ends[part as usize]
    }
}

#[derive(Clone, Default)]
struct Entry {
    region: Region,
    /// Those that start before it, and after it.
    children: [u32; 2],
    /// Of the region and all below it.
    furthest_ends: [usize; 2],
    joined: Comb,
}

/// Each region has a number below the count given to `new`.
pub struct Regions {
    entries: Vec<Entry>,
    /// Of the regions that are only read, which may overlap one another freely, and of the others.
    roots: [u32; 2],
}

/// Any well-mixed order keeps the trees shallow.
fn priority(number: u32) -> u32 {
    let mixed = (u64::from(number) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    ((mixed ^ mixed >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93) >> 32) as u32
}

impl Regions {
    pub fn new(count: usize) -> Result<Self, OutOfMemory> {
        Ok(Self { entries: try_filled(Entry::default(), count)?, roots: [NONE; 2] })
    }

    /// For a number that is not in the index.
    pub fn insert(&mut self, number: u32, region: Region) {
        let tree = usize::from(region.is_written);
        self.entries[number as usize] = Entry { region, children: [NONE; 2], ..Entry::default() };
        self.roots[tree] = self.insert_below(self.roots[tree], number);
    }

    /// For a number that is in the index.
    pub fn remove(&mut self, number: u32) {
        let tree = usize::from(self.entries[number as usize].region.is_written);
        self.roots[tree] = self.remove_below(self.roots[tree], number);
    }

    /// The first that `clashes`, of the regions that may meet this one where either is written.
    pub fn find(&self, region: &Region, clashes: &dyn Fn(u32) -> bool) -> Option<u32> {
        let trees = &self.roots[usize::from(!region.is_written)..];
        trees
            .iter()
            .find_map(|&root| self.find_below(root, &region.bytes(Part::InUse), Some(region.comb), clashes))
    }

    /// One whose room meets these bytes.
    pub fn any_in(&self, bytes: &Range<usize>) -> Option<u32> {
        self.roots.iter().find_map(|&root| self.find_below(root, bytes, None, &|_| true))
    }

    /// With a comb only the bytes in use count, and without one all the room.
    fn find_below(
        &self,
        top: u32,
        bytes: &Range<usize>,
        comb: Option<Comb>,
        clashes: &dyn Fn(u32) -> bool,
    ) -> Option<u32> {
        let Entry { region, children, furthest_ends, joined } = self.entries.get(top as usize)?;
        let part = if comb.is_some() { Part::InUse } else { Part::Room };
        if furthest_ends[part as usize] <= bytes.start || comb.is_some_and(|comb| !comb.meets(*joined)) {
            return None;
        }
        let found = self.find_below(children[0], bytes, comb, clashes);
        if found.is_some() || region.start >= bytes.end {
            return found;
        }
        if ranges_meet(&region.bytes(part), bytes) && clashes(top) {
            return Some(top);
        }
        self.find_below(children[1], bytes, comb, clashes)
    }

    /// The side of `top` on which `number` belongs.
    fn side(&self, top: u32, number: u32) -> usize {
        let key = |number: u32| (self.entries[number as usize].region.start, number);
        usize::from(key(number) > key(top))
    }

    fn child(&self, top: u32, side: usize) -> u32 {
        self.entries[top as usize].children[side]
    }

    /// Returns `top`, summed up anew.
    fn attach(&mut self, top: u32, side: usize, child: u32) -> u32 {
        self.entries[top as usize].children[side] = child;
        let Entry { region, children, .. } = &self.entries[top as usize];
        let below = children.iter().filter_map(|&child| self.entries.get(child as usize));
        let sums = below.fold((region.ends, region.comb), |(ends, comb), child| {
            ([0, 1].map(|part| ends[part].max(child.furthest_ends[part])), comb.join(child.joined))
        });
        let entry = &mut self.entries[top as usize];
        (entry.furthest_ends, entry.joined) = sums;
        top
    }

    /// This and the next two return the new top of the subtree.
    fn insert_below(&mut self, top: u32, number: u32) -> u32 {
        if top == NONE {
            return self.attach(number, 0, NONE);
        }
        let side = self.side(top, number);
        let child = self.insert_below(self.child(top, side), number);
        if child == number && priority(child) > priority(top) {
            self.attach(top, side, self.child(child, 1 - side));
            return self.attach(child, 1 - side, top);
        }
        self.attach(top, side, child)
    }

    fn remove_below(&mut self, top: u32, number: u32) -> u32 {
        if top == number {
            return self.merge(self.entries[top as usize].children);
        }
        let side = self.side(top, number);
        let child = self.remove_below(self.child(top, side), number);
        self.attach(top, side, child)
    }

    fn merge(&mut self, mut trees: [u32; 2]) -> u32 {
        if trees.contains(&NONE) {
            return trees[0].min(trees[1]);
        }
        let higher = usize::from(priority(trees[1]) > priority(trees[0]));
        let top = trees[higher];
        trees[higher] = self.child(top, 1 - higher);
        let child = self.merge(trees);
        self.attach(top, 1 - higher, child)
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;
    use crate::datatype::Datatype;
    use crate::shape::{Layout, Shape};

    fn region_of(layout: &Layout, is_written: bool) -> Region {
        let footprint = Footprint::of_layout(0, Datatype::Uint8, layout);
        Region::new(&footprint, footprint.bytes.start..usize::MAX, is_written)
    }

    #[test]
    fn it_finds_every_region_that_shares_a_byte() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut regions = Regions::new(40).unwrap();
        let mut present: Vec<Option<(Vec<i64>, bool)>> = vec![None; 40];
        for _ in 0..20_000 {
            let (number, is_written) = (random.u32(..40), random.bool());
            if present[number as usize].take().is_some() {
                regions.remove(number);
                continue;
            }
            let (dims, strides) =
                ([random.i64(1..4), random.i64(1..4)], [12 * random.i64(0..4), random.i64(0..3)]);
            let layout = Layout::new(&Shape::new(&dims).unwrap(), &strides, random.i64(0..200)).unwrap();
            let byte = |at| layout.offset() + at / dims[1] * strides[0] + at % dims[1] * strides[1];
            let bytes: Vec<i64> = (0..dims[0] * dims[1]).map(byte).collect();
            let region = region_of(&layout, is_written);
            for (other, entry) in (0..).zip(&present) {
                let Some((other_bytes, is_other_written)) = entry else { continue };
                if (is_written || *is_other_written) && bytes.iter().any(|byte| other_bytes.contains(byte)) {
                    assert_eq!(regions.find(&region, &|found| found == other), Some(other));
                }
            }
            regions.insert(number, region);
            present[number as usize] = Some((bytes, is_written));
        }
    }

    #[test]
    fn columns_and_tiles_of_one_matrix_are_each_compared_with_few_others() {
        const COUNT: u32 = 2000;
        let column = |number: i64| Layout::new(&Shape::new(&[3]).unwrap(), &[COUNT.into()], number);
        let tile = |number: i64| {
            Layout::new(&Shape::new(&[2, 4]).unwrap(), &[8, 1], number / 2 * 16 + number % 2 * 4)
        };
        for slice in [column, tile] {
            let (mut regions, num_compared) = (Regions::new(COUNT as usize).unwrap(), Cell::new(0));
            for number in (0..COUNT).map(|turn| turn * 7 % COUNT) {
                let region = region_of(&slice(number.into()).unwrap(), true);
                let count = |_| num_compared.replace(num_compared.get() + 1) == u32::MAX;
                assert_eq!(regions.find(&region, &count), None);
                regions.insert(number, region);
            }
            assert!(num_compared.get() < 30 * COUNT, "{num_compared:?}");
        }
    }
}
