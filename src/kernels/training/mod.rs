//! The kernels of a training step: scaled arithmetic, norms, unscaling and optimizers.

mod norm;
mod optimizers;
mod scaled;
mod unscale;

pub use norm::{Norm, NormKernel, norm};
pub use optimizers::{AdamStep, Decay, SgdStep, Update, UpdateKernel, adam, sgd};
pub use scaled::{ScaledOp, scaled};
pub use unscale::{UnscaleKernel, unscale};

/// Consecutive elements: the first one's address, and how many there are.
pub type Elements = (*mut u8, usize);
