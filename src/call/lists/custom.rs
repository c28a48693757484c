//! The caller's own kernel, over every list of a plan.

use super::list::{ListSet, MAX_LISTS};
use super::operation::{self, Operation};
use super::plan::Plan;
use super::view::{Entry, Part, Presentation};
use crate::datatype::Datatype;
use crate::error::{Result, Status, refusal};
use crate::loops::WalkOptions;
use crate::platform::uncancelled;
use crate::sync::{AtomicU64, Ordering};
use crate::threadpool::Pool;

/// A guess, in the units of `Kernel::cost`: a plain C loop of a few operations.
const COST: usize = 4;

/// `len` consecutive elements of each tensor of entry `index`.
pub struct Chunk<'a> {
    pub index: usize,
    pub len: usize,
    /// One for each list; null, and `None`, for a NULL tensor.
    pub data: &'a [*mut u8],
    pub datatypes: &'a [Option<Datatype>],
}

struct Custom<'a> {
    kernel: &'a (dyn Fn(&Chunk) -> u32 + Sync),
    num_lists: usize,
    written: ListSet,
    max_len: usize,
    /// The first failure's entry, in the high half, and its status; 0 if there is none.
    failure: AtomicU64,
}

impl Operation for Custom<'_> {
    type Choice = Presentation;

    fn choose(&self, entry: &Entry) -> Result<Presentation> {
        let options = WalkOptions { cost: COST, max_len: self.max_len, ..WalkOptions::default() };
        Ok(Presentation::as_stored(entry, self.written, options))
    }

    fn cost(_: &Presentation) -> usize {
        COST
    }

    fn takes_arrays(presentation: &Presentation, len: usize) -> bool {
        len <= presentation.options.max_len
    }

    #[inline]
    unsafe fn run_arrays(
        &self,
        presentation: &Presentation,
        index: usize,
        len: usize,
        arrays: &[*mut u8; MAX_LISTS],
    ) {
        if self.failure.load(Ordering::Relaxed) != 0 {
            return;
        }
        let (data, datatypes) = (&arrays[..self.num_lists], &presentation.datatypes[..self.num_lists]);
        let status = (self.kernel)(&Chunk { index, len, data, datatypes });
        if status != 0 {
            let failure = (index as u64) << 32 | u64::from(status);
            _ = self.failure.compare_exchange(0, failure, Ordering::Relaxed, Ordering::Relaxed);
        }
    }

    unsafe fn run_part(&self, presentation: &Presentation, part: &Part) {
        let index = part.entry.index;
        // SAFETY: the caller's promise.
        unsafe {
            part.for_each_run(presentation, &|len, arrays| self.run_arrays(presentation, index, len, arrays))
        }
    }
}

/// Shows `kernel` every element once, in chunks of at most `max_len`, until it returns a status other than 0.
pub fn run_custom(
    plan: &Plan,
    kernel: &(dyn Fn(&Chunk) -> u32 + Sync),
    max_len: usize,
    pool: Pool,
) -> Result<()> {
    let view = plan.open_all()?;
    let custom = Custom {
        kernel,
        num_lists: view.lists.len(),
        written: plan.written(),
        max_len,
        failure: AtomicU64::new(0),
    };
    // SAFETY: the plan checked its written lists for overlap, and every entry has a choice.
    uncancelled(|| unsafe { operation::run(&view, &custom, COST, pool) });
    match custom.failure.into_inner() {
        0 => Ok(()),
        failure => {
            let (value, index) = (failure as u32, failure >> 32);
            Err(refusal!(
                Status::after_callback(value),
                "the kernel returned {} for entry {index}",
                Status::describe(value)
            ))
        }
    }
}
