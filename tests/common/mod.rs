//! What the Rust tests share: seeds, pools, random dims and strides, and guard pages.
#![allow(dead_code, reason = "each test uses a part")]

#[cfg(unix)]
pub mod pages;

use std::sync::LazyLock;

use fastrand::Rng;
use tensorcore::threadpool::Pool;

/// Runs `case` with a generator for each seed. `LOOP_SEEDS` multiplies their number.
pub fn for_each_seed(count: u64, case: impl Fn(&mut Rng)) {
    struct NameOnPanic(u64);
    impl Drop for NameOnPanic {
        fn drop(&mut self) {
            if std::thread::panicking() {
                eprintln!("seed {}", self.0);
            }
        }
    }
    let factor = std::env::var("LOOP_SEEDS").map_or(1, |factor| factor.parse().unwrap());
    for seed in 0..count * factor {
        let _name = NameOnPanic(seed);
        case(&mut Rng::with_seed(seed));
    }
}

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

pub fn three_threads() -> Pool {
    static POOL: LazyLock<Pool> = LazyLock::new(|| Pool::create(3).unwrap());
    *POOL
}

pub fn any_pool(rng: &mut Rng) -> Pool {
    if rng.bool() { Pool::NONE } else { three_threads() }
}

/// Dims of every kind that has a path of its own: tiny, near a vector's length, and long.
pub fn any_dims(rng: &mut Rng) -> Vec<i64> {
    if rng.u8(..16) == 0 {
        return (0..rng.usize(6..=16)).map(|_| pick(rng, &[1, 2, 2, 2, 3])).collect();
    }
    let mut room = pick(rng, &[40, 600, 600, 5000, 5000, 5000, 20_000, 20_000, 100_000]);
    let mut dims: Vec<i64> = (0..pick(rng, &[0, 1, 2, 2, 2, 2, 3, 3, 3, 4, 4, 5]))
        .map(|_| {
            let len = match rng.u8(..100) {
                0 => 0,
                1..35 => rng.i64(1..=4),
                35..55 => rng.i64(5..=17),
                55..70 => (1 << rng.u32(4..=7)) + rng.i64(-1..=1),
                70..85 => rng.i64(18..300),
                _ => rng.i64(room / 2..=room),
            };
            let len = len.min(room);
            room /= len.max(1);
            len
        })
        .collect();
    rng.shuffle(&mut dims);
    dims
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Overlap {
    None,
    Any,
}

pub fn any_strides(rng: &mut Rng, dims: &[i64], overlap: Overlap) -> Vec<i64> {
    if overlap == Overlap::Any && rng.bool() {
        return dims.iter().map(|_| rng.i64(0..7)).collect();
    }
    let mut order: Vec<usize> = (0..dims.len()).rev().collect();
    if rng.bool() {
        rng.shuffle(&mut order);
    }
    let (has_gaps, broadcasts) = (rng.u8(..3) == 0, overlap != Overlap::None && rng.u8(..3) == 0);
    let mut strides = vec![0; dims.len()];
    let mut next = if rng.u8(..4) == 0 { rng.i64(2..=5) } else { 1 };
    for dim in order {
        if dims[dim] == 1 {
            strides[dim] = pick(rng, &[0, 1, i64::MAX]);
        } else if !(broadcasts && rng.bool()) {
            strides[dim] = next;
            next = next * dims[dim].max(1) + if has_gaps { rng.i64(0..3) } else { 0 };
        }
    }
    strides
}
