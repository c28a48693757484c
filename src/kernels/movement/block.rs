//! Copies a block of any rank, as a series of planes.

use std::mem::MaybeUninit;

use super::axes::{Axes, Axis, for_each_offset};
use super::plane::{self, Plane, PlaneCopies};
use super::rows::move_bytes;
use crate::kernels::{Isa, isa};

/// Where the destination and the source stand in an axis's strides.
pub const DST: usize = 0;
pub const SRC: usize = 1;

/// A plane with fewer elements than this costs more to start than to copy.
const MIN_PLANE: usize = 48;
const MIN_ROWS: usize = 8;
const TABLE_LEN: usize = 64;

/// The copying loops of one instruction set.
#[derive(Debug, Clone, Copy)]
pub struct Mover(&'static PlaneCopies);

impl Mover {
    #[inline]
    pub fn new() -> Self {
        // SAFETY: the processor has the instruction set in use.
        unsafe { Self::for_isa(isa()) }
    }

    /// # Safety
    /// The processor has `isa`.
    #[inline]
    pub unsafe fn for_isa(isa: Isa) -> Self {
        match isa {
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 | Isa::Avx512 => Self(&super::avx2::COPIES),
            #[cfg(target_arch = "aarch64")]
            Isa::Neon => Self(&super::neon::COPIES),
            _ => Self(&plane::PORTABLE),
        }
    }

    /// Copies the elements of `size` bytes that `axes` reach, and leaves `axes` in any state. It is
    /// fastest when they are merged and in the destination's order, and, unless the first is
    /// contiguous on both sides, when the block fits the L1 cache. With `stream`, stores may bypass
    /// the cache, and the caller must call `fence`.
    ///
    /// # Safety
    /// `size` is 1, 2, 4, 8 or 16 and no axis is empty. The source is readable from its first element
    /// to its last. The destination's elements are writable and apart from the source's, and apart
    /// from each other unless the source is one element.
    pub unsafe fn copy(
        self,
        mut size: usize,
        axes: &mut Axes<2>,
        dst: *mut u8,
        src: *const u8,
        stream: bool,
    ) {
        let mut axes = &mut axes[..];
        // A short contiguous row moves as one wider element.
        if let [first, _, ..] = axes
            && first.strides == [size; 2]
            && matches!(first.len * size, 2 | 4 | 8 | 16)
        {
            size *= first.len;
            axes = &mut axes[1..];
        }

        // Where the source repeats, later slices are copies of the first. That pays if they are next to
        // each other, or if the first must be gathered.
        let mut repeats = Axis::ONCE;
        let mut slice_bytes = 0;
        if let [inner @ .., last] = axes
            && !inner.is_empty()
            && last.strides[SRC] == 0
            && !stream
            && let Some(bytes) = dense_bytes(size, inner)
            && (bytes == last.strides[DST] || inner[0].strides[SRC] > size)
        {
            (repeats, slice_bytes) = (*last, bytes);
            let rank = inner.len();
            axes = &mut axes[..rank];
        }

        // SAFETY: the caller's promises hold for every part of the block.
        unsafe {
            if axes.len() <= 2 || choose_plane(size, axes) {
                self.copy_in_order(size, axes, dst, src, stream);
            } else {
                copy_by_table(size, axes, dst, src);
            }
            if repeats.strides[DST] == slice_bytes {
                replicate(dst, slice_bytes, repeats.len);
            } else {
                let others =
                    [Axis { len: slice_bytes, strides: [1; 2] }, Axis { len: repeats.len - 1, ..repeats }];
                self.copy_in_order(1, &others, dst.wrapping_add(repeats.strides[DST]), dst, false);
            }
        }
    }

    /// Copies planes of the first two axes as they are, which suits contiguous rows and starts sooner.
    ///
    /// # Safety
    /// As for `copy`.
    #[inline]
    pub unsafe fn copy_in_order(
        self,
        size: usize,
        axes: &[Axis<2>],
        dst: *mut u8,
        src: *const u8,
        stream: bool,
    ) {
        let cols = axes.first().copied().unwrap_or(Axis::ONCE);
        let rows = axes.get(1).copied().unwrap_or(Axis::ONCE);
        let copy_plane = self.0[size.ilog2() as usize];
        for_each_offset(axes.get(2..).unwrap_or(&[]), |[to, from]| {
            // SAFETY: the plane is part of the block, and `copy_plane` was chosen for this processor.
            unsafe { copy_plane(&Plane { cols, rows, dst: dst.add(to), src: src.add(from), stream }) }
        });
    }
}

impl Default for Mover {
    fn default() -> Self {
        Self::new()
    }
}

/// The bytes that `axes` cover in the destination, if they leave no gaps.
fn dense_bytes(size: usize, axes: &[Axis<2>]) -> Option<usize> {
    axes.iter().try_fold(size, |bytes, axis| (axis.strides[DST] == bytes).then(|| bytes * axis.len))
}

/// Moves the best partner of the first axis into second place: the axis along which the source is
/// closest together, so that its cache lines are used whole, or else the longest. Returns false if
/// every plane is tiny.
fn choose_plane(size: usize, axes: &mut [Axis<2>]) -> bool {
    let others = 1..axes.len();
    let closest = (0..axes.len())
        .filter(|&index| axes[index].strides[SRC] != 0)
        .min_by_key(|&index| axes[index].strides[SRC])
        .map_or(1, |index| index.max(1));
    let is_large = |index: &usize| axes[0].len * axes[*index].len >= MIN_PLANE;
    let longest = || others.max_by_key(|&index| axes[index].len).filter(is_large);
    // Rows that are contiguous or constant use their lines whatever the partner, and want many in a plane.
    let has_rows = axes[0].strides[SRC] <= size;
    let suits = |index: &usize| is_large(index) && (!has_rows || axes[*index].len >= MIN_ROWS);
    let Some(partner) = Some(closest).filter(suits).or_else(longest) else {
        return false;
    };
    axes[1..=partner].rotate_right(1);
    true
}

/// Copies a block of many short axes, by listing the offsets of the inner ones once.
unsafe fn copy_by_table(size: usize, axes: &[Axis<2>], dst: *mut u8, src: *const u8) {
    #[inline(always)]
    unsafe fn copy<const SIZE: usize>(table: &[[usize; 2]], outer: &[Axis<2>], dst: *mut u8, src: *const u8) {
        for_each_offset(outer, |start| {
            // SAFETY: the offsets are those of the block's elements.
            unsafe {
                let (dst, src) = (dst.add(start[DST]), src.add(start[SRC]));
                table.iter().for_each(|&[to, from]| move_bytes::<SIZE>(dst.add(to), src.add(from)));
            }
        });
    }

    let mut table = [MaybeUninit::uninit(); TABLE_LEN];
    table[0].write([0; 2]);
    let mut len = 1;
    let mut outer = axes;
    while let [axis, rest @ ..] = outer
        && len * axis.len <= TABLE_LEN
    {
        for index in len..len * axis.len {
            // SAFETY: every entry before `index` has been written.
            let [to, from]: [usize; 2] = unsafe { table[index - len].assume_init() };
            table[index].write([to + axis.strides[DST], from + axis.strides[SRC]]);
        }
        len *= axis.len;
        outer = rest;
    }
    // SAFETY: the first `len` entries have been written; the rest is the caller's promise.
    unsafe {
        let table = table[..len].assume_init_ref();
        match size {
            1 => copy::<1>(table, outer, dst, src),
            2 => copy::<2>(table, outer, dst, src),
            4 => copy::<4>(table, outer, dst, src),
            8 => copy::<8>(table, outer, dst, src),
            _ => copy::<16>(table, outer, dst, src),
        }
    }
}

/// Repeats the first `bytes` of `data` until there are `count` of them, doubling while the pattern
/// is small enough to stay in the L1 cache.
#[inline]
unsafe fn replicate(data: *mut u8, bytes: usize, count: usize) {
    const MAX_PATTERN: usize = 4096;
    let (mut pattern, mut done, total) = (bytes, bytes, bytes * count);
    while done < total {
        let step = pattern.min(total - done);
        // SAFETY: `step <= pattern <= done`, and the caller owns all `total` bytes.
        unsafe { crate::kernels::copy_bytes(data.add(done), data, step) };
        done += step;
        if pattern < MAX_PATTERN {
            pattern = done;
        }
    }
}
