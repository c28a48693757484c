//! Dynamic quantization against its formula.

use fastrand::Rng;
use tensorcore::abi::QuantizationParams;
use tensorcore::array::{Array, ArrayMut};
use tensorcore::datatype::Datatype::{self, Bf16, Fp16, Fp32, Fp64, Int8, Uint8};
use tensorcore::datatype::Scalar;
use tensorcore::operators::dynamic_quantization::{dequantize_rows, quantize_rows};

use crate::common::{any_dims, any_pool, for_each_seed, pick};
use crate::operand::{Dense, Operand};

/// The zero point, the scale and the levels of a row.
fn reference(row: &[f32], datatype: Datatype) -> (i32, f32, Vec<i32>) {
    if row.iter().any(|x| !x.is_finite()) {
        return (0, f32::NAN, vec![0; row.len()]);
    }
    let (low, high) = row.iter().fold((0.0f32, 0.0f32), |(low, high), &x| (low.min(x), high.max(x)));
    let mut k = if low == high { 1.0 } else { 255.0 / (high - low) };
    if !(0.5f32.powi(126)..=2f32.powi(126)).contains(&k) {
        k = (255.0 / (f64::from(high) - f64::from(low))).clamp(0.5f64.powi(126), 2f64.powi(126)) as f32;
    }
    let zero =
        if (-128.0 + low * k) + (127.0 + high * k) > 0.0 { -128.0 - low * k } else { 127.0 - high * k };
    let zero = zero.clamp(-128.0, 127.0).round_ties_even() as i32;
    let offset = if datatype == Uint8 { 128 } else { 0 };
    let levels = row.iter().map(|x| ((x * k).round_ties_even() as i32 + zero).clamp(-128, 127) + offset);
    (zero + offset, 1.0 / k, levels.collect())
}

/// Checks both directions, in random layouts.
fn check(rng: &mut Rng, values: &[f32], real: Datatype, dims: &[i64], num_nonbatch_dims: usize) {
    let (datatype, mut values) = (pick(rng, &[Int8, Uint8]), values.iter());
    let x = Operand::input(rng, real, dims).holding(|| Scalar::Float((*values.next().unwrap()).into()));
    let (y, restored) = (Operand::output(rng, datatype, dims), Operand::output(rng, real, dims));
    let num_rows = dims[..dims.len() - num_nonbatch_dims].iter().product::<i64>() as usize;
    let mut params = vec![QuantizationParams::default(); num_rows];
    // SAFETY: each operand owns memory for its layout, and there are params for each row.
    unsafe {
        let [to, back] = [&y, &restored].map(|own| ArrayMut::new(own.memory.data, own.datatype, &own.layout));
        let from = Array::new(x.memory.data, real, &x.layout);
        quantize_rows(num_nonbatch_dims, from, to, params.as_mut_ptr(), any_pool(rng));
        dequantize_rows(num_nonbatch_dims, *to, back, params.as_ptr(), any_pool(rng));
    }
    let elements: Vec<f32> = x.elements().reals().iter().map(|&x| x as f32).collect();
    let (mut levels, mut reals, len) = (Vec::new(), Vec::new(), elements.len() / num_rows.max(1));
    for (row, found) in params.iter().enumerate() {
        let (zero_point, scale, own) = reference(&elements[row * len..][..len], datatype);
        assert_eq!((found.zero_point, found.scale.to_bits()), (zero_point, scale.to_bits()), "{dims:?}");
        reals.extend(own.iter().map(|level| Scalar::Float(((level - zero_point) as f32 * scale).into())));
        levels.extend(own.iter().map(|&level| Scalar::Int(level.into())));
    }
    y.check(&Dense::of(datatype, levels), (real, x.layout.strides(), num_nonbatch_dims));
    restored.check(&Dense::of(Fp32, reals), num_nonbatch_dims);
}

#[test]
fn rows_of_any_length_layout_and_range() {
    for_each_seed(500, |rng| {
        let dims = match rng.u8(..8) {
            0 => vec![rng.i64(1..4), rng.i64(60_000..90_000)],
            1..4 => vec![rng.i64(1..600), rng.i64(1..140)],
            _ => any_dims(rng),
        };
        let num_nonbatch_dims = if dims.len() == 2 { 1 } else { rng.usize(..=dims.len()) };
        let (batch, row) = dims.split_at(dims.len() - num_nonbatch_dims);
        let (mut values, len) = (Vec::new(), row.iter().product::<i64>());
        for _ in 0..batch.iter().product() {
            let scales: &[f32] =
                if rng.u8(..20) == 0 { &[1e-37, 1e-43, 3.4e38] } else { &[0.0, 1.0, -40.0, 1e-30, 1e30] };
            let (scale, center, start) = (pick(rng, scales), pick(rng, &[0.0, 0.5, 0.9]), values.len());
            values.extend((0..len).map(|_| (rng.f32() - center) * scale));
            if len > 0 && rng.u8(..20) == 0 {
                let rare = [f32::NAN, -f32::NAN, f32::INFINITY, -f32::INFINITY, -0.0];
                values[start + rng.usize(..len as usize)] = pick(rng, &rare);
            }
        }
        let real = pick(rng, &[Fp32, Fp32, Fp32, Fp16, Bf16, Fp64]);
        check(rng, &values, real, &dims, num_nonbatch_dims);
    });
}

#[test]
fn known_rows() {
    let quantize = |row: &[f32]| {
        check(&mut Rng::with_seed(8), row, Fp32, &[row.len() as i64], 1);
        reference(row, Int8)
    };
    assert_eq!(quantize(&[-1.0, 0.0, 0.5, 2.0]), (-43, 1.0 / 85.0, vec![-128, -43, -1, 127]));
    assert_eq!(quantize(&[0.0, -0.0]), (127, 1.0, vec![127, 127]));
    for row in [[-3e38, 3e38], [f32::MIN, f32::MAX], [0.0, 1e-45], [-1e-40, 1e-41]] {
        assert!(quantize(&row).1.is_normal());
    }
}
