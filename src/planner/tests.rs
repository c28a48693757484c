use std::collections::BTreeMap;

use fastrand::Rng;

use super::samples::{self, request};
use super::*;

fn share_a_step(a: &BufferRequest, b: &BufferRequest) -> bool {
    a.first_use <= b.last_use && b.first_use <= a.last_use
}

fn checked_arena_size(requests: &[BufferRequest], search_steps: u64) -> usize {
    check(requests, plan_within(requests, search_steps).unwrap())
}

/// Walks through the steps with a map of the bytes in use. Returns the arena's size.
fn check(requests: &[BufferRequest], Plan { offsets, arena_size }: Plan) -> usize {
    assert_eq!(offsets.len(), requests.len());
    let mut events = Vec::new();
    for (index, request) in requests.iter().enumerate().filter(|(_, request)| request.size != 0) {
        assert_eq!(offsets[index] % request.alignment.max(1), 0, "{request:?} at {}", offsets[index]);
        events.extend([(request.first_use, false, index), (request.last_use, true, index)]);
    }
    events.sort();
    let mut ends = BTreeMap::new();
    for (_, dies, index) in events {
        let (start, end) = (offsets[index], offsets[index] + requests[index].size);
        if dies {
            ends.remove(&start);
        } else {
            let below = ends.range(..end).next_back();
            assert!(
                below.is_none_or(|(_, &top)| top <= start),
                "{:?} at {start} meets {below:?}",
                requests[index]
            );
            ends.insert(start, end);
        }
    }
    let tops = requests.iter().zip(offsets).map(|(request, offset)| offset + request.size);
    assert_eq!(arena_size, tops.max().unwrap_or(0));
    arena_size
}

/// Largest first with no data structure. `room` rates a gap by its start, aligned start and end.
fn plain_largest_first(requests: &[BufferRequest], room: fn(usize, usize, usize) -> Option<usize>) -> usize {
    let mut order: Vec<_> = requests.iter().filter(|request| request.size != 0).collect();
    order.sort_by_key(|request| std::cmp::Reverse(request.size));
    let mut placed: Vec<(usize, &BufferRequest)> = Vec::new();
    for request in order {
        let align = |offset: usize| offset.next_multiple_of(request.alignment.max(1));
        let (mut top, mut gaps) = (0, Vec::new());
        for &(offset, other) in placed.iter().filter(|(_, other)| share_a_step(request, other)) {
            if align(top) + request.size <= offset {
                gaps.extend(room(top, align(top), offset).map(|room| (room, align(top))));
            }
            top = top.max(offset + other.size);
        }
        let offset = gaps.iter().min().map_or(align(top), |gap| gap.1);
        placed.insert(placed.partition_point(|other| other.0 < offset), (offset, request));
    }
    placed.iter().map(|(offset, request)| offset + request.size).max().unwrap_or(0)
}

fn best_plain_largest_first(requests: &[BufferRequest]) -> usize {
    plain_largest_first(requests, |start, _, end| Some(end - start))
        .min(plain_largest_first(requests, |start, _, end| (start != 0).then_some(end - start)))
        .min(plain_largest_first(requests, |_, aligned, end| Some(end - aligned)))
}

fn random_requests(rng: &mut Rng, count: usize) -> Vec<BufferRequest> {
    let steps = rng.choice([1, 4, 30, 1000, u32::MAX]).unwrap();
    let lengths = [steps / 100, steps / 10, steps].map(|length| if rng.bool() { length } else { steps / 30 });
    let largest = rng.choice([4, 100, 100_000]).unwrap();
    let alignments = rng.choice([&[0][..], &[64], &[0, 1, 2, 8, 64], &[16, 4096]]).unwrap();
    let mut random_request = || {
        let (first_use, length) = (rng.u32(0..=steps), rng.choice(lengths).unwrap());
        let last_use = first_use.saturating_add(rng.u32(0..=length));
        request(rng.usize(0..=largest), *rng.choice(alignments).unwrap(), first_use, last_use)
    };
    (0..count).map(|_| random_request()).collect()
}

#[test]
fn quick_plans_are_valid_and_match_the_best_plain_largest_first() {
    let mut rng = Rng::with_seed(1);
    for round in 0..600 {
        let count = rng.usize(0..if round % 10 == 0 { 900 } else { 90 });
        let requests = random_requests(&mut rng, count);
        assert_eq!(checked_arena_size(&requests, 0), best_plain_largest_first(&requests), "round {round}");
    }
}

#[test]
fn crowded_plans_match_too() {
    let mut rng = Rng::with_seed(7);
    for latest_birth in [0, 0, 0, 20, 20] {
        let random_request =
            |_| request(rng.usize(1..600), 1 << rng.u32(..10), rng.u32(..=latest_birth), rng.u32(20..22));
        let mut requests: Vec<_> = (0..800).map(random_request).collect();
        requests[0] = request(50, 2, 0, 0);
        assert_eq!(checked_arena_size(&requests, 0), best_plain_largest_first(&requests));
    }
}

fn gives_up(requests: &[BufferRequest]) -> bool {
    largest_first::place(&Problem::new(requests).unwrap().0, Tightest::Anywhere, false).unwrap().is_none()
}

#[test]
fn largest_first_gives_up_only_on_large_and_crowded_problems() {
    let rng = &mut Rng::with_seed(8);
    assert!(!gives_up(&samples::mixed(rng, 2048, 2048, 64)));
    assert!(gives_up(&samples::mixed(rng, 2049, 2048, 64)));
    assert!(!gives_up(&samples::short_lived(rng, 10_000, 60)));
    assert!(!gives_up(&samples::training(rng, 10_000)));
}

#[test]
fn plans_from_the_bottom_up_are_valid() {
    let mut rng = Rng::with_seed(9);
    for count in 0..300 {
        let requests = random_requests(&mut rng, count);
        let problem = Problem::new(&requests).unwrap().0;
        for preference in [Preference::Longest, Preference::Bulkiest, Preference::WellAligned] {
            let Placement { offsets, arena_size } = lowest_first::place(&problem, preference).unwrap();
            check(
                &requests,
                Plan { offsets: problem.in_request_order(&offsets, count).unwrap(), arena_size },
            );
        }
    }
}

#[test]
fn the_tree_of_waiting_buffers_finds_what_a_scan_finds() {
    let mut rng = Rng::with_seed(10);
    for count in 1..200 {
        let Problem { buffers, num_sections } = Problem::new(&random_requests(&mut rng, count)).unwrap().0;
        let mut order: Vec<_> = (0..buffers.len()).collect();
        rng.shuffle(&mut order);
        let mut tree = waiting::Waiting::new(&buffers, &order).unwrap();
        for _ in 0..2 * count {
            let start = rng.u32(..=num_sections as u32);
            let sections = start..rng.u32(start..=num_sections as u32);
            let is_within =
                |&index: &usize| start <= buffers[index].first && buffers[index].end <= sections.end;
            let best = order.iter().position(is_within).map(|rank| order.remove(rank));
            assert_eq!(tree.take_best_within(&sections), best);
        }
    }
}

#[test]
fn where_largest_first_gives_up_the_plan_is_smaller_than_its_own() {
    let rng = &mut Rng::with_seed(11);
    for requests in [samples::short_lived(rng, 2500, 2500), samples::mixed(rng, 2500, 1000, 4096)] {
        assert!(gives_up(&requests));
        let quick = checked_arena_size(&requests, 0);
        assert!(quick < best_plain_largest_first(&requests));
        assert!(checked_arena_size(&requests, 1 << 16) <= quick);
    }
}

#[test]
fn fifty_thousand_scattered_lifetimes_get_a_valid_plan_near_the_bound() {
    let requests = samples::short_lived(&mut Rng::with_seed(12), 50_000, 50_000);
    let bound = lower_bound(&requests).unwrap();
    assert!(checked_arena_size(&requests, 0) <= bound + bound / 100);
}

#[test]
fn padding_past_the_largest_arena_is_refused_from_the_bottom_up_too() {
    let requests = [request(1, 1 << (usize::BITS - 2), 0, 0); 3];
    let refusal = lowest_first::place(&Problem::new(&requests).unwrap().0, Preference::WellAligned).err();
    assert_eq!(refusal, Some(PlanError::ArenaTooLarge { index: 2, size: 1 }));
}

#[test]
fn the_lower_bound_is_the_fullest_step() {
    let mut rng = Rng::with_seed(2);
    for count in 0..200 {
        let requests = random_requests(&mut rng, count);
        let alive_at = |step| {
            requests
                .iter()
                .filter(|other| (other.first_use..=other.last_use).contains(&step))
                .map(|other| other.size)
                .sum()
        };
        let fullest = requests.iter().map(|request| alive_at(request.first_use)).max().unwrap_or(0);
        assert_eq!(lower_bound(&requests), Ok(fullest));
    }
}

#[test]
fn bad_requests_are_refused_by_index() {
    let good = request(8, 8, 0, 3);
    let cases = [
        (request(0, 24, 0, 0), PlanError::BadAlignment { index: 1, alignment: 24 }),
        (request(0, 1, 5, 4), PlanError::ReversedLifetime { index: 1, first_use: 5, last_use: 4 }),
        (request(usize::MAX, 1, 9, 9), PlanError::ArenaTooLarge { index: 1, size: usize::MAX }),
        (
            request(MAX_ARENA_SIZE - 7, 1, 3, 9),
            PlanError::ArenaTooLarge { index: 1, size: MAX_ARENA_SIZE - 7 },
        ),
    ];
    for (bad, error) in cases {
        assert_eq!(plan(&[good, bad], Effort::Quick), Err(error));
        assert_eq!(plan(&[good, bad], Effort::Thorough), Err(error));
        assert_eq!(lower_bound(&[good, bad]), Err(error));
    }
}

#[test]
fn the_arena_may_reach_the_limit_but_padding_may_not_pass_it() {
    let full = [request(MAX_ARENA_SIZE - 8, 1 << 63, 0, u32::MAX), request(8, 1, u32::MAX, u32::MAX)];
    assert_eq!(checked_arena_size(&full, thorough::MAX_STEPS), MAX_ARENA_SIZE);
    let padded = [request(1, 1 << 63, 0, 0); 2];
    assert_eq!(plan(&padded, Effort::Thorough), Err(PlanError::ArenaTooLarge { index: 1, size: 1 }));
}

#[test]
fn searches_near_the_limit_do_not_overflow() {
    let mut rng = Rng::with_seed(3);
    let mut planned = 0;
    for _ in 0..2000 {
        let mut requests = samples::short_lived(&mut rng, 8, 4);
        for request in &mut requests {
            (request.size, request.alignment) = (rng.usize(..1 << 62), 1 << rng.u32(56..62));
        }
        if plan(&requests, Effort::Quick).is_ok() {
            assert!(checked_arena_size(&requests, 1 << 16) <= MAX_ARENA_SIZE);
            planned += 1;
        }
    }
    assert!(planned > 200, "{planned}");
}

#[test]
fn searched_plans_are_valid_repeatable_and_no_worse_than_quick_ones() {
    let mut rng = Rng::with_seed(4);
    let mut improved = 0;
    for count in 0..150 {
        let requests = random_requests(&mut rng, count);
        let (quick, searched) = (checked_arena_size(&requests, 0), checked_arena_size(&requests, 1 << 19));
        assert!((lower_bound(&requests).unwrap()..=quick).contains(&searched), "{count} buffers");
        assert_eq!(plan_within(&requests, 1 << 17), plan_within(&requests, 1 << 17));
        improved += usize::from(searched < quick);
    }
    assert!(improved > 50, "{improved}");
}

/// The best of dropping the buffers in every order, which includes an optimal plan.
fn optimum(waiting: &[BufferRequest], placed: &mut Vec<(usize, BufferRequest)>) -> usize {
    let arenas = (0..waiting.len()).map(|index| {
        let mut rest = waiting.to_vec();
        let next = rest.swap_remove(index);
        let floor = placed.iter().filter(|(_, other)| share_a_step(&next, other)).map(|(top, _)| *top).max();
        let top = floor.unwrap_or(0).next_multiple_of(next.alignment) + next.size;
        placed.push((top, next));
        let arena_size = top.max(optimum(&rest, placed));
        placed.pop();
        arena_size
    });
    arenas.min().unwrap_or(0)
}

#[test]
fn small_problems_of_one_alignment_get_their_optimum() {
    let mut rng = Rng::with_seed(5);
    for alignment in [1, 8] {
        for _ in 0..300 {
            let mut requests = samples::short_lived(&mut rng, 7, 4);
            for request in &mut requests {
                (request.size, request.alignment) = (rng.usize(1..20), alignment);
            }
            let best = optimum(&requests, &mut Vec::new());
            assert_eq!(checked_arena_size(&requests, thorough::MAX_STEPS), best, "{requests:?}");
        }
    }
}

#[test]
fn the_search_reaches_the_bound_where_largest_first_does_not() {
    let mut rng = Rng::with_seed(6);
    let mut problems: Vec<_> = (0..12).map(|_| samples::cut_rectangle(&mut rng, 120)).collect();
    // The same again as independent parts of one problem.
    let shifted = problems.iter().zip(0..).flat_map(|(part, index)| {
        part.iter()
            .map(move |old| request(old.size, 1, old.first_use + (index << 16), old.last_use + (index << 16)))
    });
    problems.push(shifted.collect());
    problems.push(samples::short_lived(&mut rng, 1000, 40));
    problems.push(samples::training(&mut rng, 300));
    for (index, requests) in problems.iter().enumerate() {
        let bound = lower_bound(requests).unwrap();
        assert!(checked_arena_size(requests, 0) > bound, "problem {index} is too easy");
        assert_eq!(checked_arena_size(requests, thorough::MAX_STEPS), bound, "problem {index}");
    }
}
