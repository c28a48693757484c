//! Plans: lists that are checked once and run many times.

use std::ffi::c_void;

use arrayvec::ArrayVec;

use super::boundary::boundary;
use super::convert::{Count, In, Opaque, Out, Raw, handle, take_flags};
use super::lists::{read_lists, tc_tensor_list};
use super::threadpool::{pool, tc_threadpool_t};
use crate::abi::TC_FLAG_MIXED_DATATYPES;
use crate::call::lists::{self, Chunk, ListName, MAX_LISTS, Plan, SharedPlan, Source};
use crate::datatype::Datatype;
use crate::error::{Error, Result, Status};

pub struct tc_foreach_plan;

/// Lists of tensors that were checked and cut into chunks once, to be run many times.
pub type tc_foreach_plan_t = *mut tc_foreach_plan;

impl Opaque for tc_foreach_plan {
    type Object = SharedPlan;
}

/// The plan and the lists of it that a call names.
pub(super) struct Planned {
    plan: SharedPlan,
    lists: ArrayVec<(usize, ListName), MAX_LISTS>,
}

impl Planned {
    pub fn new(plan: tc_foreach_plan_t, lists: &[(&'static str, usize)], flags: u32) -> Result<Self> {
        take_flags(flags, [])?;
        let plan = SharedPlan::clone(&*handle(plan).lock()?);
        Ok(Self { plan, lists: lists.iter().map(|&(name, list)| (list, ListName::Named(name))).collect() })
    }

    pub fn source(&self) -> Source<'_> {
        Source::Planned { plan: &self.plan.0, lists: &self.lists }
    }
}

/// Consecutive elements of each tensor of one entry. The pointers are valid until the kernel returns.
#[repr(C)]
pub struct tc_chunk {
    /// Set by the library: later releases may add fields.
    pub struct_size: usize,
    /// The entry's position in the lists.
    pub index: usize,
    /// Never 0.
    pub num_elements: usize,
    pub num_lists: usize,
    /// For each list, an array whose elements correspond to those of the others; NULL for a NULL tensor.
    pub data: *const *mut c_void,
    /// For each list; 0 for a NULL tensor.
    pub datatypes: *const Raw<Datatype>,
}

/// The caller's kernel. It writes only to the plan's written lists, and returns success to go on.
pub type tc_chunk_fn =
    Option<unsafe extern "C" fn(context: *mut c_void, chunk: *const tc_chunk) -> Raw<Status>>;

/// Checks, pins and chunks up to 8 lists, and makes a plan for the caller to delete.
///
/// The lists must pass `tc_foreach_check` with these flags (TC_FLAG_MIXED_DATATYPES), except that a
/// tensor may be NULL. Bit `i` of `written_lists` lets calls write to list `i`. A tensor of such a list
/// must not overlap itself, nor may its byte range meet that of any other tensor of the plan, unless
/// that one is of the same entry, is not written, and coincides with it. The arrays are copied. The
/// storages stay alive and pinned until the plan is deleted.
///
/// Each `tc_foreach_plan_` function is its `tc_foreach_` namesake, with the numbers of the plan's lists
/// in place of lists. It takes no flags, resizes nothing and never allocates. It refuses a NULL tensor
/// where its namesake would, and returns invalid_state if a tensor of a list that it uses has since been
/// deleted, or given another layout or storage. Any number of calls may use a plan at once.
///
/// Returns success, invalid_parameter, out_of_memory, invalid_state for a written tensor on a read-only
/// storage, or unsupported_parameter past 8 lists or for a tensor that is not on the CPU.
#[unsafe(no_mangle)]
pub extern "C" fn tc_create_foreach_plan<'n>(
    num_lists: Count<'n>,
    lists: In<'n, tc_tensor_list>,
    written_lists: u32,
    flags: u32,
    plan_out: Out<tc_foreach_plan_t>,
) -> Status {
    boundary("tc_create_foreach_plan", || {
        let [may_mix] = take_flags(flags, [TC_FLAG_MIXED_DATATYPES])?;
        let (lists, out) = (read_lists::<MAX_LISTS>(num_lists, lists)?, plan_out.place("plan_out")?);
        out.put_new(|| Plan::create(&lists, written_lists, may_mix))
    })
}

/// Deletes the plan, which may be NULL, and unpins its storages once no call is using it.
///
/// Returns success or invalid_parameter.
#[unsafe(no_mangle)]
pub extern "C" fn tc_delete_foreach_plan(plan: tc_foreach_plan_t) -> Status {
    boundary("tc_delete_foreach_plan", || handle(plan).delete())
}

/// Calls `kernel` on chunks that together hold every element of every list once. It takes no flags.
///
/// Chunks come in no fixed order or sizes, and with a pool on several threads at once. Each has at most
/// `max_elements`, unless that is 0. Where an entry's tensors are not dense and alike, the arrays may be
/// copies, which the library writes back. `context` may be NULL. Once the kernel has returned anything
/// but success, no further chunk starts.
///
/// Returns success, invalid_parameter, invalid_state as `tc_create_foreach_plan` describes, or the
/// kernel's status if that is a failure that `tc_status` names. Any other number, such as XNNPACK's 1, 5 and 8,
/// becomes invalid_state, and the message gives it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tc_foreach_plan_run(
    plan: tc_foreach_plan_t,
    kernel: tc_chunk_fn,
    context: *mut c_void,
    max_elements: usize,
    flags: u32,
    threadpool: tc_threadpool_t,
) -> Status {
    boundary("tc_foreach_plan_run", || {
        let Planned { plan, .. } = Planned::new(plan, &[], flags)?;
        let kernel = kernel.ok_or_else(|| Error::null_pointer("kernel"))?;
        // As a number, the context can go to other threads, which the caller expects of a pool.
        let context = context.expose_provenance();
        let call = |&Chunk { index, len, data, datatypes }: &Chunk| {
            let codes: [_; MAX_LISTS] =
                std::array::from_fn(|list| Raw::new(datatypes.get(list).copied().flatten()));
            let chunk = tc_chunk {
                struct_size: size_of::<tc_chunk>(),
                index,
                num_elements: len,
                num_lists: data.len(),
                data: data.as_ptr().cast(),
                datatypes: codes.as_ptr(),
            };
            // SAFETY: the module's contract.
            unsafe { kernel(std::ptr::with_exposed_provenance_mut(context), &chunk) }.number()
        };
        lists::run_custom(
            &plan.0,
            &call,
            if max_elements == 0 { usize::MAX } else { max_elements },
            pool(threadpool)?,
        )
    })
}
