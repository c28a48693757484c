//! Names, which are any bytes, and how to show them so that they stay text.

use std::fmt::{self, Write};

use crate::error::{Error, Result};
use crate::fallible::{Arc, try_arc, try_collect};

pub const MAX_NAME_SIZE: usize = 4096;

/// Empty for a value or node that has none. It is kept with a NUL, for hooks.
#[derive(Clone, Default)]
pub struct Name(Option<Arc<Vec<u8>>>);

impl Name {
    pub fn new(bytes: &[u8]) -> Result<Self> {
        Error::check_limit("bytes of a name", bytes.len(), MAX_NAME_SIZE)?;
        let terminated = bytes.iter().copied().chain([0]);
        Ok(Self(if bytes.is_empty() { None } else { Some(try_arc(try_collect(terminated)?)?) }))
    }

    pub fn bytes(&self) -> &[u8] {
        self.bytes_with_nul().split_last().map_or(&[], |(_, bytes)| bytes)
    }

    pub fn bytes_with_nul(&self) -> &[u8] {
        self.0.as_ref().map_or(&[0], |bytes| bytes)
    }
}

/// Shows bytes on one line. Invalid UTF-8, and characters that control or reorder text or that XML
/// forbids, appear as `\xNN`.
pub struct Printable<'a>(pub &'a [u8]);

fn is_printable(character: char) -> bool {
    !character.is_control()
        && !matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

impl Printable<'_> {
    /// In Latin characters, roughly.
    pub fn width(&self) -> usize {
        let width = |character: char| {
            if is_printable(character) { character.len_utf8().div_ceil(2) } else { 4 * character.len_utf8() }
        };
        self.0
            .utf8_chunks()
            .map(|chunk| chunk.valid().chars().map(width).sum::<usize>() + 4 * chunk.invalid().len())
            .sum()
    }
}

impl fmt::Display for Printable<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let write_hex = |formatter: &mut fmt::Formatter, bytes: &[u8]| {
            bytes.iter().try_for_each(|byte| write!(formatter, "\\x{byte:02x}"))
        };
        for chunk in self.0.utf8_chunks() {
            for character in chunk.valid().chars() {
                if is_printable(character) {
                    formatter.write_char(character)?;
                } else {
                    write_hex(formatter, character.encode_utf8(&mut [0; 4]).as_bytes())?;
                }
            }
            write_hex(formatter, chunk.invalid())?;
        }
        Ok(())
    }
}

/// Shows `text` with the characters that a format reserves replaced.
pub struct Escaped<T> {
    pub text: T,
    pub replacements: &'static [(char, &'static str)],
}

impl<T: fmt::Display> fmt::Display for Escaped<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        struct Filter<'a>(&'a mut dyn Write, &'a [(char, &'a str)]);

        impl Write for Filter<'_> {
            fn write_str(&mut self, text: &str) -> fmt::Result {
                text.chars().try_for_each(|character| match self.1.iter().find(|pair| pair.0 == character) {
                    Some((_, replacement)) => self.0.write_str(replacement),
                    None => self.0.write_char(character),
                })
            }
        }

        write!(Filter(formatter, self.replacements), "{}", self.text)
    }
}

/// The first `limit` bytes or so, as `Printable`, and dots for any more.
pub fn excerpt(text: &[u8], limit: usize) -> impl fmt::Display {
    let is_cut = text.len() > limit;
    let starts_character = |&end: &usize| text[end] & 0xc0 != 0x80;
    let end = if is_cut { (limit - 3..=limit).rfind(starts_character).unwrap_or(limit) } else { text.len() };
    fmt::from_fn(move |formatter| {
        write!(formatter, "{}{}", Printable(&text[..end]), if is_cut { "..." } else { "" })
    })
}

/// A value or node in a message, such as `add node 3 "residual"` or `the params of value 5`.
pub struct Label<'a> {
    pub prefix: &'static str,
    pub noun: &'static str,
    pub number: u32,
    pub name: &'a [u8],
}

impl fmt::Display for Label<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { prefix, noun, number, name } = self;
        write!(formatter, "{prefix}{}{noun} {number}", if prefix.is_empty() { "" } else { " " })?;
        if name.is_empty() { Ok(()) } else { write!(formatter, " \"{}\"", excerpt(name, 120)) }
    }
}
