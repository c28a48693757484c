//! Two vectors that act as one, which unrolls a loop and interleaves its two chains of operations.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Sub};

use super::vector::methods;
use super::{Mask, Stored, Vector};

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Pair<V>(pub V, pub V);

/// Defines methods that act on each half.
macro_rules! halfwise {
    ($($name:ident($($other:ident),*) -> $Result:ty;)*) => {$(
        #[inline(always)]
        fn $name(self $(, $other: Self)*) -> $Result {
            Pair(self.0.$name($($other.0),*), self.1.$name($($other.1),*))
        }
    )*};
}

macro_rules! operators {
    ($($Trait:ident $name:ident),*) => {$(
        impl<V: Vector> $Trait for Pair<V> {
            type Output = Self;
            halfwise! { $name(other) -> Self; }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul, Div div, BitAnd bitand, BitOr bitor, BitXor bitxor);

impl<M: Mask> Mask for Pair<M> {
    halfwise! {
        and(other) -> Self;
        or(other) -> Self;
    }
    methods! {
        fn any(self) -> bool = self.0.or(self.1).any();
        fn all(self) -> bool = self.0.and(self.1).all();
    }
}

impl<V: Vector> Vector for Pair<V> {
    type Scalar = V::Scalar;
    type Mask = Pair<V::Mask>;

    halfwise! {
        mul_add(factor, addend) -> Self;
        sqrt() -> Self;
        round() -> Self;
        floor() -> Self;
        ceil() -> Self;
        min(other) -> Self;
        max(other) -> Self;
        lt(other) -> Self::Mask;
        eq(other) -> Self::Mask;
        unordered(other) -> Self::Mask;
        is_negative() -> Self::Mask;
        or_nan_of(a, b) -> Self;
        add_bits(other) -> Self;
    }

    methods! {
        fn splat(value: V::Scalar) -> Self = Pair(V::splat(value), V::splat(value));
        fn select(mask: Self::Mask, if_true: Self, if_false: Self) -> Self =
            Pair(V::select(mask.0, if_true.0, if_false.0), V::select(mask.1, if_true.1, if_false.1));
        fn has_nan(self) -> bool = self.0.unordered(self.1).any();
        fn swap_lanes(self, distance: usize) -> Self = if distance == V::LANES {
            Pair(self.1, self.0)
        } else {
            Pair(self.0.swap_lanes(distance), self.1.swap_lanes(distance))
        };
        fn shift_left(self, count: u32) -> Self = Pair(self.0.shift_left(count), self.1.shift_left(count));
        fn shift_right(self, count: u32) -> Self = Pair(self.0.shift_right(count), self.1.shift_right(count));
    }

    #[inline(always)]
    fn tied(self, other: Self) -> (Self, Self) {
        let ((a, c), (b, d)) = (self.0.tied(other.0), self.1.tied(other.1));
        (Pair(a, b), Pair(c, d))
    }

    #[inline(always)]
    fn in_step(self) -> Self {
        let (first, second) = self.0.in_step().tied(self.1.in_step());
        Pair(first, second)
    }

    #[inline(always)]
    unsafe fn load<T: Stored>(from: *const T) -> Self {
        // SAFETY: the caller's promise covers both halves.
        unsafe { Pair(V::load(from), V::load(from.add(V::LANES))) }
    }

    #[inline(always)]
    unsafe fn store<T: Stored>(self, to: *mut T) {
        // SAFETY: the caller's promise covers both halves.
        unsafe {
            self.0.store(to);
            self.1.store(to.add(V::LANES));
        }
    }

    #[inline(always)]
    unsafe fn stream<T: Stored>(self, to: *mut T) {
        // SAFETY: the caller's promise covers both halves.
        unsafe {
            self.0.stream(to);
            self.1.stream(to.add(V::LANES));
        }
    }

    #[inline(always)]
    unsafe fn load_part<T: Stored>(from: *const T, count: usize) -> Self {
        // SAFETY: either way, `count` elements are read.
        unsafe {
            if count > V::LANES {
                Pair(V::load(from), V::load_part(from.add(V::LANES), count - V::LANES))
            } else {
                Pair(V::load_part(from, count), V::constant(0.0))
            }
        }
    }

    #[inline(always)]
    unsafe fn store_part<T: Stored>(self, to: *mut T, count: usize) {
        // SAFETY: either way, `count` elements are written.
        unsafe {
            let (last, start) = if count > V::LANES {
                self.0.store(to);
                (self.1, V::LANES)
            } else {
                (self.0, 0)
            };
            last.store_part(to.add(start), count - start);
        }
    }
}
