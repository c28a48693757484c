//! The caller's own nodes, as the rest of the graph sees them.

use std::fmt;

use super::text::Excerpt;
use crate::datatype::Datatype;
use crate::error::{Failure, Result, Status};
use crate::fallible::OutOfMemory;
use crate::kernels::QuantizationParams;
use crate::shape::{Layout, Shape};
use crate::threadpool::Pool;

/// What a node says that it can cope with.
#[derive(Clone, Copy)]
pub struct CustomTraits {
    pub accepts_strides: bool,
    /// Its first output may lie over its first input.
    pub works_in_place: bool,
}

/// A value in memory.
pub struct Argument<'a> {
    pub datatype: Datatype,
    pub layout: &'a Layout,
    /// The first element; null without any.
    pub data: *mut u8,
    /// Null unless the value is quantized and has rows.
    pub params: *mut QuantizationParams,
    pub num_nonbatch_dims: usize,
}

/// Each runtime has its own copy, so that a call needs no allocation and no lock.
pub trait Custom: Send {
    fn try_clone(&self) -> Result<Box<dyn Custom>, OutOfMemory>;

    /// Works out the outputs' shapes, and returns the bytes of scratch that a run needs.
    fn reshape(&mut self, inputs: &mut dyn Iterator<Item = &Shape>) -> Result<usize, CallbackFailure>;

    /// As the last `reshape` left it.
    fn output_shape(&self, index: usize) -> Result<Shape>;

    /// `arguments` has the inputs and then the outputs.
    ///
    /// # Safety
    /// The arguments and the scratch are valid, and what is written is apart from everything else, but
    /// for what `works_in_place` allows.
    unsafe fn run(
        &mut self,
        arguments: &mut dyn Iterator<Item = Argument>,
        scratch: *mut [u8],
        pool: Pool,
    ) -> Result<(), CallbackFailure>;
}

pub type Reason = Excerpt<400>;

#[derive(Debug)]
pub struct CallbackFailure {
    pub callback: &'static str,
    /// Any number but success.
    pub returned: u32,
    pub reason: Reason,
}

impl fmt::Display for CallbackFailure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "its {} callback returned {}", self.callback, Status::describe(self.returned))?;
        if self.reason.is_empty() { Ok(()) } else { write!(formatter, ": {}", self.reason) }
    }
}

impl Failure for CallbackFailure {
    fn status(&self) -> Status {
        Status::after_callback(self.returned)
    }
}
