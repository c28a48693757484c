//! Rounding to odd: the bits that a float lacks are folded into one that it has. Rounding the result to
//! a narrower float then equals rounding the original once.

/// Clears the lowest `$count` bits, and sets the next one if any of them was set.
macro_rules! fold {
    ($bits:expr, $count:expr) => {{
        let (bits, low) = ($bits, (1 << $count) - 1);
        (bits | ((bits & low) + low)) & !low
    }};
}

#[inline(always)]
pub fn from_i32(x: i32) -> f32 {
    (if x.unsigned_abs() >> 24 != 0 { fold!(x, 8) } else { x }) as f32
}

#[inline(always)]
pub fn from_u32(x: u32) -> f32 {
    (if x >> 24 != 0 { fold!(x, 8) } else { x }) as f32
}

#[inline(always)]
pub fn from_i64(x: i64) -> f64 {
    (if x.unsigned_abs() >> 53 != 0 { fold!(x, 11) } else { x }) as f64
}

#[inline(always)]
pub fn from_u64(x: u64) -> f64 {
    (if x >> 53 != 0 { fold!(x, 11) } else { x }) as f64
}

/// Keeps thirteen bits: two more than fp16 has, and fp32 holds them down to where bf16 is zero.
#[inline(always)]
pub fn from_f64(x: f64) -> f32 {
    f64::from_bits(fold!(x.to_bits(), 40)) as f32
}
