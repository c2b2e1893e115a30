//! The scalar splitter against the regex engine, and the block splitter against the scalar one.

use fancy_regex::Regex;

use super::masks::BLOCK;
use super::pattern::SPELLINGS;
use super::*;

/// One character for each class and special case that some pattern tells apart.
const TELLING: &str = "aZs'l1 \n\t!/_é一\u{301}²\u{A0}“\0";

/// More of each kind, for random texts.
const VARIED: &str = "aabeeZQsSdmtlLvr'''0123    \n\n\r\t\u{B}\u{1C}!!.//__éÉǅʰſ\u{212A}一あ𠀀\u{301}\u{93F}\
                      ²½Ⅷ٣\u{85}\u{A0}\u{2028}\u{3000}\u{180E}\u{200B}\u{200D}\u{FEFF}“’😀Ⓐ\0\
                      \u{3040}\u{3099}・\u{9FA6}\u{11DE0}\u{111C9}\u{2E43}$";

struct Case {
    name: String,
    ours: Splitter,
    regex: Regex,
}

fn case(regex: &str) -> Case {
    let ours = Splitter::new(regex).unwrap();
    assert!(ours.is_hand_written());
    Case { name: regex.into(), ours, regex: compile(regex).unwrap() }
}

/// The first spelling with each value of `traits`. Trying them all would take minutes.
fn cases_by<T: PartialEq>(traits: impl Fn(Rules) -> T) -> impl Iterator<Item = Case> {
    let mut seen = Vec::new();
    let is_new = move |known: &&Spelling| {
        let is_new = !seen.contains(&traits(known.rules));
        seen.push(traits(known.rules));
        is_new
    };
    SPELLINGS.iter().filter(is_new).map(|known| case(&known.regex))
}

/// Each family with each of its kinds of letter, for words and for phrases.
fn cases() -> impl Iterator<Item = Case> {
    cases_by(|rules| (rules.family, rules.letters, rules.phrases))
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
        matches!(self.ours.engine, Engine::HandWritten(rules) if rules.phrases)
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
    // Planes 4 to 13 are empty, and 15 and 16 are private.
    let in_use = ('\0'..='\u{40100}').chain('\u{DFF00}'..='\u{F0100}');
    let code_points: Vec<_> = in_use.chain('\u{10FF00}'..=char::MAX).collect();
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
    let mut random = fastrand::Rng::with_seed(0);
    for case in cases_by(|rules| (std::mem::discriminant(&rules.family), rules.phrases)) {
        for offset in 0..=BLOCK {
            // All of them where the block ends, and elsewhere a sample.
            let is_at_the_edge = offset + 6 > BLOCK;
            for text in strings.iter().filter(|_| is_at_the_edge || random.u8(..16) == 0) {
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
        (0..2000).for_each(|_| case.assert_matches_regex(&random_text(&mut random)));
    }
}

#[test]
fn every_spelling_splits_as_its_regex_does() {
    let mut random = fastrand::Rng::with_seed(3);
    for case in SPELLINGS.iter().map(|known| case(&known.regex)) {
        (0..300).for_each(|_| case.assert_matches_regex(&random_text(&mut random)));
    }
}

fn isolated(regex: &str) -> Step {
    Step::Regex { regex: regex.into(), behavior: Behavior::Isolated, invert: false }
}

#[test]
fn the_chains_of_real_models_split_as_their_steps_do() {
    let gpt2 = || isolated(Splitter::named("gpt2").unwrap().pattern());
    let chains = [
        chain::DEEPSEEK.map(isolated).into(),
        vec![Step::Digits(Behavior::Isolated), gpt2()],
        vec![Step::Digits(Behavior::Contiguous), gpt2()],
        vec![
            Step::Punctuation(Behavior::Contiguous),
            gpt2(),
            Step::Bytes,
            Step::Digits(Behavior::Contiguous),
            isolated("[0-9][0-9][0-9]"),
        ],
    ];
    let mut random = fastrand::Rng::with_seed(4);
    let mut texts = all_strings(3);
    texts.extend((0..6000).map(|_| random_text(&mut random)));
    for steps in chains {
        let (ours, plain) = (Splitter::chain(&steps).unwrap(), Splitter::step_by_step(&steps));
        assert!(ours.is_hand_written());
        for text in texts.iter().map(String::as_bytes) {
            let words = plain.as_ref().unwrap().ranges(text).unwrap();
            assert_eq!(
                ours.ranges(text).unwrap(),
                words,
                "{steps:?} on {:?}",
                str::from_utf8(text)
            );
            if let Some(at) = ours.safe_cut(text) {
                let halves = [words_of(&ours, &text[..at]), words_of(&ours, &text[at..])];
                assert_eq!(halves.concat(), words_of(&ours, text));
            }
        }
    }
}

fn words_of(splitter: &Splitter, text: &[u8]) -> Vec<Vec<u8>> {
    let normal = splitter.normalize(text);
    splitter.ranges(&normal).unwrap().into_iter().map(|word| normal[word].to_vec()).collect()
}

#[test]
fn a_safe_cut_never_changes_the_normal_words() {
    let pool: Vec<_> = "ae1 \n'=/\u{301}\u{338}¨´ﬁ½™\u{A0}＇／\u{1100}\u{1161}가\u{11A8}か\u{3099}"
        .chars()
        .collect();
    let mut random = fastrand::Rng::with_seed(5);
    for form in [Normalization::Nfc, Normalization::Nfkc] {
        for Case { name, ours, .. } in cases() {
            let (ours, mut cuts) = (ours.normalizing(Some(form)), 0);
            for _ in 0..2000 {
                let text: String = (0..6).map(|_| pool[random.usize(..pool.len())]).collect();
                let bytes = text.as_bytes();
                for at in (1..bytes.len()).filter(|&at| ours.cuts_at(bytes, at)) {
                    let halves = [words_of(&ours, &bytes[..at]), words_of(&ours, &bytes[at..])];
                    assert_eq!(
                        halves.concat(),
                        words_of(&ours, bytes),
                        "{name} on {text:?} at {at}"
                    );
                    cuts += 1;
                }
            }
            assert!(cuts > 50, "{name} has only {cuts} cuts");
        }
    }
}

#[test]
fn the_automaton_finds_what_backtracking_finds() {
    let gpt_style = Pattern::all().map(|named| named.regex.replace(r"\p{N}{1,3}", r"\d{1,4}"));
    let others = [r"a++a|[ae]?+e|.", r"[ab]++b*|\s+(?!a)|e{2,3}(?![e1])", r"^a|\s++$|(?i)s+|'"];
    let mut random = fastrand::Rng::with_seed(6);
    for regex in gpt_style.chain(others.map(String::from)) {
        let (matcher, plain) = (Matcher::new(&regex).unwrap(), compile(&regex).unwrap());
        assert_eq!(matches!(matcher, Matcher::Backtracking(_)), regex == others[0], "{regex}");
        for text in (0..500).map(|_| random_text(&mut random)) {
            let mut found = Vec::new();
            let collect = |word| {
                found.push(word);
                Ok(())
            };
            matcher.for_each_match(&text, collect).unwrap();
            let expected: Vec<_> =
                plain.find_iter(&text).map(|word| word.unwrap().range()).collect();
            assert_eq!(found, expected, "{regex} on {text:?}");
        }
    }
}

#[test]
fn a_regex_that_would_take_hours_is_given_up() {
    let text = format!("fine {}", "x".repeat(2_000_000));
    let result = Splitter::new(r"x*y|.|\n").unwrap().split(&text);
    assert!(matches!(result, Err(Error::Text(TextFault::Regex(_), place)) if place.offset > 5));
}

#[test]
fn a_long_number_is_grouped_from_the_right() {
    let regex = PATTERNS[0].regex_with(Digits::ThreeFromRight).unwrap();
    let text = "7".repeat(3_000_001);
    let words = Splitter::new(&regex).unwrap().split(&text).unwrap();
    assert_eq!((words.len(), &words[..2]), (1_000_001, &["7", "777"][..]));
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
        for len in 1..BLOCK {
            case.assert_matches_regex(&format!("a.{}", format!(" {}", "b".repeat(len)).repeat(20)));
        }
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
fn clean_keeps_punctuation_words_and_line_breaks_apart() {
    let words = Splitter::named("clean").unwrap();
    let text = "if (a.getHTTPCode() == 42) {\n\treturn don't  go;\n";
    let expected = "if| (|a|.|get|HTTPCode|()| ==| |4|2|)| {|\n|\t|return| don|'|t| | go|;|\n";
    assert_eq!(words.split(text).unwrap().join("|"), expected);
    let phrases = "if| (|a|.|getHTTPCode|()| ==| |4|2|)| {|\n|\t|return don|'|t| | go|;|\n";
    assert_eq!(words.phrases().unwrap().split(text).unwrap().join("|"), phrases);
}

#[test]
fn clean_cuts_long_runs_as_its_regex_does() {
    let case = case(Splitter::named("clean").unwrap().pattern());
    let mut random = fastrand::Rng::with_seed(7);
    let kinds = [" ", " ", "\n", "\t", "\u{3000}", "=", "─", "\u{301}", "a", "Z", "一", "7"];
    for _ in 0..5000 {
        let mut run = |_| {
            let len = if random.bool() { random.usize(13..20) } else { random.usize(1..3) };
            kinds[random.usize(..kinds.len())].repeat(len)
        };
        case.assert_matches_regex(&(0..12).map(&mut run).collect::<String>());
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
