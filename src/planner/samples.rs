//! Generated problems, for the tests and the benchmark.

use fastrand::Rng;

use super::BufferRequest;

pub fn request(size: usize, alignment: usize, first_use: u32, last_use: u32) -> BufferRequest {
    BufferRequest { size, alignment, first_use, last_use }
}

/// One birth a step on average, and lifetimes of up to `longest` steps.
pub fn short_lived(rng: &mut Rng, count: u32, longest: u32) -> Vec<BufferRequest> {
    let mut random_request = || {
        let birth = rng.u32(..count);
        request(64 * rng.usize(1..1000), 64, birth, birth + rng.u32(..longest))
    };
    (0..count).map(|_| random_request()).collect()
}

/// As `short_lived`, with sizes of every magnitude and alignments up to the largest given.
pub fn mixed(rng: &mut Rng, count: u32, longest: u32, largest_alignment: usize) -> Vec<BufferRequest> {
    let mut requests = short_lived(rng, count, longest);
    for request in &mut requests {
        let magnitude = rng.u32(6..22);
        request.size = rng.usize(1..1 << magnitude);
        request.alignment = 1 << rng.u32(..=largest_alignment.ilog2());
    }
    requests
}

/// A transformer's forward and backward pass: half the activations wait for their gradients.
pub fn training(rng: &mut Rng, count: u32) -> Vec<BufferRequest> {
    let forward_and_backward = |step| {
        let size = 1024 * rng.choice([12, 384, 384, 384, 1152, 1536, 3072]).unwrap();
        let mirror = count - step;
        let last_use = if rng.bool() { mirror } else { step + rng.u32(1..6) };
        [request(size, 64, step, last_use), request(size, 64, mirror, mirror + rng.u32(1..8))]
    };
    (0..count / 2).flat_map(forward_and_backward).collect()
}

/// At least `count` pieces of one rectangle, so some plan wastes nothing. One cut in five is a
/// pinwheel, which no straight cut takes apart.
pub fn cut_rectangle(rng: &mut Rng, count: usize) -> Vec<BufferRequest> {
    let mut pieces = vec![(0..1024u32, 1024usize)];
    while pieces.len() < count {
        let picks = [rng.usize(..pieces.len()), rng.usize(..pieces.len())];
        let larger = picks.into_iter().max_by_key(|&pick| pieces[pick].0.len() * pieces[pick].1).unwrap();
        let (life, size) = pieces.swap_remove(larger);
        let (start, end) = (life.start, life.end);
        match rng.u32(..5) {
            0 if life.len() > 2 && size > 2 => {
                let (early, low) = (rng.u32(start + 1..end - 1), rng.usize(1..size - 1));
                let (late, high) = (rng.u32(early + 1..end), rng.usize(low + 1..size));
                pieces.extend([(start..late, low), (late..end, high), (early..late, high - low)]);
                pieces.extend([(early..end, size - high), (start..early, size - low)]);
            }
            1 | 2 if life.len() > 1 => {
                let middle = rng.u32(start + 1..end);
                pieces.extend([(start..middle, size), (middle..end, size)]);
            }
            3 | 4 if size > 1 => {
                let lower = rng.usize(1..size);
                pieces.extend([(life.clone(), lower), (life, size - lower)]);
            }
            _ => pieces.push((life, size)),
        }
    }
    rng.shuffle(&mut pieces);
    pieces.into_iter().map(|(life, size)| request(1024 * size, 64, life.start, life.end - 1)).collect()
}
