//! The enums, constants and plain types that C sees and the core uses too.
//!
//! A doc comment here is text of `include/tensorcore.h`. Methods stand with the code that gives them a meaning.

mod constants;

mod status;

mod data;

mod operators;

use std::ffi::c_void;

pub use constants::*;
pub use data::*;
pub use operators::*;
pub use status::*;

/// One task of a parallel-for.
pub type TaskFn = unsafe extern "C" fn(task_context: *mut c_void, index: usize);
