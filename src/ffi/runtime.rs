//! Running a graph.

use std::ffi::c_void;

use super::boundary::{boundary, boundary_with};
use super::convert::{Count, Growable, In, Opaque, Out, Raw, array, check_reserved, handle, take_flags};
use super::shape::{per_dim, tc_shape};
use super::storage::{read_allocator, share, tc_allocator, tc_storage_t};
use super::subgraph::tc_subgraph_t;
use super::threadpool::{pool, tc_threadpool_t};
use crate::abi::{TC_FLAG_EXTERNAL_INPUT, TC_FLAG_EXTERNAL_OUTPUT, TC_FLAG_READ_ONLY, TC_FLAG_THOROUGH};
use crate::datatype::Datatype;
use crate::error::{Result, Status};
use crate::graph::{self, Buffer, Description, External, Runtime, SharedRuntime};
use crate::planner::Effort;

pub struct tc_runtime;

/// A graph that is ready to run: reshape, set up when the reshape asks for it or a buffer has moved, and invoke.
///
/// It serves one call at a time. A call that overlaps another, as one from a custom node's callback
/// does, is invalid_state; only `tc_delete_runtime` is allowed then. It stays usable after any failure.
pub type tc_runtime_t = *mut tc_runtime;

impl Opaque for tc_runtime {
    type Object = SharedRuntime;
}

/// How `tc_create_runtime` makes a runtime.
#[repr(C)]
pub struct tc_runtime_options<'a> {
    pub struct_size: usize,
    /// Of the workspace, on the CPU. NULL is the built-in one.
    pub allocator: In<'a, tc_allocator>,
    /// TC_FLAG_THOROUGH, for each plan that the runtime makes.
    pub flags: u32,
    /// Must be 0.
    pub reserved: u32,
}

// SAFETY: it starts with its size, `reserved` fills its tail, and its fields may all be zero.
unsafe impl Growable for tc_runtime_options<'_> {}

/// The caller's memory for an external value. It must be valid during each invoke until the value is
/// bound again.
#[repr(C)]
pub struct tc_external_value {
    /// An external value, or its params with TC_ID_PARAMS.
    pub id: u32,
    /// The first element, aligned for the datatype. May be NULL when `size` is 0 or the value has no elements.
    pub data: *mut c_void,
    /// The bytes of room at `data`. With more than the value needs, larger shapes need no new setup.
    /// Without strides all of them count in the check for overlap, and with strides only the elements.
    pub size: usize,
    /// One for each dim that the value has now. They are copied, and hold until the value is bound
    /// again. NULL: contiguous, whatever the shape becomes.
    pub strides: *const i64,
}

/// What `tc_get_value_info` tells.
#[repr(C)]
pub struct tc_value_info {
    pub struct_size: usize,
    pub datatype: Raw<Datatype>,
    /// TC_FLAG_EXTERNAL_INPUT or TC_FLAG_EXTERNAL_OUTPUT, as defined; and TC_FLAG_READ_ONLY for a constant,
    /// and for an external input that no state overwrites.
    pub flags: u32,
}

// SAFETY: it starts with its size, has no tail padding, and its fields may all be zero.
unsafe impl Growable for tc_value_info {}

/// The body of a function that asks a runtime for one thing.
fn query<T>(
    function: &'static str,
    runtime: tc_runtime_t,
    (out, name): (Out<T>, &'static str),
    ask: impl FnOnce(&mut Runtime) -> Result<T>,
) -> Status {
    boundary(function, || {
        let out = out.place(name)?;
        out.put(handle(runtime).with(ask)?)
    })
}

/// Makes a runtime of the subgraph as it is now, for the caller to delete. It outlives the subgraph,
/// and one subgraph may make many. `options` may be NULL.
///
/// Nodes that neither an external output nor a custom node without outputs depends on are dropped, and
/// chains of elementwise nodes are fused.
///
/// Returns success, invalid_parameter (also for a cycle, state that cannot be ordered, or a value that is
/// read or is an external output but has no producer), unsupported_parameter or out_of_memory.
#[unsafe(no_mangle)]
pub extern "C" fn tc_create_runtime(
    subgraph: tc_subgraph_t,
    options: In<tc_runtime_options>,
    runtime_out: Out<tc_runtime_t>,
) -> Status {
    boundary("tc_create_runtime", || {
        let (options, out) = (options.read_or_zeros("options")?, runtime_out.place("runtime_out")?);
        let [thorough] = take_flags(options.flags, [TC_FLAG_THOROUGH])?;
        check_reserved(options.reserved)?;
        let effort = if thorough { Effort::Thorough } else { Effort::Quick };
        let allocator = read_allocator(options.allocator, "allocator")?
            .map(|allocator| allocator.aligned_to_at_least(graph::WORKSPACE_ALIGNMENT).into_source())
            .transpose()?;
        out.put_new(|| {
            handle(subgraph).with(|subgraph| SharedRuntime::new(subgraph, allocator.as_ref(), effort))
        })
    })
}

/// Gives an external input a shape, which takes effect at the reshape that is now owed.
///
/// Returns success, invalid_parameter, invalid_state or unsupported_parameter.
#[unsafe(no_mangle)]
pub extern "C" fn tc_reshape_external_value<'n>(
    runtime: tc_runtime_t,
    id: u32,
    num_dims: Count<'n>,
    dims: In<'n, i64>,
) -> Status {
    boundary("tc_reshape_external_value", || {
        let dims = per_dim(dims, num_dims, "dims")?;
        handle(runtime).with(|runtime| runtime.request_shape(id, dims))
    })
}

/// Gives new bounds to the slice node whose output is `output_id`, in this runtime alone. They are
/// as for `tc_define_slice`, and take effect at the reshape that is now owed.
///
/// Returns success, invalid_parameter (also for a slice that was dropped), invalid_state, or
/// unsupported_parameter for a bound from `tc_define_dim` or `tc_define_integer`.
#[unsafe(no_mangle)]
pub extern "C" fn tc_set_slice_bounds(runtime: tc_runtime_t, output_id: u32, start: i64, end: i64) -> Status {
    boundary("tc_set_slice_bounds", || {
        handle(runtime).with(|runtime| runtime.request_slice(output_id, start, end))
    })
}

/// Gives a value to an integer from `tc_define_integer`, in this runtime alone. It takes effect at the
/// reshape that is now owed.
///
/// Returns success, invalid_parameter or invalid_state.
#[unsafe(no_mangle)]
pub extern "C" fn tc_set_integer(runtime: tc_runtime_t, dim: i64, value: i64) -> Status {
    boundary("tc_set_integer", || handle(runtime).with(|runtime| runtime.request_integer(dim, value)))
}

/// Propagates shapes through the nodes that the changes since the last reshape reach.
///
/// success: all fits the workspace and the buffers already bound, so invoke may follow at once, and
/// neither call allocates. reallocation_required: the shapes are in place, but a setup must come
/// first, and until then it repeats. The plan is kept while it is valid for the new shapes, so one
/// reshape and setup at the largest shapes reserves for the smaller. The exception is a reshape node that
/// needs no copy at the largest shapes whatever its input's strides, but needs one at a smaller shape: the
/// dims [4, -1] leave a transposed [4, 6] as it is, but must copy a transposed [2, 6], which asks for a setup.
/// Without a reserve, a value that outgrows its bytes gets up to half as many again, where there is room.
///
/// A failure keeps the values' old shapes and leaves the requested ones pending. It is
/// invalid_parameter for shapes that do not suit a node, invalid_state for a needed input without a
/// shape, unsupported_parameter, out_of_memory, or what a callback returned.
#[unsafe(no_mangle)]
pub extern "C" fn tc_reshape_runtime(runtime: tc_runtime_t) -> Status {
    boundary_with("tc_reshape_runtime", || handle(runtime).with(Runtime::reshape))
}

/// What a value's definition says, for a caller who checks buffers before binding them. It needs no reshape.
///
/// Returns success, invalid_parameter, invalid_state or unsupported_parameter.
#[unsafe(no_mangle)]
pub extern "C" fn tc_get_value_info(runtime: tc_runtime_t, id: u32, info_out: Out<tc_value_info>) -> Status {
    boundary("tc_get_value_info", || {
        let out = info_out.growable_place("info_out")?;
        let Description { datatype, external, is_read_only } =
            handle(runtime).with(|runtime| runtime.describe(id))?;
        let flags = match external {
            External::No => 0,
            External::Input => TC_FLAG_EXTERNAL_INPUT,
            External::Output => TC_FLAG_EXTERNAL_OUTPUT,
        };
        let flags = flags | if is_read_only { TC_FLAG_READ_ONLY } else { 0 };
        out.put(tc_value_info { struct_size: 0, datatype: Raw::new(datatype), flags })
    })
}

/// The shape that the last successful reshape gave a value, internal ones included.
///
/// Returns success, invalid_parameter, or invalid_state before that reshape and for a value whose
/// node was dropped.
#[unsafe(no_mangle)]
pub extern "C" fn tc_get_value_shape(runtime: tc_runtime_t, id: u32, shape_out: Out<tc_shape>) -> Status {
    query("tc_get_value_shape", runtime, (shape_out, "shape_out"), |runtime| Ok(runtime.shape(id)?.into()))
}

/// The bytes of workspace that the plan of the last reshape takes; 0 before the first. A setup that
/// binds strides may raise it. It includes the headroom of values that have grown, which a setup gives up
/// for a workspace that is too small with it.
///
/// Returns success, invalid_parameter or invalid_state; and out_of_memory only between a setup that
/// binds strides and the one that binds the last buffer.
#[unsafe(no_mangle)]
pub extern "C" fn tc_get_workspace_size(runtime: tc_runtime_t, size_out: Out<usize>) -> Status {
    query("tc_get_workspace_size", runtime, (size_out, "size_out"), Runtime::workspace_size)
}

/// As `tc_get_workspace_size`, for the most bytes that are alive at one step of that plan. No
/// placement of its buffers could take less.
#[unsafe(no_mangle)]
pub extern "C" fn tc_get_workspace_lower_bound(runtime: tc_runtime_t, size_out: Out<usize>) -> Status {
    let ask = Runtime::workspace_lower_bound;
    query("tc_get_workspace_lower_bound", runtime, (size_out, "size_out"), ask)
}

/// Makes the runtime work in `storage`, which it keeps alive, instead of memory of its own. NULL goes
/// back to its own. A setup is then owed.
///
/// Runtimes that never run at once may share one storage: each setup grows it as needed, and all
/// follow when it moves. An invoke that finds it pinned, as by another, is invalid_state. For the
/// caller's own bytes use `tc_wrap_storage`. They must be aligned to 8, and 64 is faster.
///
/// Returns success, invalid_parameter, invalid_state (also for a read-only storage), or
/// unsupported_parameter for one that is not on the CPU.
#[unsafe(no_mangle)]
pub extern "C" fn tc_set_workspace(runtime: tc_runtime_t, storage: tc_storage_t) -> Status {
    boundary("tc_set_workspace", || {
        let storage = if storage.is_null() { None } else { Some(share(storage)?) };
        handle(runtime).with(|runtime| runtime.share_workspace(storage))
    })
}

/// Forgets the sizes that earlier shapes needed, and frees the workspace if it is the runtime's own. It
/// takes no flags.
///
/// Shapes, integers and buffers are kept, and a reshape and a setup are owed. Those trim the workspace to
/// what the shapes of that reshape need; the setup need not bind anything.
///
/// Returns success, invalid_parameter or invalid_state.
#[unsafe(no_mangle)]
pub extern "C" fn tc_reset_plan(runtime: tc_runtime_t, flags: u32) -> Status {
    boundary("tc_reset_plan", || {
        take_flags(flags, [])?;
        handle(runtime).with(|runtime| {
            runtime.reset_plan();
            Ok(())
        })
    })
}

/// Binds these buffers, keeps the others, and grows the workspace.
///
/// A setup stays owed until every external value whose elements are read or written has a buffer,
/// which may take several calls. The params of a quantized input need one too; an output's are written
/// only if they are bound. The buffers stay the caller's, and the runtime keeps their addresses.
/// Slices of one buffer that share no element may be bound side by side, each with its strides. Two whose
/// strides are so entangled that a search of 65,536 steps cannot tell are refused as if they overlapped.
///
/// Returns success; invalid_parameter for a buffer, given or kept, that is short or misaligned, an
/// output that overlaps itself, another bound buffer or a constant, or a buffer in the workspace;
/// invalid_state while a reshape is owed, or when the caller's workspace cannot grow;
/// unsupported_parameter; out_of_memory; or what a callback returned.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tc_setup_runtime<'n>(
    runtime: tc_runtime_t,
    num_values: Count<'n>,
    values: In<'n, tc_external_value>,
) -> Status {
    // SAFETY: the module's contract, which covers the strides and the buffers too.
    boundary("tc_setup_runtime", || unsafe {
        let values = values.slice(num_values, "values")?;
        let read = |index: usize, rank| {
            let tc_external_value { data, size, strides, .. } = values[index];
            let strides = (!strides.is_null()).then(|| array(strides, rank, "strides")).transpose()?;
            Ok(Buffer {
                data: data.cast(),
                size,
                strides: strides.map(|strides| strides.iter().copied().collect()),
            })
        };
        handle(runtime).with(|runtime| runtime.setup(&mut values.iter().map(|value| value.id), &read))
    })
}

/// Runs the graph, and allocates nothing.
///
/// When a node or a hook fails, no later node runs, and the outputs' values are unspecified. State is new
/// where its writer has run, and old where it has not started or has refused an index.
///
/// Returns success, invalid_parameter (also for an index out of range), invalid_state while a reshape or
/// a setup is owed or a shared workspace is in use, or what a callback returned.
#[unsafe(no_mangle)]
pub extern "C" fn tc_invoke_runtime(runtime: tc_runtime_t, threadpool: tc_threadpool_t) -> Status {
    boundary("tc_invoke_runtime", || {
        let pool = pool(threadpool)?;
        handle(runtime).with(|runtime| runtime.invoke(pool))
    })
}

/// Deletes the runtime, which may be NULL. It never waits: a call that is using the runtime runs to its
/// end, and then frees it.
///
/// Returns success or invalid_parameter.
#[unsafe(no_mangle)]
pub extern "C" fn tc_delete_runtime(runtime: tc_runtime_t) -> Status {
    boundary("tc_delete_runtime", || handle(runtime).delete())
}
