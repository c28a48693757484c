//! Attention: what it accepts, and the shape of its result.

use super::arguments::{bad_input, bad_param, integer_param};
use super::{Attributes, Family, Flag, Inputs, Job, Shapes, Signature};
use crate::datatype::{Category, Datatype, Scalar};
use crate::error::{Error, Result, Values, invalid};
use crate::fallible::OutOfMemory;
use crate::kernels::attention::{MAX_COUNT, Problem};
use crate::loops::attention::{Arrays, Cache, Schedule, find_bad_index};
use crate::shape::{Shape, Strides, check_rank};
use crate::threadpool::Pool;

const QUERY: usize = 0;
const MASK: usize = 3;
const LENGTHS: usize = 4;
const SINKS: usize = 5;
const SLOTS: usize = 6;

/// The inputs that make up the keys, or the values.
struct CacheInputs {
    elements: usize,
    scale: usize,
    zero_point: usize,
}

const KEY: CacheInputs = CacheInputs { elements: 1, scale: 7, zero_point: 9 };
const VALUE: CacheInputs = CacheInputs { elements: 2, scale: 8, zero_point: 10 };

const NAMES: [&str; 11] = [
    "the query",
    "the key",
    "the value",
    "the mask",
    "the lengths",
    "the sinks",
    "the slots",
    "key_scale",
    "value_scale",
    "key_zero_point",
    "value_zero_point",
];

#[derive(Debug, Clone, Copy)]
pub struct Attention {
    scale: Option<f32>,
    cap: f32,
    window: i64,
    is_causal: bool,
}

fn real_param(
    attributes: &Attributes,
    position: usize,
    least: f64,
    expected: &'static str,
) -> Result<Option<f64>> {
    match attributes.params.get(position).map(|param| param.parts()) {
        None => Ok(None),
        Some((value, 0.0)) if value >= least && (value as f32).is_finite() => Ok(Some(value)),
        Some(_) => Err(bad_param(attributes, position, expected)),
    }
}

fn window_param(attributes: &Attributes) -> Result<i64> {
    match attributes.params.get(2) {
        None => Ok(0),
        Some(&Scalar::Uint(window)) => Ok(window.min(i64::MAX as u64) as i64),
        Some(_) => integer_param(attributes, 2)
            .ok()
            .filter(|&window| window >= 0)
            .ok_or_else(|| bad_param(attributes, 2, "a window: an integer that is at least 0")),
    }
}

impl Attention {
    pub(super) fn select(attributes: &Attributes, signature: &mut Signature) -> Result<Self> {
        use Datatype::*;
        const FLOATS: &str = "fp16, bf16 or fp32";
        let is_float = |datatype| matches!(datatype, Fp16 | Bf16 | Fp32);
        let check = |input: usize, is_right: &dyn Fn(Datatype) -> bool, expected| match signature
            .inputs
            .optional(input)
        {
            Some((found, _)) if !is_right(found) => {
                Err(bad_input(attributes, input, found, NAMES[input], expected))
            }
            _ => Ok(()),
        };
        check(QUERY, &is_float, FLOATS)?;
        for CacheInputs { elements, scale, zero_point } in [KEY, VALUE] {
            if signature.inputs.optional(scale).is_some() {
                check(elements, &|datatype| datatype == Int8, "int8, since it has a scale")?;
                check(scale, &|datatype| datatype.category() == Category::Float, "a float")?;
                check(zero_point, &|datatype| datatype.category() == Category::Integer, "an integer")?;
            } else {
                check(elements, &is_float, "fp16, bf16 or fp32, or else int8 with a scale")?;
                check(zero_point, &|_| false, "absent, since there is no scale")?;
            }
        }
        check(MASK, &|datatype| is_float(datatype) || datatype == Bool, "bool, fp16, bf16 or fp32")?;
        check(SINKS, &is_float, FLOATS)?;
        for input in [LENGTHS, SLOTS] {
            check(input, &|datatype| matches!(datatype, Int32 | Int64), "int32 or int64")?;
        }
        let output = signature.chosen(0, signature.input(QUERY));
        if !is_float(output) {
            return Err(Error::wrong_datatype("output of attention", output, FLOATS));
        }
        let scale = real_param(attributes, 0, f64::MIN, "a scale: a real number that is finite in fp32")?;
        let cap = real_param(attributes, 1, 0.0, "a cap: at least 0, and finite in fp32")?.unwrap_or(0.0);
        Ok(Self {
            scale: scale.map(|scale| scale as f32),
            cap: if cap == 0.0 { 0.0 } else { (cap as f32).max(f32::MIN_POSITIVE) },
            window: window_param(attributes)?,
            is_causal: attributes.has(Flag::Causal),
        })
    }
}

/// A query, key or value, as leading dims and a matrix for each head.
struct Dims<'a> {
    shape: &'a Shape,
    batch: &'a [i64],
    heads: i64,
    rows: i64,
    width: i64,
}

impl<'a> Dims<'a> {
    fn of(shape: &'a Shape, input: usize, is_quantized: bool) -> Result<Self> {
        let (batch, heads, rows, width) = match (shape.dims(), is_quantized) {
            (&[ref batch @ .., heads, rows, width], false) => (batch, heads, rows, width),
            (&[ref batch @ .., heads, rows, runs, run], true) => (batch, heads, rows, runs * run),
            _ => {
                let needed = if is_quantized {
                    "heads, tokens, blocks and their width"
                } else {
                    "heads, tokens and width"
                };
                return Err(invalid!("{} has shape {shape}, but needs dims for {needed}", NAMES[input])
                    .of_input(input));
            }
        };
        Ok(Self { shape, batch, heads, rows, width })
    }
}

/// The dims of a call.
struct Sizes<'a> {
    query: Dims<'a>,
    key: Dims<'a>,
    value: Dims<'a>,
    slots: Option<&'a Shape>,
}

impl<'a> Sizes<'a> {
    fn of(inputs: Shapes<'a>) -> Result<Self> {
        let dims = |input, is_quantized| Dims::of(inputs.get(input), input, is_quantized);
        let cache = |cache: CacheInputs| dims(cache.elements, inputs.optional(cache.scale).is_some());
        Ok(Self {
            query: dims(QUERY, false)?,
            key: cache(KEY)?,
            value: cache(VALUE)?,
            slots: inputs.optional(SLOTS),
        })
    }

    fn keys(&self) -> i64 {
        self.slots.and_then(|slots| slots.dims().last().copied()).unwrap_or(self.key.rows)
    }

    fn cache_rows(&self) -> usize {
        self.key.rows.min(self.value.rows) as usize
    }

    fn check_matrices(&self) -> Result<()> {
        let Self { query, key, value, slots } = self;
        let mismatch = |input: usize, own: &Dims, other: usize, others: &Dims, reason: &str| {
            let (own, others) = (own.shape, others.shape);
            Err(invalid!("{} has shape {own} and {} {others}, but {reason}", NAMES[input], NAMES[other])
                .of_input(input))
        };
        if key.width != query.width {
            mismatch(KEY.elements, key, QUERY, query, "their widths must be equal")
        } else if query.heads.checked_rem(key.heads).unwrap_or(query.heads) != 0 {
            mismatch(KEY.elements, key, QUERY, query, "the key heads must divide the query's heads")
        } else if value.heads != key.heads {
            mismatch(VALUE.elements, value, KEY.elements, key, "they must have as many heads")
        } else if value.rows != key.rows && slots.is_none() {
            mismatch(VALUE.elements, value, KEY.elements, key, "they must have as many tokens")
        } else if slots.is_some_and(|slots| slots.rank() == 0) {
            Err(invalid!("the slots have no dims, but need one for the keys").of_input(SLOTS))
        } else {
            Ok(())
        }
    }

    fn batch(&self) -> Result<Shape> {
        let slots = self.slots.map_or(&[][..], |slots| &slots.dims()[..slots.rank() - 1]);
        let mut batch = Shape::new(self.query.batch)?;
        for (input, dims) in
            [(KEY.elements, self.key.batch), (VALUE.elements, self.value.batch), (SLOTS, slots)]
        {
            if dims != batch.dims() && !dims.is_empty() {
                batch = batch.broadcast(&Shape::new(dims)?).map_err(|error| {
                    error.within(format_args!("the leading dims of {}", NAMES[input])).of_input(input)
                })?;
            }
        }
        Ok(batch)
    }
}

/// Checks that an input, if it is present, broadcasts to `leading` followed by `last`.
fn check_broadcasts(inputs: Shapes, input: usize, leading: &[i64], last: &[i64]) -> Result<()> {
    let Some(shape) = inputs.optional(input) else { return Ok(()) };
    let mut targets = leading.iter().chain(last).rev();
    if shape.dims().iter().rev().all(|&dim| targets.next().is_some_and(|&target| dim == 1 || dim == target)) {
        return Ok(());
    }
    let comma = if leading.is_empty() || last.is_empty() { "" } else { ", " };
    let (leading, last) = (Values(leading), Values(last));
    Err(invalid!("the shape of {}, {shape}, does not broadcast to [{leading}{comma}{last}]", NAMES[input])
        .of_input(input))
}

impl Attention {
    /// `None` for a result without elements.
    fn problem(&self, sizes: &Sizes, batch: &[i64]) -> Option<Problem> {
        let Sizes { query, key, value, .. } = sizes;
        let entries = batch.iter().product::<i64>() as usize;
        (entries != 0 && query.heads != 0 && query.rows != 0 && value.width != 0).then_some(())?;
        let problem = Problem {
            entries,
            key_heads: key.heads as usize,
            group: (query.heads / key.heads) as usize,
            queries: query.rows as usize,
            width: query.width as usize,
            value_width: value.width as usize,
            scale: self.scale.unwrap_or_else(|| (1.0 / (query.width.max(1) as f64).sqrt()) as f32),
            cap: self.cap,
            window: self.window,
            is_causal: self.is_causal,
        };
        Some(problem)
    }

    /// Its frame is gone before the run, which needs the stack.
    #[inline(never)]
    fn arrays<'a>(&self, job: &Job<'a>) -> Option<(Problem, Arrays<'a>)> {
        let (inputs, output) = (job.inputs, job.output());
        let sizes = Sizes::of(inputs.shapes()).expect("the shapes were accepted");
        let dims = output.shape().dims();
        let problem = self.problem(&sizes, &dims[..dims.len() - 3])?;
        let cache = |cache: CacheInputs| Cache {
            elements: inputs.get(cache.elements),
            scales: inputs.optional(cache.scale),
            zero_points: inputs.optional(cache.zero_point),
        };
        let arrays = Arrays {
            query: inputs.get(QUERY),
            key: cache(KEY),
            value: cache(VALUE),
            mask: inputs.optional(MASK),
            lengths: inputs.optional(LENGTHS),
            sinks: inputs.optional(SINKS),
            slots: inputs.optional(SLOTS),
            output,
            keys: sizes.keys() as usize,
            cache_rows: sizes.cache_rows(),
        };
        Some((problem, arrays))
    }
}

impl Family for Attention {
    fn works_in_place(&self, input: usize, _: usize) -> bool {
        input == QUERY
    }

    fn shape(&self, inputs: Shapes, _: usize) -> Result<Shape> {
        let sizes = Sizes::of(inputs)?;
        sizes.check_matrices()?;
        let (batch, Dims { heads, rows, .. }) = (sizes.batch()?, &sizes.query);
        Error::check_limit("heads", *heads as usize, MAX_COUNT)?;
        Error::check_limit("queries", *rows as usize, MAX_COUNT)?;
        check_broadcasts(inputs, MASK, batch.dims(), &[*heads, *rows, sizes.keys()])?;
        check_broadcasts(inputs, LENGTHS, batch.dims(), &[])?;
        check_broadcasts(inputs, SINKS, batch.dims(), &[*heads])?;
        for (cache, dims) in [(KEY, sizes.key.shape.dims()), (VALUE, sizes.value.shape.dims())] {
            for input in [cache.scale, cache.zero_point] {
                check_broadcasts(inputs, input, &dims[..dims.len() - 1], &[1])?;
            }
        }
        let (mut dims, rank) = (Strides::default(), batch.rank() + 3);
        check_rank(rank)?;
        dims[..rank - 3].copy_from_slice(batch.dims());
        dims[rank - 3..rank].copy_from_slice(&[*heads, *rows, sizes.value.width]);
        Shape::new(&dims[..rank])
    }

    fn scratch_size(&self, inputs: Shapes, pool: Pool) -> Result<usize> {
        let sizes = Sizes::of(inputs)?;
        let Some(problem) = self.problem(&sizes, sizes.batch()?.dims()) else { return Ok(0) };
        let size =
            Schedule::new(&problem, sizes.keys() as usize, false, || pool.num_threads()).scratch_size();
        if isize::try_from(size).is_ok() { Ok(size) } else { Err(OutOfMemory { size }.into()) }
    }

    fn check(&self, inputs: Inputs, _: Pool) -> Result<()> {
        let (lengths, slots) = (inputs.optional(LENGTHS), inputs.optional(SLOTS));
        if lengths.is_none() && slots.is_none() {
            return Ok(());
        }
        let sizes = Sizes::of(inputs.shapes())?;
        let (batch, keys, rows) = (sizes.batch()?, sizes.keys() as usize, sizes.cache_rows());
        let has_work = self.problem(&sizes, batch.dims()).is_some();
        let Some(bad) = has_work.then(|| find_bad_index(batch.dims(), lengths, slots, keys, rows)).flatten()
        else {
            return Ok(());
        };
        let (value, entry) = (bad.value, Values(&bad.coordinates[..batch.rank()]));
        Err(match bad.key {
            None => invalid!("the length of batch entry [{entry}] is {value}, but there are {keys} keys")
                .of_input(LENGTHS),
            Some(key) => invalid!(
                "the slot of key {key} of batch entry [{entry}] is {value}, but the caches have {rows} rows"
            )
            .of_input(SLOTS),
        })
    }

    fn run(&self, job: Job) {
        if let Some((problem, arrays)) = &self.arrays(&job) {
            // SAFETY: the job has the shapes that the problem was read from, and the scratch.
            unsafe { Schedule::run(problem, arrays, job.scratch, job.pool) };
        }
    }
}
