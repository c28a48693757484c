//! One seeded tester for every elementwise kernel.

use fastrand::Rng;
use tensorcore::datatype::Datatype;
use tensorcore::kernels::movement::Axis;
use tensorcore::kernels::{Isa, Kernel, Run};

use crate::guarded::{Guarded, POISON, Place};
use crate::reference::Expected;
use crate::value::{Value, random};

/// Lengths around every boundary of a vector, an unrolled loop and a staging block.
pub fn lengths() -> impl Iterator<Item = usize> {
    (0..=35).chain([48, 64, 96, 128, 512].into_iter().flat_map(|len| len - 1..=len + 1)).chain([1100, 2100])
}

/// Runs a kernel over whole arrays.
pub fn run(kernel: &Kernel, inputs: &[&[u8]]) -> Vec<u8> {
    assert_eq!(inputs.len(), kernel.num_inputs.into());
    assert!(inputs.iter().all(|input| input.len() == inputs[0].len()));
    let len = inputs[0].len() / kernel.inputs[0].size();
    let mut output = vec![POISON; len * kernel.output.size()];
    let inputs = std::array::from_fn(|i| inputs.get(i).map_or(std::ptr::null(), |input| input.as_ptr()));
    // SAFETY: the arrays hold `len` elements.
    unsafe { kernel.run(&Run::new(len, output.as_mut_ptr(), inputs)) };
    output
}

/// Under an emulator, the best instruction set is only held to the bits of the next best, which a
/// real processor holds to the reference. Emulators are slow, and have rounding faults of their own.
pub fn is_emulated() -> bool {
    std::env::var_os("TEST_BEST_ISA_ONLY").is_some()
}

/// The instruction sets to try, or under an emulator the best `count` of them.
fn instruction_sets(count: usize) -> impl Iterator<Item = Isa> {
    Isa::available().skip(if is_emulated() { Isa::available().count() - count } else { 0 })
}

/// Checks that every instruction set gives the same bits, and that `reference` admits them. The
/// reference takes an element of each input.
pub fn check_values(
    name: &str,
    select: &dyn Fn(Isa) -> Kernel,
    inputs: &[&[u8]],
    reference: &dyn Fn(&[Value]) -> Expected,
) {
    let mut sets = instruction_sets(2);
    let kernel = select(sets.next().unwrap());
    let (output, size) = (run(&kernel, inputs), kernel.output.size());
    let arguments = |i: usize| {
        [0, inputs.len() - 1]
            .map(|k| Value::decode(&inputs[k][i * kernel.inputs[0].size()..], kernel.inputs[0]))
    };
    for isa in sets {
        let actual = run(&select(isa), inputs);
        if actual != output {
            let (i, pair) =
                actual.chunks(size).zip(output.chunks(size)).enumerate().find(|(_, (a, b))| a != b).unwrap();
            panic!("{name} of {:?} differs on {isa:?}: {pair:?}", arguments(i));
        }
    }
    if is_emulated() {
        return;
    }
    for (i, bytes) in output.chunks(size).enumerate() {
        let (actual, expected) = (Value::decode(bytes, kernel.output), reference(&arguments(i)));
        assert!(
            expected.admits(actual, kernel.output),
            "{name} of {:?} is {actual:?}, not {expected:?}",
            arguments(i)
        );
        let is_copy = kernel.inputs[0] == kernel.output && kernel.num_inputs == 1 && bytes[0] == inputs[0][i];
        assert!(
            kernel.output != Datatype::Bool || bytes[0] <= 1 || is_copy,
            "{name} gave a bool of {bytes:?}"
        );
    }
}

pub struct Tester {
    pub rng: Rng,
    memory: [Guarded; 3],
}

impl Tester {
    pub fn new(seed: u64) -> Self {
        Self { rng: Rng::with_seed(seed), memory: std::array::from_fn(|_| Guarded::new()) }
    }

    /// Checks a kernel's values, and then that they depend on nothing about the run.
    pub fn check(
        &mut self,
        name: &str,
        select: &dyn Fn(Isa) -> Kernel,
        reference: &dyn Fn(&[Value]) -> Expected,
    ) {
        const POOL: usize = 2200;
        let kernel = select(Isa::Portable);
        let pools: Vec<_> =
            (0..kernel.num_inputs).map(|_| random(&mut self.rng, kernel.inputs[0], POOL)).collect();
        let pools: Vec<_> = pools.iter().map(Vec::as_slice).collect();
        check_values(name, select, &pools, reference);
        let (input_size, output_size) = (kernel.inputs[0].size(), kernel.output.size());

        for isa in instruction_sets(1) {
            let results = run(&select(isa), &pools);
            let (output, inputs) = (std::ptr::null_mut(), [std::ptr::null(); 3]);
            for (repeated, stream) in [(0, false), (kernel.num_inputs & 2, true)] {
                // SAFETY: there are no elements.
                unsafe { select(isa).run(&Run { repeated, stream, ..Run::new(0, output, inputs) }) };
            }
            if select(isa).takes_rows {
                for len in [1, 1, 1, 3, 8, 21, 64, 75] {
                    self.check_rows(name, &select(isa), &pools, len);
                }
            }
            for (len, stream) in lengths().flat_map(|len| [(len, false), (len, true)]) {
                let start = self.rng.usize(..POOL - len);
                let mut inputs: Vec<_> =
                    pools.iter().map(|pool| &pool[start * input_size..][..len * input_size]).collect();
                let expected = &results[start * output_size..][..len * output_size];
                self.check_run(name, &select(isa), &inputs, 0, stream, expected);
                if inputs.len() == 2 && len != 0 {
                    let which = self.rng.usize(..2);
                    let copies = inputs[which][..input_size].repeat(len);
                    inputs[which] = &copies;
                    self.check_run(
                        name,
                        &select(isa),
                        &inputs,
                        1 << which,
                        stream,
                        &run(&select(isa), &inputs),
                    );
                }
            }
        }
    }

    /// Checks that a kernel does to several rows what it does to each, and nothing to the gaps between them.
    fn check_rows(&mut self, name: &str, kernel: &Kernel, pools: &[&[u8]], len: usize) {
        let (input_size, output_size) = (kernel.inputs[0].size(), kernel.output.size());
        let num_rows = self.rng.usize(2..6);
        let repeated = if pools.len() == 2 { self.rng.u8(..3) } else { 0 };
        let in_place = input_size == output_size && repeated != 1 && self.rng.bool();
        let mut strides = [(len + self.rng.usize(..3)) * output_size, 0, 0];
        let mut inputs = [std::ptr::null(); 3];
        let mut expected = vec![POISON; (num_rows - 1) * strides[0] + len * output_size];
        for (i, pool) in pools.iter().enumerate() {
            let row_len = if repeated >> i & 1 == 1 { 1 } else { len };
            strides[1 + i] =
                if in_place && i == 0 { strides[0] } else { self.rng.usize(..row_len + 3) * input_size };
            let contents = &pool[..(num_rows - 1) * strides[1 + i] + row_len * input_size];
            inputs[i] = self.memory[i].put(contents, Place::random(&mut self.rng, input_size));
            if in_place && i == 0 {
                expected = contents.to_vec();
            }
        }
        let target = if in_place { 0 } else { 2 };
        let output = if in_place {
            inputs[0].cast_mut()
        } else {
            self.memory[2].put(&expected, Place::random(&mut self.rng, output_size))
        };
        for row in 0..num_rows {
            let row_of = |i: usize| match &pools[i][row * strides[1 + i]..] {
                rest if repeated >> i & 1 == 1 => rest[..input_size].repeat(len),
                rest => rest[..len * input_size].to_vec(),
            };
            let rows: Vec<_> = (0..pools.len()).map(row_of).collect();
            let results = run(kernel, &rows.iter().map(Vec::as_slice).collect::<Vec<_>>());
            expected[row * strides[0]..][..results.len()].copy_from_slice(&results);
        }
        let rows = Axis { len: num_rows, strides };
        let run = Run { repeated, stream: self.rng.u8(..4) == 0, rows, ..Run::new(len, output, inputs) };
        // SAFETY: each buffer holds what the kernel may touch.
        unsafe { kernel.run(&run) };
        assert!(self.memory[target].take() == expected, "{name} differs in {run:?}");
    }

    /// Runs a kernel at random places beside guard pages, at times in place.
    fn check_run(
        &mut self,
        name: &str,
        kernel: &Kernel,
        inputs: &[&[u8]],
        repeated: u8,
        stream: bool,
        expected: &[u8],
    ) {
        let places = [kernel.inputs[0], kernel.inputs[0], kernel.output]
            .map(|datatype| Place::random(&mut self.rng, datatype.size()));
        let is_repeated = |i: usize| repeated >> i & 1 == 1;
        let contents =
            |i: usize| if is_repeated(i) { &inputs[i][..kernel.inputs[0].size()] } else { inputs[i] };
        let mut pointers = [std::ptr::null_mut(); 3];
        for i in 0..inputs.len() {
            pointers[i] = self.memory[i].put(contents(i), places[i]);
        }
        pointers[2] = self.memory[2].put(&vec![POISON; expected.len()], places[2]);
        let can_coincide =
            |i: usize| i < inputs.len() && !is_repeated(i) && kernel.inputs[0].size() == kernel.output.size();
        let target = Some(self.rng.usize(..4)).filter(|&i| can_coincide(i)).unwrap_or(2);

        let len = expected.len() / kernel.output.size();
        let run = Run {
            repeated,
            stream,
            ..Run::new(len, pointers[target], [pointers[0], pointers[1], std::ptr::null()])
        };
        // SAFETY: each buffer holds what the kernel may touch.
        unsafe { kernel.run(&run) };
        assert!(self.memory[target].take() == expected, "{name} differs in {run:?}");
        for i in (0..inputs.len()).filter(|&i| i != target) {
            assert!(self.memory[i].take() == contents(i), "{name} changed an input in {run:?}");
        }
    }
}
