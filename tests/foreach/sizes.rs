//! Every element is visited once, whether a list is one huge tensor or very many tiny ones.

use tensorcore::abi::BinaryOp;
use tensorcore::call::lists::{self, Scalars};
use tensorcore::datatype::{Datatype, Scalar};
use tensorcore::kernels::training::Norm;
use tensorcore::shape::{Layout, Shape};
use tensorcore::storage::Storage;
use tensorcore::tensor::Tensor;

use crate::fixture::{Owned, direct, handles_of, numbered, three_threads};

/// Vectors of these lengths, side by side on `memory`, which outlives them.
fn vectors_on<T>(memory: &mut [T], datatype: Datatype, lengths: &[i64]) -> Vec<Owned> {
    // SAFETY: each test drops the tensors before the memory.
    let storage =
        unsafe { Storage::wrap(memory.as_mut_ptr().cast(), size_of_val(memory), None, false, true) }.unwrap();
    let mut end = 0;
    let vector = |&length: &i64| {
        end += length;
        let layout = Layout::new(&Shape::new(&[length]).unwrap(), &[1], end - length).unwrap();
        Owned::of(Tensor::on_storage(&storage, datatype, &layout, false).unwrap())
    };
    lengths.iter().map(vector).collect()
}

fn add_one(tensors: &[Owned]) {
    let handles = [handles_of(tensors), handles_of(tensors)];
    let one = Scalars { name: "scalars", count: 1, decode: &|_| Ok(Scalar::Int(1)) };
    lists::binary_scalar(BinaryOp::Add, direct(&numbered(&handles)), one, three_threads()).unwrap();
}

#[test]
fn one_tensor_of_more_than_two_to_the_31_elements() {
    const LENGTH: usize = (1 << 31) + 1;
    let mut memory = vec![0u8; LENGTH + 1];
    add_one(&vectors_on(&mut memory, Datatype::Uint8, &[LENGTH as i64]));
    assert!(memory[..LENGTH].chunks(4096).all(|chunk| *chunk == [1; 4096][..chunk.len()]));
    assert_eq!(memory[LENGTH], 0);
}

#[test]
fn a_hundred_thousand_tiny_tensors_among_large_ones_in_any_order() {
    let random = &mut fastrand::Rng::with_seed(6);
    let mut lengths: Vec<i64> =
        (0..100_000).map(|_| random.i64(0..70)).chain([1 << 21, (1 << 21) - 1, 300_001]).collect();
    random.shuffle(&mut lengths);
    let mut memory = vec![0f32; lengths.iter().sum::<i64>() as usize];
    let mut tensors = vectors_on(&mut memory, Datatype::Fp32, &lengths);
    random.shuffle(&mut tensors);
    add_one(&tensors);
    let mut check =
        |index: usize, norm: f64| assert_eq!(norm, tensors[index].describe().1.num_elements() as f64);
    let total = lists::norm(
        Norm::One,
        direct(&numbered(&[handles_of(&tensors)])),
        tensors.len(),
        &mut check,
        three_threads(),
    );
    drop(tensors);
    assert_eq!(total.unwrap(), memory.len() as f64);
    assert!(memory.iter().all(|&value| value == 1.0));
}
