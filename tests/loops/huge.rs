//! Counts and offsets beyond 32 bits, in address space that is mostly never touched.

use std::sync::atomic::{AtomicUsize, Ordering};

use tensorcore::datatype::{Datatype::Uint8, Element};
use tensorcore::loops::{Access, Operand, Role, Sequence, Walk, WalkOptions, copy, fill};

use crate::fixture::{Guarded, three_threads};

const FAR: i64 = (1 << 32) + 4099;

fn bytes(strides: &[i64]) -> Operand<'_> {
    Operand { datatype: Uint8, strides }
}

#[test]
fn a_walk_counts_past_32_bits() {
    let memory = Guarded::new(FAR as usize, true);
    let roles = [Role { operand: bytes(&[1]), presented: Uint8, access: Access::Read }];
    let (count, end) = (AtomicUsize::new(0), AtomicUsize::new(0));
    // SAFETY: the operand is the mapping.
    unsafe {
        Walk::<1>::new(&[FAR], &roles, WalkOptions::default()).run(&[memory.data], three_threads(), |span| {
            count.fetch_add(span.len, Ordering::Relaxed);
            end.fetch_max(span.data[0].addr() + span.len, Ordering::Relaxed);
        });
    }
    assert_eq!([count.into_inner(), end.into_inner() - memory.data.addr()], [FAR as usize; 2]);
}

#[test]
fn copies_and_sequences_reach_past_32_bits() {
    let mut memory = Guarded::new(2 * FAR as usize + 100, true);
    let packed: Vec<u8> = (0..300).map(|index| (index % 251) as u8).collect();
    let mut seen: Vec<u8> = Vec::new();
    // SAFETY: the operands lie in the mapping and the vector, and a block has `len` elements.
    unsafe {
        copy(&[3, 100], bytes(&[FAR, 1]), memory.data, bytes(&[1, 3]), packed.as_ptr(), three_threads());
        let last = 2 * FAR as usize + 99;
        Sequence::new(&[1 << 20, last as i64 + 1], bytes(&[0, 1]), Uint8).read(
            memory.data,
            5 * last + 3..5 * last + 8,
            |block, len| seen.extend(std::slice::from_raw_parts(block, len)),
        );
    }
    assert_eq!(memory.bytes()[FAR as usize + 7], packed[22]);
    assert_eq!(seen, [296, 299, 0, 3, 6].map(|index| packed[index]));
}

#[test]
fn a_fill_takes_the_time_of_its_distinct_elements() {
    const WINDOW: i64 = 1 << 20;
    let mut memory = Guarded::new(2 * WINDOW as usize - 1, true);
    // SAFETY: the windows lie in the mapping.
    unsafe { fill(&[WINDOW; 3], bytes(&[1, 0, 1]), memory.data, &Element::from_bytes([7]), three_threads()) };
    assert!(memory.bytes().iter().all(|&byte| byte == 7));
}
