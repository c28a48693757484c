//! Loop nests over several operands at once.

use arrayvec::ArrayVec;

pub const MAX_AXES: usize = 16;

/// One loop: how often it turns, and how many bytes each of `N` operands advances in a turn.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Axis<const N: usize> {
    pub len: usize,
    pub strides: [usize; N],
}

/// Nested loops, the innermost first.
pub type Axes<const N: usize> = ArrayVec<Axis<N>, MAX_AXES>;

impl<const N: usize> Axis<N> {
    pub const ONCE: Self = Self { len: 1, strides: [0; N] };

    /// Whether `outer` carries on, in every operand, where this loop ends.
    #[inline]
    pub fn continues_in(&self, outer: &Self) -> bool {
        (0..N).all(|operand| self.strides[operand].wrapping_mul(self.len) == outer.strides[operand])
    }
}

/// Wraps `axes` in one more loop, or lengthens the outermost if that comes to the same.
#[inline]
pub fn push_merged<const N: usize>(axes: &mut Axes<N>, outer: Axis<N>) {
    match axes.last_mut() {
        _ if outer.len == 1 => {}
        Some(last) if last.continues_in(&outer) => last.len = last.len.wrapping_mul(outer.len),
        _ => axes.push(outer),
    }
}

/// Calls `visit` with the operands' byte offsets at each turn of the loops, none of which is empty.
#[inline(always)]
pub fn for_each_offset<const N: usize>(axes: &[Axis<N>], mut visit: impl FnMut([usize; N])) {
    let (inner, outer) = axes.split_first().map_or((Axis::ONCE, axes), |(inner, outer)| (*inner, outer));
    // Filled as the carry reaches each loop, since most nests are shallow.
    let mut turns = ArrayVec::<usize, MAX_AXES>::new();
    let mut start = [0_usize; N];
    'nest: loop {
        let mut offsets = start;
        for _ in 0..inner.len {
            visit(offsets);
            offsets = std::array::from_fn(|operand| offsets[operand].wrapping_add(inner.strides[operand]));
        }
        for (depth, axis) in outer.iter().enumerate() {
            if depth == turns.len() {
                turns.push(0);
            }
            let turn = &mut turns[depth];
            if *turn + 1 < axis.len {
                *turn += 1;
                start = std::array::from_fn(|operand| start[operand].wrapping_add(axis.strides[operand]));
                continue 'nest;
            }
            start = std::array::from_fn(|operand| {
                start[operand].wrapping_sub(axis.strides[operand].wrapping_mul(*turn))
            });
            *turn = 0;
        }
        return;
    }
}
