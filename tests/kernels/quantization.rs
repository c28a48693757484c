//! Dynamic quantization against its formula.

use fastrand::Rng;
use tensorcore::datatype::Datatype::{self, Int8, Uint8};
use tensorcore::kernels::{Isa, QuantizationParams, Quantizer};

use crate::guarded::{Guarded, POISON, Place};
use crate::tester::lengths;

/// The zero point, the scale's bits and the levels of a row.
type Quantized = (i32, u32, Vec<i32>);

fn reference(row: &[f32], datatype: Datatype) -> Quantized {
    if row.iter().any(|x| !x.is_finite()) {
        return (0, f32::NAN.to_bits(), vec![0; row.len()]);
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
    (zero + offset, (1.0 / k).to_bits(), levels.collect())
}

fn observed(params: QuantizationParams, bytes: &[u8], datatype: Datatype) -> Quantized {
    let levels = bytes.iter().map(|&byte| if datatype == Uint8 { byte.into() } else { (byte as i8).into() });
    (params.zero_point, params.scale.to_bits(), levels.collect())
}

/// Checks both ways to quantize `count` rows, and the inverse, beside guard pages.
fn check(rng: &mut Rng, [reals, bytes]: &mut [Guarded; 2], values: &[f32], count: usize) {
    let len = values.len() / count;
    let raw: Vec<u8> = values.iter().flat_map(|x| x.to_le_bytes()).collect();
    for (isa, datatype) in Isa::available().flat_map(|isa| [(isa, Int8), (isa, Uint8)]) {
        let expected: Vec<_> =
            (0..count).map(|row| reference(&values[row * len..][..len], datatype)).collect();
        let input = reals.put(&raw, Place::random(rng, 4)).cast::<f32>();
        let output = bytes.put(&vec![POISON; len], Place::random(rng, 1));
        let cut = rng.usize(..=len);
        // SAFETY: the two runs make up the first row.
        let quantizer = unsafe {
            let quantizer =
                Quantizer::new(isa.range(input, cut).merge(isa.range(input.add(cut), len - cut)), datatype);
            isa.quantize(&quantizer, input, output, cut);
            isa.quantize(&quantizer, input.add(cut), output.add(cut), len - cut);
            quantizer
        };
        assert_eq!(
            observed(quantizer.params(), &bytes.take(), datatype),
            expected[0],
            "{isa:?} on {values:?}"
        );

        let output = bytes.put(&vec![POISON; values.len()], Place::random(rng, 1));
        let mut params = vec![QuantizationParams::default(); count];
        // SAFETY: each buffer holds `count` rows.
        unsafe {
            isa.quantize_rows(datatype, input, output, params.as_mut_ptr(), count, len);
            isa.dequantize_rows(datatype, output, input, params.as_ptr(), count, len);
        }
        let (levels, restored) = (bytes.take(), reals.take());
        for (row, expected) in expected.iter().enumerate() {
            assert_eq!(
                &observed(params[row], &levels[row * len..][..len], datatype),
                expected,
                "{isa:?} on {values:?}"
            );
            for (level, real) in expected.2.iter().zip(restored[4 * row * len..].as_chunks().0) {
                assert_eq!(*real, ((level - expected.0) as f32 * params[row].scale).to_le_bytes());
            }
        }
    }
}

#[test]
fn random_rows_of_every_length() {
    let (mut rng, mut memory) = (Rng::with_seed(7), [Guarded::new(), Guarded::new()]);
    for len in lengths() {
        for scale in [1.0, -40.0, 1e-37, 1e-43, 3.4e38] {
            let (count, center) = (rng.usize(1..4), [0.0, 0.5, 0.9][rng.usize(..3)]);
            let mut values: Vec<f32> = (0..count * len).map(|_| (rng.f32() - center) * scale).collect();
            if len > 0 && rng.u8(..4) == 0 {
                values[rng.usize(..count * len)] =
                    [f32::NAN, -f32::NAN, f32::INFINITY, -f32::INFINITY, -0.0][rng.usize(..5)];
            }
            check(&mut rng, &mut memory, &values, count);
        }
    }
}

#[test]
fn known_rows() {
    let (mut rng, mut memory) = (Rng::with_seed(8), [Guarded::new(), Guarded::new()]);
    let mut quantize = |row: &[f32]| {
        check(&mut rng, &mut memory, row, 1);
        let (zero_point, scale, levels) = reference(row, Int8);
        (zero_point, f32::from_bits(scale), levels)
    };
    assert_eq!(quantize(&[-1.0, 0.0, 0.5, 2.0]), (-43, 1.0 / 85.0, vec![-128, -43, -1, 127]));
    assert_eq!(quantize(&[0.0, -0.0]), (127, 1.0, vec![127, 127]));
    for row in [[-3e38, 3e38], [f32::MIN, f32::MAX], [0.0, 1e-45], [-1e-40, 1e-41]] {
        assert!(quantize(&row).1.is_normal());
    }
}
