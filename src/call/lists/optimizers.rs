//! SGD and Adam. Their lists are the parameters, the gradients, and then the state.

use std::ops::Range;

use super::call::{Holdings, Source};
use super::list::{ListSet, MAX_LISTS, Usage, check_option};
use super::operation::Operation;
use super::table::PIECE;
use super::view::{Entry, Part, Presentation};
use crate::datatype::Datatype;
use crate::error::{Error, Result, invalid};
use crate::kernels::training::{self, AdamStep, Decay, SgdStep, Update, UpdateKernel};
use crate::loops::{WalkOptions, spread};
use crate::threadpool::Pool;

const PARAMETERS: usize = 0;
const GRADIENTS: usize = 1;
const STATE: usize = 2;
/// From here on, the state holds squares of gradients.
const SQUARES: usize = 3;

pub trait Optimizer: Sync {
    /// The kernel's constants.
    type Step: Sync;
    const NAME: &'static str;
    /// An element's time, in the units of `Kernel::cost`.
    const COST: usize;

    fn check(&self) -> Result<()>;
    fn num_state_lists(&self) -> usize;
    fn kernel(parameter: Datatype, state: Datatype) -> Option<UpdateKernel<Self::Step>>;
    /// For a parameter that has had `count` steps.
    fn after(&self, count: i64) -> Self::Step;
    /// The constants of a step that have no bound of their own, by name.
    fn unbounded_constants(step: &Self::Step) -> impl IntoIterator<Item = (&'static str, f64)>;

    fn num_lists(&self) -> usize {
        STATE + self.num_state_lists()
    }
}

fn check_not_negative(name: &'static str, value: f64) -> Result<()> {
    check_option(name, value, value >= 0.0 && value.is_finite(), "finite and at least 0")
}

fn coupled_decay(weight_decay: f64) -> Decay {
    if weight_decay == 0.0 { Decay::None } else { Decay::OfGradient(weight_decay) }
}

fn decay_constant(decay: Decay) -> (&'static str, f64) {
    match decay {
        Decay::None => ("weight_decay", 0.0),
        Decay::OfGradient(factor) => ("weight_decay", factor),
        Decay::OfParameter(factor) => ("1 - learning_rate * weight_decay", factor),
    }
}

pub struct Sgd {
    pub learning_rate: f64,
    pub momentum: f64,
    pub dampening: f64,
    pub weight_decay: f64,
    pub nesterov: bool,
    pub maximize: bool,
}

impl Optimizer for Sgd {
    type Step = SgdStep;
    const NAME: &'static str = "SGD";
    const COST: usize = 2;

    fn check(&self) -> Result<()> {
        let &Self { momentum, dampening, nesterov, .. } = self;
        check_not_negative("learning_rate", self.learning_rate)?;
        check_not_negative("momentum", momentum)?;
        check_not_negative("weight_decay", self.weight_decay)?;
        check_option("dampening", dampening, dampening.is_finite(), "finite")?;
        check_option("momentum", momentum, !nesterov || momentum > 0.0, "above 0 for nesterov")?;
        check_option("dampening", dampening, !nesterov || dampening == 0.0, "0 for nesterov")
    }

    fn num_state_lists(&self) -> usize {
        usize::from(self.momentum != 0.0)
    }

    fn kernel(parameter: Datatype, state: Datatype) -> Option<UpdateKernel<SgdStep>> {
        training::sgd(parameter, state)
    }

    fn after(&self, count: i64) -> SgdStep {
        let &Self { learning_rate, momentum, dampening, weight_decay, nesterov, maximize } = self;
        let decay = coupled_decay(weight_decay);
        SgdStep { learning_rate, momentum, dampening, decay, nesterov, maximize, is_first: count == 0 }
    }

    fn unbounded_constants(step: &SgdStep) -> impl IntoIterator<Item = (&'static str, f64)> {
        let &SgdStep { learning_rate, momentum, dampening, decay, .. } = step;
        [
            ("learning_rate", learning_rate),
            ("momentum", momentum),
            ("dampening", dampening),
            decay_constant(decay),
        ]
    }
}

pub struct Adam {
    pub learning_rate: f64,
    pub beta1: f64,
    pub beta2: f64,
    pub epsilon: f64,
    pub weight_decay: f64,
    /// AdamW.
    pub decoupled_weight_decay: bool,
    pub amsgrad: bool,
    pub maximize: bool,
}

impl Optimizer for Adam {
    type Step = AdamStep;
    const NAME: &'static str = "Adam";
    const COST: usize = 6;

    fn check(&self) -> Result<()> {
        check_not_negative("learning_rate", self.learning_rate)?;
        for (name, beta) in [("beta1", self.beta1), ("beta2", self.beta2)] {
            check_option(name, beta, (0.0..1.0).contains(&beta), "at least 0 and below 1")?;
        }
        check_not_negative("epsilon", self.epsilon)?;
        check_not_negative("weight_decay", self.weight_decay)
    }

    fn num_state_lists(&self) -> usize {
        2 + usize::from(self.amsgrad)
    }

    fn kernel(parameter: Datatype, state: Datatype) -> Option<UpdateKernel<AdamStep>> {
        training::adam(parameter, state)
    }

    fn after(&self, count: i64) -> AdamStep {
        let &Self { learning_rate, beta1, beta2, epsilon, weight_decay, amsgrad, maximize, .. } = self;
        let bias_correction = |beta: f64| 1.0 - beta.powf((count + 1) as f64);
        let step_size = learning_rate / bias_correction(beta1);
        let root_correction = 1.0 / bias_correction(beta2).sqrt();
        let decay = match coupled_decay(weight_decay) {
            Decay::OfGradient(_) if self.decoupled_weight_decay => {
                Decay::OfParameter(1.0 - learning_rate * weight_decay)
            }
            decay => decay,
        };
        AdamStep { beta1, beta2, epsilon, step_size, root_correction, decay, amsgrad, maximize }
    }

    fn unbounded_constants(step: &AdamStep) -> impl IntoIterator<Item = (&'static str, f64)> {
        let &AdamStep { step_size, epsilon, decay, .. } = step;
        [("learning_rate over its bias correction", step_size), ("epsilon", epsilon), decay_constant(decay)]
    }
}

struct Stepping<'a, O> {
    optimizer: &'a O,
    counts: &'a [i64],
    written: ListSet,
}

struct Choice<Step> {
    kernel: UpdateKernel<Step>,
    step: Step,
    presentation: Presentation,
    /// Whether no tensor needs a cast.
    is_direct: bool,
}

impl<O: Optimizer> Operation for Stepping<'_, O> {
    type Choice = Choice<O::Step>;

    fn check_length(&self, length: usize) -> Result<()> {
        match self.counts.len() {
            _ if self.optimizer.num_state_lists() == 0 => Ok(()),
            count if count == length => Ok(()),
            count => Err(invalid!("steps has {count} values, but there are {length} parameters")),
        }
    }

    fn is_uniform(&self) -> bool {
        self.counts.is_empty()
    }

    #[inline(always)]
    fn chooses_alike(&self, index: usize, other: usize) -> bool {
        self.counts.get(index) == self.counts.get(other)
    }

    fn choose(&self, entry: &Entry) -> Result<Self::Choice> {
        let (index, parameter, num_lists) = (entry.index, entry.datatype(PARAMETERS), entry.num_lists());
        let count = self.counts.get(index).copied().unwrap_or(0);
        if !(0..i64::MAX).contains(&count) {
            return Err(invalid!("steps[{index}] is {count}, but must be at least 0 and below INT64_MAX"));
        }
        let no_kernel = || Error::no_kernel(O::NAME, parameter).within(entry.place(PARAMETERS));
        let wide = parameter.arithmetic();
        let wide_kernel = O::kernel(wide, wide).ok_or_else(no_kernel)?;
        if let Some(list) =
            (GRADIENTS..num_lists).find(|&list| ![parameter, wide].contains(&entry.datatype(list)))
        {
            let (place, datatype) = (entry.place(list), entry.datatype(list));
            return Err(invalid!("{place} is {datatype}, which does not go with a parameter of {parameter}"));
        }
        if let Some(list) = (SQUARES..num_lists).find(|&list| entry.datatype(list) == Datatype::Fp16) {
            return Err(invalid!(
                "{place} is fp16, in which the squares of small gradients vanish and steps become huge: pass fp32 \
                 tensors as the state, which go with fp16 parameters and need no flag",
                place = entry.place(list)
            ));
        }

        let state = entry.datatype(num_lists - 1);
        let is_direct = entry.datatype(GRADIENTS) == parameter
            && (STATE..num_lists).all(|list| entry.datatype(list) == state);
        let options = WalkOptions { cost: O::COST, ..WalkOptions::default() };
        let mut presentation = Presentation::as_stored(entry, self.written, options);
        let kernel = if is_direct {
            O::kernel(parameter, state).ok_or_else(no_kernel)?
        } else {
            // Halves are computed in fp32 and rounded once either way, so casting changes no bit.
            presentation.datatypes[..num_lists].fill(Some(wide));
            wide_kernel
        };
        let step = self.optimizer.after(count);
        O::unbounded_constants(&step)
            .into_iter()
            .try_for_each(|(name, value)| entry.check_constant(name, value))?;
        Ok(Choice { kernel, step, presentation, is_direct })
    }

    fn cost(_: &Self::Choice) -> usize {
        O::COST
    }

    #[inline(always)]
    fn takes_arrays(choice: &Self::Choice, _: usize) -> bool {
        choice.is_direct
    }

    #[inline(always)]
    unsafe fn run_arrays(&self, choice: &Self::Choice, _: usize, len: usize, arrays: &[*mut u8; MAX_LISTS]) {
        let &[parameter, gradient, first, second, third, ..] = arrays;
        // SAFETY: each list in use has `len` elements in the kernel's datatypes, and only the gradient
        // can coincide with another.
        unsafe {
            (choice.kernel)(&Update { len, parameter, gradient, state: [first, second, third] }, &choice.step)
        }
    }

    unsafe fn run_part(&self, choice: &Self::Choice, part: &Part) {
        let Part { entry, range, pool } = part;
        if choice.is_direct && entry.row.is_flat() {
            // The engine's tiles would interrupt the kernel's prefetching every few pages.
            let stretch = |pieces: Range<usize>| {
                let (start, end) = (pieces.start * PIECE, range.len().min(pieces.end * PIECE));
                let mut arrays = [std::ptr::null_mut(); MAX_LISTS];
                for (list, array) in arrays[..entry.num_lists()].iter_mut().enumerate() {
                    *array = part.data(list).wrapping_add(start * entry.datatype(list).size());
                }
                // SAFETY: the caller's promise, and the pieces lie within the part, apart from the others.
                unsafe { self.run_arrays(choice, entry.index, end - start, &arrays) }
            };
            return spread(*pool, range.len().div_ceil(PIECE), range.len(), O::COST, &stretch);
        }
        // SAFETY: the caller's promise, and the presentation has the kernel's datatypes.
        unsafe {
            part.for_each_run(&choice.presentation, &|len, arrays| self.run_arrays(choice, 0, len, arrays))
        }
    }
}

/// Updates each parameter that has a gradient, and adds 1 to its count. Without state the counts are
/// ignored: they say how old the state is, and SGD's momentum may be turned on later.
pub fn step<O: Optimizer>(optimizer: &O, source: Source, counts: &mut [i64], pool: Pool) -> Result<()> {
    optimizer.check()?;
    let counts = if optimizer.num_state_lists() == 0 { &mut [] } else { counts };
    let num_lists = optimizer.num_lists();
    let written = ListSet::first(num_lists).without(GRADIENTS);
    let usage =
        Usage { written, alike: ListSet::first(STATE), optional: Some(GRADIENTS), ..Usage::default() };
    let mut holdings = Holdings::default();
    let view = source.run_in(&mut holdings, &usage, &Stepping { optimizer, counts, written }, pool)?;
    if counts.is_empty() {
        return Ok(());
    }
    view.entries().for_each(|entry| counts[entry.index] += 1);
    Ok(())
}
