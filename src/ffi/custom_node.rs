//! The caller's own nodes.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicBool, Ordering};

use super::convert::{Growable, borrow, decode, handle, read_growable, take_flags, text};
use super::diagnostics::{TC_FLAG_IN_PLACE, TC_FLAG_STRIDED_INPUTS};
use super::shape::{tc_layout, tc_shape};
use super::subgraph::{graph_boundary, read_ids, read_name, tc_subgraph_t};
use super::threadpool::tc_threadpool_t;
use crate::datatype::Datatype;
use crate::error::{Error, Result, Status};
use crate::fallible::{Arc, OutOfMemory, try_arc, try_box, try_filled, try_with_capacity};
use crate::graph::{Argument, CallbackFailure, Custom, CustomTraits, Reason};
use crate::kernels::QuantizationParams;
use crate::log;
use crate::shape::{Layout, Shape};
use crate::threadpool::Pool;

/// What a custom node's `reshape` is given, and fills in. It is valid until the callback returns.
#[repr(C)]
pub struct tc_reshape_call {
    /// Set by the library: fields past it are not there.
    pub struct_size: usize,
    pub num_inputs: usize,
    pub inputs: *const tc_shape,
    pub num_outputs: usize,
    /// For the callback to write. Each starts as the first input's shape, or with no dims.
    pub outputs: *mut tc_shape,
    /// For the callback to set: the bytes of scratch that a run needs at these shapes. It starts as 0.
    pub scratch_size: usize,
    /// Room for a callback that fails to say why, as with `snprintf`. If it does not, and a call
    /// that it made to the library failed, that call's message is used.
    pub message: *mut c_char,
    pub message_size: usize,
}

/// An input or output of a custom node, in memory.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct tc_node_value {
    /// Set by the library: fields past it are not there.
    pub struct_size: usize,
    /// The first element, or NULL without any. An input's must not be written.
    pub data: *mut c_void,
    pub num_elements: i64,
    /// Of a quantized value: one for each index of the dims before the last `num_nonbatch_dims`.
    /// NULL without any.
    pub params: *mut QuantizationParams,
    pub num_nonbatch_dims: usize,
    pub datatype: Datatype,
    pub reserved: u32,
    /// The offset is 0. A contiguous value has the strides of `tc_layout_from_format`, even along dims of 1.
    pub layout: tc_layout,
}

/// What a custom node's `run` is given. It is valid until the callback returns.
#[repr(C)]
pub struct tc_run_call {
    /// Set by the library: fields past it are not there.
    pub struct_size: usize,
    pub num_inputs: usize,
    /// A pointer for each. They are contiguous, unless the node has TC_FLAG_STRIDED_INPUTS.
    pub inputs: *const *const tc_node_value,
    pub num_outputs: usize,
    /// A pointer for each. All must be written. They are contiguous, and apart from the scratch, one
    /// another and, but for TC_FLAG_IN_PLACE, the inputs.
    pub outputs: *const *const tc_node_value,
    /// Bytes with unspecified values, aligned as the workspace is, up to 64. NULL when `scratch_size` is 0.
    pub scratch: *mut c_void,
    pub scratch_size: usize,
    /// The one given to `tc_invoke_runtime`, which may be NULL: for `tc_parallel_for` and the operators.
    pub threadpool: tc_threadpool_t,
    /// As in `tc_reshape_call`.
    pub message: *mut c_char,
    pub message_size: usize,
}

/// A node of the caller's own. The library copies the struct and the name, and keeps `context`, which
/// may be NULL, until it calls `release`.
///
/// The callbacks run on the thread of the call that needs them. All runtimes of a subgraph share
/// the context and may run at once, so keep nothing there that depends on shapes. A callback that
/// returns anything but success ends that call with the same status (invalid_state for one that is no
/// failure), and a message that names the node.
#[repr(C)]
pub struct tc_custom_node {
    pub struct_size: usize,
    pub context: *mut c_void,
    /// May be NULL. As for `tc_set_node_name`.
    pub name: *const c_char,
    /// Gives the outputs' shapes and the scratch size, from the inputs' shapes. It is called by each
    /// reshape, and by a setup that changes strides. NULL leaves them as they start.
    pub reshape:
        Option<unsafe extern "C" fn(context: *mut c_void, call: *mut tc_reshape_call) -> MaybeUninit<Status>>,
    /// Required. Does the work. It is called by each invoke, even when its values have no elements.
    pub run:
        Option<unsafe extern "C" fn(context: *mut c_void, call: *const tc_run_call) -> MaybeUninit<Status>>,
    /// Optional. Called once for each successful `tc_define_custom`, when the subgraph and all its
    /// runtimes are gone.
    pub release: Option<unsafe extern "C" fn(context: *mut c_void)>,
}

// SAFETY: it starts with its size, ends on a pointer, and its fields may all be zero.
unsafe impl Growable for tc_custom_node {}

/// Adds a node that the caller's callbacks reshape and run, with any number of inputs and outputs of
/// any datatypes. A failed call calls no callback, not even `release`.
///
/// Like any node it is dropped when nothing needs its outputs; one without outputs always runs.
///
/// Flags: TC_FLAG_STRIDED_INPUTS, without which an input that is not contiguous is copied first; and
/// TC_FLAG_IN_PLACE, which needs an input and an output. With it the first output may have the `data` of
/// the first input, at any shapes, if that is contiguous and nothing else will read it. It also may not.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tc_define_custom(
    subgraph: tc_subgraph_t,
    node: *const tc_custom_node,
    num_inputs: usize,
    input_ids: *const u32,
    num_outputs: usize,
    output_ids: *const u32,
    flags: u32,
) -> Status {
    graph_boundary("tc_define_custom", || {
        let [accepts_strides, works_in_place] =
            take_flags(flags, [TC_FLAG_STRIDED_INPUTS, TC_FLAG_IN_PLACE])?;
        let traits = CustomTraits { accepts_strides, works_in_place };
        // SAFETY: the module's contract.
        let (node, name, inputs, outputs) = unsafe {
            borrow(node.cast::<usize>(), "node")?;
            let node = read_growable(node, "node")?;
            let name = read_name(node.name)?;
            (
                node,
                name,
                read_ids(input_ids, num_inputs, "input_ids")?,
                read_ids(output_ids, num_outputs, "output_ids")?,
            )
        };
        node.run.ok_or(Error::NullPointer { name: "the node's run" })?;
        let callbacks =
            try_arc(Callbacks { node, num_inputs, num_outputs, is_adopted: AtomicBool::new(false) })?;
        let custom = try_box(Instance::new(callbacks.clone(), 0)?)?;
        handle(subgraph).with(|subgraph| subgraph.define_custom(custom, name, traits, inputs, outputs))?;
        callbacks.is_adopted.store(true, Ordering::Relaxed);
        Ok(())
    })
}

struct Callbacks {
    node: tc_custom_node,
    num_inputs: usize,
    num_outputs: usize,
    /// The definition succeeded, so `release` is owed.
    is_adopted: AtomicBool,
}

impl Drop for Callbacks {
    fn drop(&mut self) {
        if let Some(release) = self.node.release.filter(|_| *self.is_adopted.get_mut()) {
            // SAFETY: the module's contract; this is the last use of the context.
            unsafe { release(self.node.context) };
        }
    }
}

/// The callbacks, with room for their arguments: the inputs and then the outputs. A subgraph's own
/// copy is only ever cloned, and has none.
struct Instance {
    callbacks: Arc<Callbacks>,
    shapes: Vec<tc_shape>,
    values: Vec<tc_node_value>,
    /// To each of `values`, so that the struct can grow.
    pointers: Vec<*const tc_node_value>,
}

impl Instance {
    fn new(callbacks: Arc<Callbacks>, num_arguments: usize) -> Result<Self, OutOfMemory> {
        Ok(Self {
            callbacks,
            shapes: try_filled((&Shape::SCALAR).into(), num_arguments)?,
            values: try_with_capacity(num_arguments)?,
            pointers: try_with_capacity(num_arguments)?,
        })
    }
}

// SAFETY: the header lets any thread call the callbacks, and the arguments mean nothing between calls.
unsafe impl Send for Instance {}

const MESSAGE_SIZE: usize = 256;

/// Calls a callback with room for its message, and turns what it returns into a result.
#[inline]
fn call_back(
    callback: &'static str,
    call: impl FnOnce(*mut c_char) -> MaybeUninit<Status>,
) -> Result<(), CallbackFailure> {
    let mut message = [0; MESSAGE_SIZE];
    let num_failures = log::num_failures();
    let returned = match decode(call(message.as_mut_ptr())) {
        Ok(Status::Success) => return Ok(()),
        Ok(status) => status as u32,
        Err(Error::UnknownValue { value, .. }) => value,
        Err(_) => Status::InternalError as u32,
    };
    // SAFETY: the first is read within its size, and the last error is NUL-terminated.
    let reason = unsafe {
        match text(message.as_ptr(), MESSAGE_SIZE) {
            [] if log::num_failures() != num_failures => text(log::last_error(), usize::MAX),
            own => own,
        }
    };
    Err(CallbackFailure { callback, returned, reason: Reason::new(reason) })
}

impl From<Argument<'_>> for tc_node_value {
    fn from(Argument { datatype, layout, data, params, num_nonbatch_dims }: Argument) -> Self {
        let layout = if layout.is_contiguous() { &Layout::contiguous(layout.shape()) } else { layout };
        Self {
            struct_size: size_of::<Self>(),
            data: data.cast(),
            num_elements: layout.shape().num_elements() as i64,
            params,
            num_nonbatch_dims,
            datatype,
            reserved: 0,
            layout: tc_layout { offset: 0, ..layout.into() },
        }
    }
}

impl Custom for Instance {
    fn try_clone(&self) -> Result<Box<dyn Custom>, OutOfMemory> {
        let count = self.callbacks.num_inputs + self.callbacks.num_outputs;
        Ok(try_box(Self::new(self.callbacks.clone(), count)?)?)
    }

    fn reshape(&mut self, given: &mut dyn Iterator<Item = &Shape>) -> Result<usize, CallbackFailure> {
        let Callbacks { ref node, num_inputs, num_outputs, .. } = *self.callbacks;
        let (inputs, outputs) = self.shapes.split_at_mut(num_inputs);
        inputs.iter_mut().zip(given).for_each(|(input, shape)| *input = shape.into());
        outputs.fill(inputs.first().copied().unwrap_or((&Shape::SCALAR).into()));
        let Some(reshape) = node.reshape else { return Ok(0) };
        let mut call = tc_reshape_call {
            struct_size: size_of::<tc_reshape_call>(),
            num_inputs,
            inputs: inputs.as_ptr(),
            num_outputs,
            outputs: outputs.as_mut_ptr(),
            scratch_size: 0,
            message: std::ptr::null_mut(),
            message_size: MESSAGE_SIZE,
        };
        call_back("reshape", |message| {
            call.message = message;
            // SAFETY: the module's contract.
            unsafe { reshape(node.context, &mut call) }
        })?;
        Ok(call.scratch_size)
    }

    fn output_shape(&self, index: usize) -> Result<Shape> {
        self.shapes[self.callbacks.num_inputs + index].decode()
    }

    unsafe fn run(
        &mut self,
        arguments: &mut dyn Iterator<Item = Argument>,
        scratch: *mut [u8],
        pool: Pool,
    ) -> Result<(), CallbackFailure> {
        let Callbacks { ref node, num_inputs, num_outputs, .. } = *self.callbacks;
        let run = node.run.expect("the definition checked it");
        self.values.clear();
        self.values.extend(arguments.map(tc_node_value::from));
        self.pointers.clear();
        self.pointers.extend(self.values.iter().map(std::ptr::from_ref));
        call_back("run", |message| {
            let call = tc_run_call {
                struct_size: size_of::<tc_run_call>(),
                num_inputs,
                inputs: self.pointers.as_ptr(),
                num_outputs,
                outputs: self.pointers[num_inputs..].as_ptr(),
                scratch: scratch.cast(),
                scratch_size: scratch.len(),
                threadpool: std::ptr::without_provenance_mut(pool.handle().bits() as usize),
                message,
                message_size: MESSAGE_SIZE,
            };
            // SAFETY: the module's contract, and the caller's promise.
            unsafe { run(node.context, &call) }
        })
    }
}
