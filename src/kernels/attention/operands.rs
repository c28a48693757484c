//! One batch entry of a call, as addresses and strides in bytes.

use std::ops::Range;

use crate::datatype::Datatype;
use crate::kernels::number::{Bf16, F16};
use crate::kernels::simd::{Simd, Vector};
use crate::kernels::unaligned::Read;

/// What all entries of a call share. No count is 0, but for the width.
#[derive(Debug, Clone, Copy)]
pub struct Problem {
    /// Of the batch.
    pub entries: usize,
    pub key_heads: usize,
    /// The heads that read one key head.
    pub group: usize,
    pub queries: usize,
    pub width: usize,
    pub value_width: usize,
    pub scale: f32,
    /// 0 for none, as is the window.
    pub cap: f32,
    pub window: i64,
    pub is_causal: bool,
}

/// A matrix for each head.
#[derive(Debug, Clone, Copy)]
pub struct Matrices {
    pub data: *const u8,
    pub datatype: Datatype,
    pub head: usize,
    pub row: usize,
    pub column: usize,
}

/// Rows that are read as fp32.
#[derive(Debug, Clone, Copy)]
pub struct Operand {
    pub elements: Matrices,
    /// The columns that share a scale, and the distance to the next such run. Without scales, a row is one run.
    pub run_width: usize,
    pub run_stride: usize,
    /// These have a column for each run.
    pub scales: Option<Matrices>,
    pub zero_points: Option<Matrices>,
}

/// Every element that the problem's counts, the length and `cache_rows` reach is readable, and the output's are
/// writable. The output is apart from the rest, or is the query.
#[derive(Debug, Clone, Copy)]
pub struct Entry {
    pub query: Matrices,
    pub key: Operand,
    pub value: Operand,
    pub output: Matrices,
    pub mask: Option<Matrices>,
    /// One element for each head.
    pub sinks: Option<Matrices>,
    /// One row.
    pub slots: Option<Matrices>,
    pub length: usize,
    /// The rows that both key and value have; at least 1, unless the length is 0.
    pub cache_rows: usize,
}

/// The most heads, and the most queries.
pub const MAX_COUNT: usize = u32::MAX as usize;

/// One query of one head. It is small, since a tile lists its rows on the stack.
#[derive(Debug, Clone, Copy)]
pub(super) struct Row([u32; 2]);

impl Row {
    pub fn new(head: usize, query: usize) -> Self {
        Self([head as u32, query as u32])
    }

    #[inline(always)]
    pub fn head(self) -> usize {
        self.0[0] as usize
    }

    #[inline(always)]
    pub fn query(self) -> usize {
        self.0[1] as usize
    }
}

impl Problem {
    /// The keys that the length, causality and the window leave to a query.
    #[inline(always)]
    pub fn reach(&self, length: usize, query: usize) -> Range<usize> {
        let position = length as i64 - (self.queries - query) as i64;
        let window = if self.window == 0 { i64::MAX } else { self.window };
        let start = position.saturating_sub(window - 1).max(0);
        let end = position.saturating_add(if self.is_causal { 1 } else { window });
        let end = if self.window == 0 && !self.is_causal { length as i64 } else { end };
        start as usize..end.clamp(0, length as i64) as usize
    }
}

impl Matrices {
    #[inline(always)]
    pub(super) fn at(&self, head: usize, row: usize, column: usize) -> *const u8 {
        self.data.wrapping_add(head * self.head + row * self.row + column * self.column)
    }

    #[inline(always)]
    pub(super) fn offset(&self, row: Row) -> usize {
        row.head() * self.head + row.query() * self.row
    }

    /// An element of any real datatype, in every lane.
    ///
    /// # Safety
    /// `element` is one of these matrices'.
    #[inline(always)]
    pub(super) unsafe fn splat<S: Simd>(&self, element: *const u8) -> S::F32 {
        // SAFETY: the caller's promise; each arm reads its own type.
        unsafe {
            match self.datatype {
                Datatype::Fp32 => S::F32::splat(element.cast::<f32>().get()),
                Datatype::Fp16 => S::F32::load([element.cast::<F16>().get(); super::MAX_LANES].as_ptr()),
                Datatype::Int8 => S::F32::splat(element.cast::<i8>().get().into()),
                _ => S::F32::splat(self.read(element)),
            }
        }
    }

    /// # Safety
    /// As for `splat`.
    #[inline(always)]
    pub(super) unsafe fn read(&self, element: *const u8) -> f32 {
        macro_rules! read {
            ($($Datatype:ident $T:ident),*) => {
                match self.datatype {
                    $(Datatype::$Datatype => element.cast::<$T>().get() as f32,)*
                    Datatype::Fp16 => element.cast::<F16>().get().to_f32(),
                    Datatype::Bf16 => element.cast::<Bf16>().get().to_f32(),
                    _ => element.get().into(),
                }
            };
        }
        // SAFETY: the caller's promise; each arm reads its own type.
        unsafe {
            read!(Fp32 f32, Fp64 f64, Int8 i8, Int16 i16, Int32 i32, Int64 i64, Uint16 u16, Uint32 u32, Uint64 u64)
        }
    }

    /// A length or a slot.
    ///
    /// # Safety
    /// The first row has this column, of int32 or int64.
    #[inline(always)]
    pub unsafe fn integer(&self, column: usize) -> i64 {
        let element = self.at(0, 0, column);
        // SAFETY: the caller's promise.
        unsafe {
            if self.datatype == Datatype::Int32 {
                element.cast::<i32>().get().into()
            } else {
                element.cast::<i64>().get()
            }
        }
    }
}

impl Operand {
    pub fn plain(elements: Matrices) -> Self {
        Self { elements, run_width: usize::MAX, run_stride: 0, scales: None, zero_points: None }
    }

    /// For rows that are named by their offsets in bytes.
    pub(super) fn by_offset(elements: Matrices) -> Self {
        Self::plain(Matrices { row: 1, ..elements })
    }

    /// Whether each run lies in consecutive elements.
    #[inline(always)]
    pub(super) fn is_packed(&self) -> bool {
        self.elements.column == self.elements.datatype.size()
    }
}

impl Entry {
    /// The row of the caches that holds a key. A slot that has changed since it was checked gives some other row.
    ///
    /// # Safety
    /// The key is below the length.
    #[inline(always)]
    pub(super) unsafe fn cache_row(&self, key: usize) -> usize {
        // SAFETY: the caller's promise.
        self.slots
            .as_ref()
            .map_or(key, |slots| (unsafe { slots.integer(key) } as usize).min(self.cache_rows - 1))
    }
}
