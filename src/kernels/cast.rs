//! Conversions between datatypes, by `tc_copy`'s rules.

use super::number::{Bf16, Bool, Complex, F16};
use super::scalar_loop::{Formula, ScalarLoop};
use super::select::{Code, code};
use super::simd::{Routine, Simd};
use super::{Params, Run};
use crate::datatype::Datatype;

#[derive(Clone, Copy)]
enum Value {
    Int(i64),
    Uint(u64),
    Float(f64, f64),
}

trait Number: Copy {
    fn value(self) -> Value;
    fn from_value(value: Value) -> Self;
}

macro_rules! primitives {
    ($($T:ty: |$x:ident| $value:expr),*) => {$(
        impl Number for $T {
            #[inline(always)]
            fn value(self) -> Value { let $x = self; $value }
            #[inline(always)]
            fn from_value(value: Value) -> Self {
                match value { Value::Int(x) => x as $T, Value::Uint(x) => x as $T, Value::Float(x, _) => x as $T }
            }
        }
    )*};
}
primitives!(u8: |x| Value::Int(x.into()), u16: |x| Value::Int(x.into()), u32: |x| Value::Int(x.into()), u64: |x| Value::Uint(x),
 i8: |x| Value::Int(x.into()), i16: |x| Value::Int(x.into()), i32: |x| Value::Int(x.into()), i64: |x| Value::Int(x),
 f32: |x| Value::Float(x.into(), 0.0), f64: |x| Value::Float(x, 0.0));

impl Number for Bool {
    fn value(self) -> Value {
        Value::Int(self.get().into())
    }
    fn from_value(value: Value) -> Self {
        Bool::new(match value {
            Value::Int(x) => x != 0,
            Value::Uint(x) => x != 0,
            Value::Float(re, im) => re != 0.0 || im != 0.0,
        })
    }
}
impl<T: Number + Into<f64>> Number for Complex<T> {
    fn value(self) -> Value {
        Value::Float(self.re.into(), self.im.into())
    }
    fn from_value(value: Value) -> Self {
        let im = if let Value::Float(_, im) = value { im } else { 0.0 };
        Complex { re: T::from_value(value), im: T::from_value(Value::Float(im, 0.0)) }
    }
}
fn round_to_odd(value: Value) -> f32 {
    let sticky = |x: u64| x & !0x7ff | u64::from(x & 0x7ff != 0) << 11;
    let x = match value {
        Value::Int(x) if x.unsigned_abs() >> 53 != 0 => sticky(x as u64) as i64 as f64,
        Value::Uint(x) if x >> 53 != 0 => sticky(x) as f64,
        _ => f64::from_value(value),
    };
    let nearest = x as f32;
    let (over, under) = (f64::from(nearest).abs() > x.abs(), f64::from(nearest).abs() < x.abs());
    f32::from_bits((nearest.to_bits() - u32::from(over)) | u32::from(over | under))
}
macro_rules! halves {
    ($($T:ty),*) => {$(
        impl Number for $T {
            fn value(self) -> Value { self.to_f32().value() }
            fn from_value(value: Value) -> Self { Self::from_f32(round_to_odd(value)) }
        }
    )*};
}
halves!(F16, Bf16);

struct Cast;
impl<In: Number, Out: Number> Formula<In, Out> for Cast {
    const NUM_INPUTS: usize = 1;
    #[inline(always)]
    fn apply(x: In, _: In, _: In) -> Out {
        Out::from_value(x.value())
    }
}

struct BitCopy<const SIZE: usize>;
impl<const SIZE: usize> Routine for BitCopy<SIZE> {
    type Data = Run;
    type Params = Params;
    type Output = ();
    #[inline(always)]
    unsafe fn run<S: Simd>(run: &Run, _: &Params) {
        // SAFETY: `Kernel::run`'s conditions.
        unsafe { run.output.copy_from(run.inputs[0], run.len * SIZE) }
    }
}

macro_rules! by_datatype {
    ($datatype:expr, $T:ident => $code:expr) => {
        by_datatype!($datatype, $T, $code, Bool Bool, Uint8 u8, Uint16 u16, Uint32 u32, Uint64 u64, Int8 i8, Int16 i16, Int32 i32, Int64 i64,
            Fp16 F16, Bf16 Bf16, Fp32 f32, Fp64 f64, Complex64 Complex<f32>, Complex128 Complex<f64>)
    };
    ($datatype:expr, $T:ident, $code:expr, $($variant:ident $type:ty),*) => {
        match $datatype { $(Datatype::$variant => { type $T = $type; $code })* _ => unreachable!() }
    };
}

pub const fn cast(from: Datatype, to: Datatype) -> Code {
    if from as u32 == to as u32 {
        return by_datatype!(from, T => code::<BitCopy<{ size_of::<T>() }>>());
    }
    by_datatype!(from, In => by_datatype!(to, Out => Code::portable::<ScalarLoop<Cast, In, Out>>()))
}
