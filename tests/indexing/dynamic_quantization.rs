//! Many short rows are quantized side by side, and get the bits that each has alone.

use tensorcore::datatype::Datatype;
use tensorcore::kernels::{QuantizationParams, isa};

use crate::fixture::{for_each_seed, pick};

#[test]
fn a_batch_of_short_rows_agrees_with_single_rows() {
    for_each_seed(300, |rng| {
        let (len, count, datatype) =
            (rng.usize(1..70), rng.usize(14..600), pick(rng, &[Datatype::Int8, Datatype::Uint8]));
        let mut reals = Vec::new();
        for _ in 0..count {
            let rare = [f32::NAN, f32::INFINITY, 1e-42, 3.4e38];
            let scale = if rng.u16(..300) == 0 {
                pick(rng, &rare)
            } else {
                pick(rng, &[0.0, 1.0, -40.0, 1e-30, 1e30])
            };
            let center = pick(rng, &[0.0, 0.5, 0.9]);
            reals.extend((0..len).map(|_| (rng.f32() - center) * scale));
        }
        let [together, alone] = [count, 1].map(|batch| {
            let (mut levels, mut params) =
                (vec![0u8; count * len], vec![QuantizationParams::default(); count]);
            for row in (0..count).step_by(batch) {
                let (input, output) = (reals[row * len..].as_ptr(), levels[row * len..].as_mut_ptr());
                // SAFETY: each vector holds the batch.
                unsafe {
                    isa().quantize_rows(datatype, input, output, params[row..].as_mut_ptr(), batch, len)
                };
            }
            (
                levels,
                params.iter().map(|params| (params.zero_point, params.scale.to_bits())).collect::<Vec<_>>(),
            )
        });
        assert!(together == alone, "{count} rows of {len}");
    });
}
