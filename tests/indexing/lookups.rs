//! Index, index_put, gather and scatter.

use fastrand::Rng;
use tensorcore::abi::BinaryOp;
use tensorcore::datatype::{Category, Datatype, Scalar};
use tensorcore::kernels::{Run, binary};
use tensorcore::operators::{Attributes, Flag, OperatorType};
use tensorcore::shape::Shape;

use crate::common::{any_dims, any_pool, for_each_seed, pick, three_threads};
use crate::operand::*;

/// Indices into x, and what they reach.
struct Case {
    x_dims: Vec<i64>,
    axis: usize,
    flags: u32,
    indices: Vec<Operand>,
    /// Of what is read or put.
    dims: Vec<i64>,
    /// The row-major position in x for each element of that.
    reached: Vec<usize>,
}

fn any_indices(rng: &mut Rng, dims: &[i64], len: i64, flags: u32) -> Operand {
    let (datatype, least) =
        (pick(rng, &[Datatype::Int32, Datatype::Int64]), if flags == 0 { 0 } else { -len });
    Operand::input(rng, datatype, dims).holding(|| Scalar::Int(rng.i64(least..len)))
}

fn any_len(rng: &mut Rng, other_dims: &[i64]) -> i64 {
    let others: i64 = other_dims.iter().map(|&dim| dim.max(1)).product();
    pick(rng, &[1, 2, 3, 7, 50, 3000]).min((60_000 / others).max(2))
}

/// For index and index_put.
fn any_slices(rng: &mut Rng) -> Case {
    let dims = any_dims(rng);
    let axis = rng.usize(..=dims.len());
    let end = rng.usize(axis..=dims.len());
    let count = pick(rng, &[1, 1, 1, 2, 2, 3]).min(16 - dims.len() + (end - axis));
    if count == 0 {
        return any_slices(rng);
    }
    let (mut x_dims, flags) =
        ([&dims[..axis], &dims[end..]].concat(), pick(rng, &[0, Flag::NegativeIndices as u32]));
    let (mut indices, whole) = (Vec::new(), rng.usize(..count));
    for array in 0..count {
        let len = any_len(rng, &x_dims);
        x_dims.insert(axis + array, len);
        let shape =
            if array == whole { dims[axis..end].to_vec() } else { any_that_broadcast(rng, &dims[axis..end]) };
        indices.push(any_indices(rng, &shape, len, flags));
    }
    let x_strides = contiguous(&x_dims).strides().to_vec();
    let mut reached =
        positions(&dims, &[&x_strides[..axis], &vec![0; end - axis], &x_strides[axis + count..]].concat());
    for (array, along) in indices.iter().zip(axis..) {
        let (values, lined_up) =
            (array.elements().integers(), [array.layout.dims(), &vec![1; dims.len() - end]].concat());
        for (position, index) in reached.iter_mut().zip(broadcast_positions(&lined_up, &dims)) {
            *position += (values[index].rem_euclid(x_dims[along]) * x_strides[along]) as usize;
        }
    }
    Case { x_dims, axis, flags, indices, dims, reached }
}

fn a_little_longer(rng: &mut Rng, dims: &[i64]) -> Vec<i64> {
    dims.iter().map(|dim| dim + i64::from(dims.len() < 6 && rng.u8(..4) == 0)).collect()
}

/// For gather and scatter.
fn any_elements(rng: &mut Rng) -> Case {
    let dims = any_dims(rng);
    let (axis, flags) = (rng.usize(..dims.len().max(1)), pick(rng, &[0, Flag::NegativeIndices as u32]));
    let mut x_dims = if dims.is_empty() { vec![1] } else { a_little_longer(rng, &dims) };
    x_dims[axis] = 1;
    x_dims[axis] = any_len(rng, &x_dims);
    let indices = any_indices(rng, &dims, x_dims[axis], flags);
    let mut strides = contiguous(&x_dims).strides().to_vec();
    let stride = std::mem::take(&mut strides[axis]);
    let offsets = indices
        .elements()
        .integers()
        .into_iter()
        .map(|index| (index.rem_euclid(x_dims[axis]) * stride) as usize);
    let reached =
        positions(&dims, &strides).into_iter().zip(offsets).map(|(start, offset)| start + offset).collect();
    Case { x_dims, axis, flags, indices: vec![indices], dims, reached }
}

fn check_take(rng: &mut Rng, kind: OperatorType, case: Case) {
    let datatype = pick(rng, &Datatype::PLAIN);
    let stored = any_output_datatype(rng, datatype);
    let (x, y) = (Operand::input(rng, datatype, &case.x_dims), Operand::output(rng, stored, &case.dims));
    let axes = [any_spelling(rng, case.axis, case.x_dims.len())];
    let attributes = Attributes { axes: &axes, flags: case.flags, ..Attributes::new(kind, &[]) };
    let inputs: Vec<_> = [&x].into_iter().chain(&case.indices).collect();
    run(&attributes, &inputs, &[Some(&y)], any_pool(rng)).unwrap();
    y.check(&x.elements().picked(case.reached), (attributes, x.layout, datatype));
}

fn check_put(rng: &mut Rng, kind: OperatorType, case: Case, values_dims: &[i64], sources: Vec<usize>) {
    let (datatype, adds, in_place) = (pick(rng, &Datatype::PLAIN), rng.bool(), rng.bool());
    // Halves are added in a way of their own.
    let datatype = if adds && rng.bool() { pick(rng, &[Datatype::Fp16, Datatype::Bf16]) } else { datatype };
    let stored = if in_place { datatype } else { any_output_datatype(rng, datatype) };
    let (mut x, mut values) =
        (Operand::output(rng, datatype, &case.x_dims), Operand::input(rng, datatype, values_dims));
    // Random bits would soon sum to NaN, which hides a wrong order.
    if adds && stored.category() >= Category::Float && (stored.is_half() || rng.u8(..8) != 0) {
        [x, values] =
            [x, values].map(|operand| operand.holding(|| Scalar::Complex(rng.f64() * 9.0, rng.f64())));
    }
    let working = if adds { stored.arithmetic() } else { stored };
    let mut expected = x.elements().cast(stored);
    let (mut sums, sent) = (expected.cast(working), values.elements().cast(working));
    let add = binary(BinaryOp::Add, working).unwrap();
    for (&position, source) in case.reached.iter().zip(sources) {
        let (entry, mut operands) = (sums.get_mut(position), [sent.get(source).as_ptr(); _]);
        operands[0] = entry.as_ptr();
        if adds {
            // SAFETY: each operand is one element.
            unsafe { add.run(&Run::new(1, entry.as_mut_ptr(), operands)) };
        } else {
            entry.copy_from_slice(sent.get(source));
        }
    }
    let sums = sums.cast(stored);
    case.reached.iter().for_each(|&position| expected.get_mut(position).copy_from_slice(sums.get(position)));

    let apart = Operand::output(rng, stored, &case.x_dims);
    let (axes, flags) = (
        [any_spelling(rng, case.axis, case.x_dims.len())],
        case.flags | if adds { Flag::Accumulate as u32 } else { 0 },
    );
    let attributes = Attributes { axes: &axes, flags, ..Attributes::new(kind, &[]) };
    let inputs: Vec<_> = [&x, &values].into_iter().chain(&case.indices).collect();
    run(&attributes, &inputs, &[Some(if in_place { &x } else { &apart })], any_pool(rng)).unwrap();
    if in_place { x } else { apart }.check(&expected, (attributes, values.layout, datatype, case.dims));
}

#[test]
fn index() {
    for_each_seed(1200, |rng| {
        let case = any_slices(rng);
        check_take(rng, OperatorType::Index, case);
    });
}

#[test]
fn gather() {
    for_each_seed(600, |rng| {
        let case = any_elements(rng);
        check_take(rng, OperatorType::Gather, case);
    });
}

#[test]
fn index_put() {
    for_each_seed(1200, |rng| {
        let case = any_slices(rng);
        let dims = if rng.bool() { case.dims.clone() } else { any_that_broadcast(rng, &case.dims) };
        let sources = broadcast_positions(&dims, &case.dims);
        check_put(rng, OperatorType::IndexPut, case, &dims, sources);
    });
}

#[test]
fn whole_rows_with_repeated_indices() {
    for_each_seed(300, |rng| {
        let (outer, len, width) = (rng.i64(1..=2), pick(rng, &[1, 5, 40, 300]), rng.i64(30..140));
        let (count, flags) = (pick(rng, &[2, 9, 60, 500]), pick(rng, &[0, Flag::NegativeIndices as u32]));
        let (indices, dims) = (any_indices(rng, &[count], len, flags), vec![outer, count, width]);
        let rows = indices.elements().integers();
        let offsets =
            broadcast_positions(&[count, 1], &dims).into_iter().map(|at| rows[at].rem_euclid(len) * width);
        let starts = positions(&dims, &[len * width, 0, 1]).into_iter();
        let reached: Vec<_> = starts.zip(offsets).map(|(start, offset)| start + offset as usize).collect();
        let sources = (0..reached.len()).collect();
        let case = Case {
            x_dims: vec![outer, len, width],
            axis: 1,
            flags,
            indices: vec![indices],
            dims: dims.clone(),
            reached,
        };
        check_put(rng, OperatorType::IndexPut, case, &dims, sources);
    });
}

#[test]
fn scatter() {
    for_each_seed(600, |rng| {
        let case = any_elements(rng);
        let dims = if rng.u8(..5) == 0 { vec![] } else { a_little_longer(rng, &case.dims) };
        let sources = positions(&case.dims, &contiguous(&dims).broadcast_strides(case.dims.len()));
        check_put(rng, OperatorType::Scatter, case, &dims, sources);
    });
}

/// The cache is 1 GB. Only a call that leaves its other rows alone never brings their pages in.
#[test]
#[cfg(target_os = "linux")]
fn a_put_in_place_touches_only_its_row() {
    let (rng, dims) = (&mut Rng::with_seed(0), [1 << 18, 1024]);
    let values = Operand::input(rng, Datatype::Fp32, &[1, dims[1]]);
    for (kind, shape) in [(OperatorType::IndexPut, &[1][..]), (OperatorType::Scatter, values.layout.dims())] {
        let indices = Operand::input(rng, Datatype::Int64, shape).holding(|| Scalar::Int(70_000));
        let mut cache = Operand::untouched(Datatype::Fp32, &dims);
        let attributes = Attributes { axes: &[0], ..Attributes::new(kind, &[]) };
        run(&attributes, &[&cache, &values, &indices], &[Some(&cache)], any_pool(rng)).unwrap();
        let (bytes, mut resident) = (cache.memory.bytes(), vec![0u8; 1 << 18]);
        // SAFETY: the memory is a mapping of whole pages, and there is a byte for each.
        let status = unsafe { libc::mincore(bytes.as_mut_ptr().cast(), bytes.len(), resident.as_mut_ptr()) };
        assert_eq!(status, 0);
        assert!(resident.iter().filter(|&page| page & 1 == 1).count() <= 1024, "more than two huge pages");
        assert_eq!(bytes[70_000 * 4096..][..4096], values.elements().bytes);
    }
}

#[test]
fn rows_that_go_past_the_cache() {
    let (rng, count, len) = (&mut Rng::with_seed(1), 26_000, 1001);
    let (x, indices) = (Operand::input(rng, Datatype::Uint8, &[9, len]), any_indices(rng, &[count], 9, 0));
    let (mut y, rows) = (Operand::untouched(Datatype::Uint8, &[count, len]), x.elements().bytes);
    let attributes = Attributes { axes: &[0], ..Attributes::new(OperatorType::Index, &[]) };
    run(&attributes, &[&x, &indices], &[Some(&y)], three_threads()).unwrap();
    for (row, index) in y.memory.bytes().chunks(len as usize).zip(indices.elements().integers()) {
        assert_eq!(row, &rows[(index * len) as usize..][..len as usize]);
    }
}

#[test]
fn the_first_index_out_of_range_is_named() {
    for_each_seed(400, |rng| {
        let dims = any_dims(rng);
        let count = Shape::new(&dims).unwrap().num_elements();
        if count == 0 {
            return;
        }
        let (datatype, flags) =
            (pick(rng, &[Datatype::Int32, Datatype::Int64]), pick(rng, &[0, Flag::NegativeIndices as u32]));
        let far = if datatype == Datatype::Int32 { i32::MAX.into() } else { pick(rng, &[i64::MAX, 1 << 32]) };
        let (bad, first) =
            (pick(rng, &[5, if flags == 0 { -1 } else { -6 }, far, -far - 1]), rng.usize(..count));
        let (mut positions, second) = (0.., rng.usize(first..count));
        let indices = Operand::output(rng, datatype, &dims).holding(|| match positions.next().unwrap() {
            position if position == first => Scalar::Int(bad),
            position => Scalar::Int(if position == second { 9 } else { 4 }),
        });
        let (x, y) = (Operand::input(rng, Datatype::Int8, &[5]), Operand::output(rng, Datatype::Int8, &dims));
        let attributes = Attributes { axes: &[0], flags, ..Attributes::new(OperatorType::Index, &[]) };
        let message = run(&attributes, &[&x, &indices], &[Some(&y)], any_pool(rng)).unwrap_err().to_string();
        let position: Vec<_> =
            contiguous(&dims).axes().map(|(dim, stride)| first as i64 / stride % dim).collect();
        assert!(message.starts_with(&format!("index {bad}, at {position:?} of inputs[1]")), "{message}");
    });
}

/// The guard pages catch an access out of bounds, and the check one between the elements.
#[test]
fn indices_that_change_after_the_check_stay_in_bounds() {
    for_each_seed(400, |rng| {
        let is_elementwise = rng.bool();
        let case = if is_elementwise { any_elements(rng) } else { any_slices(rng) };
        let garbage: Vec<_> =
            case.indices.iter().map(|old| Operand::input(rng, old.datatype, old.layout.dims())).collect();
        let datatype = pick(rng, &Datatype::PLAIN);
        let [x, plain] = [&case.x_dims, &case.dims]
            .map(|dims| Operand::output(rng, datatype, dims).holding(|| Scalar::Int(1)));
        let kinds = if is_elementwise {
            [OperatorType::Gather, OperatorType::Scatter]
        } else {
            [OperatorType::Index, OperatorType::IndexPut]
        };
        for (kind, (operands, output)) in kinds.into_iter().zip([(vec![&x], &plain), (vec![&x, &plain], &x)])
        {
            let attributes = Attributes { axes: &[case.axis as i64], ..Attributes::new(kind, &[]) };
            let inputs: Vec<_> = operands.into_iter().chain(&garbage).collect();
            run_with(&attributes, &inputs, &[Some(output)], any_pool(rng), false).unwrap();
        }
        for operand in [x, plain] {
            let ones = operand.elements();
            operand.check(&ones, is_elementwise);
        }
    });
}
