//! Graphs and memory plans as text, in the caller's buffer.

use std::ffi::c_char;
use std::fmt::{self, Write};

use super::boundary::boundary;
use super::convert::{Count, Out, Places, handle, take_flags};
use super::runtime::tc_runtime_t;
use super::subgraph::tc_subgraph_t;
use crate::error::{Result, Status};
use crate::graph::Dot;

/// The caller's buffer, written as `snprintf` writes one.
struct TextOut<'n> {
    buffer: Places<'n, c_char>,
    size: usize,
    length: usize,
}

impl Write for TextOut<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for (index, byte) in (self.length..self.size).zip(text.bytes()) {
            self.buffer.set(index, byte as c_char);
        }
        self.length = self.length.saturating_add(text.len());
        Ok(())
    }
}

impl<'n> TextOut<'n> {
    fn new(buffer: Out<'n, c_char>, size: Count<'n>) -> Result<Self> {
        Ok(Self { buffer: buffer.places(size, "text_out")?, size: *size, length: 0 })
    }

    /// Returns the length of the whole text.
    fn put(mut self, text: impl fmt::Display) -> usize {
        write!(self, "{text}").expect("neither the buffer nor a picture fails");
        self.buffer.set(self.length.min(self.size.saturating_sub(1)), 0);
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
pub extern "C" fn tc_write_subgraph_dot<'n>(
    subgraph: tc_subgraph_t,
    flags: u32,
    text_out: Out<'n, c_char>,
    size: Count<'n>,
    length_out: Out<usize>,
) -> Status {
    boundary("tc_write_subgraph_dot", || {
        take_flags(flags, [])?;
        let (text, out) = (TextOut::new(text_out, size)?, length_out.place("length_out")?);
        out.put(handle(subgraph).with(|subgraph| Ok(text.put(Dot(subgraph))))?)
    })
}

/// Writes the memory plan of the last reshape as an SVG picture of offset against time, with a box
/// for each value in the workspace. The arguments are those of `tc_write_subgraph_dot`.
///
/// Returns success, also when the text was cut, invalid_state before the first reshape, or as
/// `tc_get_workspace_size` does.
#[unsafe(no_mangle)]
pub extern "C" fn tc_write_workspace_svg<'n>(
    runtime: tc_runtime_t,
    flags: u32,
    text_out: Out<'n, c_char>,
    size: Count<'n>,
    length_out: Out<usize>,
) -> Status {
    boundary("tc_write_workspace_svg", || {
        take_flags(flags, [])?;
        let (text, out) = (TextOut::new(text_out, size)?, length_out.place("length_out")?);
        out.put(handle(runtime).with(|runtime| Ok(text.put(runtime.picture()?)))?)
    })
}
