//! What is done to each entry, and how the entries are shared among threads.

use std::ops::Range;

use arrayvec::ArrayVec;

use super::list::MAX_LISTS;
use super::table::{Datatypes, PIECE};
use super::view::{Entry, Part, View};
use crate::error::Result;
use crate::kernels::movement::{CACHE_LINE, prefetch};
use crate::loops::spread;
use crate::threadpool::Pool;

/// Where `Operation::run_arrays` finds the last list, however many there are.
pub const LAST_LIST: usize = MAX_LISTS - 1;

/// Nothing is kept for each entry, so that a plan runs without allocating: the choice is made to
/// check an entry and again to run it, and one choice serves every like entry that follows.
pub trait Operation: Sync {
    /// A kernel and its constants.
    type Choice;

    /// Checks what does not depend on an entry, for lists of this length.
    fn check_length(&self, _length: usize) -> Result<()> {
        Ok(())
    }

    /// Whether entries with the same datatypes always get the same choice.
    fn is_uniform(&self) -> bool {
        true
    }

    /// Whether these two do.
    #[inline(always)]
    fn chooses_alike(&self, _index: usize, _other: usize) -> bool {
        self.is_uniform()
    }

    fn choose(&self, entry: &Entry) -> Result<Self::Choice>;

    /// An element's time, in the units of `Kernel::cost`.
    fn cost(choice: &Self::Choice) -> usize;

    /// Whether `run_arrays` will do for a flat part of this length: no tensor needs a cast.
    fn takes_arrays(choice: &Self::Choice, len: usize) -> bool;

    /// Runs `len` consecutive elements of entry `index`. The last list is also at `LAST_LIST`.
    ///
    /// # Safety
    /// As for `run_part`, and `takes_arrays` holds.
    unsafe fn run_arrays(
        &self,
        choice: &Self::Choice,
        index: usize,
        len: usize,
        arrays: &[*mut u8; MAX_LISTS],
    );

    /// # Safety
    /// `choice` is for the part's entry, the lists were opened for this operation's usage, and no
    /// other thread has this part.
    unsafe fn run_part(&self, choice: &Self::Choice, part: &Part);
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

    /// For an entry that has been checked.
    #[inline(always)]
    fn get(&mut self, operation: &O, entry: &Entry) -> &O::Choice {
        if !self.serves(operation, entry) {
            assert!(self.renew(operation, entry).is_ok(), "an argument changed during the call");
        }
        &self.0.as_ref().expect("a choice was just made").2
    }
}

/// Checks every entry, and returns the highest cost.
pub fn check<O: Operation>(view: &View, operation: &O) -> Result<usize> {
    operation.check_length(view.length())?;
    let count = if view.table.summary.is_uniform() && operation.is_uniform() { 1 } else { usize::MAX };
    let (mut memo, mut cost) = (Memo(None), 1);
    for entry in view.entries().take(count) {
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
    let summary = &view.table.summary;
    // SAFETY: the caller's promise. Stretches share no piece, and solo entries run one at a time.
    unsafe {
        let stretch = |pieces| run_stretch(view, operation, pieces);
        spread(pool, summary.num_pieces, summary.num_shared_elements, cost, &stretch);
        if summary.has_solo_rows {
            let mut memo = Memo(None);
            for entry in view.entries().filter(|entry| entry.row.is_solo()) {
                operation
                    .run_part(memo.get(operation, &entry), &Part { entry, range: 0..entry.row.len, pool });
            }
        }
    }
}

unsafe fn run_stretch<O: Operation>(view: &View, operation: &O, pieces: Range<usize>) {
    let rows = view.table.rows();
    let mut index =
        if pieces.start == 0 { 0 } else { rows.partition_point(|row| row.end_piece <= pieces.start) };
    let mut memo = Memo(None);
    while let Some(row) = rows.get(index) {
        let start_piece = rows[..index].last().map_or(0, |row| row.end_piece);
        if start_piece >= pieces.end {
            break;
        }
        let start = pieces.start.saturating_sub(start_piece) * PIECE;
        let range = match row.is_flat() {
            true => start..row.len.min((pieces.end - start_piece) * PIECE),
            // A strided entry goes whole to the stretch that has its first piece.
            false => 0..if start == 0 { row.len } else { 0 },
        };
        let mut next = index + 1;
        if let Some(entry) = view.entry(index).filter(|_| !range.is_empty() && !row.is_solo()) {
            let choice = memo.get(operation, &entry);
            // SAFETY: the caller's promise.
            unsafe {
                if range.len() == row.len {
                    next = run_whole_rows(view, operation, choice, index, pieces.end);
                }
                if range.len() < row.len || next == index {
                    operation.run_part(choice, &Part { entry, range, pool: Pool::NONE });
                    next = index + 1;
                }
            }
        }
        index = next;
    }
}

/// Runs rows from `first` for as long as they are plain arrays, get this choice and end by `end_piece`.
/// Returns the first row that it did not run.
#[inline(never)]
unsafe fn run_whole_rows<O: Operation>(
    view: &View,
    operation: &O,
    choice: &O::Choice,
    first: usize,
    end_piece: usize,
) -> usize {
    /// Small tensors end before the processor has noticed that they are being read in order.
    const ROWS_AHEAD: usize = 8;
    const LINES_AHEAD: usize = 4;
    let (rows, data, width) = (view.table.rows(), view.table.arrays.addresses(), view.table.width);
    let mut columns = [view.lists[view.lists.len() - 1].0; MAX_LISTS];
    for (column, list) in columns.iter_mut().zip(&view.lists) {
        *column = list.0;
    }
    let (datatypes, used) = (rows[first].datatypes, &columns[..view.lists.len()]);
    let size = datatypes.size(used[0]);
    // In place, two columns have the same bytes.
    let mut prefetched = ArrayVec::<usize, MAX_LISTS>::new();
    for &column in used {
        let addresses = view.table.data(first);
        if prefetched.iter().all(|&earlier| addresses[earlier] != addresses[column]) {
            prefetched.push(column);
        }
    }
    // SAFETY: the table has `width` addresses for each row, and a view's columns are below that.
    let address = |index: usize, column: usize| unsafe { *data.get_unchecked(index * width + column) };
    let is_uniform = operation.is_uniform();
    for index in first..rows.len() {
        let row = &rows[index];
        let is_plain = row.is_flat() && !row.is_solo() && O::takes_arrays(choice, row.len);
        if !is_plain
            || row.end_piece > end_piece
            || row.datatypes != datatypes
            || !is_uniform && index != first && !operation.chooses_alike(first, index)
        {
            return index;
        }
        if let Some(later_row) = rows.get(index + ROWS_AHEAD) {
            // Shorter steps keep to a shorter row, with no branch.
            let step = (later_row.len.wrapping_mul(size) / LINES_AHEAD).min(CACHE_LINE);
            for &column in &prefetched {
                let later = address(index + ROWS_AHEAD, column);
                (0..LINES_AHEAD).for_each(|line| prefetch(later.wrapping_add(line * step)));
            }
        }
        if row.len > 0 {
            let arrays = std::array::from_fn(|list| address(index, columns[list]));
            // SAFETY: the caller's promise.
            unsafe { operation.run_arrays(choice, index, row.len, &arrays) };
        }
    }
    rows.len()
}
