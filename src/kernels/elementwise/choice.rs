//! The kernel of `where`, which moves elements by their size alone and never branches on a condition.

use std::hint::{black_box, select_unpredictable};
use std::marker::PhantomData;
use std::mem::MaybeUninit;

use super::entry::Entry;
use super::scalar_loop::{copy_vectors, vector_size};
use super::steps::{keep_rolled, spread};
use super::streaming::{LINE_SIZE, Line, copy_lines};
use crate::kernels::movement::{OUTPUT_AHEAD, prefetch_lines};
use crate::kernels::simd::{Routine, Simd};
use crate::kernels::unaligned::{Read, Write};
use crate::kernels::{Params, Run};

/// A row of fewer steps does not repay taking its first elements one by one.
const MIN_STEPS_AFTER_GAP: usize = 64;

/// A step's results: one cache line.
type Step = MaybeUninit<Line>;

/// An input's part of a row. The mask keeps the index of a repeated one at 0.
#[derive(Clone, Copy)]
struct Alternative<T> {
    data: *const T,
    mask: usize,
}

impl<T: Copy> Alternative<T> {
    #[inline(always)]
    fn new(run: &Run, input: usize, row: usize) -> Self {
        let data = run.inputs[input].wrapping_add(row * run.rows.strides[1 + input]).cast();
        Self { data, mask: usize::from(run.repeated >> input & 1).wrapping_sub(1) }
    }

    #[inline(always)]
    fn at(self, index: usize) -> *const T {
        self.data.wrapping_add(index & self.mask)
    }

    /// Makes a repeated input readable a step at a time.
    ///
    /// # Safety
    /// The first element is readable.
    #[inline(always)]
    unsafe fn widened(self, copies: &mut Step) -> Self {
        let copies = copies.as_mut_ptr().cast::<T>();
        // SAFETY: the caller's promise, and the copies fill a line.
        unsafe { spread(self.data, copies, LINE_SIZE / size_of::<T>()) };
        Self { data: select_unpredictable(self.mask == 0, copies, self.data), ..self }
    }
}

struct Choose<T>(PhantomData<T>);

impl<T: Copy> Choose<T> {
    const LEN: usize = LINE_SIZE / size_of::<T>();

    /// The results from `start` on. Without `BLENDS`, they are `a`'s.
    #[inline(always)]
    unsafe fn step<S: Simd, const BLENDS: bool>(
        (conditions, a, b): (*const u8, Alternative<T>, Alternative<T>),
        start: usize,
    ) -> Step {
        let mut step = Step::uninit();
        let results = step.as_mut_ptr().cast::<T>();
        // SAFETY: the caller passes inputs that have this step.
        unsafe {
            if BLENDS {
                for index in 0..Self::LEN {
                    let (x, y) = (a.at(start).add(index).get(), b.at(start).add(index).get());
                    let is_true = conditions.add(start + index).get() != 0;
                    results.add(index).set(select_unpredictable(is_true, x, y));
                }
            } else {
                copy_vectors(a.at(start), results, Self::LEN, const { vector_size::<S>() });
            }
        }
        step
    }

    /// The elements of a row from `done` on, which are at least one step. The output may be an input, so the
    /// last step, which overlaps the one before it, is read first.
    #[inline(always)]
    unsafe fn steps<S: Simd, const BLENDS: bool>(
        output: *mut T,
        inputs: (*const u8, Alternative<T>, Alternative<T>),
        (mut done, len): (usize, usize),
        stream: bool,
    ) {
        let (last, vector_size) = (len - Self::LEN, const { vector_size::<S>() });
        // SAFETY: every step lies within the row, and those that are streamed start a line.
        unsafe {
            let ending = Self::step::<S, BLENDS>(inputs, last);
            while done < last {
                let step = Self::step::<S, BLENDS>(inputs, done);
                if stream {
                    copy_lines::<S>(step.as_ptr().cast(), output.add(done).cast(), LINE_SIZE, true);
                } else {
                    if S::FILLS_LINE {
                        prefetch_lines(output.add(done), OUTPUT_AHEAD, LINE_SIZE);
                    }
                    copy_vectors(step.as_ptr().cast(), output.add(done), Self::LEN, vector_size);
                }
                done += Self::LEN;
                keep_rolled();
            }
            copy_vectors(ending.as_ptr().cast(), output.add(last), Self::LEN, vector_size);
        }
    }

    /// # Safety
    /// `Kernel::run`'s conditions cover the row.
    #[inline(always)]
    unsafe fn row<S: Simd>(
        run: &Run,
        output: *mut T,
        conditions: Alternative<u8>,
        a: Alternative<T>,
        b: Alternative<T>,
    ) {
        let (len, [mut first, mut second]) = (run.len, [Step::uninit(); 2]);
        let stream =
            S::STREAMS && run.stream && len >= 2 * Self::LEN && output.addr().is_multiple_of(size_of::<T>());
        let aligns = stream || S::FILLS_LINE && len >= MIN_STEPS_AFTER_GAP * Self::LEN;
        let gap = if aligns { output.addr().wrapping_neg() % LINE_SIZE / size_of::<T>() } else { 0 };
        // SAFETY: the caller's promise.
        unsafe {
            for index in 0..if len < Self::LEN { len } else { gap } {
                let from = select_unpredictable(conditions.at(index).get() != 0, a.at(index), b.at(index));
                output.add(index).set(from.get());
                keep_rolled();
            }
            if len < Self::LEN {
            } else if conditions.mask == 0 {
                let chosen = select_unpredictable(conditions.data.get() != 0, a, b).widened(&mut first);
                if chosen.data != output {
                    Self::steps::<S, false>(output, (conditions.data, chosen, chosen), (gap, len), stream);
                }
            } else {
                let inputs = (conditions.data, a.widened(&mut first), b.widened(&mut second));
                Self::steps::<S, true>(output, inputs, (gap, len), stream);
            }
        }
    }
}

impl<T: Copy> Routine for Choose<T> {
    type Data = Run;
    type Params = Params;
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(run: &Run, _: &Params) {
        for row in 0..run.rows.len {
            // Hiding the run keeps the compiler from making a copy of this loop for each kind of row.
            let run = black_box(run);
            let output = run.output.wrapping_add(row * run.rows.strides[0]).cast::<T>();
            // SAFETY: the caller's promise.
            unsafe {
                Self::row::<S>(
                    run,
                    output,
                    Alternative::new(run, 0, row),
                    Alternative::new(run, 1, row),
                    Alternative::new(run, 2, row),
                )
            };
        }
        if run.stream {
            S::fence();
        }
    }
}

pub const fn choose(element_size: usize) -> Entry {
    let entry = match element_size {
        1 => const { Entry::vectorised::<Choose<u8>>(1) },
        2 => const { Entry::widely_vectorised::<Choose<u16>>(1) },
        4 => const { Entry::widely_vectorised::<Choose<u32>>(1) },
        8 => const { Entry::vectorised::<Choose<u64>>(2) },
        _ => const { Entry::portable::<Choose<u128>>(4) },
    };
    entry.taking_rows(true)
}
