//! Lists of tensors as a caller gives them, and what a call does to each.

use std::fmt;

use crate::error::{Error, Result, invalid};
use crate::loops::members;
use crate::tensor::TensorHandle;

/// The most lists in a plan, and so in any call that runs.
pub const MAX_LISTS: usize = 8;
const MAX_LENGTH: usize = 1 << if usize::BITS < 64 { 18 } else { 24 };

#[derive(Debug, Clone, Copy)]
pub enum ListName {
    /// An argument of its own.
    Named(&'static str),
    /// One of an array of lists.
    Numbered(usize),
}

impl fmt::Display for ListName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(name) => formatter.write_str(name),
            Self::Numbered(number) => write!(formatter, "lists[{number}]"),
        }
    }
}

/// One item of a list.
#[derive(Debug, Clone, Copy)]
pub struct Place(pub ListName, pub usize);

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}[{}]", self.0, self.1)
    }
}

#[derive(Clone, Copy)]
pub struct List<'a> {
    pub name: ListName,
    pub tensors: &'a [TensorHandle],
}

impl List<'_> {
    pub(super) fn place(&self, index: usize) -> Place {
        Place(self.name, index)
    }

    /// Checks that this list is as long as `first`, and not empty.
    #[inline]
    pub(super) fn check_as_long_as(&self, first: &List) -> Result<()> {
        let (length, first_length) = (self.tensors.len(), first.tensors.len());
        if first_length == 0 {
            Err(invalid!("{found} is empty, but a list needs at least one tensor", found = first.name))
        } else if length != first_length {
            Err(invalid!(
                "{list} has {length} tensors, but {first} has {first_length}",
                list = self.name,
                first = first.name
            ))
        } else {
            Ok(())
        }
    }
}

#[inline]
pub fn check_length(length: usize) -> Result<()> {
    Error::check_limit("tensors", length, MAX_LENGTH)
}

/// Some of a call's lists, by position.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ListSet(pub u8);

impl ListSet {
    #[inline]
    pub fn only(list: usize) -> Self {
        Self(1 << list)
    }

    #[inline]
    pub fn first(count: usize) -> Self {
        Self(((1u32 << count) - 1) as u8)
    }

    #[inline]
    pub fn with(self, list: usize) -> Self {
        Self(self.0 | 1 << list)
    }

    #[inline]
    pub fn without(self, list: usize) -> Self {
        Self(self.0 & !(1 << list))
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// For a set that is not empty.
    #[inline]
    pub fn lowest(self) -> usize {
        self.0.trailing_zeros() as usize
    }

    #[inline]
    pub fn has(self, list: usize) -> bool {
        self.0 >> list & 1 != 0
    }

    #[inline]
    pub fn members(self) -> impl Iterator<Item = usize> + Clone {
        members(self.0.into())
    }
}

impl FromIterator<usize> for ListSet {
    #[inline]
    fn from_iter<I: IntoIterator<Item = usize>>(lists: I) -> Self {
        lists.into_iter().fold(Self::default(), Self::with)
    }
}

/// What a call does to its lists.
#[derive(Debug, Clone, Copy, Default)]
pub struct Usage {
    pub written: ListSet,
    /// These have one datatype throughout, unless the caller allows more.
    pub alike: ListSet,
    /// A NULL in this list skips the entry.
    pub optional: Option<usize>,
    /// The last list takes the shapes of the others.
    pub resizes_last: bool,
    /// A written tensor may overlap itself.
    pub only_fills: bool,
}

pub(super) fn check_option(name: &str, value: f64, holds: bool, expected: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(invalid!("{name} is {value:?}, but must be {expected}")) }
}
