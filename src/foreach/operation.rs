//! What is done to each entry, and how the entries are shared among threads.

use std::ops::Range;

use super::error::Result;
use super::table::{Datatypes, PIECE};
use super::view::{Entry, Part, View};
use crate::engine::spread;
use crate::threadpool::Pool;

/// Nothing is kept for each entry, so that a plan runs without allocating: the choice is made to
/// check an entry and again to run it, and one choice serves every like entry that follows.
pub trait Operation: Sync {
    /// A kernel and its constants.
    type Choice;

    /// Checks what does not depend on an entry, for lists of this length.
    fn check_length(&self, _length: usize) -> Result<()> {
        Ok(())
    }

    /// Whether two entries with the same datatypes get the same choice.
    #[inline]
    fn chooses_alike(&self, _index: usize, _other: usize) -> bool {
        true
    }

    fn choose(&self, entry: &Entry) -> Result<Self::Choice>;

    /// An element's time, in the units of `Kernel::cost`.
    fn cost(choice: &Self::Choice) -> usize;

    /// # Safety
    /// `choice` is for the part's entry, the lists were opened for this operation's usage, and no
    /// other thread has this part.
    unsafe fn run(&self, choice: &Self::Choice, part: &Part);
}

/// The latest choice, and the entry for which it was made.
struct Memo<O: Operation>(Option<(usize, Datatypes, O::Choice)>);

impl<O: Operation> Memo<O> {
    #[inline(always)]
    fn serves(&self, operation: &O, entry: &Entry) -> bool {
        self.0.as_ref().is_some_and(|&(index, datatypes, _)| {
            datatypes == entry.row.datatypes && operation.chooses_alike(index, entry.index)
        })
    }

    #[inline(never)]
    fn renew(&mut self, operation: &O, entry: &Entry) -> Result<&O::Choice> {
        Ok(&self.0.insert((entry.index, entry.row.datatypes, operation.choose(entry)?)).2)
    }

    /// # Safety
    /// As for `Operation::run`.
    #[inline(always)]
    unsafe fn run(&mut self, operation: &O, part: &Part) {
        if !self.serves(operation, &part.entry) {
            assert!(self.renew(operation, &part.entry).is_ok(), "an argument changed during the call");
        }
        if let Some((.., choice)) = &self.0 {
            // SAFETY: the caller's promise.
            unsafe { operation.run(choice, part) };
        }
    }
}

/// Checks every entry, and returns the highest cost.
pub fn check<O: Operation>(view: &View, operation: &O) -> Result<usize> {
    operation.check_length(view.length())?;
    let (mut memo, mut cost) = (Memo(None), 1);
    for entry in view.entries() {
        if !memo.serves(operation, &entry) {
            cost = cost.max(O::cost(memo.renew(operation, &entry)?));
        }
    }
    Ok(cost)
}

/// Runs every element once. The entries form one line of pieces, and each thread takes stretches of it.
///
/// # Safety
/// The view was opened for the operation's usage, and has passed `check`.
pub unsafe fn run<O: Operation>(view: &View, operation: &O, cost: usize, pool: Pool) {
    let table = view.table;
    // SAFETY: the caller's promise. Stretches share no piece, and solo entries run one at a time.
    unsafe {
        let stretch = |pieces| run_stretch(view, operation, pieces);
        spread(pool, table.num_pieces, table.num_shared_elements, cost, &stretch);
        if table.has_solo_rows {
            let mut memo = Memo(None);
            for entry in view.entries().filter(|entry| entry.row.is_solo()) {
                memo.run(operation, &Part { entry, range: 0..entry.row.len, pool });
            }
        }
    }
}

unsafe fn run_stretch<O: Operation>(view: &View, operation: &O, pieces: Range<usize>) {
    let rows = &view.table.rows[..];
    let first = rows.partition_point(|row| row.end_piece <= pieces.start);
    let mut end_piece = rows[..first].last().map_or(0, |row| row.end_piece);
    let mut memo = Memo(None);
    for (index, row) in rows.iter().enumerate().skip(first) {
        let start_piece = std::mem::replace(&mut end_piece, row.end_piece);
        if start_piece >= pieces.end {
            break;
        }
        let start = pieces.start.saturating_sub(start_piece) * PIECE;
        let range = match row.is_flat() {
            true => start..row.len.min((pieces.end - start_piece) * PIECE),
            // A strided entry goes whole to the stretch that has its first piece.
            false => 0..if start == 0 { row.len } else { 0 },
        };
        if let Some(entry) = view.entry(index)
            && !range.is_empty()
            && !row.is_solo()
        {
            // SAFETY: the caller's promise.
            unsafe { memo.run(operation, &Part { entry, range, pool: Pool::NONE }) };
        }
    }
}
