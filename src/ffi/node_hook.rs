//! Watching a graph run.

use std::ffi::{c_char, c_void};

use super::boundary::boundary;
use super::callback::{Context, MESSAGE_SIZE, NodeValues, call_back};
use super::convert::{Growable, In, Raw, handle, take_flags};
use super::custom_node::tc_node_value;
use super::runtime::tc_runtime_t;
use crate::abi::TC_FLAG_NO_FUSION;
use crate::error::{Result, Status};
use crate::fallible::{OutOfMemory, try_box, try_with_capacity};
use crate::graph::{Argument, Event, Hook, Id};

/// One step of an invoke, as a hook is given it. It is valid until the callback returns.
///
/// A step is a node; a fused chain of them, under its last node's number, kind and name; or a copy that
/// the runtime makes for a node, with that node's number and name and the kind "copy".
#[repr(C)]
pub struct tc_node_event {
    /// Set by the library: fields past it are not there.
    pub struct_size: usize,
    /// From 0, in the order of definition.
    pub number: u32,
    /// More than 1 for a chain.
    pub num_nodes: u32,
    /// As in messages: "add", "softmax", "slice", "custom".
    pub kind: *const c_char,
    /// "" for a node without one.
    pub name: *const c_char,
    /// The values whose elements the step reads; absent operands are left out.
    pub num_inputs: usize,
    pub input_ids: *const u32,
    /// They may have any strides. In `after`, their `data` and `params` are NULL.
    pub inputs: *const *const tc_node_value,
    pub num_outputs: usize,
    pub output_ids: *const u32,
    /// They may have any strides. In `before`, their `data` and `params` are NULL.
    pub outputs: *const *const tc_node_value,
    /// As in `tc_reshape_call`.
    pub message: *mut c_char,
    pub message_size: usize,
    /// In `after`, the time that the step took, without the hook's own. In `before`, 0.
    pub nanoseconds: u64,
}

/// Callbacks around each step of an invoke, on its thread. Any may be NULL. They must not write any
/// value. One that returns anything but success ends the invoke, as a custom node's does.
#[repr(C)]
pub struct tc_node_hook {
    pub struct_size: usize,
    pub context: *mut c_void,
    pub before:
        Option<unsafe extern "C" fn(context: *mut c_void, event: *const tc_node_event) -> Raw<Status>>,
    /// Not called for a step that fails.
    pub after: Option<unsafe extern "C" fn(context: *mut c_void, event: *const tc_node_event) -> Raw<Status>>,
    /// Called once for each successful `tc_set_node_hook`, when the hook is replaced or its runtime is gone.
    pub release: Option<unsafe extern "C" fn(context: *mut c_void)>,
}

// SAFETY: it starts with its size, ends on a pointer, and its fields may all be zero.
unsafe impl Growable for tc_node_hook {}

/// Gives the runtime a hook in place of any other, or none for NULL. The library copies the struct, and
/// keeps `context` until it calls `release`. A failed call calls no callback.
///
/// Flags: TC_FLAG_NO_FUSION, which holds until the next of these calls, and changes no result. To turn it
/// on or off also acts as `tc_reset_plan`.
///
/// Returns success, invalid_parameter, invalid_state, unsupported_parameter or out_of_memory.
#[unsafe(no_mangle)]
pub extern "C" fn tc_set_node_hook(runtime: tc_runtime_t, hook: In<tc_node_hook>, flags: u32) -> Status {
    boundary("tc_set_node_hook", || {
        let [is_unfused] = take_flags(flags, [TC_FLAG_NO_FUSION])?;
        let hook = hook.read_or_zeros("hook")?;
        let is_present = hook.before.is_some() || hook.after.is_some() || hook.release.is_some();
        let make = |capacity| is_present.then(|| Watcher::boxed(hook, capacity)).transpose();
        handle(runtime).with(|runtime| runtime.set_hook(make, !is_unfused)).map(drop)
    })
}

/// A hook, with room for its arguments.
struct Watcher {
    context: Context,
    /// Before a step, and after it.
    callbacks: [Option<unsafe extern "C" fn(*mut c_void, *const tc_node_event) -> Raw<Status>>; 2],
    ids: Vec<Id>,
    values: NodeValues,
}

impl Watcher {
    fn boxed(hook: tc_node_hook, capacity: usize) -> Result<Box<dyn Hook>, OutOfMemory> {
        let (context, callbacks) = (Context::new(hook.context, hook.release), [hook.before, hook.after]);
        Ok(try_box(Self {
            context,
            callbacks,
            ids: try_with_capacity(capacity)?,
            values: NodeValues::new(capacity)?,
        })?)
    }
}

impl Hook for Watcher {
    fn adopt(&mut self) {
        self.context.adopt();
    }

    fn notify(&mut self, event: Event, values: &mut dyn Iterator<Item = (Id, Argument)>) -> Result<()> {
        let Some(callback) = self.callbacks[usize::from(event.time.is_some())] else { return Ok(()) };
        let role = if event.time.is_some() { "hook's after" } else { "hook's before" };
        self.ids.clear();
        let mut arguments = values.inspect(|&(id, _)| self.ids.push(id)).map(|(_, argument)| argument);
        let (inputs, outputs) = self.values.present(&mut arguments).split_at(event.num_inputs);
        let mut kind = [0; 48];
        kind[..event.kind.len()].copy_from_slice(event.kind.as_bytes());
        call_back(role, |message| {
            let event = tc_node_event {
                struct_size: size_of::<tc_node_event>(),
                number: event.number,
                num_nodes: event.num_nodes as u32,
                kind: kind.as_ptr().cast(),
                name: event.name.bytes_with_nul().as_ptr().cast(),
                num_inputs: inputs.len(),
                input_ids: self.ids.as_ptr(),
                inputs: inputs.as_ptr(),
                num_outputs: outputs.len(),
                output_ids: self.ids[inputs.len()..].as_ptr(),
                outputs: outputs.as_ptr(),
                message,
                message_size: MESSAGE_SIZE,
                nanoseconds: event.time.map_or(0, |time| time.as_nanos() as u64),
            };
            // SAFETY: the module's contract.
            unsafe { callback(self.context.pointer, &event) }
        })
    }
}
