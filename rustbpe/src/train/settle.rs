//! Updates one partition of the pairs with the neighbours that all lanes found in a round.

use super::corpus::Place;
use super::neighbours::{Neighbour, Neighbours};
use super::pairs::Partition;
use super::round::Chosen;
use super::tokens::Tokens;
use crate::TokenId;

/// The indices of a lane's two lists of neighbours.
const BEFORE: usize = 0;
const AFTER: usize = 1;

/// Working memory, which is empty again after each side of each merge.
#[derive(Default)]
#[repr(align(128))] // so that two threads never write to one cache line
pub(super) struct Settler {
    /// The partition's new pairs that may reach the floor. Most new pairs cannot.
    candidates: Vec<Candidate>,
    /// By the neighbour's id: its index in `candidates` plus one, or zero.
    entries: Vec<u32>,
    /// A candidate's index, a lane's index, and what that lane found of the candidate.
    sightings: Vec<(usize, usize, Neighbour)>,
}

#[derive(Default)]
struct Candidate {
    neighbour: TokenId,
    count: u64,
    len: usize,
    /// None if the pair is not kept.
    places: Option<Vec<Place>>,
}

impl Settler {
    pub fn settle(
        &mut self,
        partition: &mut Partition,
        round: &[Chosen],
        lanes: &[&[Neighbours; 2]],
        tokens: &Tokens,
    ) {
        self.entries.resize(tokens.spans.len(), 0);
        // A pair that reaches the floor has at least its share of it in one lane.
        let share = partition.floor.div_ceil(lanes.len() as u64);
        for (index, chosen) in round.iter().enumerate() {
            let ((left, right), merged) = (chosen.merge.pair, chosen.id);
            // In `abab`, the first merge is counted as making `(n, a)`, which the second unmakes.
            let mut doubled = 0;
            for (side, outer) in [(BEFORE, left), (AFTER, right)] {
                let beside = |id, other| if side == BEFORE { (other, id) } else { (id, other) };
                let found = lanes.iter().map(|lane| lane[side].of_merge(index));
                for &Neighbour { id, weight, .. } in found.clone().flatten() {
                    if id == merged {
                        doubled += weight;
                    } else {
                        partition.note_loss(beside(outer, id), weight);
                    }
                    if (weight >= share) & partition.owns(beside(merged, id)) {
                        self.propose(id);
                    }
                }
                if self.candidates.is_empty() {
                    continue;
                }
                self.add_up(found);
                for Candidate { neighbour, count, len, places } in &mut self.candidates {
                    *count -= if side == AFTER && *neighbour == left { doubled } else { 0 };
                    let is_kept =
                        *count >= partition.floor && tokens.may_merge(beside(merged, *neighbour));
                    *places = is_kept.then(|| Vec::with_capacity(*len));
                }
                for (entry, lane, neighbour) in self.sightings.drain(..) {
                    if let Some(places) = &mut self.candidates[entry].places {
                        places.extend(lanes[lane][side].places(&neighbour));
                    }
                }
                for Candidate { neighbour, count, places, .. } in self.candidates.drain(..) {
                    self.entries[neighbour as usize] = 0;
                    if let Some(places) = places {
                        partition.insert(beside(merged, neighbour), count, places.into());
                    }
                }
            }
        }
        partition.apply_losses();
        partition.check_ahead();
    }

    #[inline]
    fn propose(&mut self, neighbour: TokenId) {
        let entry = &mut self.entries[neighbour as usize];
        if *entry == 0 {
            self.candidates.push(Candidate { neighbour, ..Candidate::default() });
            *entry = self.candidates.len() as u32;
        }
    }

    /// Totals each candidate over what each lane has `found`.
    fn add_up<'a>(&mut self, found: impl Iterator<Item = &'a [Neighbour]>) {
        for (lane, neighbours) in found.enumerate() {
            for neighbour in neighbours {
                if let Some(entry) = (self.entries[neighbour.id as usize] as usize).checked_sub(1) {
                    self.candidates[entry].count += neighbour.weight;
                    self.candidates[entry].len += neighbour.len as usize;
                    self.sightings.push((entry, lane, *neighbour));
                }
            }
        }
    }
}
