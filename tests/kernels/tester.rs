//! One seeded tester for every elementwise kernel.

use fastrand::Rng;
use tensorcore::datatype::Datatype;
use tensorcore::kernels::movement::Axis;
use tensorcore::kernels::{Isa, Kernel, MAX_INPUTS, Run};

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
    let len = inputs[0].len() / kernel.inputs[0].size();
    assert!(inputs.iter().zip(kernel.inputs).all(|(input, datatype)| input.len() == len * datatype.size()));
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
        [0, 1, 2]
            .map(|k| k.min(inputs.len() - 1))
            .map(|k| Value::decode(&inputs[k][i * kernel.inputs[k].size()..], kernel.inputs[k]))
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
        let is_copy = kernel.num_inputs != 2 && inputs.iter().any(|input| bytes[0] == input[i]);
        assert!(
            kernel.output != Datatype::Bool || bytes[0] <= 1 || is_copy,
            "{name} gave a bool of {bytes:?}"
        );
    }
}

pub struct Tester {
    pub rng: Rng,
    /// For each input, and then for the output.
    memory: [Guarded; MAX_INPUTS + 1],
}

const OUTPUT: usize = MAX_INPUTS;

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
        let datatypes = &kernel.inputs[..kernel.num_inputs.into()];
        let mut pools: Vec<_> = datatypes.iter().map(|&input| random(&mut self.rng, input, POOL)).collect();
        for (pool, _) in pools.iter_mut().zip(datatypes).filter(|&(_, &input)| input == Datatype::Bool) {
            pool.iter_mut().for_each(|byte| *byte *= self.rng.u8(..2));
        }
        let pools: Vec<_> = pools.iter().map(Vec::as_slice).collect();
        check_values(name, select, &pools, reference);

        for kernel in instruction_sets(1).map(select) {
            let results = run(&kernel, &pools);
            let (output, inputs) = (std::ptr::null_mut(), [std::ptr::null(); 3]);
            for (repeated, stream) in [(0, false), (kernel.num_inputs & 2, true)] {
                // SAFETY: there are no elements.
                unsafe { kernel.run(&Run { repeated, stream, ..Run::new(0, output, inputs) }) };
            }
            if kernel.takes_rows {
                for len in [1, 1, 1, 3, 8, 21, 64, 75].repeat(kernel.max_repeated().max(1)) {
                    self.check_rows(name, &kernel, &pools, len);
                }
            }
            for (len, stream) in lengths().flat_map(|len| [(len, false), (len, true)]) {
                let start = self.rng.usize(..POOL - len);
                let part = |all: &[u8], size: usize| all[start * size..][..len * size].to_vec();
                let mut inputs: Vec<_> =
                    pools.iter().zip(datatypes).map(|(pool, input)| part(pool, input.size())).collect();
                self.check_run(name, &kernel, &inputs, 0, stream, &part(&results, kernel.output.size()));
                let repeated = self.some_repeated(&kernel);
                if repeated != 0 && len != 0 {
                    for i in (0..inputs.len()).filter(|i| repeated >> i & 1 == 1) {
                        inputs[i] = inputs[i][..datatypes[i].size()].repeat(len);
                    }
                    let expected = run(&kernel, &inputs.iter().map(Vec::as_slice).collect::<Vec<_>>());
                    self.check_run(name, &kernel, &inputs, repeated, stream, &expected);
                }
            }
        }
    }

    /// At least one input, if the kernel takes repeated ones.
    fn some_repeated(&mut self, kernel: &Kernel) -> u8 {
        (0..kernel.max_repeated()).fold(0, |mask, _| mask | 1 << self.rng.u8(..kernel.num_inputs))
    }

    /// Where the output goes: at times into an input that allows it.
    fn some_target(&mut self, kernel: &Kernel, repeated: u8) -> usize {
        let can_coincide = |&i: &usize| {
            i < kernel.num_inputs.into()
                && repeated >> i & 1 == 0
                && kernel.inputs[i].size() == kernel.output.size()
        };
        Some(self.rng.usize(..4)).filter(can_coincide).unwrap_or(OUTPUT)
    }

    /// Checks that a kernel does to several rows what it does to each, and nothing to the gaps between them.
    fn check_rows(&mut self, name: &str, kernel: &Kernel, pools: &[&[u8]], len: usize) {
        let (sizes, output_size) = (kernel.inputs.map(Datatype::size), kernel.output.size());
        let num_rows = self.rng.usize(2..6);
        let repeated = if self.rng.u8(..3) == 0 { 0 } else { self.some_repeated(kernel) };
        let target = self.some_target(kernel, repeated);
        let mut strides = [(len + self.rng.usize(..3)) * output_size, 0, 0, 0];
        let mut inputs = [std::ptr::null(); 3];
        let mut expected = vec![POISON; (num_rows - 1) * strides[0] + len * output_size];
        for (i, pool) in pools.iter().enumerate() {
            let row_len = if repeated >> i & 1 == 1 { 1 } else { len };
            strides[1 + i] = if i == target { strides[0] } else { self.rng.usize(..row_len + 3) * sizes[i] };
            let contents = &pool[..(num_rows - 1) * strides[1 + i] + row_len * sizes[i]];
            inputs[i] = self.memory[i].put(contents, Place::random(&mut self.rng, sizes[i]));
            if i == target {
                expected = contents.to_vec();
            }
        }
        let output = match target {
            OUTPUT => self.memory[OUTPUT].put(&expected, Place::random(&mut self.rng, output_size)),
            _ => inputs[target].cast_mut(),
        };
        for row in 0..num_rows {
            let row_of = |i: usize| match &pools[i][row * strides[1 + i]..] {
                rest if repeated >> i & 1 == 1 => rest[..sizes[i]].repeat(len),
                rest => rest[..len * sizes[i]].to_vec(),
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
        inputs: &[Vec<u8>],
        repeated: u8,
        stream: bool,
        expected: &[u8],
    ) {
        let (sizes, output_size) = (kernel.inputs.map(Datatype::size), kernel.output.size());
        let contents = |i: usize| if repeated >> i & 1 == 1 { &inputs[i][..sizes[i]] } else { &inputs[i] };
        let mut pointers = [std::ptr::null_mut(); MAX_INPUTS + 1];
        for i in 0..inputs.len() {
            pointers[i] = self.memory[i].put(contents(i), Place::random(&mut self.rng, sizes[i]));
        }
        pointers[OUTPUT] =
            self.memory[OUTPUT].put(&vec![POISON; expected.len()], Place::random(&mut self.rng, output_size));
        let target = self.some_target(kernel, repeated);

        let sources = std::array::from_fn(|i| pointers[i].cast_const());
        let run =
            Run { repeated, stream, ..Run::new(expected.len() / output_size, pointers[target], sources) };
        // SAFETY: each buffer holds what the kernel may touch.
        unsafe { kernel.run(&run) };
        assert!(self.memory[target].take() == expected, "{name} differs in {run:?}");
        for i in (0..inputs.len()).filter(|&i| i != target) {
            assert!(self.memory[i].take() == contents(i), "{name} changed an input in {run:?}");
        }
    }
}
