//! Every hand-written splitter against the regex engine, whole and across a safe cut.
#![no_main]

use std::sync::LazyLock;

use fancy_regex::Regex;
use rustbpe::{Digits, Pattern, Splitter};

static CASES: LazyLock<Vec<(Splitter, Regex)>> = LazyLock::new(|| {
    let regexes = Pattern::all().flat_map(|named| {
        let regrouped = [Digits::One, Digits::ThreeFromRight].map(|each| named.regex_with(each));
        [named.regex.into(), named.phrase_regex()]
            .into_iter()
            .chain(regrouped.into_iter().flatten())
    });
    regexes.map(|regex| (Splitter::new(&regex).unwrap(), Regex::new(&regex).unwrap())).collect()
});

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let Some((&choice, bytes)) = data.split_first() else { return };
    let (splitter, regex) = &CASES[usize::from(choice) % CASES.len()];
    let text = String::from_utf8_lossy(bytes);
    let words: Vec<_> = regex.find_iter(&text).map(|word| word.unwrap().as_str()).collect();
    assert_eq!(splitter.split(&text).unwrap(), words);

    let middle = bytes.len() / 2;
    if let Some(cut) = splitter.safe_cut(&bytes[middle..]) {
        let halves = <[_; 2]>::from(bytes.split_at(middle + cut)).map(String::from_utf8_lossy);
        assert_eq!(halves.each_ref().map(|half| splitter.split(half).unwrap()).concat(), words);
    }
});
