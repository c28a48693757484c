//! One step of SGD or Adam, in one pass over a parameter, its gradient and its state.

use std::marker::PhantomData;

use super::Elements;
use super::scaled::Lerp;
use crate::datatype::Datatype;
use crate::kernels::elementwise::padding::load_padded;
use crate::kernels::elementwise::vector_loop::VectorFormula;
use crate::kernels::isa;
use crate::kernels::movement::prefetch;
use crate::kernels::number::{Bf16, F16};
use crate::kernels::simd::{Compiled, Mask, Routine, Simd, Stored, Vector, for_each_vector};
use crate::kernels::steps::keep_portable_rolled;

/// `len` consecutive elements of each array. The gradient is only read, and may coincide with
/// another array; the others are apart. State that the step does not use is not touched.
pub struct Update {
    pub len: usize,
    pub parameter: *mut u8,
    pub gradient: *const u8,
    pub state: [*mut u8; 3],
}

/// Prefetches for a long array, which the processor would do only up to the end of each page.
#[inline(always)]
fn look_ahead<T>(array: *const u8, position: usize, len: usize) {
    const ELEMENTS_AHEAD: usize = 128;
    // In a shorter array the prefetches cost more than they save.
    const MIN_LEN: usize = 1024;
    if len >= MIN_LEN {
        prefetch(array.wrapping_add((position + ELEMENTS_AHEAD) * size_of::<T>()));
    }
}

pub type UpdateKernel<Step> = unsafe fn(&Update, &Step);

/// Even a factor of 0 would turn an infinite parameter's gradient into NaN, so no decay is a case apart.
#[derive(Debug, Clone, Copy)]
pub enum Decay {
    None,
    /// The gradient gains this multiple of the parameter.
    OfGradient(f64),
    /// The parameter is multiplied by this.
    OfParameter(f64),
}

/// What turns the stored gradient and parameter into those that a step starts from.
#[derive(Clone, Copy)]
struct Preamble<V> {
    sign: V,
    shrinkage: V,
    pull: V,
    is_pulled: bool,
}

impl<V: Vector> Preamble<V> {
    #[inline(always)]
    fn new(maximize: bool, decay: Decay) -> Self {
        Self {
            sign: V::constant(if maximize { -0.0 } else { 0.0 }),
            shrinkage: V::constant(if let Decay::OfParameter(factor) = decay { factor } else { 1.0 }),
            pull: V::constant(if let Decay::OfGradient(factor) = decay { factor } else { 0.0 }),
            is_pulled: matches!(decay, Decay::OfGradient(_)),
        }
    }

    #[inline(always)]
    fn apply(self, parameter: V, gradient: V) -> (V, V) {
        let gradient = gradient ^ self.sign;
        if self.is_pulled {
            (parameter, parameter.mul_add(self.pull, gradient))
        } else {
            (parameter * self.shrinkage, gradient)
        }
    }
}

/// The state is the momentum buffer, unless `momentum` is 0.
#[derive(Debug, Clone, Copy)]
pub struct SgdStep {
    pub learning_rate: f64,
    pub momentum: f64,
    pub dampening: f64,
    pub decay: Decay,
    pub nesterov: bool,
    pub maximize: bool,
    /// The buffer starts as the gradient, whatever it held.
    pub is_first: bool,
}

struct Sgd<Parameter, State>(PhantomData<(Parameter, State)>);

impl<P: Stored, State: Stored> Routine for Sgd<P, State> {
    type Data = Update;
    type Params = SgdStep;
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(&Update { len, parameter, gradient, state }: &Update, &step: &SgdStep) {
        let preamble = Preamble::<P::Vector<S>>::new(step.maximize, step.decay);
        let rate = P::Vector::<S>::constant(-step.learning_rate);
        let momentum = P::Vector::<S>::constant(step.momentum);
        let undamped = P::Vector::<S>::constant(1.0 - step.dampening);
        // SAFETY: each array that the step uses holds `len` elements.
        unsafe {
            for_each_vector!(P::Vector<S>, len, |lanes| {
                let (value, mut slope) =
                    preamble.apply(lanes.load::<P>(parameter), lanes.load::<P>(gradient));
                if step.momentum != 0.0 {
                    let velocity = if step.is_first {
                        slope
                    } else {
                        slope.mul_add(undamped, lanes.load::<State>(state[0]) * momentum)
                    };
                    lanes.store::<State>(state[0], velocity.canonical());
                    slope = if step.nesterov { velocity.mul_add(momentum, slope) } else { velocity };
                }
                lanes.store::<P>(parameter, slope.mul_add(rate, value).canonical());
                keep_portable_rolled::<S>();
            });
        }
    }
}

/// The state is the mean of the gradient, the mean of its square and, for `amsgrad`, the most that
/// the latter has been.
#[derive(Debug, Clone, Copy)]
pub struct AdamStep {
    pub beta1: f64,
    pub beta2: f64,
    pub epsilon: f64,
    /// The learning rate over the first moment's bias correction.
    pub step_size: f64,
    /// One over the square root of the second moment's bias correction.
    pub root_correction: f64,
    pub decay: Decay,
    pub amsgrad: bool,
    pub maximize: bool,
}

/// Makes an array's NaNs canonical. It runs so rarely that its portable form serves everywhere.
struct Canonicalize<T>(PhantomData<T>);

impl<T: Stored> Routine for Canonicalize<T> {
    type Data = Elements;
    type Params = ();
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(&(array, len): &Elements, _: &()) {
        // SAFETY: the array holds `len` elements.
        unsafe {
            for_each_vector!(T::Vector<S>, len, |lanes| lanes
                .store::<T>(array, lanes.load::<T>(array).canonical()));
        }
    }
}

struct Adam<Parameter, State>(PhantomData<(Parameter, State)>);

impl<P: Stored, State: Stored> Routine for Adam<P, State> {
    type Data = Update;
    type Params = AdamStep;
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(&Update { len, parameter, gradient, state }: &Update, &step: &AdamStep) {
        let [means, squares, largest_squares] = state;
        let preamble = Preamble::<P::Vector<S>>::new(step.maximize, step.decay);
        let mean_weight = P::Vector::<S>::constant(1.0 - step.beta1);
        let square_weight = P::Vector::<S>::constant(1.0 - step.beta2);
        let beta2 = P::Vector::<S>::constant(step.beta2);
        let epsilon = P::Vector::<S>::constant(step.epsilon);
        let step_size = P::Vector::<S>::constant(step.step_size);
        let root_correction = P::Vector::<S>::constant(step.root_correction);
        let mut has_nan = beta2.unordered(beta2);
        // SAFETY: each array that the step uses holds `len` elements.
        unsafe {
            for_each_vector!(P::Vector<S>, len, |lanes| {
                look_ahead::<P>(parameter, lanes.start, len);
                look_ahead::<P>(gradient, lanes.start, len);
                look_ahead::<State>(means, lanes.start, len);
                look_ahead::<State>(squares, lanes.start, len);
                let slope = load_padded::<P, _, _>(lanes, gradient);
                let (value, slope) = preamble.apply(load_padded::<P, _, _>(lanes, parameter), slope);
                let mean = Lerp::apply(lanes.load::<State>(means), slope, mean_weight);
                let decayed = load_padded::<State, _, _>(lanes, squares) * beta2;
                let mut square = (square_weight * slope).mul_add(slope, decayed);
                lanes.store::<State>(means, mean);
                lanes.store::<State>(squares, square);
                if step.amsgrad {
                    let largest = square.max(load_padded::<State, _, _>(lanes, largest_squares));
                    square = Vector::select(square.unordered(largest), Vector::nan(), largest);
                    lanes.store::<State>(largest_squares, square);
                }
                let value = value - step_size * mean / square.sqrt().mul_add(root_correction, epsilon);
                lanes.store::<P>(parameter, value);
                has_nan = has_nan.or(value.unordered(value));
                keep_portable_rolled::<S>();
            });
            // A NaN in either moment reaches the parameter, so one test serves all three.
            if has_nan.any() {
                Canonicalize::<P>::with_portable(&(parameter, len), &());
                Canonicalize::<State>::with_portable(&(means, len), &());
                Canonicalize::<State>::with_portable(&(squares, len), &());
            }
        }
    }
}

/// The gradient has the parameter's datatype.
macro_rules! select {
    ($copies:ident, $Routine:ident, $parameter:expr, $state:expr) => {{
        let code = match ($parameter, $state) {
            (Datatype::Fp64, Datatype::Fp64) => const { Compiled::$copies::<$Routine<f64, f64>>() },
            (Datatype::Fp32, Datatype::Fp32) => const { Compiled::$copies::<$Routine<f32, f32>>() },
            (Datatype::Fp16, Datatype::Fp32) => const { Compiled::$copies::<$Routine<F16, f32>>() },
            (Datatype::Bf16, Datatype::Bf16) => const { Compiled::$copies::<$Routine<Bf16, Bf16>>() },
            (Datatype::Bf16, Datatype::Fp32) => const { Compiled::$copies::<$Routine<Bf16, f32>>() },
            _ => return None,
        };
        Some(code.get(isa()))
    }};
}

pub fn sgd(parameter: Datatype, state: Datatype) -> Option<UpdateKernel<SgdStep>> {
    if (parameter, state) == (Datatype::Fp16, Datatype::Fp16) {
        return Some(const { Compiled::up_to_avx2::<Sgd<F16, F16>>() }.get(isa()));
    }
    select!(up_to_avx2, Sgd, parameter, state)
}

pub fn adam(parameter: Datatype, state: Datatype) -> Option<UpdateKernel<AdamStep>> {
    select!(new, Adam, parameter, state)
}
