//! Runs a regex that has no hand-written splitter, and gives up on one that would never finish.

use std::ops::Range;
use std::time::{Duration, Instant};

use fancy_regex::{Regex, RegexBuilder};

use super::automaton::Automaton;
use crate::{Error, Result, TextFault};

/// The most backtracking for one match, under a second. A regex that needs more is an error.
const BACKTRACK_LIMIT: usize = 20_000_000;

/// The slowest pace that counts as progress. Backtracking is usually some 200 times faster.
const TIME_FOR_A_BYTE: Duration = Duration::from_micros(20);

/// How far a regex may fall behind that pace.
const PATIENCE: Duration = Duration::from_secs(3);

/// The most that one look at the clock can add, since the whole process may have been paused.
const LONGEST_LAP: Duration = Duration::from_millis(500);

#[derive(Debug)]
pub(super) enum Matcher {
    Automaton(Automaton),
    Backtracking(Regex),
}

impl Matcher {
    pub fn new(pattern: &str) -> Result<Self> {
        // Compiled in any case, so that one engine decides what is valid.
        let regex = compile(pattern)?;
        Ok(Automaton::new(pattern).map_or(Self::Backtracking(regex), Self::Automaton))
    }

    /// Shows `found` each match, in order. Some may be empty.
    pub fn for_each_match(
        &self,
        text: &str,
        mut found: impl FnMut(Range<usize>) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::Automaton(automaton) => {
                let mut pace = Pace::new(64);
                automaton
                    .for_each_match(text, |word| pace.keep(word.end).and_then(|()| found(word)))
            }
            Self::Backtracking(regex) => {
                let (mut pace, mut at) = (Pace::new(2), 0);
                regex.find_iter(text).try_for_each(|word| {
                    let word = word.map_err(|error| fault(&error.to_string(), at))?.range();
                    if word.start < at {
                        return Err(fault("its matches overlap", at));
                    }
                    at = word.end;
                    pace.keep(at).and_then(|()| found(word))
                })
            }
        }
    }
}

pub(crate) fn compile(pattern: &str) -> Result<Regex> {
    let regex = RegexBuilder::new(pattern).backtrack_limit(BACKTRACK_LIMIT).build();
    regex.map_err(|error| Error::Invalid(format!("invalid regex: {error}")))
}

fn fault(cause: &str, offset: usize) -> Error {
    Error::text(TextFault::Regex(cause.into()), offset)
}

/// Notices a regex such as `x*y|.`, which reads to the end of a long run for each short match.
/// The engines do not tell how far they read, so this goes by the clock.
struct Pace {
    matches_in_a_lap: usize,
    matches: usize,
    /// When and where the lap began. The first lap is not timed, which spares short texts.
    lap: Option<(Instant, usize)>,
    behind: Duration,
}

impl Pace {
    fn new(matches_in_a_lap: usize) -> Self {
        Self { matches_in_a_lap, matches: 0, lap: None, behind: Duration::ZERO }
    }

    #[inline]
    fn keep(&mut self, at: usize) -> Result<()> {
        self.matches += 1;
        if self.matches < self.matches_in_a_lap {
            return Ok(());
        }
        self.matches = 0;
        let now = Instant::now();
        if let Some((began, from)) = self.lap.replace((now, at)) {
            let allowed = TIME_FOR_A_BYTE * u32::try_from(at - from).unwrap_or(u32::MAX);
            self.behind = (self.behind + (now - began).min(LONGEST_LAP)).saturating_sub(allowed);
        }
        if self.behind > PATIENCE {
            return Err(fault(
                "it looks far ahead for every short match, and would take too long",
                at,
            ));
        }
        Ok(())
    }
}
