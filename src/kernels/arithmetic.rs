//! The four arithmetic operators.

use super::number::{Bf16, Bool, Complex, F16};
use super::scalar_loop::{ScalarLoop, formulas};
use super::select::Code;
use super::simd::{Routine, Simd};
use super::{Params, Run};
use crate::datatype::Datatype;
use crate::operator::BinaryOp;

pub trait Arithmetic: Copy {
    fn apply(self, op: BinaryOp, y: Self) -> Self;
}
macro_rules! arithmetic {
    ($($T:ty),*: |$x:ident, $y:ident| $add:expr, $sub:expr, $mul:expr, $div:expr) => {$(
        impl Arithmetic for $T {
            #[inline(always)]
            fn apply(self, op: BinaryOp, $y: Self) -> Self {
                let $x = self;
                match op { BinaryOp::Add => $add, BinaryOp::Subtract => $sub, BinaryOp::Multiply => $mul, _ => $div }
            }
        }
    )*};
}
arithmetic!(u8, u16, u32, u64: |x, y| x.wrapping_add(y), x.wrapping_sub(y), x.wrapping_mul(y), unreachable!());
arithmetic!(f32, f64: |x, y| x + y, x - y, x * y, x / y);
arithmetic!(Bool: |x, y| Bool::new(x.get() | y.get()), unreachable!(), Bool::new(x.get() & y.get()), unreachable!());
arithmetic!(Complex<f32>, Complex<f64>: |x, y| Complex { re: x.re + y.re, im: x.im + y.im }, Complex { re: x.re - y.re, im: x.im - y.im },
    Complex { re: x.re * y.re - x.im * y.im, im: x.re * y.im + x.im * y.re },
    { let norm = y.re * y.re + y.im * y.im; Complex { re: (x.re * y.re + x.im * y.im) / norm, im: (x.im * y.re - x.re * y.im) / norm } });
formulas! {
    Add<T: Arithmetic>(x: T, y) -> T { x.apply(BinaryOp::Add, y) }
    Subtract<T: Arithmetic>(x: T, y) -> T { x.apply(BinaryOp::Subtract, y) }
    Multiply<T: Arithmetic>(x: T, y) -> T { x.apply(BinaryOp::Multiply, y) }
    Divide<T: Arithmetic>(x: T, y) -> T { x.apply(BinaryOp::Divide, y) }
}

struct Half<F, const BF16: bool, const SCALAR: bool>(F);
impl<F: super::scalar_loop::Formula<f32>, const BF16: bool, const SCALAR: bool> Routine
    for Half<F, BF16, SCALAR>
{
    type Data = Run;
    type Params = Params;
    type Output = ();
    unsafe fn run<S: Simd>(run: &Run, params: &Params) {
        for i in 0..run.len {
            // SAFETY: `Kernel::run`'s conditions.
            unsafe {
                let read = |k: usize| {
                    let bits = run.inputs[k]
                        .cast::<u16>()
                        .add(if !SCALAR && run.repeated >> k & 1 == 1 { 0 } else { i })
                        .read_unaligned();
                    if BF16 { Bf16(bits).to_f32() } else { F16(bits).to_f32() }
                };
                let y = F::apply(
                    read(0),
                    if SCALAR { params[0].as_ptr().cast::<f32>().read() } else { read(1) },
                    0.0,
                );
                run.output.cast::<u16>().add(i).write_unaligned(if BF16 {
                    Bf16::from_f32(y).0
                } else {
                    F16::from_f32(y).0
                });
            }
        }
    }
}

struct WithScalar<R>(R);
impl<R: Routine<Data = Run, Params = Params, Output = ()>> Routine for WithScalar<R> {
    type Data = Run;
    type Params = Params;
    type Output = ();
    unsafe fn run<S: Simd>(run: &Run, params: &Params) {
        let run = Run { inputs: [run.inputs[0], params[0].as_ptr(), std::ptr::null()], repeated: 2, ..*run };
        // SAFETY: the scalar is one element of the input's datatype.
        unsafe { S::call::<R>(&run, params) }
    }
}

const fn both<F: super::scalar_loop::Formula<T>, T: Copy>() -> Option<[Code; 2]> {
    Some([Code::portable::<ScalarLoop<F, T>>(), Code::portable::<WithScalar<ScalarLoop<F, T>>>()])
}

pub const fn binary(op: BinaryOp, datatype: Datatype) -> Option<[Code; 2]> {
    use Datatype as D;
    macro_rules! typed {
        ($F:ty) => {
            match datatype {
                D::Bool => both::<$F, Bool>(),
                D::Uint8 | D::Int8 => both::<$F, u8>(),
                D::Uint16 | D::Int16 => both::<$F, u16>(),
                D::Uint32 | D::Int32 => both::<$F, u32>(),
                D::Uint64 | D::Int64 => both::<$F, u64>(),
                D::Fp16 => Some([
                    Code::portable::<Half<$F, false, false>>(),
                    Code::portable::<Half<$F, false, true>>(),
                ]),
                D::Bf16 => Some([
                    Code::portable::<Half<$F, true, false>>(),
                    Code::portable::<Half<$F, true, true>>(),
                ]),
                D::Fp32 => both::<$F, f32>(),
                D::Fp64 => both::<$F, f64>(),
                D::Complex64 => both::<$F, Complex<f32>>(),
                D::Complex128 => both::<$F, Complex<f64>>(),
                _ => None,
            }
        };
    }
    match op {
        BinaryOp::Add => typed!(Add),
        BinaryOp::Subtract if !matches!(datatype, D::Bool) => typed!(Subtract),
        BinaryOp::Multiply => typed!(Multiply),
        BinaryOp::Divide if datatype as u32 >= D::Fp16 as u32 => typed!(Divide),
        _ => None,
    }
}
