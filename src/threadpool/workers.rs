//! The built-in pool's threads.
//!
//! They are the system's own, with one job slot between them, because starting work must not allocate,
//! and a failure to start a thread must be a status: `std::thread` and rayon allow neither.

use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use super::job::Job;
use crate::error::{Result, Status, refusal};
use crate::fallible::{Arc, try_arc, try_with_capacity};
use crate::platform::{Bell, Runnable, Thread, process_id};
use crate::sync::{AtomicU64, Waiters};

/// How long a thread polls before it sleeps: a few times what waking it would cost.
const POLL_TIME: Duration = Duration::from_micros(200);

// The gate's fields, from the low bits up: the workers inside the job, OPEN, and the job's number.
const OPEN: u64 = 1 << 16;
const INSIDE_MASK: u64 = OPEN - 1;
const JOB_SHIFT: u32 = 17;

#[derive(Default)]
struct Shared {
    gate: AtomicU64,
    /// Valid for a worker that entered the open gate, until it leaves.
    job: AtomicPtr<Job<'static>>,
    in_use: AtomicBool,
    stopping: AtomicBool,
    num_started: AtomicUsize,
    num_asleep: AtomicUsize,
    bell: Bell,
    /// The caller, while the last workers finish their chunks.
    caller: Waiters,
}

pub struct Workers {
    shared: Arc<Shared>,
    threads: Vec<Thread>,
    process: u32,
}

impl Workers {
    pub fn start(count: usize) -> Result<Self> {
        let mut workers = Self {
            shared: try_arc(Shared::default())?,
            threads: try_with_capacity(count)?,
            process: process_id(),
        };
        for started in 0..count {
            // SAFETY: `drop` joins the threads before it lets go of `shared`.
            let thread = unsafe { Thread::spawn(&*workers.shared) };
            workers.threads.push(thread.map_err(|errno| {
                refusal!(
                    Status::OutOfMemory,
                    "only {started} of {count} threads could be started (errno {errno})"
                )
            })?);
        }
        Ok(workers)
    }

    /// Runs the job on the calling thread and on whichever workers arrive before it is done. While
    /// the workers serve another call, the caller works alone.
    pub fn run(&self, job: &Job, num_helpers: usize) {
        let shared = &*self.shared;
        if shared.in_use.swap(true, Ordering::Acquire) {
            return job.participate(0);
        }
        shared.job.store(std::ptr::from_ref(job).cast_mut().cast(), Ordering::Relaxed);
        shared.gate.fetch_add(1 << JOB_SHIFT | OPEN, Ordering::SeqCst);
        let num_asleep = shared.num_asleep.load(Ordering::SeqCst);
        if num_asleep > 0 && !self.is_inherited() {
            shared.bell.ring((num_helpers < num_asleep).then_some(num_helpers));
        }
        job.participate(0);
        shared.gate.fetch_sub(OPEN, Ordering::Relaxed);
        let is_busy = || shared.gate.load(Ordering::Acquire) & INSIDE_MASK != 0;
        if !poll_while(is_busy) {
            shared.caller.sleep_until(&mut || !is_busy());
        }
        shared.in_use.store(false, Ordering::Release);
    }

    /// The child of a fork has the pool but not its threads, one of which may have held the bell.
    fn is_inherited(&self) -> bool {
        process_id() != self.process
    }
}

/// False if the condition still holds after `POLL_TIME`.
fn poll_while(condition: impl Fn() -> bool) -> bool {
    let mut since = None;
    while (0..64).all(|_| {
        std::hint::spin_loop();
        condition()
    }) {
        if since.get_or_insert_with(Instant::now).elapsed() >= POLL_TIME {
            return false;
        }
        // The thread that this one waits for may be on the same core.
        std::thread::yield_now();
    }
    true
}

impl Runnable for Shared {
    fn run(&self) {
        let participant = self.num_started.fetch_add(1, Ordering::Relaxed) + 1;
        let mut last_job = 0;
        while self.wait_for_job_after(last_job) {
            let entered = self.gate.fetch_update(Ordering::Acquire, Ordering::Relaxed, |gate| {
                (gate & OPEN != 0).then_some(gate + 1)
            });
            last_job = entered.unwrap_or_else(|gate| gate) >> JOB_SHIFT;
            if entered.is_ok() {
                // SAFETY: `run` keeps the job alive until every worker that entered has left.
                unsafe { &*self.job.load(Ordering::Relaxed) }.participate(participant);
                if self.gate.fetch_sub(1, Ordering::Release) & INSIDE_MASK == 1 {
                    self.caller.wake();
                }
            }
        }
    }
}

impl Shared {
    /// False when the pool is stopping.
    fn wait_for_job_after(&self, last_job: u64) -> bool {
        let is_idle = || {
            self.gate.load(Ordering::SeqCst) >> JOB_SHIFT == last_job && !self.stopping.load(Ordering::SeqCst)
        };
        if !poll_while(is_idle) {
            self.num_asleep.fetch_add(1, Ordering::SeqCst);
            self.bell.sleep_while(is_idle);
            self.num_asleep.fetch_sub(1, Ordering::SeqCst);
        }
        !self.stopping.load(Ordering::SeqCst)
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        if self.is_inherited() {
            // Destroying the bell would wait for sleepers that are not there.
            return std::mem::forget(self.shared.clone());
        }
        self.shared.stopping.store(true, Ordering::SeqCst);
        self.shared.bell.ring(None);
        self.threads.drain(..).for_each(Thread::join);
    }
}

#[cfg(all(test, unix))]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[test]
    fn the_child_of_a_fork_works_alone_even_if_a_worker_was_falling_asleep() {
        let workers = Workers::start(2).unwrap();
        while workers.shared.num_asleep.load(Ordering::SeqCst) < 2 {
            std::thread::yield_now();
        }
        let (num_run, status) = (AtomicUsize::new(0), Cell::new(-1));
        let shared = workers.shared.clone();
        let workers = Cell::new(Some(workers));
        // This is called with the bell's lock held.
        shared.bell.sleep_while(|| {
            // SAFETY: the child takes no lock that another test may hold, and leaves by `_exit`.
            unsafe {
                let child = libc::fork();
                if child == 0 {
                    libc::alarm(60);
                    let workers = workers.take().unwrap();
                    workers.run(&Job::new(9, 3, &|_| _ = num_run.fetch_add(1, Ordering::Relaxed)), 2);
                    drop(workers);
                    libc::_exit(num_run.load(Ordering::Relaxed) as i32);
                }
                libc::waitpid(child, status.as_ptr(), 0);
            }
            false
        });
        let status = status.get();
        assert!(libc::WIFEXITED(status) && libc::WEXITSTATUS(status) == 9, "{status:#x}");
    }
}
