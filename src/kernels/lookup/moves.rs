//! Moves or adds elements between a table, which indices point into, and a plain array.
//!
//! Every index is clamped where it is used, so none reaches outside the table, whatever it has become
//! since it was checked.

use std::marker::PhantomData;
use std::mem::MaybeUninit;

use super::bounds::IndexType;
use crate::datatype::Datatype;
use crate::kernels::isa;
use crate::kernels::movement::{Axis, CACHE_LINE, INPUT_AHEAD, OUTPUT_AHEAD, prefetch, prefetch_lines};
use crate::kernels::number::{Bool, Complex};
use crate::kernels::simd::{Compiled, Float, Routine, Simd};
use crate::kernels::unaligned::{Read, Write};

/// Where each operand stands in an axis's strides.
pub const PLAIN: usize = 0;
pub const TABLE: usize = 1;
pub const INDICES: usize = 2;

/// The dim of the table along which the indices choose.
#[derive(Debug, Clone, Copy)]
pub struct IndexedDim {
    /// At least 1.
    pub len: u64,
    /// In bytes.
    pub stride: usize,
    pub index_type: IndexType,
}

impl IndexedDim {
    #[inline(always)]
    pub fn offset(&self, index: i64) -> usize {
        // Without its sign, a negative index is greater than its sum with the length.
        let mut position = (index as u64).min((index as u64).wrapping_add(self.len));
        if position >= self.len {
            position = rarely(self.len - 1);
        }
        (position as usize).wrapping_mul(self.stride)
    }
}

/// Marks a branch as unlikely, which also keeps it from becoming a choice between two values.
#[cold]
#[inline(always)]
fn rarely<T>(value: T) -> T {
    value
}

/// Two loops over the three operands, whose strides may wrap around to go backwards.
#[derive(Debug, Clone, Copy)]
pub struct Plane {
    pub cols: Axis<3>,
    pub rows: Axis<3>,
    pub data: [*mut u8; 3],
}

impl Plane {
    #[inline(always)]
    pub fn at(&self, row: usize, col: usize) -> [*mut u8; 3] {
        advanced(advanced(self.data, self.rows.strides, row), self.cols.strides, col)
    }
}

#[inline(always)]
pub fn advanced(data: [*mut u8; 3], strides: [usize; 3], turns: usize) -> [*mut u8; 3] {
    let moved = |operand: usize| data[operand].wrapping_add(strides[operand].wrapping_mul(turns));
    [moved(0), moved(1), moved(2)]
}

/// Visits a plane's elements in row-major order.
///
/// # Safety
/// The plane's indices are readable, and its plain elements and the table's whole dim at each are valid
/// for what the loop does. What it writes is apart from the other operands.
pub type ElementLoop = unsafe fn(&Plane, &IndexedDim);

/// What happens to one plain element and the table's element that belongs to it.
trait Action {
    const PLAIN_SIZE: usize;
    unsafe fn apply(plain: *mut u8, entry: *mut u8);
}

struct Take<const SIZE: usize>;
struct Put<const SIZE: usize>;
struct Add<T>(PhantomData<T>);
/// Adds the entry's address to a plain int64.
struct AddAddress;

#[inline(always)]
unsafe fn move_bytes<const N: usize>(to: *mut u8, from: *const u8) {
    // SAFETY: the caller passes `N` valid bytes on each side.
    unsafe { to.cast::<MaybeUninit<[u8; N]>>().write(from.cast::<MaybeUninit<[u8; N]>>().read()) }
}

macro_rules! action {
    ([$($generics:tt)*] $Action:ty, $size:expr, |$plain:ident, $entry:ident| $body:expr) => {
        impl<$($generics)*> Action for $Action {
            const PLAIN_SIZE: usize = $size;
            #[inline(always)]
            unsafe fn apply($plain: *mut u8, $entry: *mut u8) {
                // SAFETY: the conditions of `ElementLoop`.
                unsafe { $body }
            }
        }
    };
}
action!([const SIZE: usize] Take<SIZE>, SIZE, |plain, entry| move_bytes::<SIZE>(plain, entry));
action!([const SIZE: usize] Put<SIZE>, SIZE, |plain, entry| move_bytes::<SIZE>(entry, plain));
action!([T: Summand] Add<T>, size_of::<T>(), |plain, entry| {
    entry.cast::<T>().set(entry.cast_const().cast::<T>().get().plus(plain.cast_const().cast::<T>().get()))
});
action!([] AddAddress, 8, |plain, entry| *plain.cast::<i64>() += entry.addr() as i64);

/// The sum that the binary operator gives.
trait Summand: Copy {
    fn plus(self, other: Self) -> Self;
}

macro_rules! summands {
    ($($($T:ty),+ => |$a:ident, $b:ident| $sum:expr;)*) => {$($(
        impl Summand for $T {
            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                let ($a, $b) = (self, other);
                $sum
            }
        }
    )+)*};
}
summands! {
    Bool => |a, b| Bool::new(a.get() | b.get());
    u8, u16, u32, u64 => |a, b| a.wrapping_add(b);
    f32, f64 => |a, b| if (a + b).is_nan() { rarely(Float::nan()) } else { a + b };
    Complex<f32>, Complex<f64> => |a, b| Complex { re: a.re.plus(b.re), im: a.im.plus(b.im) };
}

struct Elements<A, I>(PhantomData<(A, I)>);

impl<A: Action, I> Routine for Elements<A, I> {
    type Data = Plane;
    type Params = IndexedDim;
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(plane: &Plane, &dim: &IndexedDim) {
        let (Axis { len, strides }, size) = (plane.cols, A::PLAIN_SIZE);
        let is_dense = strides == [size, 0, size_of::<I>()] && dim.stride == size;
        let mut start = plane.data;
        for _ in 0..plane.rows.len {
            // SAFETY: the conditions of `ElementLoop`.
            unsafe {
                let done = if is_dense { Self::visit_dense(start, len, dim.len) } else { 0 };
                if done != len {
                    let mut data = advanced(start, strides, done);
                    for _ in done..len {
                        let index = Self::INDEX.read(data[INDICES]);
                        A::apply(data[PLAIN], data[TABLE].wrapping_add(dim.offset(index)));
                        data = advanced(data, strides, 1);
                    }
                }
            }
            start = advanced(start, plane.rows.strides, 1);
        }
    }
}

impl<A: Action, I> Elements<A, I> {
    const INDEX: IndexType = if size_of::<I>() == 4 { IndexType::Int32 } else { IndexType::Int64 };

    /// For operands that are all contiguous. It stops before an index that is negative or out of range, and
    /// returns how many elements it has visited.
    #[inline(always)]
    unsafe fn visit_dense([plain, table, indices]: [*mut u8; 3], len: usize, dim: u64) -> usize {
        const UNROLLED: usize = 4;
        let (mut done, whole) = (0, len - len % UNROLLED);
        while done != whole {
            // The processor cannot follow leaps within the table's rows, but those advance as the plain rows do.
            prefetch(table.wrapping_add(done * A::PLAIN_SIZE + OUTPUT_AHEAD));
            prefetch(plain.wrapping_add(done * A::PLAIN_SIZE + OUTPUT_AHEAD));
            prefetch(indices.wrapping_add(done * size_of::<I>() + INPUT_AHEAD));
            for _ in 0..UNROLLED {
                // SAFETY: the caller's promise, and the index is in range.
                unsafe {
                    let index = Self::INDEX.read(indices.add(done * size_of::<I>())) as u64;
                    if index >= dim {
                        return rarely(done);
                    }
                    A::apply(
                        plain.add(done * A::PLAIN_SIZE),
                        table.wrapping_add(index as usize * A::PLAIN_SIZE),
                    );
                }
                done += 1;
            }
        }
        done
    }
}

type Loops = [ElementLoop; 2];

const fn loops<A: Action>() -> Loops {
    [Elements::<A, i32>::with_portable, Elements::<A, i64>::with_portable]
}

macro_rules! by_size {
    ($Action:ident) => {
        [
            loops::<$Action<1>>(),
            loops::<$Action<2>>(),
            loops::<$Action<4>>(),
            loops::<$Action<8>>(),
            loops::<$Action<16>>(),
        ]
    };
}

/// The loop that copies elements of `size` bytes, a power of two up to 16, out of the table.
#[inline]
pub fn take(size: usize, index_type: IndexType) -> ElementLoop {
    static LOOPS: [Loops; 5] = by_size!(Take);
    LOOPS[size.ilog2() as usize][index_type as usize]
}

/// The loop that copies them into the table.
#[inline]
pub fn put(size: usize, index_type: IndexType) -> ElementLoop {
    static LOOPS: [Loops; 5] = by_size!(Put);
    LOOPS[size.ilog2() as usize][index_type as usize]
}

/// The loop that adds them to the table's, which are not halves.
pub fn add(datatype: Datatype, index_type: IndexType) -> ElementLoop {
    assert!(!datatype.is_half());
    let loops = match (datatype, datatype.size()) {
        (Datatype::Bool, _) => loops::<Add<Bool>>(),
        (Datatype::Fp32, _) => loops::<Add<f32>>(),
        (Datatype::Fp64, _) => loops::<Add<f64>>(),
        (Datatype::Complex64, _) => loops::<Add<Complex<f32>>>(),
        (Datatype::Complex128, _) => loops::<Add<Complex<f64>>>(),
        (_, 1) => loops::<Add<u8>>(),
        (_, 2) => loops::<Add<u16>>(),
        (_, 4) => loops::<Add<u32>>(),
        _ => loops::<Add<u64>>(),
    };
    loops[index_type as usize]
}

/// The loop that adds each index's offset in bytes to a plain, aligned int64. Its table is NULL.
#[inline]
pub fn add_offsets(index_type: IndexType) -> ElementLoop {
    loops::<AddAddress>()[index_type as usize]
}

/// Calls `visit(plain, entry)` for each element of a plane, which stands for a row of `bytes` in the table.
///
/// # Safety
/// The plane's indices are readable.
#[inline(always)]
pub unsafe fn for_each_row(plane: &Plane, dim: &IndexedDim, bytes: usize, visit: impl Fn(*mut u8, *mut u8)) {
    /// The processor cannot guess where a row starts, but follows a long one by itself.
    const ROWS_AHEAD: usize = 8;
    const MAX_LINES_AHEAD: usize = 4;
    let (plane, dim) = (*plane, *dim);
    let bytes_ahead = bytes.min(MAX_LINES_AHEAD * CACHE_LINE);
    let entry = |[_, table, index]: [*mut u8; 3]| {
        // SAFETY: the caller's promise; only the plane's own indices are read.
        table.wrapping_add(dim.offset(unsafe { dim.index_type.read(index) }))
    };
    for row in 0..plane.rows.len {
        let mut data = plane.at(row, 0);
        for left in (0..plane.cols.len).rev() {
            if left >= ROWS_AHEAD {
                let later = entry(advanced(data, plane.cols.strides, ROWS_AHEAD));
                prefetch_lines(later, 0, bytes_ahead);
            }
            visit(data[PLAIN], entry(data));
            data = advanced(data, plane.cols.strides, 1);
        }
    }
}

/// Copies a row of `bytes` for each element of a plane: into the table if it `puts`, else out of it.
///
/// # Safety
/// As for `ElementLoop`, for whole rows. `bytes` is not 0.
#[inline]
pub unsafe fn copy_rows(plane: &Plane, dim: &IndexedDim, bytes: usize, puts: bool) {
    static CODE: Compiled<Plane, (IndexedDim, usize, bool)> = Compiled::new::<CopyRows>();
    // SAFETY: the caller's promise.
    unsafe { CODE.get(isa())(plane, &(*dim, bytes, puts)) }
}

struct CopyRows;

impl Routine for CopyRows {
    type Data = Plane;
    type Params = (IndexedDim, usize, bool);
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(plane: &Plane, &(ref dim, bytes, puts): &Self::Params) {
        // SAFETY: the conditions of `copy_rows`.
        unsafe {
            for_each_row(
                plane,
                dim,
                bytes,
                #[inline(always)]
                |plain, entry| {
                    let (to, from) = if puts { (entry, plain) } else { (plain, entry) };
                    copy_row(to, from, bytes)
                },
            )
        }
    }
}

/// A copy without a call. Its last move overlaps the one before.
#[inline(always)]
unsafe fn copy_row(to: *mut u8, from: *const u8, bytes: usize) {
    #[inline(always)]
    unsafe fn both_ends<const N: usize>(to: *mut u8, from: *const u8, bytes: usize) {
        // SAFETY: `N <= bytes`.
        unsafe {
            move_bytes::<N>(to, from);
            move_bytes::<N>(to.add(bytes - N), from.add(bytes - N));
        }
    }
    // SAFETY: every move lies in the row.
    unsafe {
        match bytes {
            65.. => {
                // After the first, the stores are aligned.
                let (mut start, last) = (64 - to.addr() % 32, bytes - 64);
                both_ends::<32>(to, from, 64);
                while start < last {
                    both_ends::<32>(to.add(start), from.add(start), 64);
                    start += 64;
                }
                both_ends::<32>(to.add(last), from.add(last), 64);
            }
            32.. => both_ends::<32>(to, from, bytes),
            16.. => both_ends::<16>(to, from, bytes),
            8.. => both_ends::<8>(to, from, bytes),
            4.. => both_ends::<4>(to, from, bytes),
            2.. => both_ends::<2>(to, from, bytes),
            _ => move_bytes::<1>(to, from),
        }
    }
}
