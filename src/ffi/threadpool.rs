//! Threadpools.

use std::ffi::c_void;

use super::boundary::boundary;
use super::convert::{Opaque, Out, handle, take_flags};
use crate::error::{Error, Result, Status};
use crate::platform::uncancelled;
use crate::threadpool::{Foreign, Pool, TaskFn, Threadpool};

pub struct tc_threadpool;

/// Threads for large work. NULL is the calling thread. Results are the same bits on any pool,
/// whose threads take on the caller's rounding and flushing of subnormals while they work for it.
pub type tc_threadpool_t = *mut tc_threadpool;

impl Opaque for tc_threadpool {
    type Object = Threadpool;
}

#[inline]
pub(super) fn pool(threadpool: tc_threadpool_t) -> Result<Pool> {
    Pool::from_handle(handle(threadpool))
}

/// Runs `task(task_context, index)` for each index below `count`, in any order, and returns when
/// all have ended. `count` is at most the pool's `num_threads`, and tasks never wait for one another.
pub type tc_parallel_for_fn =
    Option<unsafe extern "C" fn(context: *mut c_void, count: usize, task: TaskFn, task_context: *mut c_void)>;

/// Starts a pool, for the caller to delete. It takes no flags.
///
/// `num_threads` counts the calling thread, which works too, so one fewer are started; 0 is one for
/// each core that the caller may run on, or fewer under a Linux CPU quota. The pool serves one call
/// at a time: a call that finds it busy runs on its own thread. Idle threads poll for 0.2 ms and then
/// sleep. The threads have at least 1 MB of stack, and block every signal but those of their own
/// faults, such as SIGSEGV.
///
/// Returns success, invalid_parameter, out_of_memory, or unsupported_parameter past 1024 threads.
#[unsafe(no_mangle)]
pub extern "C" fn tc_create_threadpool(
    num_threads: usize,
    flags: u32,
    threadpool_out: Out<tc_threadpool_t>,
) -> Status {
    boundary("tc_create_threadpool", || {
        take_flags(flags, [])?;
        threadpool_out.place("threadpool_out")?.put_handle(Pool::create(num_threads)?.handle())
    })
}

/// Makes a pool of the caller's own threads, for the caller to delete. It takes no flags.
///
/// `num_threads` is at least 1. `parallel_for` is called on the thread of each call that has large
/// work, so several may be running at once. `context` may be NULL, and must outlive those calls.
///
/// Returns the statuses of `tc_create_threadpool`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tc_wrap_threadpool(
    num_threads: usize,
    parallel_for: tc_parallel_for_fn,
    context: *mut c_void,
    flags: u32,
    threadpool_out: Out<tc_threadpool_t>,
) -> Status {
    boundary("tc_wrap_threadpool", || {
        take_flags(flags, [])?;
        let parallel_for = parallel_for.ok_or_else(|| Error::null_pointer("parallel_for"))?;
        // SAFETY: the module's contract.
        let (out, foreign) =
            unsafe { (threadpool_out.place("threadpool_out")?, Foreign::new(parallel_for, context)) };
        out.put_handle(Pool::wrap(num_threads, foreign)?.handle())
    })
}

/// The threads that work on one call, the calling one included; 1 for NULL.
///
/// Returns success or invalid_parameter.
#[unsafe(no_mangle)]
pub extern "C" fn tc_get_num_threads(threadpool: tc_threadpool_t, num_threads_out: Out<usize>) -> Status {
    boundary("tc_get_num_threads", || {
        num_threads_out.place("num_threads_out")?.put(pool(threadpool)?.num_threads())
    })
}

type OptionalTask = Option<TaskFn>;

/// On 32 bits, few enough that threads can count past the last.
const MAX_TASKS: usize = 1 << if usize::BITS < 64 { 30 } else { 32 };

/// Runs the caller's own work on a pool: `task(task_context, index)`, once for each index below
/// `num_tasks`. It returns when all have ended, allocates nothing, and takes no flags.
///
/// Tasks run in any order, and perhaps all on the calling thread, so none may wait for another.
/// `task_context` may be NULL.
///
/// Returns success, invalid_parameter, or unsupported_parameter past 2^32 tasks (2^30 on 32 bits).
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tc_parallel_for(
    num_tasks: usize,
    task: OptionalTask,
    task_context: *mut c_void,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    boundary("tc_parallel_for", || {
        take_flags(flags, [])?;
        Error::check_limit("tasks", num_tasks, MAX_TASKS)?;
        let task = task.ok_or_else(|| Error::null_pointer("task"))?;
        // As a number, the context can go to other threads.
        let context = task_context.expose_provenance();
        // SAFETY: the module's contract.
        let run = |index| unsafe { task(std::ptr::with_exposed_provenance_mut(context), index) };
        let pool = pool(threadpool)?;
        uncancelled(|| pool.run(num_tasks, run));
        Ok(())
    })
}

/// Deletes the pool, which may be NULL. Its threads end before this returns, or, if a call is
/// using them, before that call returns.
///
/// Returns success or invalid_parameter.
#[unsafe(no_mangle)]
pub extern "C" fn tc_delete_threadpool(threadpool: tc_threadpool_t) -> Status {
    boundary("tc_delete_threadpool", || handle(threadpool).delete())
}
