//! The kernel of `where`, which moves elements by their size alone and never branches on a condition.

use std::hint::select_unpredictable;
use std::marker::PhantomData;
use std::mem::MaybeUninit;

use super::entry::{Entry, moving};
use super::scalar_loop::{copy_vectors, vector_size};
use super::simd::{Routine, Simd};
use super::steps::{keep_rolled, spread};
use super::streaming::{LINE_SIZE, Line, copy_lines};
use super::unaligned::{Read, Write};
use super::{Params, Run};

/// A step's results: one cache line.
type Step = MaybeUninit<Line>;

/// An input's part of a row. The mask keeps the index of a repeated one at 0.
#[derive(Clone, Copy)]
struct Source<T> {
    data: *const T,
    mask: usize,
}

impl<T: Copy> Source<T> {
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
        (conditions, a, b): (*const u8, Source<T>, Source<T>),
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

    #[inline(always)]
    unsafe fn store<S: Simd>(step: Step, output: *mut T) {
        // SAFETY: the caller passes room for a step.
        unsafe { copy_vectors(step.as_ptr().cast(), output, Self::LEN, const { vector_size::<S>() }) }
    }

    /// A row of at least one step. The output may be an input, so steps that overlap others are read first.
    #[inline(always)]
    unsafe fn row<S: Simd, const BLENDS: bool>(
        run: &Run,
        output: *mut T,
        inputs: (*const u8, Source<T>, Source<T>),
    ) {
        let last = run.len - Self::LEN;
        // SAFETY: every step lies within the row, and those that are streamed start a line.
        unsafe {
            let ending = Self::step::<S, BLENDS>(inputs, last);
            if S::STREAMS && run.stream && output.addr().is_multiple_of(size_of::<T>()) {
                let beginning = Self::step::<S, BLENDS>(inputs, 0);
                let mut done = output.addr().wrapping_neg() % LINE_SIZE / size_of::<T>();
                while done < last {
                    let step = Self::step::<S, BLENDS>(inputs, done);
                    copy_lines::<S>(step.as_ptr().cast(), output.add(done).cast(), LINE_SIZE, true);
                    done += Self::LEN;
                    keep_rolled();
                }
                Self::store::<S>(beginning, output);
            } else {
                let mut done = 0;
                while done < last {
                    Self::store::<S>(Self::step::<S, BLENDS>(inputs, done), output.add(done));
                    done += Self::LEN;
                    keep_rolled();
                }
            }
            Self::store::<S>(ending, output.add(last));
        }
    }
}

impl<T: Copy> Routine for Choose<T> {
    type Data = Run;
    type Params = Params;
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(run: &Run, _: &Params) {
        let run = &{ *run };
        let [mut first, mut second] = [Step::uninit(); 2];
        for row in 0..run.rows.len {
            let output = run.output.wrapping_add(row * run.rows.strides[0]).cast::<T>();
            let (conditions, a, b) = (
                Source::<u8>::new(run, 0, row),
                Source::<T>::new(run, 1, row),
                Source::<T>::new(run, 2, row),
            );
            // SAFETY: `Kernel::run`'s conditions cover each row.
            unsafe {
                if run.len < Self::LEN {
                    for index in 0..run.len {
                        let from =
                            select_unpredictable(conditions.at(index).get() != 0, a.at(index), b.at(index));
                        output.add(index).set(from.get());
                        keep_rolled();
                    }
                } else if conditions.mask == 0 {
                    let chosen = select_unpredictable(conditions.data.get() != 0, a, b).widened(&mut first);
                    if chosen.data != output {
                        Self::row::<S, false>(run, output, (conditions.data, chosen, chosen));
                    }
                } else {
                    Self::row::<S, true>(
                        run,
                        output,
                        (conditions.data, a.widened(&mut first), b.widened(&mut second)),
                    );
                }
            }
        }
        if run.stream {
            S::fence();
        }
    }
}

pub const fn choose(element_size: usize) -> Entry {
    const fn entry<T: Copy>() -> Entry {
        Entry::vectorised::<Choose<T>>(moving::<T>()).taking_rows(true)
    }
    match element_size {
        1 => entry::<u8>(),
        2 => Entry::widely_vectorised::<Choose<u16>>(1).taking_rows(true),
        4 => Entry::widely_vectorised::<Choose<u32>>(1).taking_rows(true),
        8 => entry::<u64>(),
        _ => entry::<u128>(),
    }
}
