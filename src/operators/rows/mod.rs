//! Reductions, cumulative sums, softmax and the norms.

use super::{Attributes, Family, Signature};
use crate::error::{Error, Result};

#[derive(Debug, Clone)]
pub enum Selected {}

impl Selected {
    #[inline(always)]
    pub(super) fn family(&self) -> &dyn Family {
        match *self {}
    }
}

pub(super) fn select(attributes: &Attributes, signature: &mut Signature) -> Result<Selected> {
    Err(Error::NoKernel { operator: attributes.kind.into(), datatype: signature.input(0) })
}
