//! The error, and the room in which each thread words it.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::marker::PhantomData;
use std::num::NonZeroU8;

use super::Status;
use crate::log::{Message, compose};
use crate::platform::{PerThread, per_thread};

/// A callback that runs while an error is on its way out may fail too, and so may one of its own. Errors past
/// this many share the last draft.
const NUM_DRAFTS: usize = 3;

struct Draft {
    words: RefCell<Message>,
    /// The list and the position of the operand at fault, if it is one alone.
    operand: Cell<Option<(&'static str, usize)>>,
    is_taken: Cell<bool>,
}

static DRAFTS: PerThread<[Draft; NUM_DRAFTS]> = per_thread!(
    [Draft; NUM_DRAFTS],
    [const { Draft { words: RefCell::new([0; _]), operand: Cell::new(None), is_taken: Cell::new(false) } };
        NUM_DRAFTS]
);

/// A status, and which of this thread's drafts has the words. Make one with `invalid!` and its kin.
pub struct Error(NonZeroU8, PhantomData<*const ()>);

const FAILURES: [Status; 5] = [
    Status::InvalidParameter,
    Status::InvalidState,
    Status::UnsupportedParameter,
    Status::OutOfMemory,
    Status::InternalError,
];

/// Keeps the making of an error out of its caller's code and frame.
#[cold]
#[inline(never)]
pub fn cold<T>(make: impl FnOnce() -> T) -> T {
    make()
}

impl Error {
    #[cold]
    #[inline(never)]
    pub fn new(status: Status, words: fmt::Arguments) -> Self {
        let words = compose(words);
        let draft = DRAFTS.with(|drafts| {
            let number = drafts.iter().position(|draft| !draft.is_taken.get()).unwrap_or(NUM_DRAFTS - 1);
            *drafts[number].words.borrow_mut() = words;
            drafts[number].operand.set(None);
            drafts[number].is_taken.set(true);
            number
        });
        let failure = FAILURES.iter().position(|&failure| failure == status).expect("it is a failure");
        Self(NonZeroU8::MIN.saturating_add((failure * NUM_DRAFTS + draft.unwrap_or(0)) as u8), PhantomData)
    }

    pub fn status(&self) -> Status {
        FAILURES[usize::from(self.0.get() - 1) / NUM_DRAFTS]
    }

    /// `None` on a system that had no memory for the thread's drafts.
    fn with_draft<R>(&self, work: impl FnOnce(&Draft) -> R) -> Option<R> {
        DRAFTS.peek(|drafts| work(&drafts[usize::from(self.0.get() - 1) % NUM_DRAFTS]))
    }

    #[cold]
    #[inline(never)]
    fn reword(&self, words: fmt::Arguments) {
        let words = compose(words);
        self.with_draft(|draft| *draft.words.borrow_mut() = words);
    }

    /// Puts the place where it happened first.
    #[cold]
    #[inline(never)]
    pub fn within(self, place: impl fmt::Display) -> Self {
        self.reword(format_args!("{place}: {self}"));
        self
    }

    #[cold]
    #[inline(never)]
    pub fn followed_by(self, words: impl fmt::Display) -> Self {
        self.reword(format_args!("{self}{words}"));
        self
    }

    /// Notes which operand is at fault, for `naming_operand`.
    #[cold]
    #[inline(never)]
    fn of(self, list: &'static str, position: usize) -> Self {
        self.with_draft(|draft| draft.operand.set(Some((list, position))));
        self
    }

    pub fn of_input(self, position: usize) -> Self {
        self.of("inputs", position)
    }

    pub fn of_output(self, position: usize) -> Self {
        self.of("outputs", position)
    }

    /// For a call whose arguments are the lists `inputs` and `outputs`.
    #[cold]
    pub fn naming_operand(self) -> Self {
        match self.with_draft(|draft| draft.operand.take()).flatten() {
            Some((list, position)) => self.within(format_args!("{list}[{position}]")),
            None => self,
        }
    }
}

impl Drop for Error {
    #[cold]
    #[inline(never)]
    fn drop(&mut self) {
        self.with_draft(|draft| draft.is_taken.set(false));
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut write = |words: &[u8]| {
            let words = words.split(|&byte| byte == 0).next().unwrap_or_default();
            formatter.write_str(str::from_utf8(words).unwrap_or_default())
        };
        let written = self.with_draft(|draft| write(&*draft.words.borrow()));
        written.unwrap_or_else(|| write(self.status().name().to_bytes()))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}

impl std::error::Error for Error {}

#[cfg(test)]
mod tests {
    use crate::error::{Result, Status, bad_state, invalid};

    #[test]
    fn an_error_is_one_byte_and_keeps_its_words_while_others_come_and_go() {
        assert_eq!(size_of::<Result<()>>(), 1);
        let first = bad_state!("the {}", "first").of_input(2);
        for number in 0..100 {
            assert_eq!(invalid!("{number}").within("here").to_string(), format!("here: {number}"));
        }
        assert_eq!(first.status(), Status::InvalidState);
        assert_eq!(first.naming_operand().to_string(), "inputs[2]: the first");
    }
}
