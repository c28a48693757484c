//! Reading any operand as fp32, and turning rows into lanes.

use std::ops::Range;

use super::{MAX_LANES, Matrices, Operand, Vectorized};
use crate::datatype::Datatype;
use crate::kernels::number::{Bf16, F16};
use crate::kernels::simd::{Simd, Stored, Vector};
use crate::kernels::steps::keep_rolled;
use crate::kernels::unaligned::Read;

/// A number as a cache or a mask holds it. A bool is read as an `i8`.
pub trait Element: Copy {
    const ZERO: Self;
    const IS_LEVEL: bool = size_of::<Self>() == 1;
    const IS_F16: bool = false;

    /// # Safety
    /// One is readable for each lane.
    unsafe fn load<S: Simd>(from: *const u8) -> S::F32;

    /// Element `index` of each lane's bits, from the lowest. A level comes with `LEVEL_BIAS` added.
    fn extract<S: Simd>(words: S::F32, index: usize) -> S::F32;

    /// `count` of them, `stride` bytes apart. The other lanes are 0.
    ///
    /// # Safety
    /// They are readable, and no more than the lanes.
    #[inline(always)]
    unsafe fn gather<S: Simd>(from: *const u8, stride: usize, count: usize) -> S::F32 {
        let mut packed = [Self::ZERO; MAX_LANES];
        // SAFETY: the caller's promise, and `packed` holds a vector.
        unsafe {
            if count == S::F32::LANES && stride == size_of::<Self>() {
                return Self::load::<S>(from);
            }
            if stride == size_of::<Self>() && !Self::IS_LEVEL {
                return Self::load_part::<S>(from, count);
            }
            for lane in 0..count {
                keep_rolled();
                *packed.as_mut_ptr().add(lane) = from.add(lane * stride).cast::<Self>().get();
            }
            Self::load::<S>(packed.as_ptr().cast())
        }
    }

    /// # Safety
    /// As for `Vector::load_part`. Not for levels.
    unsafe fn load_part<S: Simd>(from: *const u8, count: usize) -> S::F32;
}

/// 2^23, whose last bit is worth 1, and the 128 that makes a level unsigned.
pub const LEVEL_BIAS: f32 = 8_388_736.0;

macro_rules! floats {
    ($($T:ident $zero:expr, |$words:ident, $index:ident| $extract:expr;)*) => {$(
        impl Element for $T {
            const ZERO: Self = $zero;
            const IS_F16: bool = size_of::<$T>() == 2 && !<$T as Stored>::IS_BF16;

            #[inline(always)]
            unsafe fn load<S: Simd>(from: *const u8) -> S::F32 {
                // SAFETY: the caller's promise.
                unsafe { S::F32::load(from.cast::<$T>()) }
            }

            #[inline(always)]
            unsafe fn load_part<S: Simd>(from: *const u8, count: usize) -> S::F32 {
                // SAFETY: the caller's promise.
                unsafe { S::F32::load_part(from.cast::<$T>(), count) }
            }

            #[inline(always)]
            fn extract<S: Simd>($words: S::F32, $index: usize) -> S::F32 {
                $extract
            }
        }
    )*};
}
floats! {
    f32 0.0, |words, _index| words;
    F16 F16(0), |words, index| S::split_f16(words)[index];
    Bf16 Bf16(0), |words, index| if index == 0 { words.shift_left(16) } else { words & S::F32::with_bits(0xffff_0000) };
}

impl Element for i8 {
    const ZERO: Self = 0;

    #[inline(always)]
    unsafe fn load<S: Simd>(from: *const u8) -> S::F32 {
        // SAFETY: the caller's promise.
        unsafe { S::load_bytes(from.cast()) }
    }

    unsafe fn load_part<S: Simd>(_: *const u8, _: usize) -> S::F32 {
        unreachable!()
    }

    #[inline(always)]
    fn extract<S: Simd>(words: S::F32, index: usize) -> S::F32 {
        (words.shift_right(8 * index as u32) & S::F32::with_bits(0xff)) ^ S::F32::splat(LEVEL_BIAS)
    }
}

/// Evaluates `body` with `T` as the [`Element`] of a datatype.
macro_rules! with_element {
    ($datatype:expr, $T:ident => $body:expr) => {
        with_element!($datatype, $T => $body; Datatype::Fp32, f32; Datatype::Fp16, crate::kernels::number::F16;
            Datatype::Bf16, crate::kernels::number::Bf16; _, i8)
    };
    ($datatype:expr, $T:ident => $body:expr; $($pattern:pat, $Element:ty);*) => {
        match $datatype {
            $($pattern => {
                type $T = $Element;
                $body
            })*
        }
    };
}
pub(super) use with_element;

/// Copies some columns of some rows as fp32, and pads each copy with zeros to whole vectors.
pub struct Widen<'a> {
    pub operand: &'a Operand,
    pub head: usize,
    pub rows: &'a [usize],
    pub columns: Range<usize>,
    /// Room for the padded rows, `pitch` floats apart.
    pub to: *mut f32,
    pub pitch: usize,
}

impl Widen<'_> {
    /// `N` vectors of each row, from `column` in a run. With `last`, it is one vector of so many columns at any stride.
    #[inline(always)]
    unsafe fn vectors<S: Simd, T: Element, const N: usize>(
        &self,
        run: usize,
        column: usize,
        last: Option<usize>,
        mut to: *mut f32,
    ) {
        let (lanes, pitch, elements) = (S::F32::LANES, self.pitch, self.operand.elements);
        let start = elements.at(self.head, 0, column).wrapping_add(run * self.operand.run_stride);
        let of_run = |matrices: Matrices| Matrices { data: matrices.at(self.head, 0, run), ..matrices };
        let factors = [self.operand.scales.map(of_run), self.operand.zero_points.map(of_run)];
        let (mut scale, mut zero_point) = (S::F32::constant(1.0), S::F32::constant(0.0));
        // SAFETY: the rows have these columns and this run, and `to` has room for them.
        unsafe {
            for &row in self.rows {
                if last.is_some() || lanes == 1 {
                    keep_rolled();
                }
                if let (true, Some(scales)) = (T::IS_LEVEL, &factors[0]) {
                    scale = scales.splat::<S>(scales.at(0, row, 0));
                }
                if let (true, Some(zero_points)) = (T::IS_LEVEL, &factors[1]) {
                    zero_point = zero_points.splat::<S>(zero_points.at(0, row, 0));
                }
                let from = start.add(row * elements.row);
                for v in 0..N {
                    let x = match last {
                        None => T::load::<S>(from.add(v * lanes * size_of::<T>())),
                        Some(count) => T::gather::<S>(from, elements.column, count),
                    };
                    match last {
                        Some(count) if T::IS_LEVEL => ((x - zero_point) * scale).store_part(to, count),
                        _ => {
                            (if T::IS_LEVEL { (x - zero_point) * scale } else { x }).store(to.add(v * lanes))
                        }
                    }
                }
                to = to.wrapping_add(pitch);
            }
        }
    }

    /// `count` columns of one run, from `first` in it.
    #[inline(always)]
    unsafe fn part_of_run<S: Simd, T: Element>(&self, run: usize, first: usize, count: usize, to: *mut f32) {
        let (lanes, mut done) = (S::F32::LANES, 0);
        let whole = if self.operand.is_packed() { count / lanes * lanes } else { 0 };
        // SAFETY: the caller's columns.
        unsafe {
            while done + 4 * lanes <= whole {
                self.vectors::<S, T, 4>(run, first + done, None, to.add(done));
                done += 4 * lanes;
            }
            if done + 2 * lanes <= whole {
                self.vectors::<S, T, 2>(run, first + done, None, to.add(done));
                done += 2 * lanes;
            }
            if done < whole {
                self.vectors::<S, T, 1>(run, first + done, None, to.add(done));
                done += lanes;
            }
            while done < count {
                self.vectors::<S, T, 1>(run, first + done, Some(lanes.min(count - done)), to.add(done));
                done += lanes;
            }
        }
    }

    #[inline(always)]
    unsafe fn levels<S: Simd>(&self) {
        let (Range { start, end }, run_width) = (self.columns.clone(), self.operand.run_width);
        let (mut column, mut run, mut first) = (start, 0, start);
        if start >= run_width {
            (run, first) = (start / run_width, start % run_width);
        }
        let spare = (end - start) % S::F32::LANES;
        // SAFETY: the fields' conditions.
        unsafe {
            for row in 0..if spare == 0 { 0 } else { self.rows.len() } {
                S::F32::constant(0.0).store(self.to.add(row * self.pitch + end - start - spare));
            }
            while column < end {
                let count = (end - column).min(run_width - first);
                self.part_of_run::<S, i8>(run, first, count, self.to.add(column - start));
                (column, run, first) = (column + count, run + 1, 0);
            }
        }
    }
}

impl Vectorized for Widen<'_> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(&self) {
        // SAFETY: the fields' conditions.
        unsafe {
            with_element!(self.operand.elements.datatype, T => if const { T::IS_LEVEL } {
                self.levels::<S>()
            } else {
                self.part_of_run::<S, T>(0, self.columns.start, self.columns.len(), self.to)
            })
        }
    }
}

/// Copies one column of some rows as consecutive floats.
pub struct WidenColumn<'a> {
    pub matrices: &'a Matrices,
    /// The column's element in row 0.
    pub start: *const u8,
    /// A whole number of vectors.
    pub rows: &'a [usize],
    pub to: *mut f32,
}

impl Vectorized for WidenColumn<'_> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(&self) {
        let (datatype, stride) = (self.matrices.datatype, self.matrices.row);
        // SAFETY: the fields' conditions. Packed elements take no more room than their floats, which are written
        // from the last, so none is overwritten before it is read.
        unsafe {
            if !matches!(datatype, Datatype::Fp32 | Datatype::Fp16 | Datatype::Bf16 | Datatype::Int8) {
                for (key, &row) in self.rows.iter().enumerate() {
                    *self.to.add(key) = self.matrices.read(self.start.add(row * stride));
                }
                return;
            }
            with_element!(datatype, T => {
                // Volatile, since the compiler would gather into vectors, which is slower.
                let packed = self.to.cast::<T>();
                for (key, &row) in self.rows.iter().enumerate() {
                    packed.add(key).write_volatile(self.start.add(row * stride).cast::<T>().get());
                }
                for vector in (0..self.rows.len() / S::F32::LANES).rev() {
                    let key = vector * S::F32::LANES;
                    T::load::<S>(packed.add(key).cast()).store(self.to.add(key));
                }
            })
        }
    }
}

/// `to[column][row] = from[row][column] * factor`, or with that added. Both counts are rounded up, the rows to
/// whole vectors and the columns to 8, and both sides have room for that.
pub struct Transpose {
    pub from: *const f32,
    pub from_pitch: usize,
    pub to: *mut f32,
    pub to_pitch: usize,
    pub rows: usize,
    pub columns: usize,
    pub factor: f32,
    pub adds: bool,
}

impl Vectorized for Transpose {
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(&self) {
        let (factor, &Self { to_pitch, adds, .. }) = (S::F32::splat(self.factor), self);
        // SAFETY: the type's conditions.
        unsafe {
            for first in (0..self.rows).step_by(S::F32::LANES) {
                let mut rows = [self.from.cast::<u8>(); MAX_LANES];
                for (lane, row) in rows[..S::F32::LANES].iter_mut().enumerate() {
                    *row = self.from.add((first + lane) * self.from_pitch).cast();
                }
                let mut to = self.to.add(first);
                for column in (0..self.columns).step_by(S::COLUMNS) {
                    let vectors = S::load_columns(rows.as_ptr(), 4 * column);
                    for &vector in &vectors[..S::COLUMNS] {
                        (if adds { vector.mul_add(factor, S::F32::load(to)) } else { vector * factor })
                            .store(to);
                        to = to.wrapping_add(to_pitch);
                    }
                }
            }
        }
    }
}
