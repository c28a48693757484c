//! Pad.

use tensorcore::datatype::{Datatype, Scalar};
use tensorcore::operators::{Attributes, OperatorType, PadOp};

use crate::common::{any_dims, any_pool, for_each_seed, pick};
use crate::operand::*;

#[test]
fn every_border_on_any_axes() {
    for_each_seed(1500, |rng| {
        let (op, x_dims) = (pick(rng, &[PadOp::Constant, PadOp::Reflect, PadOp::Replicate]), any_dims(rng));
        let mut order: Vec<usize> =
            (0..x_dims.len()).filter(|&axis| x_dims[axis] != 0 || op == PadOp::Constant).collect();
        rng.shuffle(&mut order);
        order.truncate(pick(rng, &[0, 1, 1, 2, 2, 3, 4]));
        let (mut dims, mut before) = (x_dims.clone(), vec![0; x_dims.len()]);
        let (mut axes, mut params) = (Vec::new(), Vec::new());
        for axis in order {
            let len = x_dims[axis];
            let most =
                pick(rng, &[0, 1, 1, 3, len.min(200)]).min(if op == PadOp::Reflect { len - 1 } else { 200 });
            let amounts =
                [(); 2].map(|()| if rng.u8(..6) == 0 { rng.i64(-len - 2..=0) } else { rng.i64(0..=most) });
            let amounts = if len + amounts[0] + amounts[1] < 0 { [amounts[0].max(-len), 0] } else { amounts };
            (dims[axis], before[axis]) = (len + amounts[0] + amounts[1], amounts[0]);
            axes.push(any_spelling(rng, axis, dims.len()));
            params.extend(amounts.map(Scalar::Int));
        }
        let value = if op == PadOp::Constant && rng.bool() { 7 } else { 0 };
        params.extend((value != 0).then_some(Scalar::Int(value)));

        let datatype = pick(rng, &Datatype::PLAIN);
        let stored = any_output_datatype(rng, datatype);
        let (x, y) = (Operand::input(rng, datatype, &x_dims), Operand::output(rng, stored, &dims));
        let attributes =
            Attributes { op: op as u32, axes: &axes, ..Attributes::new(OperatorType::Pad, &params) };
        run(&attributes, &[&x], &[Some(&y)], any_pool(rng)).unwrap();

        let mut sources = vec![Some(0)];
        for ((&len, &dim), &before) in x_dims.iter().zip(&dims).zip(&before) {
            let source = |index: i64| match op {
                PadOp::Constant => (0..len).contains(&index).then_some(index),
                PadOp::Reflect => Some(len - 1 - (len - 1 - index.abs()).abs()),
                PadOp::Replicate => Some(index.clamp(0, len - 1)),
            };
            let along = |&start: &Option<i64>| {
                (0..dim).map(move |index| Some(start? * len + source(index - before)?))
            };
            sources = sources.iter().flat_map(along).collect();
        }
        let mut elements = x.elements().cast(stored);
        let constant = elements.len();
        elements.bytes.extend(Dense::of(stored, [Scalar::Int(value)]).bytes);
        let expected =
            elements.picked(sources.iter().map(|source| source.map_or(constant, |source| source as usize)));
        y.check(&expected, (attributes, x.layout, datatype));
    });
}
