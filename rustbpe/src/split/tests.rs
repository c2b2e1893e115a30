//! The scalar splitter against the regex engine, and the block splitter against the scalar one.

use super::masks::BLOCK;
use super::*;

/// One character for each class and special case that some pattern tells apart.
const TELLING: &str = "aZs'l1 \n\t!/_é一\u{301}²\u{A0}“";

/// More of each kind, for random texts.
const VARIED: &str = "aabeeZQsSdmtlLvr'''0123    \n\n\r\t\u{B}\u{1C}!!.//__éÉǅʰſ\u{212A}一あ𠀀\u{301}\u{93F}\
                      ²½Ⅷ٣\u{85}\u{A0}\u{2028}\u{3000}\u{180E}\u{200B}\u{200D}\u{FEFF}“’😀Ⓐ\0";

struct Case {
    name: String,
    ours: Splitter,
    regex: Regex,
}

fn cases() -> impl Iterator<Item = Case> {
    let both_forms = PATTERNS.iter().flat_map(|pattern| {
        let phrases = (format!("{} phrases", pattern.name), pattern.phrase_regex());
        [(pattern.name.to_owned(), pattern.regex.to_owned()), phrases]
    });
    both_forms.map(|(name, regex)| {
        let ours = Splitter::new(&regex).unwrap();
        assert!(ours.is_hand_written());
        Case { name, ours, regex: compile(&regex).unwrap() }
    })
}

impl Case {
    fn assert_matches_regex(&self, text: &str) {
        let expected: Vec<_> =
            self.regex.find_iter(text).map(|word| word.unwrap().as_str()).collect();
        assert_eq!(self.split_scalar(text), expected, "{} on {text:?}", self.name);
        self.assert_matches_scalar(text);
    }

    fn assert_matches_scalar(&self, text: &str) {
        assert_eq!(
            self.ours.split(text).unwrap(),
            self.split_scalar(text),
            "{} on {text:?}",
            self.name
        );
    }

    fn split_scalar<'a>(&self, text: &'a str) -> Vec<&'a str> {
        let Engine::HandWritten(rules) = self.ours.engine else { unreachable!() };
        let scalar = Scalar::new(text.as_bytes(), rules);
        let next = |&at: &usize| (at < text.len()).then(|| scalar.word_end(at));
        let edges: Vec<_> = std::iter::successors(Some(0), next).collect();
        edges.windows(2).map(|word| &text[word[0]..word[1]]).collect()
    }

    fn has_phrases(&self) -> bool {
        self.name.ends_with("phrases")
    }
}

fn all_strings(longest: usize) -> Vec<String> {
    let mut strings = vec![String::new()];
    for _ in 0..longest {
        let longer = strings
            .iter()
            .flat_map(|head| TELLING.chars().map(move |last| format!("{head}{last}")));
        strings = std::iter::once(String::new()).chain(longer).collect();
    }
    strings
}

/// A few kinds of character, in runs, so that long runs and rare sequences both occur.
fn random_text(random: &mut fastrand::Rng) -> String {
    let varied: Vec<_> = VARIED.chars().collect();
    let kinds: Vec<_> =
        (0..random.usize(2..14)).map(|_| varied[random.usize(..varied.len())]).collect();
    let mut text = String::new();
    for _ in 0..random.usize(..150) {
        let len = if random.u8(..20) == 0 { random.usize(..80) } else { 1 };
        text.extend(std::iter::repeat_n(kinds[random.usize(..kinds.len())], len));
    }
    text
}

#[test]
fn every_code_point_splits_as_the_regex_does() {
    let code_points: Vec<_> = ('\0'..=char::MAX).collect();
    for case in cases().filter(|case| !case.has_phrases()) {
        for chunk in code_points.chunks(64) {
            // Between them, these neighbours tell every class from every other.
            let text: String = chunk
                .iter()
                .flat_map(|&each| ['a', each, each, '1', '\'', each, 'a', '!'])
                .collect();
            case.assert_matches_regex(&text);
        }
    }
}

#[test]
fn every_short_string_splits_as_the_regex_does() {
    let strings = all_strings(4);
    for case in cases() {
        strings.iter().for_each(|text| case.assert_matches_regex(text));
    }
}

#[test]
fn every_short_string_splits_alike_at_every_offset_of_a_block() {
    let (strings, filler) = (all_strings(3), "x.".repeat(BLOCK));
    for case in cases().filter(|case| !case.has_phrases()) {
        for offset in 0..=BLOCK {
            for text in &strings {
                case.assert_matches_scalar(&format!(
                    "{}{text}{}",
                    &filler[..offset],
                    &filler[offset % 2..][..BLOCK]
                ));
            }
        }
    }
}

#[test]
fn random_text_splits_as_the_regex_does() {
    let mut random = fastrand::Rng::with_seed(1);
    for case in cases() {
        (0..4000).for_each(|_| case.assert_matches_regex(&random_text(&mut random)));
    }
}

#[test]
fn a_safe_cut_never_changes_the_words() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut texts = all_strings(4);
    texts.extend((0..300).map(|_| random_text(&mut random)));
    for Case { name, ours, .. } in cases() {
        let mut cuts = 0;
        for text in &texts {
            for at in (1..text.len()).filter(|&at| ours.cuts_at(text.as_bytes(), at)) {
                let halves = [ours.split(&text[..at]).unwrap(), ours.split(&text[at..]).unwrap()];
                assert_eq!(
                    halves.concat(),
                    ours.split(text).unwrap(),
                    "{name} on {text:?} at {at}"
                );
                cuts += 1;
            }
        }
        assert!(cuts > 5000, "{name} has only {cuts} cuts");
    }
}

#[test]
fn a_safe_cut_is_never_beside_invalid_bytes() {
    let splitter = Splitter::named("nanochat").unwrap();
    assert_eq!(splitter.safe_cut(b"\x80\x80ab\xFF cd ef"), Some(8));
    assert_eq!(splitter.safe_cut(b"ab\xE4\xB8"), None);
    assert_eq!(Splitter::new(r"\w+|\W").unwrap().safe_cut(b"ab cd"), None);
}

#[test]
fn a_phrase_has_at_most_sixteen_words() {
    for case in cases().filter(Case::has_phrases) {
        let text = " word".repeat(40);
        case.assert_matches_regex(&text);
        let longest = case
            .ours
            .split(&text)
            .unwrap()
            .iter()
            .map(|phrase| phrase.matches("word").count())
            .max();
        assert_eq!(longest, Some(16));
    }
}

#[test]
fn the_letters_are_those_of_unicode_16() {
    let splitter = Splitter::named("nanochat").unwrap();
    assert_eq!(splitter.split("a\u{1C89}").unwrap().len(), 1);
    assert_eq!(splitter.split("a\u{88F}").unwrap().len(), 2);
}

#[test]
fn a_million_spaces_need_no_stack() {
    let text = " ".repeat(1_100_000) + "x";
    assert_eq!(Splitter::named("nanochat").unwrap().split(&text).unwrap()[1..], [" x"]);
}

#[test]
fn unmatched_text_is_an_error_unless_it_may_be_dropped() {
    let digits = Splitter::new(r"\d*").unwrap();
    for (text, gap, offset) in [("12 cats 3", " cats ", 2), ("a1", "a", 0), ("1a", "a", 1)] {
        let Err(Error::Text(fault, place)) = digits.split(text) else { panic!("{text} was split") };
        assert_eq!((fault, place.offset), (TextFault::Unmatched(gap.into()), offset));
    }
    assert_eq!(digits.split("").unwrap(), [""; 0]);
    assert_eq!(digits.dropping_unmatched().split("of the 12 cats 3").unwrap(), ["12", "3"]);
}

#[test]
fn matches_that_overlap_are_an_error() {
    let result = Splitter::new(r"a|(?<=\Ka)b").unwrap().split("abab");
    assert!(matches!(result, Err(Error::Text(TextFault::Regex(_), _))));
}
