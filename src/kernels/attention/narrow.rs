//! A tile with few rows for each key head, as a token has. The lanes are keys, transposed in registers, and then
//! the values' columns. The caches are read where they lie; only what that cannot take is staged.

use std::hint::black_box;
use std::marker::PhantomData;
use std::ops::Range;

use super::ahead::{Ahead, MAX_PAIRS, PAIR, fetch_pair};
use super::block::{Block, Views};
use super::softmax::{Cap, Factors, NO_MAXIMUM, weigh};
use super::tile::Pass;
use super::widen::{Element, LEVEL_BIAS, Widen, WidenColumn, with_element};
use super::workspace::{COLUMN_ROOM, STAGE};
use super::{BLOCK, CHAIN, MAX_LANES, Operand, Totals, Vectorized, low_bits, ones};
use crate::datatype::Datatype;
use crate::kernels::simd::{MAX_COLUMNS, Simd, Vector, hidden};
use crate::kernels::steps::{keep_portable_rolled, keep_rolled};

/// The most rows that share one reading of a key head.
pub const GROUP: usize = 4;

/// The rows of the stage, as the rows of a cache.
static IN_ORDER: [usize; BLOCK] = {
    let (mut rows, mut row) = ([0; _], 0);
    while row < BLOCK {
        rows[row] = row;
        row += 1;
    }
    rows
};
static ZEROS: [f32; BLOCK] = [0.0; _];

/// Without vectors, staging costs little, so only fp32 is worth its code.
const fn has_loops(lanes: usize, element_size: usize) -> bool {
    lanes > 1 || element_size == 4
}

/// Consecutive columns of a block's keys or values.
#[derive(Clone, Copy)]
struct Panel<'a> {
    datatype: Datatype,
    /// The first of these columns in row 0.
    start: *const u8,
    stride: usize,
    rows: &'a [usize; BLOCK],
    /// How many of `rows` count, and the position of the first among the block's.
    count: usize,
    first_key: usize,
    /// The position of the columns in the head, and their number, which fills the loop's last step.
    first: usize,
    width: usize,
    /// For levels, a float for each of `rows`.
    scales: *const f32,
    zero_points: *const f32,
}

/// Repeats `body` with a constant `index` below `count`, so that arrays of vectors stay in registers.
macro_rules! unrolled {
    ($index:ident < $count:expr, $body:block) => { unrolled!($index < $count, $body, 0 1 2 3 4 5 6 7) };
    ($index:ident < $count:expr, $body:block, $($value:literal)*) => {$(
        if const { $value < $count } {
            let $index: usize = $value;
            $body
        }
    )*};
}

/// Adds `factor(r) * vector(v)` to each `sums[r][v]`. The fewer of the two are held, and the others pass through one
/// register.
macro_rules! add_products {
    ($sums:ident, |$r:ident| $factor:expr, |$v:ident| $vector:expr) => {{
        let mut held = [S::F32::constant(0.0); GROUP];
        for i in 0..R.min(N) {
            let ($r, $v) = (i, i);
            held[i] = if const { R < N } { S::F32::splat($factor) } else { $vector };
        }
        for j in 0..R.max(N) {
            if const { R * N + if R < N { R } else { N } + 1 == S::REGISTERS } {
                // With no register to spare, a load that the compiler moved up would spill a sum.
                black_box(());
            }
            let ($r, $v) = (j, j);
            let passing = if const { R < N } { $vector } else { S::F32::splat($factor) };
            for i in 0..R.min(N) {
                let sum = if const { R < N } { &mut $sums[i][j] } else { &mut $sums[j][i] };
                *sum = passing.mul_add(held[i], *sum);
            }
        }
    }};
}

/// What `Simd::load_columns` gives: one step of a vector of keys.
type Words<S> = [<S as Simd>::F32; MAX_COLUMNS];

/// Carries the scores of `R` rows through a panel of keys.
struct Scores<'a, 'b, T, const R: usize> {
    keys: &'a Panel<'a>,
    /// The rows' queries, `pitch` floats apart, and their scores, `BLOCK` floats apart.
    queries: *const f32,
    pitch: usize,
    scores: *mut f32,
    /// `COLUMN_ROOM` floats, on a cache line.
    room: *mut f32,
    ahead: *mut Ahead<'b>,
    element: PhantomData<T>,
}

impl<T: Element, const R: usize> Scores<'_, '_, T, R> {
    /// `N` vectors of keys share each broadcast of a query.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "indices keep the arrays in registers")]
    unsafe fn in_vectors<S: Simd, const N: usize>(&self) {
        let (lanes, per_word, zero) = (S::F32::LANES, 4 / size_of::<T>(), S::F32::constant(0.0));
        let (keys, pitch, step) = (*self.keys, self.pitch, S::COLUMNS * per_word);
        // As many bytes are fetched as are read: so many pairs of lines in each step.
        let pairs = N * lanes * 4 * S::COLUMNS / PAIR;
        // Staging fp32 takes about as long as the arithmetic.
        let fetches_early = S::STAGES_COLUMNS && size_of::<T>() == 4;
        let (room, chain_bytes) = (self.room.cast::<Words<S>>(), N * CHAIN / step * size_of::<Words<S>>());
        assert!(N * lanes <= 2 * MAX_LANES && (!S::STAGES_COLUMNS || chain_bytes <= 4 * COLUMN_ROOM));
        // SAFETY: the fields' conditions. The panel's rows go on to the end of the block, and the room holds a chain.
        unsafe {
            let (ahead, mut key) = (&mut *self.ahead, 0);
            while key < keys.count {
                let mut rows = [keys.start; 2 * MAX_LANES];
                for lane in 0..N * lanes {
                    rows[lane] = keys.start.add(*keys.rows.get_unchecked(key + lane) * keys.stride);
                }
                let (mut scales, mut zero_points) = ([zero; N], [zero; N]);
                for v in 0..if T::IS_LEVEL { N } else { 0 } {
                    scales[v] = S::F32::load(keys.scales.add(key + v * lanes));
                    zero_points[v] =
                        S::F32::load(keys.zero_points.add(key + v * lanes)) + S::F32::splat(LEVEL_BIAS);
                }
                let (mut column, scores) = (0, self.scores.add(keys.first_key + key));
                loop {
                    let (steps, is_first) = (CHAIN.min(keys.width - column) / step, keys.first + column == 0);
                    let (mut wanted, mut staged) = (ahead.take((steps * pairs).next_multiple_of(2)), room);
                    for v in 0..if S::STAGES_COLUMNS { N } else { 0 } {
                        for index in 0..steps {
                            let rows = rows.as_ptr().add(v * lanes);
                            let offset = hidden((column + index * step) * size_of::<T>());
                            *room.add(index * N + v) = if T::IS_F16 {
                                S::load_half_columns(rows, offset)
                            } else {
                                S::load_columns(rows, offset)
                            };
                            if fetches_early {
                                fetch_pair(*wanted);
                                wanted = wanted.add(1);
                            }
                            keep_rolled();
                        }
                        black_box(());
                    }
                    let pairs = if fetches_early { pairs - N } else { pairs };
                    let mut sums = [[zero; N]; R];
                    for _ in 0..steps {
                        let (mut words, queries) =
                            ([[zero; MAX_COLUMNS]; N], self.queries.add(keys.first + column));
                        if !S::STAGES_COLUMNS {
                            // Opaque, or the compiler copies all the addresses to other places on the stack.
                            let (rows, offset) = (black_box(rows.as_ptr()), hidden(column * size_of::<T>()));
                            for v in 0..N {
                                words[v] = S::load_columns(rows.add(v * lanes), offset);
                            }
                        }
                        unrolled!(word < S::COLUMNS, {
                            // Prefetches that come in a burst are dropped, so these are spread over the words.
                            if pairs != 0 && (word * pairs).is_multiple_of(S::COLUMNS) {
                                fetch_pair(*wanted.add(word * pairs / S::COLUMNS));
                            }
                            unrolled!(part < 4 / size_of::<T>(), {
                                let at = word * per_word + part;
                                add_products!(sums, |r| *queries.add(r * pitch + at), |v| {
                                    let x = if const { !S::STAGES_COLUMNS } {
                                        T::extract::<S>(words[v][word], part)
                                    } else if const { T::IS_F16 } {
                                        let vector = (&raw const (*staged.add(v))[at % S::COLUMNS]).cast::<T>();
                                        T::load::<S>(vector.add(at / S::COLUMNS * lanes).cast())
                                    } else {
                                        T::extract::<S>((*staged.add(v))[word], part)
                                    };
                                    if T::IS_LEVEL { (x - zero_points[v]) * scales[v] } else { x }
                                });
                            }, 0 1 2 3);
                        });
                        (column, wanted, staged) = (column + step, wanted.add(pairs), staged.wrapping_add(N));
                        keep_rolled();
                    }
                    for r in 0..R {
                        for v in 0..N {
                            let score = scores.add(r * BLOCK + v * lanes);
                            (if is_first { sums[r][v] } else { S::F32::load(score) + sums[r][v] })
                                .store(score);
                        }
                    }
                    if column >= keys.width {
                        break;
                    }
                }
                key += N * lanes;
            }
        }
    }
}

impl<T: Element, const R: usize> Vectorized for Scores<'_, '_, T, R> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(&self) {
        assert!(const { has_loops(S::F32::LANES, size_of::<T>()) });
        // SAFETY: the fields' conditions.
        unsafe {
            if const { S::STAGES_COLUMNS && size_of::<T>() == 2 && R <= 2 } {
                self.in_vectors::<S, 4>()
            } else {
                self.in_vectors::<S, 2>()
            }
        }
    }
}

/// Folds the weighted sums of a panel of values into the totals of `R` rows.
struct Sums<'a, 'b, T, const R: usize> {
    values: &'a Panel<'a>,
    /// The rows' weights, `BLOCK` floats apart, and their totals, `pitch` floats apart.
    weights: *const f32,
    totals: *mut f32,
    pitch: usize,
    factors: [&'a [f32]; 2],
    ahead: *mut Ahead<'b>,
    element: PhantomData<T>,
}

impl<T: Element, const R: usize> Sums<'_, '_, T, R> {
    /// Takes `N` vectors of columns from `column` on while there are so many, and gives the first that is left.
    #[inline(always)]
    #[expect(clippy::needless_range_loop, reason = "indices keep the arrays in registers")]
    unsafe fn in_vectors<S: Simd, const N: usize>(&self, mut column: usize, ahead: &mut Ahead) -> usize {
        let (lanes, values) = (S::F32::LANES, *self.values);
        // As many bytes are fetched as are read: so many pairs of lines for so many keys.
        let bytes = (N * lanes * size_of::<T>()).next_power_of_two();
        let (pairs, period) = (bytes.div_ceil(PAIR), PAIR.div_ceil(bytes));
        assert!(BLOCK * pairs <= MAX_PAIRS);
        while column + N * lanes <= values.width {
            let mut sums = [[S::F32::constant(0.0); N]; R];
            // SAFETY: the fields' conditions.
            unsafe {
                let mut wanted = ahead.take((values.count.div_ceil(period) * pairs).next_multiple_of(2));
                let start = values.start.add(column * size_of::<T>());
                for key in 0..values.count {
                    keep_rolled();
                    if key % period == 0 {
                        for pair in 0..pairs {
                            fetch_pair(*wanted.add(pair));
                        }
                        wanted = wanted.add(pairs);
                    }
                    let row = start.add(*values.rows.get_unchecked(key) * values.stride);
                    add_products!(sums, |r| *self.weights.add(r * BLOCK + key), |v| {
                        let x = T::load::<S>(row.add(v * lanes * size_of::<T>()));
                        if T::IS_LEVEL {
                            (x - S::F32::splat(*values.zero_points.add(key)))
                                * S::F32::splat(*values.scales.add(key))
                        } else {
                            x
                        }
                    });
                }
                for r in 0..R {
                    let factors = [
                        S::F32::splat(*self.factors[0].get_unchecked(r)),
                        S::F32::splat(*self.factors[1].get_unchecked(r)),
                    ];
                    for v in 0..N {
                        let total = self.totals.add(r * self.pitch + values.first + column + v * lanes);
                        Factors::apply(S::F32::load(total), sums[r][v], factors).store(total);
                    }
                }
            }
            column += N * lanes;
            keep_portable_rolled::<S>();
        }
        column
    }
}

impl<T: Element, const R: usize> Vectorized for Sums<'_, '_, T, R> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(&self) {
        assert!(const { has_loops(S::F32::LANES, size_of::<T>()) });
        // SAFETY: the fields' conditions.
        unsafe {
            let (ahead, mut column) = (&mut *self.ahead, 0);
            if const { S::F32::LANES > 1 && 5 * R + 1 + 2 * T::IS_LEVEL as usize <= S::REGISTERS } {
                column = self.in_vectors::<S, 4>(column, ahead);
            } else if const { S::F32::LANES > 1 && 4 * R + 2 + 2 * T::IS_LEVEL as usize <= S::REGISTERS } {
                column = self.in_vectors::<S, 3>(column, ahead);
            }
            column = self.in_vectors::<S, 2>(column, ahead);
            self.in_vectors::<S, 1>(column, ahead);
        }
    }
}

/// Turns the scores of a block, in rows of `BLOCK` floats, into weights.
struct Weigh<'a> {
    scores: *mut f32,
    rows: usize,
    block: &'a Block,
    views: &'a Views<'a>,
    /// Gets the maxima and the sums.
    factors: *mut Factors,
}

impl Vectorized for Weigh<'_> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(&self) {
        let (lanes, block) = (S::F32::LANES, self.block);
        let padded = block.count.next_multiple_of(lanes);
        // SAFETY: the fields' conditions.
        unsafe {
            let factors = &mut *self.factors;
            for row in 0..self.rows {
                let scores = self.scores.add(row * BLOCK);
                if !block.is_uniform {
                    for key in ones(block.seen & !block.visible[usize::from(self.views.of_row[row])]) {
                        *scores.add((block.seen & low_bits(key)).count_ones() as usize) = f32::NEG_INFINITY;
                    }
                }
                if padded != block.count {
                    let last = scores.add(padded - lanes);
                    let is_key = S::F32::load(IOTA.as_ptr()).lt(S::F32::splat((block.count % lanes) as f32));
                    S::F32::select(is_key, S::F32::load(last), S::F32::splat(f32::NEG_INFINITY)).store(last);
                }
                let mut maximum = S::F32::splat(NO_MAXIMUM);
                for key in (0..padded).step_by(lanes) {
                    maximum = S::F32::load(scores.add(key)).max(maximum);
                }
                for step in 0..lanes.ilog2() {
                    maximum = maximum.max(maximum.swap_lanes(1 << step));
                }
                factors.totals[row] = maximum.lanes()[0];
            }
            for row in 0..self.rows {
                weigh(
                    self.scores.add(row * BLOCK),
                    lanes,
                    padded / lanes,
                    S::F32::splat(factors.totals[row]),
                );
            }
            // Each sum is one chain, so a vector of rows goes side by side.
            for first in (0..self.rows).step_by(lanes) {
                let mut rows = [self.scores.cast_const().cast::<u8>(); MAX_LANES];
                for (lane, row) in rows[..lanes].iter_mut().enumerate() {
                    *row = self.scores.add((first + lane).min(self.rows - 1) * BLOCK).cast();
                }
                let mut sum = S::F32::constant(0.0);
                for key in (0..block.count).step_by(S::COLUMNS) {
                    for &weights in &S::load_columns(rows.as_ptr(), 4 * key)[..S::COLUMNS] {
                        sum = sum + weights;
                    }
                }
                sum.store(factors.block.as_mut_ptr().add(first));
            }
        }
    }
}

static IOTA: [f32; MAX_LANES] = [0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.];

/// `to = from * factor`, or with that added, for `count` floats, rounded up to whole vectors.
struct Scale {
    from: *const f32,
    to: *mut f32,
    count: usize,
    factor: f32,
    adds: bool,
}

impl Vectorized for Scale {
    type Output = ();

    #[inline(always)]
    unsafe fn run<S: Simd>(&self) {
        let (&Self { from, to, adds, .. }, factor) = (self, S::F32::splat(self.factor));
        for at in (0..self.count).step_by(S::F32::LANES) {
            // SAFETY: the type's condition.
            unsafe {
                let x = S::F32::load(from.add(at));
                (if adds { x.mul_add(factor, S::F32::load(to.add(at))) } else { x * factor })
                    .store(to.add(at));
            }
        }
    }
}

/// Launches the instance of a loop for a panel's datatype and a number of rows.
macro_rules! launch {
    ($Loop:ident { $($fields:tt)* }, $datatype:expr, $rows:expr) => {
        with_element!($datatype, T => match $rows {
            1 => $Loop::<T, 1> { $($fields)*, element: PhantomData }.launch(),
            2 => $Loop::<T, 2> { $($fields)*, element: PhantomData }.launch(),
            3 => $Loop::<T, 3> { $($fields)*, element: PhantomData }.launch(),
            _ => $Loop::<T, GROUP> { $($fields)*, element: PhantomData }.launch(),
        })
    };
}

impl Pass<'_> {
    /// The scales and the zero points of one run, in the stage. `None` if `Element::extract` could not take them.
    unsafe fn stage_factors(
        &self,
        operand: &Operand,
        head: usize,
        run: usize,
        block: &Block,
    ) -> Option<[*const f32; 2]> {
        let mut staged = [ZEROS.as_ptr(); 2];
        for (index, matrices) in [&operand.scales, &operand.zero_points].into_iter().enumerate() {
            let Some(matrices) = matrices else { continue };
            let (start, to) = (matrices.at(head, 0, run), self.space.stage.wrapping_add(index * BLOCK));
            // SAFETY: they have the block's rows, and the stage has room for both.
            let floats = unsafe {
                WidenColumn { matrices, start, rows: &block.rows, to }.launch();
                std::slice::from_raw_parts(to, BLOCK)
            };
            if index == 1
                && matrices.datatype.size() > 2
                && floats.iter().any(|zero_point| zero_point.abs() > 1e6)
            {
                return None;
            }
            staged[index] = to;
        }
        Some(staged)
    }

    /// Cuts a head's keys or values into panels, in order. Each starts at a multiple of `unit` columns, and its width
    /// is a multiple of `step(element size)`, a power of two. Staged ones have fewer keys if `unit` is above 16.
    #[inline(always)]
    unsafe fn for_each_panel(
        &self,
        (operand, width): (&Operand, usize),
        head: usize,
        block: &Block,
        (unit, step): (usize, impl Fn(usize) -> usize),
        mut visit: impl FnMut(&Panel),
    ) {
        let (elements, stage, run_width) =
            (&operand.elements, self.space.stage, operand.run_width.min(width));
        // The columns of each run that are read in place.
        let direct = match (run_width == width, run_width & (unit - 1)) {
            _ if !operand.is_packed() || !has_loops(self.tile.geometry.lanes, elements.datatype.size()) => 0,
            (true, _) if width & (step(elements.datatype.size()) - 1) == 0 => width,
            (true, spare) => width - spare,
            (false, 0) => run_width,
            (false, _) => 0,
        };
        let (mut first, mut first_key, mut run) = (0, 0, 0);
        loop {
            let is_at_run = direct != 0 && first == run * direct && first + direct <= width && first_key == 0;
            // SAFETY: the run is one of the operand's.
            let factors =
                is_at_run.then(|| unsafe { self.stage_factors(operand, head, run, block) }).flatten();
            let [scales, zero_points] = factors.unwrap_or([ZEROS.as_ptr(); 2]);
            let mut panel = Panel {
                datatype: elements.datatype,
                start: elements.at(head, 0, 0).wrapping_add(run * operand.run_stride),
                stride: elements.row,
                rows: &block.rows,
                count: block.count,
                first_key,
                first,
                width: direct,
                scales,
                zero_points,
            };
            if factors.is_some() {
                run += 1;
            } else {
                let pitch = if width - first > MAX_LANES { unit.max(MAX_LANES) } else { MAX_LANES };
                let columns = first..width.min(first + pitch);
                (panel.datatype, panel.start, panel.stride, panel.rows) =
                    (Datatype::Fp32, stage.cast(), 4 * pitch, &IN_ORDER);
                (panel.width, panel.count) =
                    (columns.len().next_multiple_of(step(4)), (block.count - first_key).min(STAGE / pitch));
                let rows = &block.rows[first_key..][..panel.count.next_multiple_of(2 * MAX_LANES)];
                // SAFETY: the stage holds these columns of these rows.
                unsafe { Widen { operand, head, rows, columns, to: stage, pitch }.launch() };
            }
            visit(&panel);
            first_key += panel.count;
            if first_key == block.count {
                (first, first_key) = (first + panel.width, 0);
                if first >= width {
                    return;
                }
            }
        }
    }

    /// The rows that share each key head.
    fn by_key_head(&self) -> impl Iterator<Item = (usize, Range<usize>)> {
        ones(self.head_ends).scan(0, |start, last| {
            Some((
                self.rows[last].head() / self.tile.problem.group,
                std::mem::replace(start, last + 1)..last + 1,
            ))
        })
    }

    #[inline(never)]
    pub(super) unsafe fn load_narrow_queries(&self) {
        let (problem, query, to) = (self.tile.problem, &self.tile.entry.query, self.space.queries);
        let (operand, pitch) = (&Operand::by_offset(*query), self.tile.geometry.query_pitch);
        for (index, &row) in self.rows.iter().enumerate() {
            let (to, count) = (to.wrapping_add(index * pitch), problem.width);
            // SAFETY: the entry has this query, and the workspace has room for it, padded.
            unsafe {
                Widen { operand, head: 0, rows: &[query.offset(row)], columns: 0..count, to, pitch }.launch();
                Scale { from: to, to, count, factor: problem.scale, adds: false }.launch();
            }
        }
    }

    #[inline(never)]
    pub(super) unsafe fn weigh_narrow(&self, block: &Block, ahead: &mut Ahead, factors: &mut Factors) {
        let (problem, entry, space) = (self.tile.problem, self.tile.entry, self.space);
        let (pitch, room) = (self.tile.geometry.query_pitch, space.column_room(self.rows.len()));
        let step = |size: usize| (self.tile.geometry.columns * 4) >> size.trailing_zeros();
        // SAFETY: the block's rows are the cache's, and the workspace has room for the tile's rows.
        unsafe {
            for (head, rows) in self.by_key_head() {
                self.for_each_panel((&entry.key, problem.width), head, block, (CHAIN, step), |keys| {
                    for first in rows.clone().step_by(GROUP) {
                        let (queries, scores) =
                            (space.queries.add(first * pitch), space.scores.add(first * BLOCK));
                        launch!(
                            Scores { keys, queries, pitch, scores, room, ahead },
                            keys.datatype,
                            rows.end - first
                        );
                    }
                });
            }
            if problem.cap != 0.0 {
                for scores in (0..self.rows.len()).map(|row| space.scores.add(row * BLOCK)) {
                    Cap { scores, count: block.count, cap: problem.cap }.launch();
                }
            }
            if let Some(mask) = entry.mask.as_ref().filter(|_| block.has_bias) {
                let (operand, stage) = (&Operand::by_offset(*mask), space.stage);
                for (index, &row) in self.rows.iter().enumerate() {
                    Widen {
                        operand,
                        head: 0,
                        rows: &[mask.offset(row)],
                        columns: block.span(),
                        to: stage,
                        pitch: BLOCK,
                    }
                    .launch();
                    block.compact(stage);
                    Scale {
                        from: stage,
                        to: space.scores.add(index * BLOCK),
                        count: block.count,
                        factor: 1.0,
                        adds: true,
                    }
                    .launch();
                }
            }
            Weigh { scores: space.scores, rows: self.rows.len(), block, views: &self.views, factors }
                .launch();
        }
    }

    #[inline(never)]
    pub(super) unsafe fn sum_narrow(
        &self,
        block: &Block,
        ahead: &mut Ahead,
        factors: &Factors,
        totals: Totals,
    ) {
        let (operand, pitch) =
            ((&self.tile.entry.value, self.tile.problem.value_width), self.tile.geometry.value_pitch);
        for (head, rows) in self.by_key_head() {
            // SAFETY: as in `weigh_narrow`.
            unsafe {
                self.for_each_panel(
                    operand,
                    head,
                    block,
                    (self.tile.geometry.lanes, |_| self.tile.geometry.lanes),
                    |values| {
                        for first in rows.clone().step_by(GROUP) {
                            let (weights, totals) =
                                (self.space.scores.add(first * BLOCK), totals.sums().add(first * pitch));
                            let factors = [&factors.totals[first..], &factors.block[first..]];
                            launch!(
                                Sums { values, weights, totals, pitch, factors, ahead },
                                values.datatype,
                                rows.end - first
                            );
                        }
                    },
                );
            }
        }
    }
}
