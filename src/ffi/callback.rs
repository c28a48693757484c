//! What custom nodes and hooks share: a context to release, the values that a callback sees, and its failure.

use std::ffi::{c_char, c_void};
use std::sync::atomic::{AtomicBool, Ordering};

use super::convert::Raw;
use super::custom_node::tc_node_value;
use super::shape::tc_layout;
use crate::error::{Result, Status, cold};
use crate::fallible::{OutOfMemory, try_with_capacity};
use crate::graph::{Argument, callback_failure};
use crate::log;
use crate::platform::uncancelled;
use crate::shape::Layout;

/// The caller's context, which is released with this if a call has adopted it.
pub(super) struct Context {
    pub pointer: *mut c_void,
    release: Option<unsafe extern "C" fn(*mut c_void)>,
    is_adopted: AtomicBool,
}

// SAFETY: the header lets any thread call the callbacks, and several at once.
unsafe impl Send for Context {}
// SAFETY: as above.
unsafe impl Sync for Context {}

impl Context {
    pub fn new(pointer: *mut c_void, release: Option<unsafe extern "C" fn(*mut c_void)>) -> Self {
        Self { pointer, release, is_adopted: AtomicBool::new(false) }
    }

    pub fn adopt(&self) {
        self.is_adopted.store(true, Ordering::Relaxed);
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if let Some(release) = self.release.filter(|_| *self.is_adopted.get_mut()) {
            // SAFETY: the module's contract; this is the last use of the context.
            uncancelled(|| unsafe { release(self.pointer) });
        }
    }
}

/// Room for the values that a callback is given.
pub(super) struct NodeValues {
    values: Vec<tc_node_value>,
    /// To each of `values`, so that the struct can grow.
    pointers: Vec<*const tc_node_value>,
}

// SAFETY: the pointers mean nothing between calls.
unsafe impl Send for NodeValues {}

impl NodeValues {
    pub fn new(capacity: usize) -> Result<Self, OutOfMemory> {
        Ok(Self { values: try_with_capacity(capacity)?, pointers: try_with_capacity(capacity)? })
    }

    pub fn present(&mut self, arguments: &mut dyn Iterator<Item = Argument>) -> &[*const tc_node_value] {
        self.values.clear();
        self.values.extend(arguments.map(tc_node_value::from));
        self.pointers.clear();
        self.pointers.extend(self.values.iter().map(std::ptr::from_ref));
        &self.pointers
    }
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

pub(super) const MESSAGE_SIZE: usize = 256;

/// Calls a callback with room for its message, and turns what it returns into a result.
#[inline]
pub(super) fn call_back(callback: &'static str, call: impl FnOnce(*mut c_char) -> Raw<Status>) -> Result<()> {
    let mut message = [0u8; MESSAGE_SIZE];
    let num_failures = log::num_failures();
    let returned = call(message.as_mut_ptr().cast()).number();
    if returned == Status::Success as u32 {
        return Ok(());
    }
    Err(cold(|| {
        let last = if log::num_failures() == num_failures { [0; _] } else { log::last_message() };
        let reason = if message[0] == 0 { &last[..] } else { &message };
        let reason = reason.split(|&byte| byte == 0).next().unwrap_or_default();
        callback_failure(callback, returned, reason)
    }))
}
