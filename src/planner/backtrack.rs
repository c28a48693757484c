//! A depth-first search for a plan that fits a given capacity.
//!
//! Each choice takes one section of a valley and tries the buffers that could lie on its floor, and
//! then none. A dead end blames a range of sections, and the search jumps back to the latest move
//! inside it, so unrelated parts of the problem are not searched again. Sections that overflow heat
//! up and are decided earlier; restarts with new preferences get the search out of a bad beginning.

use std::ops::Range;

use fastrand::Rng;

use super::problem::{Buffer, Placement, Problem, align_up};
use super::skyline::{Level, Move, Plateau, Skyline, Undo, hull};
use crate::fallible::{OutOfMemory, TryGrow, try_filled};

/// How many choices may run out of moves before the shortest run restarts.
const PATIENCE: u64 = 40;
/// How many choices the smallest restart takes back.
const SETBACK: usize = 8;
/// The share of its heat that a section keeps at a restart.
const COOLING: f32 = 0.9;
/// A factor of two, in the logarithmic scores.
const DOUBLING: u32 = 1 << 8;

pub enum Outcome {
    Found(Placement),
    /// Every choice was tried.
    Exhausted,
    GaveUp,
}

struct Choice {
    /// Where its untried moves start in `Backtracker::moves`.
    first_move: usize,
    /// Of the move being tried.
    undo: Option<Undo>,
    /// The sections whose state gave these moves and made the tried ones fail.
    blame: Range<usize>,
}

/// How much a run likes each trait of a buffer.
#[derive(Default)]
struct Taste {
    seed: u64,
    size: u32,
    snugness: u32,
    noise: u32,
}

impl Taste {
    fn random(rng: &mut Rng) -> Self {
        let mut one_of = |values: &[u32]| values[rng.usize(..values.len())];
        Self {
            size: one_of(&[1, DOUBLING / 4, DOUBLING]),
            snugness: one_of(&[0, DOUBLING, 2 * DOUBLING]),
            noise: one_of(&[DOUBLING / 4, DOUBLING, 2 * DOUBLING]),
            seed: rng.u64(..),
        }
    }

    /// Long buffers are best placed early, since they need a long flat floor.
    fn score(&self, id: u32, buffer: &Buffer, snug_edges: u32) -> u32 {
        // A float's bits are close to its logarithm, and unlike `log2` the same on every platform.
        let log2 = |value: usize| (value as f32).to_bits() / ((1 << 23) / DOUBLING);
        let noise = Rng::with_seed(self.seed ^ u64::from(id)).u32(..self.noise);
        log2(buffer.sections().len())
            + log2(buffer.size) * self.size / DOUBLING
            + snug_edges * self.snugness
            + noise
    }
}

pub struct Backtracker {
    skyline: Skyline,
    capacity: usize,
    /// The capacity as padded buffers see it.
    ceiling: usize,
    choices: Vec<Choice>,
    /// The untried moves of every choice, each choice's best last.
    moves: Vec<Move>,
    heat: Vec<f32>,
    /// The section of the latest overflow. The search stays near it until it is settled.
    focus: usize,
    rng: Rng,
    taste: Taste,
    /// Scratch: a valley's candidates, each a score above an id, and how their number changes at each section.
    candidates: Vec<u64>,
    count_changes: Vec<i32>,
}

impl Backtracker {
    pub fn new(problem: &Problem) -> Result<Self, OutOfMemory> {
        Ok(Self {
            skyline: Skyline::new(problem)?,
            capacity: 0,
            ceiling: 0,
            choices: Vec::new(),
            moves: Vec::new(),
            heat: try_filled(0.0, problem.num_sections)?,
            focus: 0,
            rng: Rng::with_seed(1),
            taste: Taste::default(),
            candidates: Vec::new(),
            count_changes: try_filled(0, problem.num_sections + 1)?,
        })
    }

    pub fn steps(&self) -> u64 {
        self.skyline.steps
    }

    /// The least capacity that `fit` may be given: the fullest section with its unavoidable padding.
    pub fn least_capacity(&self) -> usize {
        self.skyline.least_capacity
    }

    /// Searches until `steps()` passes `step_limit`.
    pub fn fit(&mut self, capacity: usize, step_limit: u64) -> Result<Outcome, OutOfMemory> {
        self.capacity = capacity;
        self.ceiling = align_up(capacity, self.skyline.grain);
        self.restart(0);
        let mut run = 0u64;
        loop {
            // Every second run goes back twice as far, every fourth four times, and so on. So a long
            // problem mostly keeps what it has solved, yet no early choice is final.
            run += 1;
            let scale = run.trailing_zeros();
            if let Some(outcome) = self.run(PATIENCE << (scale / 2), step_limit)? {
                return Ok(outcome);
            }
            self.restart(self.choices.len().saturating_sub(SETBACK << scale));
        }
    }

    fn restart(&mut self, kept_choices: usize) {
        while self.choices.len() > kept_choices {
            self.drop_choice();
        }
        self.heat.iter_mut().for_each(|heat| *heat = if *heat < 0.01 { 0.0 } else { *heat * COOLING });
        self.skyline.steps += self.heat.len() as u64 / 4;
        self.taste = Taste::random(&mut self.rng);
    }

    fn drop_choice(&mut self) {
        if let Some(Choice { first_move, undo, .. }) = self.choices.pop() {
            self.moves.truncate(first_move);
            if let Some(undo) = undo {
                self.skyline.revert(&undo);
            }
        }
    }

    /// `None` once `patience` choices have run out of moves; every choice left then has a move made.
    fn run(&mut self, mut patience: u64, step_limit: u64) -> Result<Option<Outcome>, OutOfMemory> {
        while patience > 0 {
            let Some(valley) = self.next_valley() else {
                return Ok(Some(Outcome::Found(self.skyline.placement()?)));
            };
            self.add_choice(&valley)?;
            loop {
                if self.steps() > step_limit || self.skyline.is_too_deep() {
                    return Ok(Some(Outcome::GaveUp));
                }
                match self.try_next_move(&mut patience)? {
                    None => break,
                    Some(blame) if self.jump_back(&blame) => {}
                    Some(_) => return Ok(Some(Outcome::Exhausted)),
                }
            }
        }
        Ok(None)
    }

    /// Makes the latest choice's next move. If it has none, or the move fails, returns what is to blame.
    fn try_next_move(&mut self, patience: &mut u64) -> Result<Option<Range<usize>>, OutOfMemory> {
        let choice = self.choices.last_mut().expect("a choice is open");
        let has_moves = self.moves.len() > choice.first_move;
        let Some(next) = self.moves.pop_if(|_| has_moves) else {
            *patience = patience.saturating_sub(1);
            return Ok(self.choices.pop().map(|choice| choice.blame));
        };
        let (undo, lifted) = self.skyline.apply(next)?;
        let level = self.skyline.floors[undo.sections.start];
        choice.undo = Some(undo);
        Ok(self.skyline.find_overflow(lifted, level, self.ceiling).map(|(section, blame)| {
            self.heat[section] += 1.0;
            self.focus = section;
            blame
        }))
    }

    /// Takes back the latest move that changed a blamed section, and all after it. False if there is none.
    fn jump_back(&mut self, blame: &Range<usize>) -> bool {
        while let Some(choice) = self.choices.last_mut() {
            let is_blamed =
                |undo: &mut Undo| undo.sections.start < blame.end && blame.start < undo.sections.end;
            if let Some(undo) = choice.undo.take_if(is_blamed) {
                self.skyline.revert(&undo);
                choice.blame = hull(&choice.blame, blame);
                return true;
            }
            self.drop_choice();
        }
        false
    }

    /// The valley downhill from the focus, or `None` when every buffer is placed.
    fn next_valley(&mut self) -> Option<Plateau> {
        let Skyline { loads, steps, .. } = &mut self.skyline;
        let focus = self.focus;
        let nearby = (0..loads.len()).flat_map(|distance| [focus + distance, focus.wrapping_sub(distance)]);
        self.focus = nearby
            .inspect(|_| *steps += 1)
            .find(|&section| loads.get(section).is_some_and(|&load| load != 0))?;
        let mut section = self.focus;
        loop {
            let plateau = self.skyline.plateau_around(section);
            section = match plateau.walls {
                [left, right] if left.min(right) > plateau.floor => return Some(plateau),
                [left, right] if left <= right => plateau.sections.start - 1,
                _ => plateau.sections.end,
            };
        }
    }

    fn add_choice(&mut self, valley: &Plateau) -> Result<(), OutOfMemory> {
        let [left, right] = valley.walls.map(|wall| usize::from(wall != Level::SHEER));
        let blame = valley.sections.start - left..valley.sections.end + right;
        self.choices.try_push(Choice { first_move: self.moves.len(), undo: None, blame })?;
        let lowest_end = self.find_candidates(valley)?;
        self.moves.try_make_room(self.candidates.len() + 1)?;

        let buffers = &self.skyline.buffers;
        let id_of = |candidate: &u64| *candidate as u32;
        let spans_all = |id: u32| buffers[id as usize].sections() == valley.sections;
        if left + right == 0
            && self.skyline.never_pads
            && let Some(id) = self.candidates.iter().map(id_of).find(|&id| spans_all(id))
        {
            // A buffer that meets all the others can be moved to the bottom of any plan.
            self.moves.push(Move::Place(id));
        } else if let Some(section) = self.most_constrained_section(valley) {
            if self.slack(section) > 0 {
                self.moves.push(Move::Raise(section..section + 1, valley.floor.closed()));
            }
            self.candidates
                .retain(|candidate| buffers[id_of(candidate) as usize].sections().contains(&section));
            self.candidates.sort_unstable();
            self.moves.extend(self.candidates.iter().map(id_of).map(Move::Place));
            self.skyline.steps += 4 * self.candidates.len() as u64;
        } else {
            // Giving up space that a buffer fits in cannot beat putting it there, which is tried elsewhere.
            let rim = valley.walls[0].min(valley.walls[1]);
            if rim != Level::SHEER && lowest_end > rim.address() {
                self.moves.push(Move::Raise(valley.sections.clone(), rim));
            }
        }
        Ok(())
    }

    /// Lists the buffers that may lie on the valley's floor. Returns the lowest end of any buffer within it.
    fn find_candidates(&mut self, valley: &Plateau) -> Result<usize, OutOfMemory> {
        let (skyline, sections) = (&self.skyline, &valley.sections);
        let born = skyline.born_in(sections.clone());
        self.candidates.clear();
        self.count_changes[sections.start..=sections.end].fill(0);
        let mut lowest_end = usize::MAX;
        for id in born.clone().filter(|&id| skyline.offsets[id as usize].is_none()) {
            let buffer = &skyline.buffers[id as usize];
            if buffer.sections().end > sections.end {
                continue;
            }
            let zone = skyline.drop_zone(id);
            lowest_end = lowest_end.min(zone.end);
            let too_high = zone.start.saturating_add(buffer.size) > self.capacity;
            if too_high || valley.floor.is_closed() || !skyline.landings[id as usize].supported {
                continue;
            }
            let flush = [buffer.sections().start == sections.start, buffer.sections().end == sections.end];
            let level_with = valley.walls.map(|wall| wall.address() == zone.end);
            let snug_edges =
                (0..2).filter(|&side| flush[side]).map(|side| 1 + u32::from(level_with[side])).sum();
            self.candidates
                .try_push(u64::from(self.taste.score(id, buffer, snug_edges)) << 32 | u64::from(id))?;
            self.count_changes[buffer.first as usize] += 1;
            self.count_changes[buffer.end as usize] -= 1;
        }
        self.skyline.steps += (40 + born.len() + 2 * sections.len() + 4 * self.candidates.len()) as u64;
        Ok(lowest_end)
    }

    /// The section with the fewest moves for its heat, among those that have a candidate.
    fn most_constrained_section(&self, valley: &Plateau) -> Option<usize> {
        let (mut count, mut best) = (0, (f32::INFINITY, None));
        for section in valley.sections.clone() {
            count += self.count_changes[section];
            let slack = self.slack(section);
            let moves = count as f32 + if slack > 0 { 1.0 + slack as f32 / self.ceiling as f32 } else { 0.0 };
            let freedom = moves / (self.heat[section] + 1.0);
            if count > 0 && freedom < best.0 {
                best = (freedom, Some(section));
            }
        }
        best.1
    }

    /// The bytes that a section can still leave empty.
    fn slack(&self, section: usize) -> usize {
        (self.ceiling - self.skyline.loads[section]).saturating_sub(self.skyline.floors[section].address())
    }
}
