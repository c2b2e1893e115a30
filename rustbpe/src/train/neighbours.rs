//! The tokens on one side of the merged pairs, and the places of the new pairs that they form.

use super::corpus::Place;
use crate::TokenId;

/// What one lane found on one side, for each merge of a round.
#[derive(Default)]
pub(super) struct Neighbours {
    /// Merge after merge.
    found: Vec<Neighbour>,
    /// Where each merge's neighbours begin in `found`, and where the last one's end.
    bounds: Vec<usize>,
    places: Vec<Place>,
    /// For the merge under way, by id: its index in `found` plus one, or zero.
    entries: Vec<u32>,
    /// For the merge under way: an index in `found` and a place.
    sightings: Vec<(u32, Place)>,
}

#[derive(Clone, Copy)]
pub(super) struct Neighbour {
    pub id: TokenId,
    pub weight: u64,
    /// How many places it has, and where they end in the list of them all.
    pub len: u32,
    end: usize,
}

impl Neighbours {
    pub fn begin_round(&mut self, ids: usize) {
        self.entries.resize(ids, 0);
        self.found.clear();
        self.places.clear();
        self.bounds.clear();
        self.bounds.push(0);
    }

    #[inline(always)]
    pub fn add(&mut self, id: TokenId, weight: u64, place: Place) {
        let entry = &mut self.entries[id as usize];
        if *entry == 0 {
            self.found.push(Neighbour { id, weight: 0, len: 0, end: 0 });
            *entry = self.found.len() as u32;
        }
        let neighbour = &mut self.found[*entry as usize - 1];
        neighbour.weight += weight;
        neighbour.len += 1;
        self.sightings.push((*entry - 1, place));
    }

    /// Groups the merge's places by neighbour, with a counting sort.
    pub fn end_merge(&mut self) {
        let (first, mut end) = (self.bounds[self.bounds.len() - 1], self.places.len());
        for neighbour in &mut self.found[first..] {
            self.entries[neighbour.id as usize] = 0;
            neighbour.end = end;
            end += neighbour.len as usize;
        }
        self.places.resize(end, 0);
        for (index, place) in self.sightings.drain(..) {
            let neighbour = &mut self.found[index as usize];
            self.places[neighbour.end] = place;
            neighbour.end += 1;
        }
        self.bounds.push(self.found.len());
    }

    /// The neighbours of the merge at `index` in the round.
    pub fn of_merge(&self, index: usize) -> &[Neighbour] {
        &self.found[self.bounds[index]..self.bounds[index + 1]]
    }

    pub fn places(&self, neighbour: &Neighbour) -> &[Place] {
        &self.places[neighbour.end - neighbour.len as usize..neighbour.end]
    }
}
