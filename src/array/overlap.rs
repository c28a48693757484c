//! Whether two arrays share memory, and what follows from that.
//!
//! The rule: outputs are apart from one another. An input may overlap an output, and the result is then as if it
//! had been read first. That takes a copy, unless the two are the same and the operator works in place.

use std::ops::Range;

use arrayvec::ArrayVec;

use crate::datatype::Datatype;
use crate::shape::{Layout, MAX_DIMS};

/// The indices that `Footprint::shares_a_byte` may try, as the header says.
const MAX_SEARCH_STEPS: usize = 1 << 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Overlap {
    /// No byte is in an element of both.
    Apart,
    /// Element for element they have the same bytes, so one can be computed from the other in place.
    Same,
    /// Any other way of sharing bytes, or layouts so entangled that it cannot be ruled out.
    Partial,
}

impl Overlap {
    /// Whether writing an output would spoil an input that it overlaps in this way.
    #[inline]
    pub fn is_hazard(self, works_in_place: impl FnOnce() -> bool) -> bool {
        self == Self::Partial || self == Self::Same && !works_in_place()
    }
}

/// The bytes that an array's elements take. Two that are compared count them from one origin.
#[derive(Debug, Clone)]
pub struct Footprint<'a> {
    /// From the first element to the end of the last; empty without elements.
    pub bytes: Range<usize>,
    pub element_size: usize,
    pub dims: &'a [i64],
    pub strides: &'a [i64],
}

#[inline(always)]
pub fn ranges_meet(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

/// `Overlap::is_hazard` for the bytes of two dense arrays that are arranged alike, and have elements.
#[inline(always)]
pub fn spoils_run(written: Range<usize>, read: Range<usize>, works_in_place: bool) -> bool {
    read.start < written.end && written.start < read.end && !(works_in_place && read == written)
}

impl<'a> Footprint<'a> {
    /// For a layout whose offset counts from `base`, and for which `storage_size` succeeds.
    #[inline(always)]
    pub fn of_layout(base: usize, datatype: Datatype, layout: &'a Layout) -> Self {
        let Range { start, end } = layout.byte_range(datatype);
        let bytes = base.saturating_add(start)..base.saturating_add(end);
        Self { bytes, element_size: datatype.size(), dims: layout.dims(), strides: layout.strides() }
    }

    /// Without the bytes from `end` on.
    pub fn up_to(self, end: usize) -> Self {
        Self { bytes: self.bytes.start..self.bytes.end.min(end), ..self }
    }

    /// Slices of one buffer that have no index in common along some axis are found to be apart.
    #[inline(always)]
    pub fn overlap(&self, other: &Footprint) -> Overlap {
        if ranges_meet(&self.bytes, &other.bytes) { self.overlap_within_range(other) } else { Overlap::Apart }
    }

    /// Exact, but slower than `overlap`. `None` if the search runs out of steps.
    pub fn shares_a_byte(&self, other: &Footprint) -> Option<bool> {
        if self.overlap(other) == Overlap::Apart {
            return Some(false);
        }
        // Steps up from this one's first byte and down from the other's last must cover the way between.
        let mut axes = ArrayVec::<Axis, { 2 * MAX_DIMS }>::new();
        for (_, len, stride) in self.steps().chain(other.steps()).filter(|&(_, _, stride)| stride > 0) {
            let at = axes.partition_point(|axis| axis.stride > stride);
            match axes.get_mut(at).filter(|axis| axis.stride == stride) {
                Some(axis) => axis.last += len - 1,
                None => axes.insert(at, Axis { stride, last: len - 1 }),
            }
        }
        let way = other.bytes.end - 1 - self.bytes.start;
        let slack = self.element_size + other.element_size - 2;
        reaches(&axes, way, slack, &mut { MAX_SEARCH_STEPS })
    }

    #[inline(never)]
    fn overlap_within_range(&self, other: &Footprint) -> Overlap {
        let starts_alike = self.bytes.start == other.bytes.start && self.element_size == other.element_size;
        if starts_alike && self.steps().eq(other.steps()) {
            Overlap::Same
        } else if self.steps().chain(other.steps()).any(|(_, _, stride)| self.takes_turns(other, stride)) {
            Overlap::Apart
        } else {
            Overlap::Partial
        }
    }

    /// Each dim above 1: its place from the end, which is how shapes line up, its length, and its stride in bytes.
    fn steps(&self) -> impl Iterator<Item = (usize, usize, usize)> {
        let axes = self.dims.iter().zip(self.strides).rev().enumerate();
        axes.filter(|&(_, (&dim, _))| dim > 1)
            .map(|(place, (&dim, &stride))| (place, dim as usize, stride as usize * self.element_size))
    }

    /// Whether the two keep to separate parts of a period that divides every stride from `least` up.
    fn takes_turns(&self, other: &Footprint, least: usize) -> bool {
        let strides = self.steps().chain(other.steps()).map(|(_, _, stride)| stride);
        let period = strides.filter(|&stride| stride >= least).fold(0, greatest_common_divisor);
        let width = |footprint: &Footprint| {
            let inner = footprint.steps().filter(|&(_, _, stride)| stride < least);
            footprint.element_size + inner.map(|(_, len, stride)| (len - 1) * stride).sum::<usize>()
        };
        let (first, second) =
            if self.bytes.start <= other.bytes.start { (self, other) } else { (other, self) };
        (second.bytes.start - first.bytes.start)
            .checked_rem(period)
            .is_some_and(|distance| width(first) <= distance && width(second) <= period - distance)
    }
}

struct Axis {
    stride: usize,
    /// The largest index.
    last: usize,
}

/// Whether some indices along the axes, which are in order of falling stride, come within `slack` below `way`.
fn reaches(axes: &[Axis], way: usize, slack: usize, steps_left: &mut usize) -> Option<bool> {
    let Some((axis, inner)) = axes.split_first() else { return Some(way <= slack) };
    if way % axes.iter().map(|axis| axis.stride).fold(0, greatest_common_divisor) > slack {
        return Some(false);
    }
    let inner_reach = slack + inner.iter().map(|axis| axis.last * axis.stride).sum::<usize>();
    for index in way.saturating_sub(inner_reach).div_ceil(axis.stride)..=axis.last.min(way / axis.stride) {
        *steps_left = steps_left.checked_sub(1)?;
        if reaches(inner, way - index * axis.stride, slack, steps_left)? {
            return Some(true);
        }
    }
    Some(false)
}

pub fn greatest_common_divisor(mut a: usize, mut b: usize) -> usize {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::shape::Shape;

    fn bytes(datatype: Datatype, layout: &Layout) -> BTreeSet<i64> {
        let spread = |offsets: Vec<i64>, (dim, stride): (i64, i64)| {
            offsets
                .into_iter()
                .flat_map(|offset| (0..dim).map(move |index| offset + index * stride))
                .collect()
        };
        let size = datatype.size() as i64;
        let elements = layout.axes().fold(vec![layout.offset()], spread);
        elements.into_iter().flat_map(|element| element * size..(element + 1) * size).collect()
    }

    fn overlap(a: (Datatype, &Layout), b: (Datatype, &Layout)) -> Overlap {
        Footprint::of_layout(0, a.0, a.1).overlap(&Footprint::of_layout(0, b.0, b.1))
    }

    #[test]
    fn apart_and_same_are_never_wrong_and_the_search_is_exact() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut seen = [0; 3];
        for _ in 0..100_000 {
            let [a, b] = [(); 2].map(|()| {
                let dims: Vec<i64> = (0..random.usize(..4)).map(|_| random.i64(0..4)).collect();
                let strides: Vec<i64> = dims.iter().map(|_| random.i64(0..9)).collect();
                let layout = Layout::new(&Shape::new(&dims).unwrap(), &strides, random.i64(0..4)).unwrap();
                ([Datatype::Int8, Datatype::Fp16][random.usize(..2)], layout)
            });
            let found = overlap((a.0, &a.1), (b.0, &b.1));
            match found {
                Overlap::Apart => assert!(bytes(a.0, &a.1).is_disjoint(&bytes(b.0, &b.1)), "{a:?} {b:?}"),
                Overlap::Same => assert!(a.0 == b.0 && a.1.broadcast_strides(4) == b.1.broadcast_strides(4)),
                Overlap::Partial => {}
            }
            let [first, second] =
                [&a, &b].map(|(datatype, layout)| Footprint::of_layout(0, *datatype, layout));
            let is_shared = !bytes(a.0, &a.1).is_disjoint(&bytes(b.0, &b.1));
            assert_eq!(first.shares_a_byte(&second), Some(is_shared), "{a:?} {b:?}");
            assert_eq!(found, overlap((b.0, &b.1), (a.0, &a.1)));
            seen[found as usize] += 1;
        }
        assert!(seen.iter().all(|&count| count > 100), "{seen:?}");
    }

    #[test]
    fn slices_of_one_buffer_are_apart_whenever_they_share_no_element() {
        let mut random = fastrand::Rng::with_seed(2);
        let whole = Layout::contiguous(&Shape::new(&[3, 4, 5]).unwrap());
        for _ in 0..20_000 {
            let [a, b] = [(); 2].map(|()| {
                (0..3).fold(whole, |part, axis| {
                    part.slice(axis, random.i64(0..3), random.i64(1..6), 1).unwrap()
                })
            });
            let is_apart = overlap((Datatype::Fp32, &a), (Datatype::Fp32, &b)) == Overlap::Apart;
            assert_eq!(
                is_apart,
                bytes(Datatype::Fp32, &a).is_disjoint(&bytes(Datatype::Fp32, &b)),
                "{a:?} {b:?}"
            );
        }
        let [even, odd] = [0, 1].map(|start| whole.slice(1, start, 4, 2).unwrap());
        assert_eq!(overlap((Datatype::Fp32, &even), (Datatype::Fp32, &odd)), Overlap::Apart);
    }
}
