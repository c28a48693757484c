//! The sorted overlap check against the plain one that compares every pair.

use fastrand::Rng;
use tensorcore::abi::BinaryOp;
use tensorcore::array::ranges_meet;
use tensorcore::call::lists;
use tensorcore::datatype::Datatype;
use tensorcore::operators::Attributes;
use tensorcore::shape::{Layout, Shape};
use tensorcore::threadpool::Pool;

use crate::fixture::{Owned, apply, direct, handles_of, numbered};

#[test]
fn a_call_is_refused_just_when_an_output_meets_another_entry() {
    let random = &mut Rng::with_seed(5);
    let mut num_refused = 0;
    for round in 0..3000 {
        let base = Owned::random_bits(random, Datatype::Int32, &Shape::new(&[80]).unwrap());
        let (expected, before) = (base.contiguous(), base.bytes());
        let mut layouts: [Vec<Layout>; 3] = Default::default();
        for _ in 0..random.usize(1..6) {
            let (shape, near) = (Shape::new(&[random.i64(0..5)]).unwrap(), random.i64(0..70));
            for list in &mut layouts {
                let offset = if random.bool() { near + random.i64(0..3) } else { random.i64(0..70) };
                list.push(Layout::new(&shape, &[random.i64(1..3)], offset).unwrap());
            }
        }
        let views_of = |base: &Owned| {
            let view = |layout: &Layout| {
                Owned(tensorcore::tensor::create_view(base.0, layout.borrowed(), false).unwrap())
            };
            layouts.each_ref().map(|list| list.iter().map(view).collect::<Vec<_>>())
        };
        let meets_another = |(index, output): (usize, &Layout)| {
            let others =
                layouts.iter().flat_map(|list| list.iter().enumerate()).filter(|&(other, _)| other != index);
            others.into_iter().any(|(_, other)| {
                ranges_meet(&output.byte_range(Datatype::Int32), &other.byte_range(Datatype::Int32))
            })
        };

        let views = views_of(&base);
        let handles = views.each_ref().map(|list| handles_of(list));
        let result = lists::binary(BinaryOp::Subtract, direct(&numbered(&handles)), Pool::NONE);
        if layouts[2].iter().enumerate().any(meets_another) {
            num_refused += 1;
            assert!(
                result.as_ref().is_err_and(|error| error.to_string().contains("byte range meets"))
                    && base.bytes() == before,
                "round {round}"
            );
        } else {
            result.unwrap();
            let [a, b, outputs] = views_of(&expected);
            for ((a, b), output) in a.iter().zip(&b).zip(&outputs) {
                apply(Attributes::binary(BinaryOp::Subtract, &[]), [output.0, a.0, b.0]).unwrap();
            }
            assert_eq!(base.bytes(), expected.bytes(), "round {round}");
        }
    }
    assert!((500..2500).contains(&num_refused), "{num_refused} were refused");
}

#[test]
fn lists_may_share_handles_throughout_or_in_some_entries() {
    let random = &mut Rng::with_seed(6);
    let shape = Shape::new(&[5]).unwrap();
    for round in 0..300 {
        let entries: Vec<[Owned; 3]> = (0..random.usize(1..40))
            .map(|_| [(); 3].map(|()| Owned::random_bits(random, Datatype::Int32, &shape)))
            .collect();
        let expected: Vec<_> = entries.iter().map(|entry| entry.each_ref().map(Owned::contiguous)).collect();
        let mut picks = [(); 3].map(|()| random.usize(..3));
        let mut handles: [Vec<_>; 3] = Default::default();
        for (entry, expected) in entries.iter().zip(&expected) {
            if round % 2 == 1 && random.u8(..4) == 0 {
                picks[random.usize(..3)] = random.usize(..3);
            }
            handles.iter_mut().zip(picks).for_each(|(list, pick)| list.push(entry[pick].0));
            let [a, b, output] = picks.map(|pick| expected[pick].0);
            apply(Attributes::binary(BinaryOp::Subtract, &[]), [output, a, b]).unwrap();
        }
        lists::binary(BinaryOp::Subtract, direct(&numbered(&handles)), Pool::NONE).unwrap();
        for (found, expected) in entries.iter().flatten().zip(expected.iter().flatten()) {
            assert_eq!(found.bytes(), expected.bytes(), "round {round}");
        }
    }
}
