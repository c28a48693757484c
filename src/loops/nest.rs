//! From dims and strides to as few nested loops as possible.

use crate::datatype::Datatype;
use crate::kernels::movement::{Axes, Axis, MAX_AXES, push_merged};

/// A tensor's part in an iteration.
#[derive(Debug, Clone, Copy)]
pub struct Operand<'a> {
    pub datatype: Datatype,
    /// In elements, one for each dim of the iteration; zero where the operand is broadcast.
    pub strides: &'a [i64],
}

/// The strides of an operand that stays in place.
pub const UNUSED_STRIDES: [i64; MAX_AXES] = [0; MAX_AXES];

/// Adds loops for the dims above 1, the last dim first, and returns the number of elements.
#[inline(always)]
pub fn push_dims<const N: usize>(
    axes: &mut Axes<N>,
    dims: &[i64],
    strides: [&[i64]; N],
    sizes: [usize; N],
) -> usize {
    let mut count: usize = 1;
    for (dim, &len) in dims.iter().enumerate().rev() {
        if len != 1 {
            // Wrapping, because nothing bounds the other dims and the strides of an empty operand.
            let strides =
                std::array::from_fn(|operand| (strides[operand][dim] as usize).wrapping_mul(sizes[operand]));
            let axis = Axis { len: len as usize, strides };
            count = count.wrapping_mul(axis.len);
            push_merged(axes, axis);
        }
    }
    if count == 0 {
        axes.clear();
    }
    count
}

/// Puts the loops in the memory order of `operand`, with those that do not move it outermost.
#[inline(always)]
pub fn sort<const N: usize>(axes: &mut [Axis<N>], operand: usize) {
    let key = |axis: &Axis<N>| axis.strides[operand].wrapping_sub(1);
    for next in 1..axes.len() {
        let mut place = next;
        while place > 0 && key(&axes[place - 1]) > key(&axes[place]) {
            axes.swap(place - 1, place);
            place -= 1;
        }
    }
}

/// Joins neighbouring loops that act as one, and leaves at least one loop.
#[inline(always)]
pub fn merge<const N: usize>(axes: &mut Axes<N>, sizes: [usize; N]) {
    if axes.is_empty() {
        return axes.push(Axis { len: 1, strides: sizes });
    }
    let mut last = 0;
    for next in 1..axes.len() {
        if axes[last].continues_in(&axes[next]) {
            axes[last].len *= axes[next].len;
        } else {
            last += 1;
            axes[last] = axes[next];
        }
    }
    axes.truncate(last + 1);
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

/// The mask of the first `count` operands that pass `test`.
#[inline(always)]
pub fn mask_where(count: usize, test: impl Fn(usize) -> bool) -> u32 {
    (0..count).fold(0, |mask, operand| mask | u32::from(test(operand)) << operand)
}
