//! Random dims and layouts, in memory that faults or shows when an access strays.

use std::sync::LazyLock;

use fastrand::Rng;
use tensorcore::datatype::{Datatype, Element};
use tensorcore::kernels::{Run, cast};
use tensorcore::loops::Operand;
use tensorcore::threadpool::Pool;

pub const ONE_OF_EACH_SIZE: [Datatype; 5] =
    [Datatype::Uint8, Datatype::Int16, Datatype::Int32, Datatype::Int64, Datatype::Complex128];

/// Runs `case` with a generator for each seed. `LOOP_SEEDS` multiplies their number.
pub fn for_each_seed(count: u64, case: impl Fn(&mut Rng)) {
    struct NameOnPanic(u64);
    impl Drop for NameOnPanic {
        fn drop(&mut self) {
            if std::thread::panicking() {
                eprintln!("seed {}", self.0);
            }
        }
    }
    let factor = std::env::var("LOOP_SEEDS").map_or(1, |factor| factor.parse().unwrap());
    for seed in 0..count * factor {
        let _name = NameOnPanic(seed);
        case(&mut Rng::with_seed(seed));
    }
}

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

pub fn three_threads() -> Pool {
    static POOL: LazyLock<Pool> = LazyLock::new(|| Pool::create(3).unwrap());
    *POOL
}

pub fn any_pool(rng: &mut Rng) -> Pool {
    if rng.bool() { Pool::NONE } else { three_threads() }
}

/// Dims of every kind that has a path of its own: tiny, near a vector's length, and long.
pub fn any_dims(rng: &mut Rng) -> Vec<i64> {
    if rng.u8(..16) == 0 {
        return (0..rng.usize(6..=16)).map(|_| pick(rng, &[1, 2, 2, 2, 3])).collect();
    }
    let mut room = pick(rng, &[40, 600, 600, 5000, 5000, 5000, 20_000, 20_000, 100_000]);
    let mut dims: Vec<i64> = (0..pick(rng, &[0, 1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5]))
        .map(|_| {
            let len = match rng.u8(..100) {
                0 => 0,
                1..35 => rng.i64(1..=4),
                35..55 => rng.i64(5..=17),
                55..70 => (1 << rng.u32(4..=7)) + rng.i64(-1..=1),
                70..85 => rng.i64(18..300),
                _ => rng.i64(room / 2..=room),
            };
            let len = len.min(room);
            room /= len.max(1);
            len
        })
        .collect();
    rng.shuffle(&mut dims);
    dims
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Overlap {
    None,
    Any,
}

pub fn any_strides(rng: &mut Rng, dims: &[i64], overlap: Overlap) -> Vec<i64> {
    if overlap == Overlap::Any && rng.bool() {
        return dims.iter().map(|_| rng.i64(0..7)).collect();
    }
    let mut order: Vec<usize> = (0..dims.len()).rev().collect();
    if rng.bool() {
        rng.shuffle(&mut order);
    }
    let (has_gaps, broadcasts) = (rng.u8(..3) == 0, overlap != Overlap::None && rng.u8(..3) == 0);
    let mut strides = vec![0; dims.len()];
    let mut next = if rng.u8(..4) == 0 { rng.i64(2..=5) } else { 1 };
    for dim in order {
        if dims[dim] == 1 {
            strides[dim] = pick(rng, &[0, 1, i64::MAX]);
        } else if !(broadcasts && rng.bool()) {
            strides[dim] = next;
            next = next * dims[dim].max(1) + if has_gaps { rng.i64(0..3) } else { 0 };
        }
    }
    strides
}

/// Bytes between two inaccessible pages.
pub struct Guarded {
    mapping: *mut u8,
    mapped: usize,
    pub data: *mut u8,
    len: usize,
}

impl Guarded {
    /// Zeroed bytes that touch the page before them or the page after them.
    pub fn new(len: usize, at_end: bool) -> Self {
        const GUARD: usize = 64 << 10;
        let usable = len.max(1).next_multiple_of(GUARD);
        let mapped = usable + 2 * GUARD;
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        // SAFETY: a fresh mapping, of which the middle is opened.
        unsafe {
            let mapping = libc::mmap(std::ptr::null_mut(), mapped, libc::PROT_NONE, flags, -1, 0);
            assert_ne!(mapping, libc::MAP_FAILED);
            let start = mapping.byte_add(GUARD);
            assert_eq!(libc::mprotect(start, usable, libc::PROT_READ | libc::PROT_WRITE), 0);
            let data = start.cast::<u8>().add(if at_end { usable - len } else { 0 });
            Self { mapping: mapping.cast(), mapped, data, len }
        }
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the opened part of the mapping.
        unsafe { std::slice::from_raw_parts_mut(self.data, self.len) }
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        // SAFETY: the mapping from `new`.
        unsafe { libc::munmap(self.mapping.cast(), self.mapped) };
    }
}

/// An operand full of random bytes, gaps included, beside a model of what it should hold.
pub struct Array {
    pub datatype: Datatype,
    pub strides: Vec<i64>,
    memory: Guarded,
    /// The bytes before the first element, which misalign it.
    lead: usize,
    /// Each element's place in `model`, in row-major order.
    offsets: Vec<usize>,
    model: Vec<u8>,
}

impl Array {
    pub fn any(rng: &mut Rng, datatype: Datatype, dims: &[i64], overlap: Overlap) -> Self {
        let strides = any_strides(rng, dims, overlap);
        Self::new(rng, datatype, dims, strides)
    }

    pub fn new(rng: &mut Rng, datatype: Datatype, dims: &[i64], strides: Vec<i64>) -> Self {
        let size = datatype.size();
        let at_end = rng.u8(..3) != 0;
        let lead = if at_end || rng.bool() { rng.usize(..64) } else { 0 };
        let mut offsets = vec![lead];
        for (&len, &stride) in dims.iter().zip(&strides) {
            let along = |&start: &usize| (0..len).map(move |index| start + (index * stride) as usize * size);
            offsets = offsets.iter().flat_map(along).collect();
        }
        let mut model = vec![0; offsets.last().map_or(0, |last| last + size) + if at_end { 0 } else { 64 }];
        rng.fill(&mut model);
        let mut memory = Guarded::new(model.len(), at_end);
        memory.bytes().copy_from_slice(&model);
        Self { datatype, strides, memory, lead, offsets, model }
    }

    pub fn operand(&self) -> Operand<'_> {
        Operand { datatype: self.datatype, strides: &self.strides }
    }

    pub fn data(&self) -> *mut u8 {
        self.memory.data.wrapping_add(self.lead)
    }

    pub fn len(&self) -> usize {
        self.offsets.len()
    }

    /// The model's elements in row-major order, cast to `datatype`.
    pub fn expected(&self, datatype: Datatype) -> Vec<u8> {
        let size = self.datatype.size();
        let mut dense = Vec::with_capacity(self.len() * size);
        self.offsets.iter().for_each(|&offset| dense.extend_from_slice(&self.model[offset..offset + size]));
        convert(dense, self.datatype, datatype)
    }

    /// Stores row-major elements of `datatype` in the model, from element `first` on.
    pub fn expect(&mut self, first: usize, elements: Vec<u8>, datatype: Datatype) {
        let size = self.datatype.size();
        for (element, &offset) in
            convert(elements, datatype, self.datatype).chunks(size).zip(&self.offsets[first..])
        {
            self.model[offset..offset + size].copy_from_slice(element);
        }
    }

    pub fn expect_all(&mut self, value: &Element) {
        self.expect(0, value.0[..self.datatype.size()].repeat(self.len()), self.datatype);
    }

    #[track_caller]
    pub fn check(&mut self, context: impl std::fmt::Debug) {
        let actual = self.memory.bytes();
        if actual != self.model {
            let first = actual.iter().zip(&self.model).position(|(a, b)| a != b).unwrap() as isize
                - self.lead as isize;
            panic!("byte {first} of {} with strides {:?} is wrong: {context:?}", self.datatype, self.strides);
        }
    }
}

fn convert(elements: Vec<u8>, from: Datatype, to: Datatype) -> Vec<u8> {
    if from == to {
        return elements;
    }
    let len = elements.len() / from.size();
    let mut converted = vec![0; len * to.size()];
    let run = Run::new(len, converted.as_mut_ptr(), [elements.as_ptr(); 3]);
    // SAFETY: both vectors hold `len` elements.
    unsafe { cast(from, to).run(&run) };
    converted
}
