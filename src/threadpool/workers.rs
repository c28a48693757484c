//! The built-in pool's threads.
//!
//! They are POSIX threads with one job slot between them, because starting work must not allocate,
//! and a failure to start a thread must be a status: `std::thread` and rayon allow neither.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::job::Job;
use crate::error::{Error, Result};
use crate::fallible::{Arc, try_arc, try_with_capacity};
use crate::sync::Backoff;

/// How long an idle worker polls before it sleeps: a few times what waking it would cost.
const POLL_TIME: Duration = Duration::from_micros(200);

/// Signals that a thread's own instruction raises. Blocked, they kill the process without running the
/// host's handler, which may be a crash reporter or may map the page and go on.
const FAULTS: [i32; 6] =
    [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGTRAP, libc::SIGSYS];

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
    sleep: Mutex<()>,
    wake: Condvar,
}

pub struct Workers {
    shared: Arc<Shared>,
    threads: Vec<libc::pthread_t>,
    process: u32,
}

/// The cores that this thread may run on.
pub fn num_cores() -> usize {
    #[cfg(target_os = "linux")]
    // SAFETY: all zeros is an empty set, and the call is given its true size.
    unsafe {
        let mut allowed = std::mem::zeroed();
        if libc::sched_getaffinity(0, size_of::<libc::cpu_set_t>(), &mut allowed) == 0 {
            return libc::CPU_COUNT(&allowed) as usize;
        }
    }
    // SAFETY: sysconf has no preconditions.
    unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }.max(1) as usize
}

impl Workers {
    pub fn start(count: usize) -> Result<Self> {
        let mut workers = Self {
            shared: try_arc(Shared::default())?,
            threads: try_with_capacity(count)?,
            process: std::process::id(),
        };
        for started in 0..count {
            let thread = workers.spawn().map_err(|errno| Error::ThreadStart { started, count, errno })?;
            workers.threads.push(thread);
        }
        Ok(workers)
    }

    /// The thread starts with signals blocked, so that those sent to the process reach the host's threads.
    fn spawn(&self) -> Result<libc::pthread_t, i32> {
        extern "C" fn main(shared: *mut c_void) -> *mut c_void {
            // SAFETY: `Workers` joins its threads before it lets go of `shared`.
            unsafe { &*shared.cast::<Shared>() }.serve();
            null_mut()
        }
        let (mut all, mut previous, mut thread) =
            (MaybeUninit::uninit(), MaybeUninit::uninit(), MaybeUninit::uninit());
        let shared = Arc::as_ptr(&self.shared).cast_mut().cast();
        // SAFETY: each of the three values is written by one call before a later one reads it.
        unsafe {
            libc::sigfillset(all.as_mut_ptr());
            for signal in FAULTS {
                libc::sigdelset(all.as_mut_ptr(), signal);
            }
            libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), previous.as_mut_ptr());
            let errno = libc::pthread_create(thread.as_mut_ptr(), null(), main, shared);
            libc::pthread_sigmask(libc::SIG_SETMASK, previous.as_ptr(), null_mut());
            if errno == 0 { Ok(thread.assume_init()) } else { Err(errno) }
        }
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
            shared.wake_up(num_helpers, num_asleep);
        }
        job.participate(0);
        shared.gate.fetch_sub(OPEN, Ordering::Relaxed);
        let mut backoff = Backoff::default();
        while shared.gate.load(Ordering::Acquire) & INSIDE_MASK != 0 {
            backoff.wait();
        }
        shared.in_use.store(false, Ordering::Release);
    }

    /// The child of a fork has the pool but not its threads, one of which may have held `sleep`.
    fn is_inherited(&self) -> bool {
        std::process::id() != self.process
    }
}

impl Shared {
    fn wake_up(&self, num_wanted: usize, num_asleep: usize) {
        // A worker holds this lock from its last look at the gate until it waits, so none misses the call.
        drop(self.sleep.lock());
        if num_wanted >= num_asleep {
            self.wake.notify_all();
        } else {
            (0..num_wanted).for_each(|_| self.wake.notify_one());
        }
    }

    fn serve(&self) {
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
                self.gate.fetch_sub(1, Ordering::Release);
            }
        }
    }

    /// False when the pool is stopping.
    fn wait_for_job_after(&self, last_job: u64) -> bool {
        let is_idle = || {
            self.gate.load(Ordering::SeqCst) >> JOB_SHIFT == last_job && !self.stopping.load(Ordering::SeqCst)
        };
        let idle_since = Instant::now();
        while is_idle() && idle_since.elapsed() < POLL_TIME {
            // A worker may have been woken on the caller's own core, and must not hold it.
            std::thread::yield_now();
            (0..64).take_while(|_| is_idle()).for_each(|_| std::hint::spin_loop());
        }
        if is_idle() {
            let held = self.sleep.lock().unwrap_or_else(PoisonError::into_inner);
            self.num_asleep.fetch_add(1, Ordering::SeqCst);
            drop(self.wake.wait_while(held, |()| is_idle()));
            self.num_asleep.fetch_sub(1, Ordering::SeqCst);
        }
        !self.stopping.load(Ordering::SeqCst)
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        if self.is_inherited() {
            return;
        }
        self.shared.stopping.store(true, Ordering::SeqCst);
        self.shared.wake_up(usize::MAX, self.threads.len());
        for &thread in &self.threads {
            // SAFETY: the thread was started by `spawn` and is joined once.
            unsafe { libc::pthread_join(thread, null_mut()) };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_child_of_a_fork_works_alone_even_if_a_worker_was_falling_asleep() {
        let workers = Workers::start(2).unwrap();
        while workers.shared.num_asleep.load(Ordering::SeqCst) < 2 {
            std::thread::yield_now();
        }
        let shared = workers.shared.clone();
        let _held = shared.sleep.lock().unwrap();
        let num_run = AtomicUsize::new(0);
        let mut status = -1;
        // SAFETY: the child takes no lock that another test may hold, and leaves by `_exit`.
        unsafe {
            let child = libc::fork();
            if child == 0 {
                libc::alarm(60);
                workers.run(&Job::new(9, 3, &|_| _ = num_run.fetch_add(1, Ordering::Relaxed)), 2);
                drop(workers);
                libc::_exit(num_run.into_inner() as i32);
            }
            libc::waitpid(child, &mut status, 0);
        }
        assert!(libc::WIFEXITED(status) && libc::WEXITSTATUS(status) == 9, "{status:#x}");
    }
}
