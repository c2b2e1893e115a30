//! Counters and caches give the same answers however small their tables are.
#![allow(clippy::unwrap_used)]

use std::collections::BTreeMap;

use fastrand::Rng;
use rustbpe::*;

/// Enough distinct words, short and long, to overflow the smallest tables several times.
fn documents() -> Vec<String> {
    let mut random = Rng::with_seed(1);
    let mut word = || {
        let len = random.choice([1, 2, 5, 7, 8, 14, 15, 16, 40]).unwrap();
        (0..len)
            .map(|_| random.choice(['a', 'b', 'c', 'd', 'e', 'f', '\0', 'é']).unwrap())
            .collect::<String>()
    };
    (0..400).map(|_| (0..1000).map(|_| word()).collect::<Vec<_>>().join(" ")).collect()
}

fn splitter() -> Splitter {
    Splitter::named("whitespace").unwrap()
}

fn counts_in(counter: &Counter) -> BTreeMap<Vec<u8>, u64> {
    let mut counts = BTreeMap::new();
    counter.for_each(|word, count| assert!(counts.insert(word.to_vec(), count).is_none())).unwrap();
    counts
}

fn count(documents: &[String], threads: usize, cache_bytes: usize) -> Counter {
    let counter = Counter::new(splitter(), threads, cache_bytes);
    std::thread::scope(|scope| {
        for share in documents.chunks(documents.len().div_ceil(threads)) {
            scope.spawn(|| {
                counter.add(&Batch::from_strings(share.iter()), &Stop::default()).unwrap()
            });
        }
    });
    counter
}

#[test]
fn counts_do_not_depend_on_threads_or_table_size() {
    let documents = documents();
    let mut expected = BTreeMap::<Vec<u8>, u64>::new();
    for word in documents.iter().flat_map(|document| splitter().split(document).unwrap()) {
        *expected.entry(word.into()).or_default() += 1;
    }
    for (threads, cache_bytes) in [(1, Counter::DEFAULT_CACHE_BYTES), (1, 0), (7, 0)] {
        let counter = count(&documents, threads, cache_bytes);
        let size = counter.size();
        assert!((size.words_seen..=size.words + size.pending_words).contains(&expected.len()));
        assert!(counts_in(&counter) == expected);
        assert_eq!((counter.size().words, counter.size().pending_words), (expected.len(), 0));
    }
}

/// The hot loops hold offsets in 16 bits, and copy the text 8 KiB at a time.
#[test]
fn short_words_survive_between_very_long_ones() {
    let (mut random, stop) = (Rng::with_seed(2), Stop::default());
    let mut words = Vec::new();
    for _ in 0..600 {
        let about = random.choice([1, 1, 1, 1, 1 << 12, 1 << 13, (1 << 16) - 64, 1 << 16]).unwrap();
        let len = if about == 1 { random.usize(1..18) } else { about + random.usize(..40) - 20 };
        words.push(format!(" {}", random.lowercase().to_string().repeat(len)));
    }
    let (text, splitter) = (words.concat(), Splitter::named("nanochat").unwrap());
    assert!(splitter.split(&text).unwrap() == words);

    let mut expected = BTreeMap::<Vec<u8>, u64>::new();
    words.iter().for_each(|word| *expected.entry(word.clone().into()).or_default() += 1);
    let counter = Counter::new(splitter.clone(), 1, 0);
    counter.add(&Batch::from_strings([&text]), &stop).unwrap();
    assert!(counts_in(&counter) == expected);

    let ids = Encoder::from_merges(&[], splitter).unwrap().encode(&text).unwrap();
    assert!(ids.into_iter().eq(text.bytes().map(TokenId::from)));
}

#[test]
fn the_same_words_again_take_no_more_memory() {
    let once = documents()[..50].to_vec();
    let memory = |documents: &[String]| {
        let counter = count(documents, 1, 0);
        counter.flush().unwrap();
        counter.size().memory
    };
    assert_eq!(memory(&vec![once.clone(); 10].concat()), memory(&once));
}

#[test]
fn records_are_repeatable_and_read_back() {
    let (documents, stop) = (&documents()[..100], Stop::default());
    let counter = count(documents, 1, 0);
    let blocks = counter.to_records(3, &stop).unwrap();
    assert!(blocks == count(documents, 5, 0).to_records(3, &stop).unwrap());

    let copy = Counter::new(splitter(), 1, 0);
    blocks.iter().for_each(|block| copy.add_records(block, &stop).unwrap());
    assert!(counts_in(&copy) == counts_in(&counter));
    for damaged in [&blocks[0][..blocks[0].len() - 1], &[5, 0, 1], &[0xFF; 11]] {
        assert!(matches!(copy.add_records(damaged, &stop), Err(Error::Invalid(_))));
    }
}

#[test]
fn threads_that_share_and_overflow_a_cache_get_the_same_ids() {
    let (documents, stop) = (documents(), Stop::default());
    let merges =
        Trainer::default().train(&[(&count(&documents[..9], 1, 0), 1)], &Options::new(300), &stop);
    let encoder = std::sync::Arc::new(Encoder::from_merges(&merges.unwrap(), splitter()).unwrap());
    let words = documents.iter().flat_map(|document| splitter().split(document).unwrap());
    let expected: Vec<_> =
        words.flat_map(|word| encoder.encode_unsplit(word.as_bytes()).unwrap()).collect();

    let corpus = CorpusEncoder::new(encoder, Delimiter::None, false, 0);
    let batch = Batch::from_strings(&documents);
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                assert!(corpus.encode_documents(&batch, &stop, |ids, _| ids == expected).unwrap().0)
            });
        }
    });
}

/// Each word's count, with at most `cap` from each window of each document.
fn capped_counts(documents: &[String], splitter: &Splitter, cap: u32) -> BTreeMap<Vec<u8>, u64> {
    let mut counts = BTreeMap::new();
    for document in documents {
        let (mut times, mut offset) = (BTreeMap::new(), 0);
        for word in splitter.split(document).unwrap() {
            let so_far = times.entry((offset / WINDOW_BYTES, word)).or_insert(0);
            *so_far += 1;
            *counts.entry(word.into()).or_default() += u64::from(*so_far <= cap);
            offset += word.len() as u64;
        }
    }
    counts
}

#[test]
fn capped_counts_do_not_depend_on_batches_or_their_order() {
    let mut random = Rng::with_seed(2);
    let short = documents();
    let long = [short[..40].join(" "), "spam and eggs. ".repeat(20_000)];
    let documents = [&short[100..130], &long, &short[..3], &[String::new()]].concat();
    let clean = Splitter::named("clean").unwrap();
    for (splitter, cap) in [(splitter(), 1), (clean.phrases().unwrap(), 2), (clean, 3)] {
        let expected = capped_counts(&documents, &splitter, cap);
        for most_bytes in [30_000, 400_000] {
            let counter = Counter::new(splitter.clone(), 1, 0).capped(cap);
            let (mut rest, mut lead_in) = (Batch::from_strings(&documents), LeadIn::default());
            let mut batches = Vec::new();
            while !rest.is_empty() {
                let (batch, tail) = rest.split_at(random.usize(1..most_bytes), &splitter);
                if !batch.is_empty() {
                    let next = counter.next_lead_in(&lead_in, &batch).unwrap();
                    batches.push((std::mem::replace(&mut lead_in, next), batch));
                }
                rest = tail;
            }
            random.shuffle(&mut batches);
            for (lead_in, batch) in &batches {
                counter.add_after(lead_in, batch, &Stop::default()).unwrap();
            }
            assert!(counts_in(&counter) == expected, "{} at {cap}", splitter.pattern());
        }
    }
}

#[test]
fn a_cap_holds_over_more_windows_than_a_tally_can_number() {
    let counter = Counter::new(splitter(), 1, 0).capped(u32::MAX);
    let batch = Batch::from_strings(std::iter::repeat_n("a a", 140_000));
    counter.add(&batch, &Stop::default()).unwrap();
    assert_eq!(counts_in(&counter), [(b" ".into(), 140_000), (b"a".into(), 280_000)].into());
}
