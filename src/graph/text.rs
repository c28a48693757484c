//! Names, which are any bytes, and how to show them so that they stay text.

use std::fmt::{self, Write};

use arrayvec::ArrayVec;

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

/// The start of some text, held by value: an error outlives the lock on what it describes.
#[derive(Debug, Clone, Default)]
pub struct Excerpt<const SIZE: usize> {
    bytes: ArrayVec<u8, SIZE>,
    is_cut: bool,
}

impl<const SIZE: usize> Excerpt<SIZE> {
    pub fn new(text: &[u8]) -> Self {
        let is_cut = text.len() > SIZE;
        let starts_character = |&end: &usize| text[end] & 0xc0 != 0x80;
        let end = if is_cut { (SIZE - 3..=SIZE).rfind(starts_character).unwrap_or(SIZE) } else { text.len() };
        Self { bytes: text[..end].iter().copied().collect(), is_cut }
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.is_empty()
    }
}

/// Fails once it is full.
impl<const SIZE: usize> Write for Excerpt<SIZE> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        let end = text.floor_char_boundary(self.bytes.remaining_capacity());
        self.bytes.extend(text.bytes().take(end));
        self.is_cut |= end < text.len();
        if self.is_cut { Err(fmt::Error) } else { Ok(()) }
    }
}

impl<const SIZE: usize> fmt::Display for Excerpt<SIZE> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}{}", Printable(&self.bytes), if self.is_cut { "..." } else { "" })
    }
}

/// A value or node in a message, such as `add node 3 "residual"` or `the params of value 5`.
#[derive(Debug, Clone)]
pub struct Label {
    pub prefix: &'static str,
    pub noun: &'static str,
    pub number: u32,
    pub name: Excerpt<120>,
}

impl fmt::Display for Label {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { prefix, noun, number, name } = self;
        write!(formatter, "{prefix}{}{noun} {number}", if prefix.is_empty() { "" } else { " " })?;
        if name.is_empty() { Ok(()) } else { write!(formatter, " \"{name}\"") }
    }
}
