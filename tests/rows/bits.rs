//! The promises on bits that one call cannot show.

use std::process::Command;

use fastrand::Rng;
use tensorcore::datatype::{Category, Datatype, Scalar};
use tensorcore::kernels::{Isa, isa};
use tensorcore::operators::ReduceOp;
use tensorcore::threadpool::Pool;

use crate::call::{Call, Op, Operand};
use crate::common::three_threads;

const DATATYPES: [Datatype; 6] =
    [Datatype::Fp32, Datatype::Fp16, Datatype::Bf16, Datatype::Fp64, Datatype::Int32, Datatype::Complex64];

fn contiguous_call(op: Op, datatype: Datatype, dims: &[i64], axis: i64, values: &[Scalar]) -> Option<Call> {
    let (result, mut next) = (op.result(datatype)?, values.iter().copied().cycle());
    let mut inputs = vec![Some(Operand::new(datatype, dims, None, true).fill(|| next.next().unwrap()))];
    if op.is_norm() {
        let mut weights = (0..).map(|index| Scalar::Float(f64::from(index % 7) * 0.3 - 1.0));
        inputs.push(Some(Operand::new(datatype, &dims[1..], None, true).fill(|| weights.next().unwrap())));
    }
    let mut call =
        Call { op, axes: vec![axis], keeps_dims: false, param: 0.001, inputs, outputs: Vec::new() };
    call.outputs.push(Some(Operand::new(result, &call.output_dims(0), None, true)));
    Some(call)
}

/// Rows of six kinds in turn, which take different numbers of passes in a norm, and give zeros and NaNs.
fn mixed_rows(op: Op, datatype: Datatype, [num_rows, len]: [i64; 2]) -> Vec<Scalar> {
    let mut rng = Rng::with_seed(len as u64);
    let value = |index: i64| {
        let unit = f64::from(rng.i32(..)) / f64::from(i32::MAX);
        let value = match index / len % 6 {
            5 if index % len == len / 2 => -f64::NAN,
            4 => 0f64.copysign(unit),
            _ if op == Op::Reduce(ReduceOp::Product) => 1.0 + unit / 64.0,
            1 => 100.0 + unit,
            2 => 1e25 * unit,
            _ => 4.0 * unit,
        };
        if datatype.category() == Category::Complex {
            Scalar::Complex(value, unit / 64.0)
        } else {
            Scalar::Float(value)
        }
    };
    (0..num_rows * len).map(value).collect()
}

#[test]
fn a_row_has_the_same_bits_alone_and_in_a_batch() {
    for dims @ [num_rows, len] in
        [[300, 1], [70, 3], [40, 7], [40, 8], [35, 37], [13, 384], [6, 2049], [3, 70_001]]
    {
        for (op, datatype) in Op::all().into_iter().flat_map(|op| DATATYPES.map(|datatype| (op, datatype))) {
            if len > 10_000 && datatype != Datatype::Fp32 {
                continue;
            }
            let values = mixed_rows(op, datatype, dims);
            let Some(mut batch) = contiguous_call(op, datatype, &dims, -1, &values) else { continue };
            let together = batch.run(three_threads()).remove(0);
            let rows = values.chunks(len as usize).zip(together.chunks(together.len() / num_rows as usize));
            for (row, expected) in rows.rev().take(6) {
                let mut alone = contiguous_call(op, datatype, &[1, len], -1, row).unwrap();
                assert!(alone.run(Pool::NONE)[0] == expected, "{batch:?}");
            }
        }
    }
}

/// The digest is a record of what the portable loops give. The other tests show that those values are
/// right; this one holds every instruction set and architecture to the same bits.
#[test]
fn the_bits_are_those_of_every_other_processor() {
    let mut digest = 0u64;
    for dims in [[6, 5], [6, 8], [7, 23], [19, 45], [37, 301], [6, 4500], [600, 6]] {
        for (op, datatype) in Op::all().into_iter().flat_map(|op| DATATYPES.map(|datatype| (op, datatype))) {
            let mut values = mixed_rows(op, datatype, dims);
            for axis in [1, 0] {
                let Some(mut call) = contiguous_call(op, datatype, &dims, axis, &values) else { continue };
                for byte in call.run(Pool::NONE).remove(0) {
                    digest = (digest ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
                }
                // Only the first kinds, or most columns would be alike.
                values.truncate(2 * dims[1] as usize - 1);
            }
        }
    }
    assert_eq!(digest, 13_493_371_499_666_863_448, "with {:?}", isa());
}

#[test]
#[cfg_attr(
    not(target_arch = "x86_64"),
    ignore = "an emulator cannot start another program: set TENSORCORE_ISA"
)]
fn the_other_instruction_sets_pass_too() {
    if std::env::var_os("TENSORCORE_ISA").is_some() {
        return eprintln!("skipped: TENSORCORE_ISA picks one instruction set");
    }
    for other in Isa::available().filter(|&other| other != isa()) {
        let mut tests = Command::new(std::env::current_exe().unwrap());
        tests
            .args(["any_layout", "few_columns", "every_other_processor"])
            .env("TENSORCORE_ISA", other.name().to_str().unwrap());
        assert!(tests.status().unwrap().success(), "with {other:?}");
    }
}
