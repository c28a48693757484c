//! Seeded property tests: each quick rule is held against the plain enumeration of elements.

use std::collections::HashSet;

use fastrand::Rng;

use super::*;
use crate::datatype::Datatype;

fn random_dims(random: &mut Rng) -> Vec<i64> {
    (0..random.usize(..5)).map(|_| if random.u8(..12) == 0 { 0 } else { random.i64(1..4) }).collect()
}

/// Half are dense in some order, which random strides seldom are.
fn random_layout(random: &mut Rng) -> Layout {
    let shape = Shape::new(&random_dims(random)).unwrap();
    let mut axes: Vec<i64> = (0..shape.rank() as i64).collect();
    random.shuffle(&mut axes);
    let strides: Vec<i64> = match random.bool() {
        true => Layout::packed(&shape, &DimOrder::from_axes(&axes, shape.rank()).unwrap()).strides().into(),
        false => axes.iter().map(|_| random.i64(0..10)).collect(),
    };
    Layout::new(&shape, &strides, random.i64(0..4)).unwrap()
}

fn for_random_layouts(mut check: impl FnMut(&mut Rng, Layout)) {
    let mut random = Rng::with_seed(7);
    for _ in 0..20_000 {
        let layout = random_layout(&mut random);
        check(&mut random, layout);
    }
}

/// Every element's indices, in row-major order.
fn indices(dims: &[i64]) -> Vec<Vec<i64>> {
    dims.iter().fold(vec![vec![]], |outer, &dim| {
        outer.iter().flat_map(|prefix| (0..dim).map(move |index| [&prefix[..], &[index]].concat())).collect()
    })
}

fn position(layout: &Layout, index: &[i64]) -> i64 {
    layout.offset() + index.iter().zip(layout.strides()).map(|(index, stride)| index * stride).sum::<i64>()
}

fn positions(layout: &Layout) -> Vec<i64> {
    indices(layout.dims()).iter().map(|index| position(layout, index)).collect()
}

#[test]
fn bounds_density_and_overlap_match_enumeration() {
    for_random_layouts(|_, layout| {
        let mut positions = positions(&layout);
        let end = positions.iter().max().map_or(0, |last| last + 1);
        assert_eq!(layout.storage_size(Datatype::Int16).unwrap() as i64, 2 * end, "{layout:?}");
        let start = positions.first().copied().unwrap_or(0);
        assert_eq!(layout.byte_range(Datatype::Int32), 4 * start as usize..4 * end as usize, "{layout:?}");
        let consecutive: Vec<i64> = (layout.offset()..).take(positions.len()).collect();
        assert_eq!(layout.is_contiguous(), positions == consecutive, "{layout:?}");
        positions.sort_unstable();
        assert_eq!(layout.is_dense(), positions == consecutive, "{layout:?}");
        let repeats = positions.iter().collect::<HashSet<_>>().len() < positions.len();
        assert!(!repeats || layout.may_overlap_itself(), "{layout:?}");
    });
}

#[test]
fn packing_in_a_dense_layouts_own_order_gives_it_back() {
    for_random_layouts(|_, layout| {
        let packed = layout.packed_like(layout.shape()).unwrap().at_offset(layout.offset()).unwrap();
        let checked = Layout::new(layout.shape(), packed.strides(), layout.offset()).unwrap();
        assert_eq!((packed, packed.is_contiguous()), (checked, checked.is_contiguous()));
        assert_eq!(positions(&packed) == positions(&layout), layout.is_dense(), "{layout:?}");
    });
}

#[test]
fn comparisons_match_the_fields_and_the_elements() {
    for_random_layouts(|random, layout| {
        let other = random_layout(random);
        let fields = |layout: &Layout| (layout.axes().collect::<Vec<_>>(), layout.offset());
        assert_eq!(layout == other, fields(&layout) == fields(&other), "{layout:?} {other:?}");
        let elements = |layout: &Layout| positions(&layout.at_offset(0).unwrap());
        let is_alike = layout.dims() == other.dims() && elements(&layout) == elements(&other);
        assert_eq!(layout.is_arranged_like(&other), is_alike, "{layout:?} {other:?}");
    });
}

#[test]
fn broadcasting_matches_the_rule_dim_by_dim() {
    for_random_layouts(|random, layout| {
        let other = Shape::new(&random_dims(random)).unwrap();
        let rank = other.rank().max(layout.shape().rank());
        let padded = |dims: &[i64]| [&vec![1; rank - dims.len()], dims].concat();
        let pairs = padded(layout.dims()).into_iter().zip(padded(other.dims()));
        let expected: Option<Vec<i64>> =
            pairs.map(|(a, b)| (a == b || a == 1 || b == 1).then_some(if a == 1 { b } else { a })).collect();
        let result = layout.shape().broadcast(&other).ok();
        assert_eq!(result.as_ref().map(Shape::dims), expected.as_deref());
        assert_eq!(layout.shape().check_broadcasts_to(&other).is_ok(), result == Some(other));
        let Some(result) = result else { return };
        let read = |index: &Vec<i64>| {
            let own = index[rank - layout.shape().rank()..].iter().zip(layout.dims());
            position(&layout, &own.map(|(index, dim)| index % dim).collect::<Vec<_>>())
        };
        let expected: Vec<i64> = indices(result.dims()).iter().map(read).collect();
        assert_eq!(positions(&layout.expand(result.dims()).unwrap()), expected);
        let strides = layout.broadcast_strides(rank);
        assert_eq!(positions(&Layout::new(&result, &strides[..rank], layout.offset()).unwrap()), expected);
    });
}

#[test]
fn slices_and_selections_keep_the_chosen_elements() {
    for_random_layouts(|random, layout| {
        let Some(axis) = random.choice(0..layout.shape().rank()) else { return };
        let dim = layout.dims()[axis];
        let chosen = |keep: &dyn Fn(i64) -> bool| -> Vec<i64> {
            let all = indices(layout.dims());
            all.iter().filter(|index| keep(index[axis])).map(|index| position(&layout, index)).collect()
        };
        let (start, end, step) = (random.i64(-5..5), random.i64(-5..5), random.i64(1..4));
        let wrap = |bound: i64| if bound < 0 { (bound + dim).max(0) } else { bound };
        let sliced = layout.slice(axis as i64, start, end, step).unwrap();
        let in_slice = |index| (wrap(start)..wrap(end)).step_by(step as usize).any(|kept| kept == index);
        assert_eq!(positions(&sliced), chosen(&in_slice));
        match layout.select(axis as i64, start) {
            Ok(selected) => assert_eq!(positions(&selected), chosen(&|index| index == wrap(start))),
            Err(_) => assert!(start >= dim || start < -dim),
        }
    });
}

#[test]
fn reshape_succeeds_exactly_where_some_strides_would_do() {
    for_random_layouts(|random, layout| {
        let mut dims = vec![1; random.usize(1..5)];
        for &factor in layout.dims() {
            let axis = random.usize(..dims.len());
            dims[axis] *= factor;
        }
        let expected = positions(&layout);
        let shape = Shape::new(&dims).unwrap();
        // The only candidate for a stride is the distance to the element one step along its dim.
        let distance = |&step: &i64| expected.get(step as usize).map_or(0, |next| next - layout.offset());
        let strides: Vec<i64> = Layout::contiguous(&shape).strides().iter().map(distance).collect();
        let strides: Vec<i64> = strides.iter().map(|&stride| stride.max(0)).collect();
        let possible = positions(&Layout::new(&shape, &strides, layout.offset()).unwrap()) == expected;
        let result = layout.reshape(&dims).ok().map(|reshaped| positions(&reshaped));
        assert_eq!(result, possible.then_some(expected), "{layout:?} to {dims:?}");
    });
}

#[test]
fn extreme_arguments_are_refused_or_give_a_layout_within_the_original() {
    let mut random = Rng::with_seed(3);
    let extremes = [0, 1, 1, 2, 3, -1, 1 << 31, 1 << 61, 1 << 62, i64::MAX, i64::MIN];
    let mut num_views = 0;
    for _ in 0..200_000 {
        let rank = random.usize(..4);
        let [dims, strides, args]: [[i64; 4]; 3] =
            [(); 3].map(|()| [(); 4].map(|()| random.choice(extremes).unwrap()));
        let Ok(layout) =
            Shape::new(&dims[..rank]).and_then(|shape| Layout::new(&shape, &strides[..rank], dims[3]))
        else {
            continue;
        };
        let views = [
            layout.slice(args[0], args[1], args[2], args[3]),
            layout.select(args[0], args[1]),
            layout.expand(&args[..random.usize(..5)]),
            layout.reshape(&args[..random.usize(..5)]),
            layout.permute(&args[..rank]),
        ];
        for view in views.into_iter().flatten() {
            assert!(
                view.storage_size(Datatype::Uint8).unwrap() <= layout.storage_size(Datatype::Uint8).unwrap()
            );
            num_views += 1;
        }
    }
    assert!(num_views > 10_000);
}
