//! From arrays with any leading dims to the matrices of one batch entry.

use crate::array::{Array, ArrayMut};
use crate::kernels::attention::{Entry, Matrices, Operand};
use crate::shape::Strides;

/// Keys or values. With scales, they have two dims for the width.
#[derive(Clone, Copy)]
pub struct Cache<'a> {
    pub elements: Array<'a>,
    pub scales: Option<Array<'a>>,
    pub zero_points: Option<Array<'a>>,
}

/// The operands of one call, with the datatypes and shapes that the operator has accepted.
pub struct Arrays<'a> {
    pub query: Array<'a>,
    pub key: Cache<'a>,
    pub value: Cache<'a>,
    pub mask: Option<Array<'a>>,
    pub lengths: Option<Array<'a>>,
    pub sinks: Option<Array<'a>>,
    pub slots: Option<Array<'a>>,
    pub output: ArrayMut<'a>,
    pub keys: usize,
    pub cache_rows: usize,
}

/// A place among the leading dims.
struct Place {
    coordinates: Strides,
    rank: usize,
}

impl Place {
    /// Of the entry with this number, in row-major order.
    fn new(batch: &[i64], mut entry: usize) -> Self {
        let mut coordinates = Strides::default();
        for (coordinate, &dim) in coordinates.iter_mut().zip(batch).rev().filter(|&(_, &dim)| dim != 1) {
            (*coordinate, entry) = ((entry % dim as usize) as i64, entry / dim as usize);
        }
        Self { coordinates, rank: batch.len() }
    }

    /// What an array holds here, and the strides of its last `own` dims, in bytes. It broadcasts to all of them.
    #[inline(never)]
    fn of(&self, array: Array, own: usize) -> (Matrices, usize) {
        let (size, mut strides, mut offset) = (array.datatype().size(), [0; 4], 0);
        for (from_end, (_, stride)) in
            array.layout().axes().rev().enumerate().filter(|(_, (dim, _))| *dim > 1)
        {
            // An array without elements may have any strides, and is never read.
            let stride = (stride as usize).wrapping_mul(size) * usize::from(!array.shape().is_empty());
            match own.checked_sub(from_end + 1) {
                Some(axis) => strides[axis] = stride,
                None => offset += stride * self.coordinates[self.rank + own - 1 - from_end] as usize,
            }
        }
        let [head, row, column, fourth] = strides;
        (
            Matrices {
                data: array.data().wrapping_add(offset),
                datatype: array.datatype(),
                head,
                row,
                column,
            },
            fourth,
        )
    }

    fn matrices(&self, array: Array) -> Matrices {
        self.of(array, 3).0
    }

    fn operand(&self, cache: &Cache) -> Operand {
        let Some(scales) = cache.scales else { return Operand::plain(self.matrices(cache.elements)) };
        let (runs, column) = self.of(cache.elements, 4);
        Operand {
            elements: Matrices { column, ..runs },
            run_width: (*cache.elements.shape().dims().last().expect("it has four dims") as usize).max(1),
            run_stride: runs.column,
            scales: Some(self.of(scales, 4).0),
            zero_points: cache.zero_points.map(|zero_points| self.of(zero_points, 4).0),
        }
    }

    fn slots(&self, slots: Array) -> Matrices {
        let matrices = self.of(slots, 1).0;
        Matrices { column: matrices.head, ..matrices }
    }

    fn length(&self, lengths: Option<Array>, keys: usize) -> i64 {
        // SAFETY: the lengths broadcast to the batch, which has this entry.
        lengths.map_or(keys as i64, |lengths| unsafe { self.of(lengths, 0).0.integer(0) })
    }
}

impl Arrays<'_> {
    fn place(&self, entry: usize) -> Place {
        let dims = self.output.shape().dims();
        Place::new(&dims[..dims.len() - 3], entry)
    }

    /// A length that has changed since it was checked is held to the keys.
    fn length_at(&self, place: &Place) -> usize {
        if self.cache_rows == 0 { 0 } else { (place.length(self.lengths, self.keys) as usize).min(self.keys) }
    }

    /// Whether a head's keys lie together, and not a token's.
    pub(super) fn are_heads_apart(&self) -> bool {
        let (strides, own) =
            (self.key.elements.layout().strides(), 3 + usize::from(self.key.scales.is_some()));
        strides[strides.len() - own] > strides[strides.len() - own + 1]
    }

    pub(super) fn length(&self, entry: usize) -> usize {
        self.length_at(&self.place(entry))
    }

    #[inline(never)]
    pub(super) fn entry(&self, entry: usize) -> Entry {
        let place = self.place(entry);
        Entry {
            query: place.matrices(self.query),
            key: place.operand(&self.key),
            value: place.operand(&self.value),
            output: place.matrices(*self.output),
            mask: self.mask.map(|mask| place.matrices(mask)),
            sinks: self.sinks.map(|sinks| place.of(sinks, 1).0),
            slots: self.slots.map(|slots| place.slots(slots)),
            length: self.length_at(&place),
            cache_rows: self.cache_rows,
        }
    }
}

/// A length or a slot that is out of range.
pub struct BadIndex {
    pub value: i64,
    /// Its entry of the batch.
    pub coordinates: Strides,
    /// The key whose slot it is.
    pub key: Option<usize>,
}

/// `batch` has no dim of 0, and both arrays broadcast to it.
pub fn find_bad_index(
    batch: &[i64],
    lengths: Option<Array>,
    slots: Option<Array>,
    keys: usize,
    cache_rows: usize,
) -> Option<BadIndex> {
    (0..batch.iter().product::<i64>() as usize).find_map(|entry| {
        let place = Place::new(batch, entry);
        let length = place.length(lengths, keys);
        if length as u64 > keys as u64 {
            return Some(BadIndex { value: length, coordinates: place.coordinates, key: None });
        }
        let slots = place.slots(slots?);
        // SAFETY: the slots broadcast to the batch, and there is one for each key.
        let read = |key| unsafe { slots.integer(key) };
        let key = (0..length as usize).find(|&key| read(key) as u64 >= cache_rows as u64)?;
        Some(BadIndex { value: read(key), coordinates: place.coordinates, key: Some(key) })
    })
}
