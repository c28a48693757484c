//! The transcendental functions of complex numbers, under C's names.
//!
//! The C library's are used only where they are sure to exist, and to pass a complex number as they
//! would a struct. 32-bit x86 does not, Android gained some at API 26, and WebAssembly has none.

#[cfg(any(not(c_has_complex), test))]
mod formulas;

/// A complex number, as C lays it out.
#[repr(C)]
#[derive(Debug, Clone, Copy)]
pub struct Parts<T>(pub T, pub T);

macro_rules! functions {
    ($($double:ident $single:ident $formula:ident($($z:ident),+);)*) => {
        #[cfg(c_has_complex)]
        unsafe extern "C" {$(
            pub safe fn $double($($z: Parts<f64>),+) -> Parts<f64>;
            pub safe fn $single($($z: Parts<f32>),+) -> Parts<f32>;
        )*}
        $(
            #[cfg(not(c_has_complex))]
            pub use formulas::$formula as $double;

            #[cfg(not(c_has_complex))]
            pub fn $single($($z: Parts<f32>),+) -> Parts<f32> {
                let Parts(re, im) = $double($(Parts($z.0.into(), $z.1.into())),+);
                Parts(re as f32, im as f32)
            }
        )*
    };
}

functions! {
    ccos ccosf cos(z);
    cexp cexpf exp(z);
    clog clogf log(z);
    cpow cpowf pow(z, exponent);
    csin csinf sin(z);
    csqrt csqrtf sqrt(z);
    ctanh ctanhf tanh(z);
}

#[cfg(all(test, c_has_complex, target_env = "gnu"))]
mod tests {
    use super::*;

    fn grid() -> impl Iterator<Item = Parts<f64>> {
        const MAGNITUDES: [f64; 21] = [
            0.0,
            5e-324,
            1e-310,
            1e-200,
            1e-9,
            0.3,
            0.6,
            0.8,
            1.0,
            1.0000001,
            1.57,
            3.0,
            21.0,
            23.0,
            400.0,
            710.2,
            1440.0,
            1e200,
            1.7e308,
            f64::INFINITY,
            f64::NAN,
        ];
        let values = || MAGNITUDES.into_iter().flat_map(|magnitude| [magnitude, -magnitude]);
        values().flat_map(move |re| values().map(move |im| Parts(re, im)))
    }

    /// Each part by itself. C leaves some signs open where an argument is not finite.
    fn agree(z: Parts<f64>, ours: f64, theirs: f64) -> bool {
        let has_sign = z.0.is_finite() && z.1.is_finite() || theirs != 0.0 && theirs.is_finite();
        let (ours, theirs) = if has_sign { (ours, theirs) } else { (ours.abs(), theirs.abs()) };
        let is_near = (ours - theirs).abs() <= 8.0 * f64::EPSILON * theirs.abs() + 1e-323;
        ours.is_nan() && theirs.is_nan()
            || ours.is_sign_negative() == theirs.is_sign_negative()
                && (ours == theirs || is_near && theirs.is_finite())
    }

    #[test]
    fn the_formulas_agree_with_glibc() {
        type Both = (&'static str, fn(Parts<f64>) -> Parts<f64>, extern "C" fn(Parts<f64>) -> Parts<f64>);
        let functions: [Both; _] = [
            ("cos", formulas::cos, ccos),
            ("exp", formulas::exp, cexp),
            ("log", formulas::log, clog),
            ("sin", formulas::sin, csin),
            ("sqrt", formulas::sqrt, csqrt),
            ("tanh", formulas::tanh, ctanh),
        ];
        for (name, ours, theirs) in functions {
            for z in grid() {
                let (ours, theirs) = (ours(z), theirs(z));
                assert!(
                    agree(z, ours.0, theirs.0) && agree(z, ours.1, theirs.1),
                    "{name} {z:?}: {ours:?}, {theirs:?}"
                );
            }
        }
    }

    #[test]
    fn so_do_powers() {
        let is_moderate =
            |z: &Parts<f64>| [z.0, z.1].iter().all(|part| *part == 0.0 || (0.1..4.0).contains(&part.abs()));
        for z in grid().filter(is_moderate) {
            for exponent in [Parts(2.0, 0.0), Parts(0.5, 0.0), Parts(1.5, -2.0)] {
                let (ours, theirs) = (formulas::pow(z, exponent), cpow(z, exponent));
                let error = (ours.0 - theirs.0).hypot(ours.1 - theirs.1);
                assert!(
                    error <= 1e-14 * theirs.0.hypot(theirs.1),
                    "{z:?} {exponent:?}: {ours:?}, {theirs:?}"
                );
            }
        }
    }
}
