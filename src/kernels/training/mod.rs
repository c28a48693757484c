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

/// `Some($body)`, with `$T` standing for the type of a real float `$datatype`; `None` for any other.
macro_rules! for_real_float {
    ($datatype:expr, |$T:ident| $body:expr) => {
        for_real_float!(@arms $datatype, $T, $body, Fp16 $crate::kernels::number::F16,
            Bf16 $crate::kernels::number::Bf16, Fp32 f32, Fp64 f64)
    };
    (@arms $datatype:expr, $T:ident, $body:expr, $($variant:ident $type:ty),*) => {
        match $datatype {
            $($crate::datatype::Datatype::$variant => {
                type $T = $type;
                Some($body)
            })*
            _ => None,
        }
    };
}
use for_real_float;
