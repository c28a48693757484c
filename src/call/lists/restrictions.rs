//! Questions about lists that run nothing, and so suit tensors on any device.

use super::list::List;
use super::list::Place;
use crate::datatype::{Datatype, Scalar};
use crate::error::{Result, invalid};
use crate::shape::Layout;
use crate::tensor::Tensor;

#[inline]
pub fn check_same_shape(place: Place, layout: &Layout, first: Place, first_layout: &Layout) -> Result<()> {
    if layout.shape() == first_layout.shape() {
        return Ok(());
    }
    let (dims, first_dims) = (layout.shape(), first_layout.shape());
    Err(invalid!("{place} has shape {dims}, but {first} has {first_dims}"))
}

/// Holds every tensor that it is shown to the datatype of the first.
#[derive(Default)]
pub struct OneDatatype(Option<(Place, Datatype)>);

impl OneDatatype {
    pub fn check(&mut self, place: Place, datatype: Datatype) -> Result<()> {
        let (first, first_datatype) = *self.0.get_or_insert((place, datatype));
        if datatype == first_datatype {
            return Ok(());
        }
        Err(invalid!(
            "{place} is {datatype}, but {first} is {first_datatype} and TC_FLAG_MIXED_DATATYPES is not set"
        ))
    }
}

/// Checks the lengths and shapes, and shows `visit` each tensor with the layout of its entry's first.
fn visit_all(lists: &[List], mut visit: impl FnMut(Place, &Tensor, &Layout) -> Result<()>) -> Result<()> {
    let first = lists.first().ok_or_else(|| invalid!("num_lists is 0, but at least one list is needed"))?;
    lists.iter().try_for_each(|list| list.check_as_long_as(first))?;
    for index in 0..first.tensors.len() {
        let mut first_layout = None;
        for list in lists {
            let place = list.place(index);
            let tensor = list.tensors[index].lock().map_err(|error| error.within(place))?;
            let first_layout = first_layout.get_or_insert_with(|| *tensor.layout());
            check_same_shape(place, tensor.layout(), first.place(index), first_layout)?;
            visit(place, &tensor, first_layout)?;
        }
    }
    Ok(())
}

pub fn check(lists: &[List], may_mix: bool) -> Result<()> {
    let mut one_datatype = OneDatatype::default();
    visit_all(
        lists,
        |place, tensor, _| if may_mix { Ok(()) } else { one_datatype.check(place, tensor.datatype()) },
    )
}

pub fn can_use_fast_route(lists: &[List], scalar: Option<Scalar>) -> Result<bool> {
    let (mut first_kind, mut is_fast) = (None, true);
    visit_all(lists, |_, tensor, first_layout| {
        let (datatype, layout) = (tensor.datatype(), tensor.layout());
        let kind = (datatype, tensor.storage().device());
        is_fast &= kind == *first_kind.get_or_insert(kind)
            && layout.is_dense()
            && layout.is_arranged_like(first_layout)
            && scalar.is_none_or(|scalar| datatype.promote_with_scalar(scalar.kind()) == datatype);
        Ok(())
    })?;
    Ok(is_fast)
}
