//! Operators of two or three inputs and a scalar.

use std::marker::PhantomData;

use crate::datatype::{Datatype, Element};
use crate::kernels::elementwise::entry::{Entry, moving, with_float};
use crate::kernels::elementwise::padding::load_padded;
use crate::kernels::elementwise::scalar_loop::{Formula, ScalarLoop};
use crate::kernels::elementwise::vector_loop::{VectorFormula, VectorLoop};
use crate::kernels::elementwise::{complex, integer};
use crate::kernels::number::Complex;
use crate::kernels::simd::{Routine, Simd, Stored, Vector, for_each_vector};
use crate::kernels::steps::keep_portable_rolled;
use crate::kernels::{Kernel, KernelFacts, Params, Run, isa};

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum ScaledOp {
    /// `a + scalar * b`
    AddScaled,
    /// `a + scalar * (b - a)`
    Lerp,
    /// `a + scalar * b * c`
    Addcmul,
    /// `a + scalar * b / c`
    Addcdiv,
}

struct AddScaled;

impl VectorFormula for AddScaled {
    #[inline(always)]
    fn apply<V: Vector>(a: V, b: V, scalar: V) -> V {
        b.mul_add(scalar, a)
    }
}

pub(super) struct Lerp;

impl VectorFormula for Lerp {
    /// Starts from the nearer end, so that weights of 0 and 1 are exact.
    #[inline(always)]
    fn apply<V: Vector>(a: V, b: V, weight: V) -> V {
        let is_near_a = weight.abs().lt(V::constant(0.5));
        (b - a).mul_add(V::select(is_near_a, weight, weight - V::constant(1.0)), V::select(is_near_a, a, b))
    }
}

/// `Addcmul` or `Addcdiv` on real floats.
struct RealTernary<T, const DIVIDES: bool>(PhantomData<T>);

impl<T: Stored, const DIVIDES: bool> Routine for RealTernary<T, DIVIDES> {
    type Data = Run;
    type Params = Params;
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(&Run { len, output, inputs: [a, b, c], .. }: &Run, params: &Params) {
        // SAFETY: `Kernel::run`'s conditions cover `len` elements, and a param holds a lane's type.
        unsafe {
            let scalar = T::Vector::<S>::splat(params[1].as_ptr().cast::<Lane<T, S>>().read());
            for_each_vector!(T::Vector<S>, len, |lanes| {
                let (a, b) = (lanes.load::<T>(a), scalar * load_padded::<T, _, _>(lanes, b));
                let c = load_padded::<T, _, _>(lanes, c);
                let result = if DIVIDES { a + b / c } else { b.mul_add(c, a) };
                lanes.store::<T>(output, result.canonical());
                keep_portable_rolled::<S>();
            });
        }
    }
}

type Lane<T, S> = <<T as Stored>::Vector<S> as Vector>::Scalar;

const fn real<T: Stored>(op: ScaledOp) -> Entry {
    match op {
        ScaledOp::AddScaled => Entry::up_to_avx2::<VectorLoop<AddScaled, T, T, true>>(moving::<T>()),
        ScaledOp::Lerp => Entry::up_to_avx2::<VectorLoop<Lerp, T, T, true>>(moving::<T>()),
        ScaledOp::Addcmul => Entry::up_to_avx2::<RealTernary<T, false>>(moving::<T>()),
        ScaledOp::Addcdiv => Entry::up_to_avx2::<RealTernary<T, true>>(2 * moving::<T>()),
    }
}

// Integers and complex numbers are made of their own binary operators.

#[inline(always)]
fn binary<F: Formula<T>, T: Copy>(x: T, y: T) -> T {
    F::apply(x, y, y)
}

struct AddProduct<Add, Multiply>(PhantomData<(Add, Multiply)>);

impl<Add: Formula<T>, Multiply: Formula<T>, T: Copy> Formula<T> for AddProduct<Add, Multiply> {
    const NUM_INPUTS: usize = 2;

    #[inline(always)]
    fn apply(a: T, b: T, scalar: T) -> T {
        binary::<Add, T>(a, binary::<Multiply, T>(scalar, b))
    }
}

struct ComplexLerp;

impl<T: complex::Component> Formula<Complex<T>> for ComplexLerp {
    const NUM_INPUTS: usize = 2;

    #[inline(always)]
    fn apply(a: Complex<T>, b: Complex<T>, weight: Complex<T>) -> Complex<T> {
        let is_near_a = weight.re * weight.re + weight.im * weight.im < T::from_f64(0.25);
        let from_b = Complex { re: weight.re - T::from_f64(1.0), ..weight };
        let (start, weight) = if is_near_a { (a, weight) } else { (b, from_b) };
        AddProduct::<complex::Add, complex::Multiply>::apply(
            start,
            binary::<complex::Subtract, _>(b, a),
            weight,
        )
    }
}

/// `a + Last(scalar * b, c)`, an element at a time.
struct Ternary<Add, Multiply, Last, T>(PhantomData<(Add, Multiply, Last, T)>);

impl<Add: Formula<T>, Multiply: Formula<T>, Last: Formula<T>, T: Copy> Routine
    for Ternary<Add, Multiply, Last, T>
{
    type Data = Run;
    type Params = Params;
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(&Run { len, output, inputs, .. }: &Run, params: &Params) {
        // SAFETY: `Kernel::run`'s conditions cover `len` elements, and an `Element` holds any `T`.
        unsafe {
            let scalar = params[1].as_ptr().cast::<T>().read();
            for i in 0..len {
                let [a, b, c] = inputs.map(|input| input.cast::<T>().add(i).read_unaligned());
                let result = binary::<Add, T>(a, binary::<Last, T>(binary::<Multiply, T>(scalar, b), c));
                output.cast::<T>().add(i).write_unaligned(result);
                keep_portable_rolled::<S>();
            }
        }
    }
}

/// Wrapping arithmetic is the same for both signs.
const fn unsigned<T: integer::Integer>(op: ScaledOp) -> Option<Entry> {
    use integer::{Add, Multiply};
    match op {
        ScaledOp::AddScaled => Some(Entry::formula::<AddProduct<Add, Multiply>, T>(moving::<T>())),
        ScaledOp::Addcmul => Some(Entry::portable::<Ternary<Add, Multiply, Multiply, T>>(4)),
        ScaledOp::Lerp | ScaledOp::Addcdiv => None,
    }
}

const fn complex<T: complex::Component>(op: ScaledOp) -> Entry {
    use complex::{Add, Divide, Multiply};
    match op {
        ScaledOp::AddScaled => Entry::portable::<ScalarLoop<AddProduct<Add, Multiply>, Complex<T>>>(8),
        ScaledOp::Lerp => Entry::portable::<ScalarLoop<ComplexLerp, Complex<T>>>(12),
        ScaledOp::Addcmul => Entry::portable::<Ternary<Add, Multiply, Multiply, Complex<T>>>(16),
        ScaledOp::Addcdiv => Entry::portable::<Ternary<Add, Multiply, Divide, Complex<T>>>(40),
    }
}

/// The kernel for `op` on operands of `datatype`, or `None` if the pair has no meaning. `scalar` is
/// in `datatype.arithmetic()`.
pub fn scaled(op: ScaledOp, datatype: Datatype, scalar: Element) -> Option<Kernel> {
    let entry = match datatype {
        Datatype::Uint8 | Datatype::Int8 => unsigned::<u8>(op),
        Datatype::Uint16 | Datatype::Int16 => unsigned::<u16>(op),
        Datatype::Uint32 | Datatype::Int32 => unsigned::<u32>(op),
        Datatype::Uint64 | Datatype::Int64 => unsigned::<u64>(op),
        Datatype::Complex64 => Some(complex::<f32>(op)),
        Datatype::Complex128 => Some(complex::<f64>(op)),
        _ => with_float!(datatype, T => Some(real::<T>(op))),
    }?;
    Some(Kernel(KernelFacts {
        takes_rows: false,
        arguments: entry.arguments,
        function: entry.code.get(isa()),
        params: [Element::default(), scalar],
        inputs: [datatype; _],
        output: datatype,
        num_inputs: if matches!(op, ScaledOp::AddScaled | ScaledOp::Lerp) { 2 } else { 3 },
        cost: entry.cost,
    }))
}
