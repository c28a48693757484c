//! Top_k and sorting.

use std::cmp::Ordering;

use fastrand::Rng;
use tensorcore::datatype::{Category, Datatype, Scalar};
use tensorcore::operators::{Attributes, Flag, OperatorType};
use tensorcore::threadpool::Pool;

use crate::common::{any_dims, any_pool, for_each_seed, pick, three_threads};
use crate::operand::*;

/// Random bits, or values that repeat, rise or fall by stairs, or lie close together.
fn any_input(rng: &mut Rng, dims: &[i64], in_place: bool) -> Operand {
    let datatype = pick(rng, &Datatype::PLAIN[..13]);
    let x = if in_place { Operand::output(rng, datatype, dims) } else { Operand::input(rng, datatype, dims) };
    let special = [0.0, -0.0, 1.0, -1.0, f64::NAN, -f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
    let (step, mut next) = (rng.i64(-1..=1), 0);
    let (stair, spread) = (pick(rng, &[1, 1, 7, 300]), 1 << rng.u32(..34));
    match rng.u8(..5) {
        0 => x.holding(|| Scalar::Float(pick(rng, &special))),
        1 => x.holding(|| {
            next += step;
            Scalar::Int(next / stair)
        }),
        2 => x.holding(|| Scalar::Int(rng.i64(-spread..spread))),
        _ => x,
    }
}

fn comparison(elements: &Dense) -> impl Fn(usize, usize) -> Ordering + use<> {
    let (datatype, reals, integers) = (elements.datatype, elements.reals(), elements.integers());
    move |a, b| match datatype.category() {
        Category::Float => {
            reals[a].partial_cmp(&reals[b]).unwrap_or(reals[a].is_nan().cmp(&reals[b].is_nan()))
        }
        _ if datatype.is_unsigned() => (integers[a] as u64).cmp(&(integers[b] as u64)),
        _ => integers[a].cmp(&integers[b]),
    }
}

fn check(rng: &mut Rng, x_dims: &[i64], axis: usize, k: i64, pool: Pool) {
    let len = x_dims.get(axis).copied().unwrap_or(1);
    let (ascending, in_place) = (rng.bool(), k == len && rng.bool());
    let x = any_input(rng, x_dims, in_place);
    let dims: Vec<i64> =
        (0..x_dims.len()).map(|other| if other == axis { k } else { x_dims[other] }).collect();

    let (elements, inner) = (x.elements(), x_dims.iter().skip(axis + 1).product::<i64>() as usize);
    let (compare, count) = (comparison(&elements), dims.iter().product::<i64>() as usize);
    let (mut sources, mut ranked) = (vec![0; count], vec![Scalar::Int(0); count]);
    for row in 0..count / (k as usize).max(1) {
        let position = |index: usize, len: i64| (row / inner * len as usize + index) * inner + row % inner;
        let mut order: Vec<usize> = (0..len as usize).collect();
        order.sort_by(|&a, &b| {
            let (a, b) = (position(a, len), position(b, len));
            if ascending { compare(a, b) } else { compare(b, a) }
        });
        for (rank, &index) in order[..k as usize].iter().enumerate() {
            (sources[position(rank, k)], ranked[position(rank, k)]) =
                (position(index, len), Scalar::Int(index as i64));
        }
    }

    let absent = rng.usize(..5);
    let [values, indices] = [(0, x.datatype), (1, Datatype::Int64)].map(|(position, result)| {
        let stored = any_output_datatype(rng, result);
        (position != absent).then(|| Operand::output(rng, stored, &dims))
    });
    let (axes, params) = ([any_spelling(rng, axis, dims.len())], [Scalar::Int(k)]);
    let params = if k == len && rng.bool() { &[][..] } else { &params };
    let flags = if ascending { Flag::Smallest as u32 } else { 0 };
    let attributes = Attributes { axes: &axes, flags, ..Attributes::new(OperatorType::TopK, params) };
    run(&attributes, &[&x], &[if in_place { Some(&x) } else { values.as_ref() }, indices.as_ref()], pool)
        .unwrap();
    let context = (attributes, x.layout, x.datatype);
    if let Some(indices) = indices {
        indices.check(&Dense::of(Datatype::Int64, ranked), context);
    }
    if let Some(values) = if in_place { Some(x) } else { values } {
        values.check(&elements.picked(sources), context);
    }
}

#[test]
fn any_k_on_any_axis() {
    for_each_seed(1000, |rng| {
        let dims = any_dims(rng);
        let axis = rng.usize(..dims.len().max(1));
        let k = dims.get(axis).map_or(1, |&len| {
            let choices = [0, 1, 2, 8, 50, 1024, 1025, rng.i64(..=len).max(len / 3), len, len];
            pick(rng, &choices).min(len)
        });
        let pool = any_pool(rng);
        check(rng, &dims, axis, k, pool);
    });
}

#[test]
fn the_first_few_of_many_short_rows() {
    for_each_seed(200, |rng| {
        let dims = [rng.i64(8..50), rng.i64(3..=64)];
        let k = rng.i64(1..=dims[1] / 3 + 1);
        check(rng, &dims, 1, k, Pool::NONE);
    });
}

#[test]
fn one_thread_sorts_a_long_row() {
    for_each_seed(12, |rng| {
        let len = rng.i64(131_072..135_000);
        check(rng, &[len], 0, len, Pool::NONE);
    });
}

#[test]
fn threads_share_a_long_row() {
    for_each_seed(40, |rng| {
        let dims = [rng.i64(1..=2), rng.i64(66_000..80_000)];
        let k = pick(rng, &[1, 50, 256, 257, 512, 513, 1024, 1025, 5000, dims[1]]);
        check(rng, &dims, 1, k, three_threads());
    });
}

#[test]
fn a_small_call_does_not_lock_the_pool() {
    let (rng, pool) = (&mut Rng::with_seed(1), Pool::create(2).unwrap());
    let locked = pool.handle().lock().unwrap();
    for dims in [[3, 5], [1, 200], [2, 100]] {
        let (x, y) =
            (Operand::input(rng, Datatype::Fp32, &dims), Operand::output(rng, Datatype::Fp32, &dims));
        let attributes = Attributes { axes: &[1], ..Attributes::new(OperatorType::TopK, &[]) };
        run(&attributes, &[&x], &[Some(&y)], pool).unwrap();
    }
    drop(locked);
    pool.handle().delete().unwrap();
}
