//! Graphs and memory plans as text, in the caller's buffer.

use std::ffi::c_char;
use std::fmt::{self, Write};

use super::convert::{Out, check_array, handle, take_flags};
use super::runtime::tc_runtime_t;
use super::subgraph::{graph_boundary, tc_subgraph_t};
use crate::error::{Result, Status};
use crate::graph::Dot;

/// The caller's buffer, written as `snprintf` writes one.
struct TextOut {
    buffer: *mut u8,
    size: usize,
    length: usize,
}

impl Write for TextOut {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let count = text.len().min(self.size.saturating_sub(self.length));
        // SAFETY: the promise made to `new`; the bytes lie within `size`, or there are none.
        unsafe { self.buffer.wrapping_add(self.length).copy_from_nonoverlapping(text.as_ptr(), count) };
        self.length = self.length.saturating_add(text.len());
        Ok(())
    }
}

impl TextOut {
    /// # Safety
    /// `buffer` is NULL, or has `size` bytes that may be written for the rest of the call.
    unsafe fn new(buffer: *mut c_char, size: usize) -> Result<Self> {
        check_array(buffer, size, "text_out").map(|()| Self { buffer: buffer.cast(), size, length: 0 })
    }

    /// Returns the length of the whole text.
    fn put(mut self, text: impl fmt::Display) -> usize {
        write!(self, "{text}").expect("neither the buffer nor a picture fails");
        if self.size > 0 {
            // SAFETY: the promise made to `new`.
            unsafe { self.buffer.add(self.length.min(self.size - 1)).write(0) };
        }
        self.length
    }
}

/// Writes the subgraph in Graphviz's DOT language, in UTF-8. It takes no flags.
///
/// As with `snprintf`, `*length_out` is the whole text's length without its NUL, and `text_out` gets
/// as much as fits in `size` bytes, with a NUL. So ask with a `size` of 0, and then give
/// `*length_out + 1` bytes. Names are escaped, and cut after 1024 bytes; control characters and invalid
/// UTF-8 appear as `\xNN`. The text is for people to look at, and may change between releases.
///
/// Returns success, also when the text was cut, or invalid_parameter.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tc_write_subgraph_dot(
    subgraph: tc_subgraph_t,
    flags: u32,
    text_out: *mut c_char,
    size: usize,
    length_out: *mut usize,
) -> Status {
    graph_boundary("tc_write_subgraph_dot", || {
        take_flags(flags, [])?;
        // SAFETY: the module's contract.
        let (text, out) = unsafe { (TextOut::new(text_out, size)?, Out::new(length_out, "length_out")?) };
        Ok(out.put(handle(subgraph).with(|subgraph| Ok(text.put(Dot(subgraph))))?)?)
    })
}

/// Writes the memory plan of the last reshape as an SVG picture of offset against time, with a box
/// for each value in the workspace. The arguments are those of `tc_write_subgraph_dot`.
///
/// Returns success, also when the text was cut, invalid_state before the first reshape, or as
/// `tc_get_workspace_size` does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tc_write_workspace_svg(
    runtime: tc_runtime_t,
    flags: u32,
    text_out: *mut c_char,
    size: usize,
    length_out: *mut usize,
) -> Status {
    graph_boundary("tc_write_workspace_svg", || {
        take_flags(flags, [])?;
        // SAFETY: the module's contract.
        let (text, out) = unsafe { (TextOut::new(text_out, size)?, Out::new(length_out, "length_out")?) };
        Ok(out.put(handle(runtime).with(|runtime| Ok(text.put(runtime.picture()?)))?)?)
    })
}
