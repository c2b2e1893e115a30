//! The trainer and the encoder against naive versions of themselves.
#![allow(clippy::unwrap_used)]

use std::cmp::Reverse;
use std::collections::BTreeMap;

use fastrand::Rng;
use rustbpe::*;

type Words = Vec<(Vec<u8>, u64)>;

fn splitter() -> Splitter {
    Splitter::named("whitespace").unwrap()
}

fn counter_of(words: &Words) -> Counter {
    let counter = Counter::new(splitter(), 1, Counter::DEFAULT_CACHE_BYTES);
    counter.add_words(words.iter().map(|(word, count)| (&word[..], *count))).unwrap();
    counter
}

fn train(words: &Words, options: &Options) -> Vec<Merge> {
    Trainer::default().train(&[(&counter_of(words), 1)], options, &Stop::default()).unwrap()
}

fn train_naively(words: &Words, options: &Options) -> Vec<Merge> {
    let as_ids = |word: &[u8]| word.iter().map(|&byte| TokenId::from(byte)).collect::<Vec<_>>();
    let mut words: Vec<_> = words.iter().map(|(word, count)| (as_ids(word), count)).collect();
    let (mut merges, mut lengths) = (Vec::new(), vec![1; 256]);
    while merges.len() < options.merges {
        let mut counts = BTreeMap::<Pair, u64>::new();
        for (word, count) in &words {
            word.windows(2)
                .for_each(|pair| *counts.entry((pair[0], pair[1])).or_default() += *count);
        }
        let length = |(left, right): Pair| lengths[left as usize] + lengths[right as usize];
        counts.retain(|&pair, count| {
            *count >= options.min_frequency && length(pair) <= options.max_token_bytes
        });
        let Some((pair, frequency)) =
            counts.into_iter().max_by_key(|&(pair, count)| (count, Reverse(pair)))
        else {
            break;
        };
        for (word, _) in &mut words {
            for id in std::mem::take(word) {
                match word.last_mut() {
                    Some(last) if (*last, id) == pair => *last = lengths.len() as TokenId,
                    _ => word.push(id),
                }
            }
        }
        lengths.push(length(pair));
        merges.push(Merge { pair, frequency });
    }
    merges
}

/// Few letters, so that ties, runs and overlaps are the rule.
fn random_word(random: &mut Rng, longest: usize) -> Vec<u8> {
    let last = random.u8(b'a'..=b'd');
    (0..random.usize(1..=longest)).map(|_| random.u8(b'a'..=last)).collect()
}

fn random_words(random: &mut Rng, words: usize, longest: usize) -> Words {
    (0..words).map(|_| (random_word(random, longest), 1 << random.u32(..6))).collect()
}

#[test]
fn merges_equal_the_naive_trainers() {
    let mut random = Rng::with_seed(1);
    for round in 0..600 {
        let (words, longest) = (random.usize(..40), [3, 12, 300][round % 3]);
        let words = random_words(&mut random, words, longest);
        let options = Options {
            min_frequency: random.choice([1, 1, 2, 30]).unwrap(),
            max_token_bytes: random.choice([usize::MAX, usize::MAX, 1, 2, 5]).unwrap(),
            threads: random.usize(1..4),
            release: random.bool(),
            ..Options::new(random.usize(..120))
        };
        assert_eq!(train(&words, &options), train_naively(&words, &options), "round {round}");
    }
}

#[test]
fn merges_shared_between_threads_equal_the_naive_trainers() {
    let words = random_words(&mut Rng::with_seed(2), 8000, 60);
    let expected = train_naively(&words, &Options::new(60));
    for threads in [1, 2, 7] {
        assert_eq!(train(&words, &Options { threads, ..Options::new(60) }), expected);
    }
}

/// With many letters few pairs conflict, so most merges share a round with others.
#[test]
fn long_rounds_of_merges_equal_the_naive_trainers() {
    let mut random = Rng::with_seed(6);
    for round in 0..40 {
        let word = |random: &mut Rng| (0..random.usize(2..7)).map(|_| random.u8(..24)).collect();
        let words: Words = (0..250).map(|_| (word(&mut random), 1 << random.u32(..3))).collect();
        let options = Options {
            max_token_bytes: random.choice([usize::MAX, 3]).unwrap(),
            threads: random.usize(1..6),
            ..Options::new(200)
        };
        assert_eq!(train(&words, &options), train_naively(&words, &options), "round {round}");
    }
}

#[test]
fn a_length_cap_sends_training_below_its_floor() {
    let words = vec![(b"ab".to_vec(), 100), (b"abab".to_vec(), 100), (b"xy".to_vec(), 1)];
    let merges = train(&words, &Options { max_token_bytes: 2, ..Options::new(2) });
    assert_eq!(merges.iter().map(|merge| merge.pair).collect::<Vec<_>>(), [(97, 98), (120, 121)]);
}

#[test]
fn going_on_from_a_base_equals_not_stopping() {
    let mut random = Rng::with_seed(3);
    for _ in 0..50 {
        let words = random_words(&mut random, 40, 80);
        let all = train(&words, &Options::new(60));
        let (first, rest) = all.split_at(random.usize(..=all.len()));
        let base = Encoder::from_merges(first, splitter()).unwrap();
        let options = Options {
            base: Some(&base),
            first_id: base.size() as TokenId,
            ..Options::new(rest.len())
        };
        assert_eq!(train(&words, &options), rest);
    }
}

#[test]
fn a_token_that_the_base_cannot_reach_is_not_learned_again() {
    let tokens = ["a", "b", "c", "x", "abc"].map(|token| Some(token.as_bytes()));
    let base =
        Encoder::new(&Vocabulary::new(Tokens::from_iter(tokens)), &Stages::default(), splitter())
            .unwrap();
    let options = Options { base: Some(&base), first_id: 5, ..Options::new(9) };
    let merges = train(&vec![(b"abcx".to_vec(), 1), (b"xabc".to_vec(), 1)], &options);
    assert_eq!(merges[0].pair, (0, 1));
    assert!(merges.iter().all(|merge| merge.pair != (5, 2)));
}

#[test]
fn a_weight_of_two_is_the_text_twice() {
    let mut random = Rng::with_seed(4);
    let (first, second) = (random_words(&mut random, 50, 9), random_words(&mut random, 50, 9));
    let counts = [(&counter_of(&first), 2), (&counter_of(&second), 1)];
    let weighted = Trainer::default().train(&counts, &Options::new(70), &Stop::default()).unwrap();
    assert_eq!(weighted, train(&[first.clone(), first, second].concat(), &Options::new(70)));
}

#[test]
fn counts_past_64_bits_are_refused() {
    let counter = counter_of(&vec![(b"aaaa".to_vec(), u64::MAX / 2)]);
    let result = Trainer::default().train(&[(&counter, 1)], &Options::new(1), &Stop::default());
    assert!(matches!(result, Err(Error::Invalid(_))));
}
