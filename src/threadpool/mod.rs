//! Parallel-for: on the calling thread, on the built-in workers, or on the caller's threads.

mod job;
mod workers;

use std::ffi::c_void;
use std::sync::atomic::{AtomicUsize, Ordering};

use job::Job;
use workers::Workers;

pub use crate::abi::TaskFn;
use crate::error::{Error, Result, invalid};
use crate::fallible::{Arc, try_arc};
use crate::handle::{Handle, handle_object};
use crate::platform::{num_cores, uncancelled};

pub const MAX_THREADS: usize = 1024;

/// Work below this, in elements times `Kernel::cost`, is over before another thread could help.
pub const MIN_PARALLEL_WORK: usize = 1 << 16;

pub type ParallelForFn =
    unsafe extern "C" fn(context: *mut c_void, count: usize, task: TaskFn, task_context: *mut c_void);

/// The caller's parallel-for.
#[derive(Clone, Copy)]
pub struct Foreign {
    parallel_for: ParallelForFn,
    context: *mut c_void,
}

// SAFETY: `Foreign::new`'s caller promised that any thread may use it.
unsafe impl Send for Foreign {}

impl Foreign {
    /// # Safety
    /// Any thread may call `parallel_for` with `context` for as long as a pool made from this is in
    /// use, and it returns only when the tasks that it started have ended.
    pub unsafe fn new(parallel_for: ParallelForFn, context: *mut c_void) -> Self {
        Self { parallel_for, context }
    }

    fn run(self, job: &Job, count: usize) {
        unsafe extern "C" fn task(job: *mut c_void, index: usize) {
            // SAFETY: this is the job given below, which outlives the parallel-for.
            unsafe { &*job.cast::<Job>() }.participate(index);
        }
        // SAFETY: the promise made to `Foreign::new`.
        unsafe { (self.parallel_for)(self.context, count, task, std::ptr::from_ref(job).cast_mut().cast()) };
    }
}

#[derive(Clone)]
enum Threads {
    Own(Arc<Workers>),
    Foreign(Foreign),
}

/// A running call holds a clone, so deleting the handle does not stop the threads under it.
#[derive(Clone)]
pub struct Threadpool {
    num_threads: usize,
    threads: Threads,
}

handle_object!(Threadpool, Threadpool);

/// Of any pool that has been made.
static MOST_THREADS: AtomicUsize = AtomicUsize::new(0);

/// A handle has its kind in its low bits, so it is no multiple of this.
const STAND_IN_UNIT: u64 = 1 << 8;

/// Where a call's work runs. A pool that is deleted during the call leaves the rest to the calling thread.
#[derive(Debug, Clone, Copy)]
pub struct Pool(Handle<Threadpool>);

impl Pool {
    /// The calling thread.
    pub const NONE: Self = Self(Handle::NULL);

    #[inline]
    pub fn from_handle(handle: Handle<Threadpool>) -> Result<Self> {
        if !handle.is_null() {
            handle.check()?;
        }
        Ok(Self(handle))
    }

    pub fn handle(self) -> Handle<Threadpool> {
        self.0
    }

    /// A built-in pool. The count includes the calling thread; 0 is one for each core that it may use.
    pub fn create(num_threads: usize) -> Result<Self> {
        let num_threads = if num_threads == 0 { num_cores().min(MAX_THREADS) } else { num_threads };
        Self::register(num_threads, || Ok(Threads::Own(try_arc(Workers::start(num_threads - 1)?)?)))
    }

    pub fn wrap(num_threads: usize, foreign: Foreign) -> Result<Self> {
        if num_threads == 0 {
            return Err(invalid!("num_threads is 0, but a wrapped threadpool needs at least 1"));
        }
        Self::register(num_threads, || Ok(Threads::Foreign(foreign)))
    }

    fn register(num_threads: usize, threads: impl FnOnce() -> Result<Threads>) -> Result<Self> {
        Error::check_limit("threads", num_threads, MAX_THREADS)?;
        let pool = Self(Handle::reserve()?.fill(Threadpool { num_threads, threads: threads()? }));
        MOST_THREADS.fetch_max(num_threads, Ordering::Relaxed);
        Ok(pool)
    }

    /// Stands for the largest pool made so far, to size scratch by before the pool is known. It has only a number of
    /// threads, in bits that no handle has.
    pub fn largest() -> Self {
        Self(Handle::from_bits(MOST_THREADS.load(Ordering::Relaxed) as u64 * STAND_IN_UNIT))
    }

    /// Takes the pool's lock, so ask only once the work is known to be large.
    #[inline]
    pub fn num_threads(self) -> usize {
        match self.0.bits() {
            bits if bits.is_multiple_of(STAND_IN_UNIT) => (bits / STAND_IN_UNIT).max(1) as usize,
            _ => self.0.lock().map_or(1, |pool| pool.num_threads),
        }
    }

    /// Calls `chunk` once for each index below `num_chunks`, and returns when all have ended.
    #[inline]
    pub fn run(self, num_chunks: usize, chunk: impl Fn(usize) + Sync) {
        if self.0.is_null() || num_chunks <= 1 {
            (0..num_chunks).for_each(chunk);
        } else {
            self.share(num_chunks, &chunk);
        }
    }

    fn share(self, num_chunks: usize, chunk: &(dyn Fn(usize) + Sync)) {
        let pool =
            self.0.lock().ok().filter(|pool| pool.num_threads > 1).map(|pool| Threadpool::clone(&pool));
        let Some(pool) = pool else {
            return (0..num_chunks).for_each(chunk);
        };
        let num_participants = pool.num_threads.min(num_chunks);
        let job = Job::new(num_chunks, num_participants, chunk);
        match &pool.threads {
            Threads::Own(workers) => workers.run(&job, num_participants - 1),
            Threads::Foreign(foreign) => {
                uncancelled(|| foreign.run(&job, num_participants));
                // A host's pool that was cancelled may have dropped its tasks.
                job.participate(0);
            }
        }
        job.finish();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::sync::atomic::{AtomicU32, Ordering};

    use super::*;

    fn assert_each_chunk_runs_once(pool: Pool, num_chunks: usize) {
        let visits: Vec<_> = (0..num_chunks).map(|_| AtomicU32::new(0)).collect();
        pool.run(num_chunks, |index| _ = visits[index].fetch_add(1, Ordering::Relaxed));
        assert!(visits.iter().all(|count| count.load(Ordering::Relaxed) == 1));
    }

    #[test]
    fn each_chunk_runs_once_with_concurrent_and_nested_callers() {
        for num_threads in [1, 2, 3, 70] {
            let pool = Pool::create(num_threads).unwrap();
            std::thread::scope(|scope| {
                for _ in 0..2 {
                    scope.spawn(|| (0..150).for_each(|count| assert_each_chunk_runs_once(pool, count)));
                }
            });
            pool.run(4, |_| assert_each_chunk_runs_once(pool, 9));
            pool.handle().delete().unwrap();
        }
    }

    #[test]
    fn the_caller_runs_what_a_wrapped_pool_dropped() {
        extern "C" fn cancelled(_: *mut c_void, _: usize, _: TaskFn, _: *mut c_void) {}
        // SAFETY: it starts no task.
        let pool = Pool::wrap(4, unsafe { Foreign::new(cancelled, std::ptr::null_mut()) }).unwrap();
        assert_each_chunk_runs_once(pool, 9);
        pool.handle().delete().unwrap();
    }

    #[test]
    fn sleeping_workers_wake_and_take_part() {
        let pool = Pool::create(3).unwrap();
        for _ in 0..3 {
            std::thread::sleep(std::time::Duration::from_millis(5));
            let all_three = Barrier::new(3);
            let leaders = AtomicU32::new(0);
            pool.run(3, |_| _ = leaders.fetch_add(all_three.wait().is_leader().into(), Ordering::Relaxed));
            assert_eq!(leaders.into_inner(), 1);
        }
        pool.handle().delete().unwrap();
    }

    #[test]
    fn a_panic_in_a_chunk_reaches_the_caller_and_the_pool_survives() {
        let pool = Pool::create(2).unwrap();
        assert!(std::panic::catch_unwind(|| pool.run(8, |index| assert_ne!(index, 6))).is_err());
        assert_each_chunk_runs_once(pool, 8);
        pool.handle().delete().unwrap();
    }

    #[test]
    fn a_pool_may_be_deleted_by_its_own_chunk() {
        let pool = Pool::create(2).unwrap();
        let deletions = AtomicU32::new(0);
        pool.run(8, |_| _ = deletions.fetch_add(pool.handle().delete().is_ok().into(), Ordering::Relaxed));
        assert_eq!(deletions.into_inner(), 1);
        assert_each_chunk_runs_once(pool, 8);
    }
}
