//! A batch of rows, and the passes that an operator can make over it.

use std::cell::Cell;

use super::nest::{Addresses, BIAS, Datatypes, RESULT, WEIGHT, X, Y};
use super::plan::Needs;
use super::tiled::Tiled;
use crate::datatype::Datatype;
use crate::kernels::rows::{Form, Key, Lines, Loop, Table, Tile};
use crate::kernels::{Run, cast};

/// Where a pass takes its elements from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    X,
    /// What the pass before wrote: see [`Batch::keeps_y`].
    Y,
}

/// Loops that run one after another on each tile.
#[derive(Clone, Copy)]
pub struct Pass<'a> {
    pub loops: &'a [&'a Loop],
    pub key: Key,
    pub source: Source,
    /// Whether the loops get y, from which all but the first then read.
    pub writes: bool,
    /// Whether y is then final, and must leave its buffer.
    pub is_last: bool,
}

impl Pass<'_> {
    /// # Safety
    /// The tile is as `Loop::run` asks for elements of `working`, and its tables have `room` values each.
    #[inline(always)]
    pub unsafe fn run(&self, form: Form, mut tile: Tile, working: Datatype, room: [usize; 2]) {
        if self.source == Source::Y {
            assert!(self.writes);
            tile.x = tile.y;
        }
        for code in self.loops {
            assert!(code.element_size == working.size());
            assert!(code.num_args * tile.pitch <= room[0] && code.num_totals * tile.pitch <= room[1]);
            // SAFETY: the caller's promise, and the fields were just counted.
            unsafe { code.run(form, &tile, &self.key) };
            if self.writes {
                tile.x = tile.y;
            }
        }
    }
}

/// A batch that is one tile in the operands' own memory.
pub struct Whole<'a> {
    form: Form,
    len: usize,
    /// By the operands' places.
    lines: [Lines; RESULT],
    results: [(*mut u8, Option<Datatype>); 2],
    table: Table<'a>,
}

impl<'a> Whole<'a> {
    /// # Safety
    /// The operands that are present have the table's rows of `len` elements, in lines that lie `stride`
    /// apart and make a tile, in the working datatype. Each result has its elements side by side.
    #[inline(always)]
    pub unsafe fn new(
        form: Form,
        len: usize,
        data: &Addresses,
        datatypes: &Datatypes,
        stride: impl Fn(usize) -> usize,
        table: Table<'a>,
    ) -> Self {
        let lines = |place: usize| {
            if datatypes[place].is_some() {
                Lines { data: data[place], stride: stride(place) }
            } else {
                Lines::ABSENT
            }
        };
        let results = [(data[RESULT], datatypes[RESULT]), (data[RESULT + 1], datatypes[RESULT + 1])];
        Self { form, len, lines: [lines(X), lines(WEIGHT), lines(BIAS), lines(Y)], results, table }
    }

    #[inline(always)]
    pub fn batch(&self, needs: Needs) -> Batch<'_> {
        Batch { table: self.table, len: self.len, needs, tiles: Tiles::Whole(self) }
    }
}

#[derive(Clone, Copy)]
enum Tiles<'a> {
    Whole(&'a Whole<'a>),
    Tiled(&'a Tiled<'a>),
}

/// Some rows, with a table of args for the loops and one of their totals.
pub struct Batch<'a> {
    /// The args, and then the totals.
    table: Table<'a>,
    len: usize,
    needs: Needs,
    tiles: Tiles<'a>,
}

impl<'a> Batch<'a> {
    #[inline(always)]
    pub(super) fn tiled(tiled: &'a Tiled<'a>) -> Self {
        Self {
            table: tiled.table,
            len: tiled.plan.nest.len,
            needs: tiled.plan.needs,
            tiles: Tiles::Tiled(tiled),
        }
    }

    /// The elements in each row.
    #[inline(always)]
    pub fn row_len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    pub fn args(&self) -> Table<'a> {
        self.table
    }

    #[inline(always)]
    fn totals(&self) -> Table<'a> {
        self.table.skip(self.needs.num_args.into())
    }

    /// Whether what `fold_into_y` writes is there for the next pass, at full precision.
    #[inline(always)]
    pub fn keeps_y(&self) -> bool {
        match self.tiles {
            Tiles::Whole(_) => true,
            Tiles::Tiled(tiled) => tiled.plan.num_tiles == 1 || tiled.plan.is_direct(Y),
        }
    }

    /// The totals of each row. The loops run in turn on each tile, and the last one's merge joins the tiles.
    #[inline(always)]
    pub fn fold(&self, loops: &[&Loop], key: Key) -> Table<'a> {
        self.run(&Pass { loops, key, source: Source::X, writes: false, is_last: false });
        self.totals()
    }

    /// As `fold`, for a loop that writes its terms to y.
    #[inline(always)]
    pub fn fold_into_y(&self, code: &Loop) -> Table<'a> {
        self.run(&Pass {
            loops: &[code],
            key: Key::default(),
            source: Source::X,
            writes: true,
            is_last: false,
        });
        self.totals()
    }

    /// Computes y by loops of which each takes what the one before gave. Their totals are dropped.
    #[inline(always)]
    pub fn map(&self, loops: &[&Loop], source: Source) {
        assert!(source == Source::X || self.keeps_y());
        self.run(&Pass { loops, key: Key::default(), source, writes: true, is_last: true });
    }

    /// Computes y by a cumulative loop.
    #[inline(always)]
    pub fn scan(&self, code: &Loop) {
        self.totals().fill(0, 0.0);
        self.map(&[code], Source::X);
    }

    #[inline(never)]
    fn run(&self, pass: &Pass) {
        match self.tiles {
            Tiles::Tiled(tiled) if pass.is_last => tiled.map(pass),
            Tiles::Tiled(tiled) => tiled.fold(pass),
            Tiles::Whole(Whole { form, lines, .. }) => {
                let (args, totals) = (self.args(), self.totals());
                let y = if pass.writes { lines[Y] } else { Lines::ABSENT };
                assert!(!pass.writes || y.is_present());
                let tile = Tile {
                    x: lines[X],
                    y,
                    weight: lines[WEIGHT],
                    bias: lines[BIAS],
                    ..Tile::new(0..self.len, args, totals)
                };
                // SAFETY: the promise made to `Whole::new`.
                unsafe { pass.run(*form, tile, self.needs.working, [args.cells.len(), totals.cells.len()]) }
            }
        }
    }

    #[inline(always)]
    pub fn has_result(&self, result: usize) -> bool {
        match self.tiles {
            Tiles::Whole(whole) => whole.results[result].1.is_some(),
            Tiles::Tiled(tiled) => tiled.plan.nest.datatypes[RESULT + result].is_some(),
        }
    }

    /// Casts a value of `datatype` for each row into one of the results.
    #[inline(never)]
    pub fn put(&self, result: usize, values: &[Cell<f64>], datatype: Datatype) {
        let num_rows = self.table.num_rows;
        assert!(num_rows * datatype.size() <= size_of_val(values));
        // SAFETY: there is a value for each row, and the rows lie in the result.
        unsafe {
            let (to, stored) = match self.tiles {
                Tiles::Whole(whole) => whole.results[result],
                Tiles::Tiled(tiled) => {
                    return tiled.band.put(tiled.plan, result, values.as_ptr().cast(), datatype);
                }
            };
            match (num_rows, datatype, stored.expect("the result is present")) {
                // A cast's vector would wait for the narrower store that has just written the value.
                (1, Datatype::Fp64, Datatype::Fp32) => {
                    to.cast::<f32>().write_unaligned(values[0].get() as f32)
                }
                (_, _, stored) => {
                    cast(datatype, stored).run(&Run::new(num_rows, to, [values.as_ptr().cast(); _]))
                }
            }
        }
    }
}
