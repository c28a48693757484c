//! Measuring, clipping and unscaling one list of real floats, in which a NULL is skipped.

use std::sync::atomic::{AtomicBool, Ordering};

use super::call::{Holdings, Source};
use super::list::{ListSet, MAX_LISTS, Usage, check_option};
use super::norm::measure;
use super::operation::{self, Operation};
use super::view::{Entry, Part, Presentation, View};
use crate::error::{Error, Result, invalid};
use crate::kernels::training::{self, Norm, UnscaleKernel};
use crate::loops::WalkOptions;
use crate::threadpool::Pool;

/// What PyTorch adds to the total norm before it divides by it.
const CLIP_EPSILON: f64 = 1e-6;

const READ: Usage = Usage {
    written: ListSet(0),
    alike: ListSet(1),
    optional: Some(0),
    resizes_last: false,
    only_fills: false,
};
const UPDATE: Usage = Usage { written: ListSet(1), ..READ };

struct Scale {
    name: &'static str,
    factor: f64,
    found_non_finite: AtomicBool,
}

impl Scale {
    fn new(name: &'static str, factor: f64) -> Self {
        Self { name, factor, found_non_finite: AtomicBool::new(false) }
    }
}

impl Operation for Scale {
    type Choice = UnscaleKernel;

    fn choose(&self, entry: &Entry) -> Result<UnscaleKernel> {
        let datatype = entry.datatype(0);
        let kernel = training::unscale(datatype)
            .ok_or_else(|| Error::no_kernel(self.name, datatype).within(entry.place(0)))?;
        // The factor of a clip is below 1.
        entry.check_constant("inverse_scale", self.factor).map(|()| kernel)
    }

    fn cost(_: &UnscaleKernel) -> usize {
        1
    }

    fn takes_arrays(_: &UnscaleKernel, _: usize) -> bool {
        true
    }

    #[inline(always)]
    unsafe fn run_arrays(&self, kernel: &UnscaleKernel, _: usize, len: usize, arrays: &[*mut u8; MAX_LISTS]) {
        // SAFETY: the array holds `len` writable elements of the datatype that the kernel is for.
        if unsafe { kernel(&(arrays[0], len), &self.factor) } {
            self.found_non_finite.store(true, Ordering::Relaxed);
        }
    }

    unsafe fn run_part(&self, kernel: &UnscaleKernel, part: &Part) {
        let presentation = Presentation::as_stored(&part.entry, UPDATE.written, WalkOptions::default());
        // SAFETY: the caller's promise.
        unsafe { part.for_each_run(&presentation, &|len, arrays| self.run_arrays(kernel, 0, len, arrays)) }
    }
}

/// Whatever can be scaled can be measured.
fn check_measurable(view: &View) -> Result<()> {
    operation::check(view, &Scale::new("norm", 1.0)).map(drop)
}

/// Returns the total. `room` is 0, or says for how many entries `report` may be told their norms.
pub fn norm(
    norm: Norm,
    source: Source,
    room: usize,
    report: &mut dyn FnMut(usize, f64),
    pool: Pool,
) -> Result<f64> {
    let mut check = |view: &View| match view.length() {
        length if (1..length).contains(&room) => {
            Err(invalid!("norms_out has room for {room} norms, but there are {length} tensors"))
        }
        _ => check_measurable(view),
    };
    let mut holdings = Holdings::default();
    let view = source.open(&mut holdings, &READ, &mut check, pool)?;
    Ok(if room == 0 {
        measure(&view, norm, pool, &mut |_, _| ())
    } else {
        measure(&view, norm, pool, report)
    })
}

/// Returns the total norm before clipping.
pub fn clip_norm(norm: Norm, source: Source, max_norm: f64, pool: Pool) -> Result<f64> {
    check_option("max_norm", max_norm, max_norm >= 0.0, "at least 0")?;
    let mut holdings = Holdings::default();
    let view = source.open(&mut holdings, &UPDATE, &mut check_measurable, pool)?;
    let total = measure(&view, norm, pool, &mut |_, _| ());
    let factor = max_norm / (total + CLIP_EPSILON);
    if max_norm.is_finite() && (factor < 1.0 || factor.is_nan()) {
        // SAFETY: the view was opened for an update, and checked for a scaling.
        unsafe { operation::run(&view, &Scale::new("norm", factor), 1, pool) };
    }
    Ok(total)
}

/// Returns whether any element is now infinite or NaN.
pub fn unscale(source: Source, inverse_scale: f64, pool: Pool) -> Result<bool> {
    check_option("inverse_scale", inverse_scale, inverse_scale.is_finite(), "finite")?;
    let scale = Scale::new("unscale", inverse_scale);
    source.run(&UPDATE, &scale, pool)?;
    Ok(scale.found_non_finite.into_inner())
}
