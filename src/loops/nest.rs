//! From dims and strides to as few nested loops as possible, and from an element's number to its place.

use std::ops::Range;

use crate::datatype::Datatype;
use crate::kernels::movement::{Axes, Axis, DST, SRC};

/// A tensor's part in an iteration.
#[derive(Debug, Clone, Copy)]
pub struct Operand<'a> {
    pub datatype: Datatype,
    /// In elements, one for each dim of the iteration; zero where the operand is broadcast.
    pub strides: &'a [i64],
}

/// Fills the empty `axes` with a loop for each dim but those of 1, the last dim first, and with one loop at least.
/// Returns the number of elements. If that is 0, the loops mean nothing.
#[inline(always)]
pub fn push_dims<const N: usize>(axes: &mut Axes<N>, dims: &[i64]) -> usize {
    // Wrapping, because nothing bounds the other dims of an empty operand.
    let mut count: usize = 1;
    for &len in dims.iter().rev() {
        if len != 1 {
            count = count.wrapping_mul(len as usize);
            axes.push(Axis { len: len as usize, strides: [0; N] });
        }
    }
    if axes.is_empty() {
        axes.push(Axis::ONCE);
    }
    count
}

/// Gives the loops of `push_dims` the strides of an operand, whose `own_dims` broadcast to `dims`.
#[inline(always)]
pub fn set_strides<const N: usize>(
    axes: &mut [Axis<N>],
    place: usize,
    dims: &[i64],
    own_dims: &[i64],
    operand: Operand,
) {
    let (size, strides) = (operand.datatype.size(), &operand.strides[..own_dims.len()]);
    let (dims, mut axes) = (&dims[dims.len() - own_dims.len()..], axes.iter_mut());
    for index in (0..own_dims.len()).rev() {
        if own_dims[index] != 1 {
            assert!(own_dims[index] == dims[index]);
            // Wrapping, because nothing bounds the strides of an empty operand.
            axes.next().expect("the dim has a loop").strides[place] =
                (strides[index] as usize).wrapping_mul(size);
        } else if dims[index] != 1 {
            axes.next();
        }
    }
}

/// The merged loops over a destination and a source, in the destination's order, and the number of elements.
#[inline(always)]
pub fn describe(
    axes: &mut Axes<2>,
    dims: &[i64],
    output: Operand,
    (own_dims, input): (&[i64], Operand),
) -> usize {
    let count = push_dims(axes, dims);
    set_strides(axes, DST, dims, dims, output);
    set_strides(axes, SRC, dims, own_dims, input);
    arrange(axes, DST);
    count
}

/// Puts the loops in the memory order of `operand`, with those that do not move it outermost, and merges them.
#[inline(always)]
pub fn arrange<const N: usize>(axes: &mut Axes<N>, operand: usize) {
    let key = |axis: &Axis<N>| axis.strides[operand].wrapping_sub(1);
    sort(axes, |inner, outer| key(inner) > key(outer));
    merge(axes);
}

/// Moves each loop inwards past those that it `overtakes`.
#[inline(always)]
pub fn sort<T>(axes: &mut [T], overtakes: impl Fn(&T, &T) -> bool) {
    for next in 1..axes.len() {
        let mut place = next;
        while place > 0 && overtakes(&axes[place - 1], &axes[place]) {
            axes.swap(place - 1, place);
            place -= 1;
        }
    }
}

/// Joins neighbouring loops that act as one.
#[inline(always)]
pub fn merge<const N: usize>(axes: &mut Axes<N>) {
    let mut last = 0;
    for next in 1..axes.len() {
        if axes[last].continues_in(&axes[next]) {
            axes[last].len = axes[last].len.wrapping_mul(axes[next].len);
        } else {
            last += 1;
            if last != next {
                axes[last] = axes[next];
            }
        }
    }
    axes.truncate(last + 1);
}

/// The turns of all the loops together.
#[inline(always)]
pub fn volume<const N: usize>(axes: &[Axis<N>]) -> usize {
    axes.iter().fold(1, |count, axis| count.wrapping_mul(axis.len))
}

/// The operands' offsets at a turn of the loops, counted with the first loop innermost.
#[inline(always)]
pub fn offsets_at<const N: usize>(axes: &[Axis<N>], mut turn: usize) -> [usize; N] {
    let mut offsets = [0_usize; N];
    for axis in axes {
        if turn == 0 {
            break;
        }
        let index;
        (index, turn) = if turn < axis.len { (turn, 0) } else { (turn % axis.len, turn / axis.len) };
        offsets = std::array::from_fn(|operand| {
            offsets[operand].wrapping_add(index.wrapping_mul(axis.strides[operand]))
        });
    }
    offsets
}

/// Each operand's address, so many bytes further on.
#[inline(always)]
pub fn advanced<const N: usize>(data: [*mut u8; N], offsets: [usize; N]) -> [*mut u8; N] {
    std::array::from_fn(|operand| data[operand].wrapping_add(offsets[operand]))
}

/// Visits a range of the loops' turns as a few boxes, each the largest that starts where the last one ended.
/// `visit` gets a box's offsets and its loops.
#[inline(always)]
pub fn for_each_box<const N: usize>(
    axes: &[Axis<N>],
    mut turns: Range<usize>,
    mut visit: impl FnMut([usize; N], &mut Axes<N>),
) {
    while !turns.is_empty() {
        let (mut part, mut volume, mut index) = (Axes::new(), 1, turns.start);
        for axis in axes {
            let len = (axis.len - index % axis.len).min(turns.len() / volume);
            if len > 1 || part.is_empty() {
                part.push(Axis { len, ..*axis });
            }
            (volume, index) = (volume * len, index / axis.len);
            if len < axis.len {
                break;
            }
        }
        visit(offsets_at(axes, turns.start), &mut part);
        turns.start += volume;
    }
}

/// The operands whose bits are set in `mask`.
#[inline(always)]
pub fn members(mut mask: u32) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let member = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        member
    })
}

/// The operands in `mask` that pass `test`.
#[inline(always)]
pub fn those(mask: u32, test: impl Fn(usize) -> bool) -> u32 {
    members(mask).fold(0, |passed, operand| passed | u32::from(test(operand)) << operand)
}
