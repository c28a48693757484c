//! Counts and offsets beyond 32 bits, in address space that is mostly never touched.

use std::sync::atomic::{AtomicUsize, Ordering};

use tensorcore::datatype::{Datatype::Uint8, Element};
use tensorcore::loops::{Access, Operand, Role, Walk, WalkOptions, copy, fill};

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
        Walk::new(&[FAR], &roles, WalkOptions::default()).run(&[memory.data], three_threads(), &|span| {
            count.fetch_add(span.len, Ordering::Relaxed);
            end.fetch_max(span.data[0].addr() + span.len, Ordering::Relaxed);
        });
    }
    assert_eq!([count.into_inner(), end.into_inner() - memory.data.addr()], [FAR as usize; 2]);
}

#[test]
fn copies_reach_past_32_bits() {
    let mut memory = Guarded::new(2 * FAR as usize + 100, true);
    let packed: Vec<u8> = (0..300).map(|index| (index % 251) as u8).collect();
    let mut seen = [0; 3];
    // SAFETY: the operands lie in the mapping and the buffers.
    unsafe {
        copy(&[3, 100], bytes(&[FAR, 1]), memory.data, bytes(&[1, 3]), packed.as_ptr(), three_threads());
        copy(&[3], bytes(&[1]), seen.as_mut_ptr(), bytes(&[FAR]), memory.data.add(99), three_threads());
    }
    assert_eq!(memory.bytes()[FAR as usize + 7], packed[22]);
    assert_eq!(seen, [297, 298, 299].map(|index| packed[index]));
}

#[test]
fn a_fill_takes_the_time_of_its_distinct_elements() {
    const WINDOW: i64 = 1 << 20;
    let mut memory = Guarded::new(2 * WINDOW as usize - 1, true);
    // SAFETY: the windows lie in the mapping.
    unsafe { fill(&[WINDOW; 3], bytes(&[1, 0, 1]), memory.data, &Element::from_bytes([7]), three_threads()) };
    assert!(memory.bytes().iter().all(|&byte| byte == 7));
}
