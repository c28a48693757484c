//! Lists of tensors, and the questions that can be asked about them.

use std::marker::PhantomData;

use arrayvec::ArrayVec;

use super::boundary::boundary;
use super::convert::{Count, In, Out, array, take_flags};
use super::datatype::tc_scalar;
use super::tensor::tc_tensor_t;
use crate::abi::{TC_FLAG_MIXED_DATATYPES, TC_FLAG_STRICT_OUTPUT};
use crate::call::lists::{self, List, ListName, Scalars, Source};
use crate::error::{Error, Result, Status};

/// The most lists that can be checked at once.
const MAX_CHECKED_LISTS: usize = 64;

/// At most 2^24 tensors; more is unsupported_parameter. The tensors at one position of a call's
/// lists are an entry. A failure's message names the list and the entry.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct tc_tensor_list<'a> {
    num_tensors: usize,
    tensors: *const tc_tensor_t,
    call: PhantomData<&'a ()>,
}

impl<'a> tc_tensor_list<'a> {
    #[inline]
    fn decode(self, name: ListName) -> Result<List<'a>> {
        // SAFETY: only C makes a list, and it passes that many handles.
        let tensors = lists::check_length(self.num_tensors)
            .and_then(|()| unsafe { array(self.tensors.cast(), self.num_tensors, "tensors") });
        Ok(List { name, tensors: tensors.map_err(|error| error.within(name))? })
    }
}

/// An array of at most `LIMIT` lists.
pub(super) fn read_lists<'a, const LIMIT: usize>(
    num_lists: Count<'a>,
    lists: In<'a, tc_tensor_list>,
) -> Result<ArrayVec<List<'a>, LIMIT>> {
    Error::check_limit("lists", *num_lists, LIMIT)?;
    let lists = lists.slice(num_lists, "lists")?.iter().enumerate();
    lists.map(|(number, list)| list.decode(ListName::Numbered(number))).collect()
}

/// The lists that a call takes as arguments of their own, and its flags.
pub(super) struct Direct<'a> {
    lists: ArrayVec<List<'a>, 5>,
    may_mix: bool,
    strict: bool,
}

impl<'a> Direct<'a> {
    /// For a call that resizes nothing.
    pub fn new(lists: &[(&'static str, tc_tensor_list<'a>)], flags: u32) -> Result<Self> {
        take_flags(flags, [TC_FLAG_MIXED_DATATYPES])?;
        Self::resizing(lists, flags)
    }

    #[inline]
    pub fn resizing(lists: &[(&'static str, tc_tensor_list<'a>)], flags: u32) -> Result<Self> {
        let [may_mix, strict] = take_flags(flags, [TC_FLAG_MIXED_DATATYPES, TC_FLAG_STRICT_OUTPUT])?;
        let mut direct = Self { lists: ArrayVec::new(), may_mix, strict };
        for &(name, list) in lists {
            direct.lists.push(list.decode(ListName::Named(name))?);
        }
        Ok(direct)
    }

    #[inline]
    pub fn source(&self) -> Source<'_> {
        Source::Direct { lists: &self.lists, may_mix: self.may_mix, strict: self.strict }
    }
}

/// Calls `body` with an array of scalars, of which it reads none until it has checked their number.
#[inline]
pub(super) fn with_scalars<'n>(
    count: Count<'n>,
    scalars: In<'n, tc_scalar>,
    name: &'static str,
    body: impl FnOnce(Scalars) -> Result<()>,
) -> Result<()> {
    let scalars = scalars.slice(count, name)?;
    body(Scalars { name, count: *count, decode: &|index| scalars[index].decode() })
}

/// Checks the restrictions on input lists: not empty, equally long, one datatype throughout, and
/// equal shapes at equal positions. Flags: TC_FLAG_MIXED_DATATYPES.
///
/// Returns success, invalid_parameter, or unsupported_parameter past 64 lists.
#[unsafe(no_mangle)]
pub extern "C" fn tc_foreach_check<'n>(
    num_lists: Count<'n>,
    lists: In<'n, tc_tensor_list>,
    flags: u32,
) -> Status {
    boundary("tc_foreach_check", || {
        let [may_mix] = take_flags(flags, [TC_FLAG_MIXED_DATATYPES])?;
        lists::check(&read_lists::<MAX_CHECKED_LISTS>(num_lists, lists)?, may_mix)
    })
}

/// Says whether all tensors share one device and datatype and are dense, corresponding tensors have
/// equal strides (dims of 1 aside), and `scalar`, which may be NULL, does not change the result's datatype.
///
/// It is for a caller with kernels of its own: the calls below choose a route for each entry, and
/// give the same bits on either.
///
/// Returns the statuses of `tc_foreach_check`; mixed datatypes are not refused.
#[unsafe(no_mangle)]
pub extern "C" fn tc_foreach_can_use_fast_route<'n>(
    num_lists: Count<'n>,
    lists: In<'n, tc_tensor_list>,
    scalar: In<tc_scalar>,
    result_out: Out<bool>,
) -> Status {
    boundary("tc_foreach_can_use_fast_route", || {
        let (lists, scalar, out) = {
            let scalar = (!scalar.is_null()).then(|| scalar.get("scalar")?.decode()).transpose()?;
            (read_lists::<MAX_CHECKED_LISTS>(num_lists, lists)?, scalar, result_out.place("result_out")?)
        };
        out.put(lists::can_use_fast_route(&lists, scalar)?)
    })
}
