use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};

use fastrand::Rng;
use tensorcore::datatype::Datatype::{self, *};
use tensorcore::kernels::{Arguments, Isa, Kernel, KernelFacts, Params, Run, cache_size, isa};
use tensorcore::loops::{Access, Elementwise, Operand, Role, Span, Walk, WalkOptions, run_flat};
use tensorcore::threadpool::Pool;

use crate::fixture::*;

/// Depends on every bit and on the order of its operands.
fn mix(state: u32, value: u32) -> u32 {
    (state.rotate_left(5) ^ value).wrapping_mul(0x9e37_79b1)
}

/// The mix of each element of the arrays, from their models.
fn mixed<'a>(len: usize, arrays: impl Iterator<Item = &'a Array>) -> Vec<u32> {
    let mut states = vec![1; len];
    for array in arrays {
        for (state, value) in states.iter_mut().zip(array.expected(Uint32).as_chunks().0) {
            *state = mix(*state, u32::from_ne_bytes(*value));
        }
    }
    states
}

fn to_bytes(values: impl IntoIterator<Item = u32>) -> Vec<u8> {
    values.into_iter().flat_map(u32::to_ne_bytes).collect()
}

unsafe fn load(data: *const u8, index: usize, repeated: bool) -> u32 {
    // SAFETY: the caller passes a run that has this element.
    unsafe { data.cast::<u32>().add(if repeated { 0 } else { index }).read_unaligned() }
}

fn mixing_kernel(num_inputs: usize, cost: u8) -> Kernel {
    unsafe fn function<const INPUTS: usize>(run: &Run, _: &Params) {
        assert!(run.repeated == 0 || INPUTS == 2 && run.repeated < 3 || INPUTS == 3);
        run.for_each_row(|row| {
            for index in 0..row.len {
                // SAFETY: the promise of `Kernel::run`.
                unsafe {
                    let values = (0..INPUTS)
                        .map(|input| load(row.inputs[input], index, row.repeated >> input & 1 != 0));
                    row.output.cast::<u32>().add(index).write_unaligned(values.fold(1, mix));
                }
            }
        });
    }
    let function = [function::<1>, function::<2>, function::<3>][num_inputs - 1];
    test_kernel(KernelFacts {
        function,
        params: Params::default(),
        arguments: Arguments::AsGiven,
        inputs: [Uint32; _],
        output: Uint32,
        num_inputs: num_inputs as u8,
        cost,
        takes_rows: false,
    })
}

fn any_array(rng: &mut Rng, dims: &[i64], overlap: Overlap) -> Array {
    let datatype: Datatype = if rng.u8(..3) == 0 { pick(rng, &ONE_OF_EACH_SIZE) } else { Uint32 };
    Array::any(rng, datatype, dims, overlap)
}

#[test]
fn kernels_run_over_any_layouts_and_datatypes() {
    for_each_seed(1500, |rng| {
        let dims = any_dims(rng);
        let mut output = any_array(rng, &dims, Overlap::None);
        let others: Vec<Array> = (0..rng.usize(1..=3)).map(|_| any_array(rng, &dims, Overlap::Any)).collect();
        let inputs: Vec<&Array> =
            others.iter().map(|other| if rng.u8(..6) == 0 { &output } else { other }).collect();
        let expected = mixed(output.len(), inputs.iter().copied());

        let operands: Vec<_> = inputs.iter().map(|input| input.operand()).collect();
        let context = format!("{dims:?} {operands:?}");
        let data: Vec<_> = inputs.iter().map(|input| input.data().cast_const()).collect();
        let takes_rows = rng.bool();
        let kernel =
            test_kernel(KernelFacts { takes_rows, ..*mixing_kernel(inputs.len(), pick(rng, &[1, 1, 40])) });
        let plan = Elementwise::new(kernel, &dims, output.operand(), &operands);
        // SAFETY: the arrays have these dims, and each input is the output or apart from it.
        unsafe { plan.run(output.data(), &data, any_pool(rng)) };
        output.expect(0, to_bytes(expected), Uint32);
        output.check(context);
    });
}

#[test]
fn a_kernel_that_takes_rows_gets_many_at_once() {
    thread_local!(static FIRST: Cell<Option<(usize, usize)>> = const { Cell::new(None) });
    unsafe fn note_first(run: &Run, params: &Params) {
        FIRST.set(FIRST.get().or(Some((run.len, run.rows.len))));
        // SAFETY: the promise of `Kernel::run`.
        unsafe { (mixing_kernel(2, 1).function)(run, params) }
    }
    let kernel = test_kernel(KernelFacts { function: note_first, takes_rows: true, ..*mixing_kernel(2, 1) });
    let (rng, dims) = (&mut Rng::with_seed(1), [20, 50]);
    for (strides, second, len_and_rows) in [
        ([[50, 1], [53, 1], [1, 0]], Uint32, (50, 20)),
        ([[50, 1], [53, 1], [2, 0]], Int16, (50, 20)),
        ([[50, 1], [53, 1], [51, 1]], Int64, (50, 20)),
        ([[100, 2], [150, 3], [50, 1]], Uint32, (1, 1000)),
    ] {
        let [mut output, a, b] = [(0, Uint32), (1, Uint32), (2, second)]
            .map(|(index, datatype)| Array::new(rng, datatype, &dims, strides[index].to_vec()));
        output.expect(0, to_bytes(mixed(a.len(), [&a, &b].into_iter())), Uint32);
        let plan = Elementwise::new(kernel, &dims, output.operand(), &[a.operand(), b.operand()]);
        // SAFETY: the arrays have these dims, and are apart.
        unsafe { plan.run(output.data(), &[a.data(), b.data()], Pool::NONE) };
        output.check(strides);
        // The portable kernels loop over rows by calling themselves, so their runs are joined instead.
        assert!(FIRST.take() == Some(len_and_rows) || isa() == Isa::Portable, "{strides:?}");
    }
}

#[test]
fn flat_runs_cover_each_element_once() {
    for_each_seed(100, |rng| {
        let dims = [rng.i64(0..20_000)];
        let [mut output, input] = [(); 2].map(|()| Array::new(rng, Uint32, &dims, vec![1]));
        output.expect(0, to_bytes(mixed(input.len(), [&output, &input].into_iter())), Uint32);
        let inputs = [output.data().cast_const(), input.data(), std::ptr::null()];
        // SAFETY: the arrays are dense, and have this length.
        unsafe {
            run_flat(&mixing_kernel(2, rng.u8(1..)), input.len(), output.data(), inputs, any_pool(rng))
        };
        output.check(dims);
    });
}

#[test]
fn walks_read_and_write_many_operands_within_their_limits() {
    const N: usize = 8;
    for_each_seed(500, |rng| {
        let dims = any_dims(rng);
        let mut accesses = vec![pick(rng, &[Access::Write, Access::ReadWrite])];
        for _ in 0..rng.usize(..N) {
            accesses.push(pick(rng, &[Access::Read, Access::Read, Access::Write, Access::ReadWrite]));
        }
        let mut arrays: Vec<Array> = (accesses.iter())
            .map(|&access| {
                any_array(rng, &dims, if access == Access::Read { Overlap::Any } else { Overlap::None })
            })
            .collect();
        let all_but =
            |skipped| (0..accesses.len()).filter(|&index| accesses[index] != skipped).collect::<Vec<_>>();
        let (read, written) = (all_but(Access::Write), all_but(Access::Read));
        let expected = mixed(arrays[0].len(), read.iter().map(|&index| &arrays[index]));

        let roles: Vec<Role> = (arrays.iter().zip(&accesses))
            .map(|(array, &access)| Role { operand: array.operand(), presented: Uint32, access })
            .collect();
        let options = WalkOptions {
            cost: pick(rng, &[1, 100]),
            max_len: pick(rng, &[1, 7, 256, 1000, usize::MAX]),
            max_repeated: pick(rng, &[0, 1, N]),
            starts: pick(rng, &[1, 8]),
            ..WalkOptions::default()
        };
        let context = format!("{dims:?} {roles:?} {options:?}");
        let visited = AtomicUsize::new(0);
        let body = |span: &Span| {
            assert!((1..=options.max_len).contains(&span.len));
            assert!(span.repeated.count_ones() as usize <= options.max_repeated);
            visited.fetch_add(span.len, Ordering::Relaxed);
            for index in 0..span.len {
                // SAFETY: a span has `len` elements of each operand that is not repeated.
                unsafe {
                    let values =
                        read.iter().map(|&role| load(span.data[role], index, span.repeated >> role & 1 != 0));
                    let state = values.fold(1, mix);
                    for &role in &written {
                        span.data[role].cast::<u32>().add(index).write_unaligned(mix(state, role as u32));
                    }
                }
            }
        };
        let data: Vec<_> = arrays.iter().map(Array::data).collect();
        // SAFETY: the arrays have these dims, and are apart.
        unsafe { Walk::new(&dims, &roles, options).run(&data, any_pool(rng), &body) };

        assert_eq!(visited.into_inner(), expected.len(), "{context}");
        for &role in &written {
            arrays[role].expect(0, to_bytes(expected.iter().map(|&state| mix(state, role as u32))), Uint32);
        }
        arrays.iter_mut().for_each(|array| array.check(&context));
    });
}

#[test]
fn a_large_output_is_streamed_unless_it_is_an_input() {
    static STREAMED: AtomicUsize = AtomicUsize::new(0);
    unsafe fn count_streamed(run: &Run, _: &Params) {
        STREAMED.fetch_add(if run.stream { run.len } else { 0 }, Ordering::Relaxed);
    }
    let len = cache_size().next_multiple_of(1 << 20) / 4;
    let kernel = test_kernel(KernelFacts { function: count_streamed, ..*mixing_kernel(2, 1) });
    let [output, other] = [(); 2].map(|()| Guarded::new(4 * len, true));
    for (input, expected) in [(&other, len), (&output, 0)] {
        let inputs = [input.data.cast_const(), other.data];
        for cols in [4, 256, 4096] {
            let strides = [[cols, 1], [0, 1]];
            let operands = [0, 1].map(|index| Operand { datatype: Uint32, strides: &strides[index] });
            let dims = [len as i64 / cols, cols];
            // SAFETY: the mappings hold the operands, and the first input is the output or apart from it.
            unsafe {
                Elementwise::new(kernel, &dims, operands[0], &operands).run(
                    output.data,
                    &inputs,
                    three_threads(),
                )
            };
            assert_eq!(STREAMED.swap(0, Ordering::Relaxed), expected, "{dims:?}");
        }
        // SAFETY: as above.
        unsafe { run_flat(&kernel, len, output.data, [inputs[0], inputs[1], inputs[1]], three_threads()) };
        assert_eq!(STREAMED.swap(0, Ordering::Relaxed), expected);
    }
}

#[test]
fn the_largest_buffers_fit_a_small_stack() {
    let work = || {
        let (rng, dims) = (&mut Rng::with_seed(1), [300, 400]);
        let mut output = Array::new(rng, Int64, &dims, vec![800, 2]);
        let input = Array::new(rng, Int16, &dims, vec![1, 300]);
        output.expect(0, to_bytes(mixed(input.len(), [&input].into_iter())), Uint32);
        let plan = Elementwise::new(mixing_kernel(1, 1), &dims, output.operand(), &[input.operand()]);
        // SAFETY: the arrays have these dims, and are apart.
        unsafe { plan.run(output.data(), &[input.data()], Pool::NONE) };
        output.check(dims);
    };
    std::thread::Builder::new().stack_size(64 << 10).spawn(work).unwrap().join().unwrap();
}

fn test_kernel(facts: KernelFacts) -> Kernel {
    // SAFETY: this file's functions are portable, and keep to their runs.
    unsafe { Kernel::new(facts) }
}
