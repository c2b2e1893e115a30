//! Tests of encoding against naive encoders, and of reading tokenizers' files.

use fastrand::Rng;

use super::files::{self, FileFault, SpelledTokens, Spelling};
use super::*;

fn tokens_of<T: AsRef<[u8]>>(tokens: &[T]) -> Tokens {
    tokens.iter().map(|token| Some(token.as_ref())).collect()
}

fn encoder(vocabulary: &Vocabulary, stages: &Stages) -> Result<Encoder> {
    Encoder::new(vocabulary, stages, Splitter::new(r"[\s\S]+")?)
}

fn random_word(random: &mut Rng, longest: usize) -> String {
    (0..random.usize(1..=longest)).map(|_| random.char('a'..='d')).collect()
}

/// The four letters and some longer tokens, in any order.
fn random_tokens(random: &mut Rng) -> Vec<String> {
    let mut tokens: Vec<_> = (0..60).map(|_| random_word(random, 5)).collect();
    tokens.extend(["a", "b", "c", "d"].map(String::from));
    tokens.sort();
    tokens.dedup();
    random.shuffle(&mut tokens);
    tokens
}

fn id_in(tokens: &[String], text: &str) -> Option<TokenId> {
    tokens.iter().position(|token| token == text).map(|id| id as TokenId)
}

/// Joins the two neighbours of lowest rank, the leftmost of equals, until none have a rank.
fn merge_naively(
    tokens: &[String],
    word: &str,
    rank: impl Fn(&str, &str) -> Option<usize>,
) -> Vec<TokenId> {
    let mut parts: Vec<_> = word.chars().map(String::from).collect();
    while let Some((_, at)) =
        (1..parts.len()).filter_map(|at| Some((rank(&parts[at - 1], &parts[at])?, at))).min()
    {
        let right = parts.remove(at);
        parts[at - 1] += &right;
    }
    parts.iter().filter_map(|part| id_in(tokens, part)).collect()
}

/// Words for each way of merging: short ones, the three widths of bit mask, and the heap.
fn check_words(
    encoder: &Encoder,
    random: &mut Rng,
    expected: impl Fn(&str) -> Vec<TokenId>,
) -> Result<()> {
    for longest in [4, 4, 4, 20, 20, 60, 150] {
        let word = random_word(random, longest);
        let expected = expected(&word);
        assert_eq!(encoder.encode(&word)?, expected, "{word}");
        assert_eq!(encoder.encode(&word)?, expected, "{word}, from the cache");
        assert_eq!(encoder.decode(expected)?, word.as_bytes());
    }
    Ok(())
}

#[test]
fn any_vocabulary_encodes_as_tiktoken_would() -> Result<()> {
    let mut random = Rng::with_seed(5);
    for _ in 0..200 {
        let tokens = random_tokens(&mut random);
        let encoder = encoder(&Vocabulary::new(tokens_of(&tokens)), &Stages::default())?;
        let rank =
            |left: &str, right: &str| Some(id_in(&tokens, &[left, right].concat())? as usize);
        check_words(&encoder, &mut random, |word| match id_in(&tokens, word) {
            Some(id) => vec![id],
            None => merge_naively(&tokens, word, rank),
        })?;
    }
    Ok(())
}

#[test]
fn any_list_of_merges_encodes_as_tokenizers_would() -> Result<()> {
    let mut random = Rng::with_seed(6);
    for _ in 0..200 {
        let tokens = random_tokens(&mut random);
        let cuts = tokens.iter().flat_map(|token| (1..token.len()).map(|at| token.split_at(at)));
        let ids_of = |left: &str, right: &str| id_in(&tokens, left).zip(id_in(&tokens, right));
        let mut listed: Vec<_> = cuts.filter_map(|(left, right)| ids_of(left, right)).collect();
        random.shuffle(&mut listed);
        listed.truncate(listed.len() * 3 / 4);
        let vocabulary = Vocabulary {
            listed: Some(listed[..].into()),
            whole_words: false,
            ..Vocabulary::new(tokens_of(&tokens))
        };
        let rank = |left: &str, right: &str| {
            let pair = ids_of(left, right)?;
            listed.iter().position(|&each| each == pair)
        };
        let encoder = encoder(&vocabulary, &Stages::default())?;
        check_words(&encoder, &mut random, |word| merge_naively(&tokens, word, rank))?;
    }
    Ok(())
}

#[test]
fn longest_match_takes_the_longest_token_each_time() -> Result<()> {
    let tokens = tokens_of(&["a", "b", "c", "bc", "ab"]);
    let vocabulary = Vocabulary { matching: Matching::Longest, ..Vocabulary::new(tokens) };
    assert_eq!(encoder(&vocabulary, &Stages::default())?.encode("abcbc")?, [4, 2, 3]);
    Ok(())
}

#[test]
fn a_character_without_a_token_falls_back_to_its_bytes_and_then_to_unknown() -> Result<()> {
    let tokens = tokens_of(&[&b"a"[..], b"\xC3", b"\xA9", b"?"]);
    let mut bytes = vec![None; 256];
    (bytes[0xC3], bytes[0xA9]) = (Some(1), Some(2));
    let encode = |unknown| {
        let fallback = Fallback { bytes: bytes.clone(), unknown };
        let vocabulary =
            Vocabulary { unit: Unit::Char, fallback, ..Vocabulary::new(tokens.clone()) };
        encoder(&vocabulary, &Stages::default())?.encode("aéxy")
    };
    assert_eq!(encode(Unknown::Each(3))?, [0, 1, 2, 3, 3]);
    assert_eq!(encode(Unknown::Fused(3))?, [0, 1, 2, 3]);
    assert!(matches!(encode(Unknown::Fail), Err(Error::Text(_, place)) if place.offset == 3));
    Ok(())
}

#[test]
fn added_tokens_are_always_found_and_specials_only_once_allowed() -> Result<()> {
    let stages = Stages {
        specials: vec![("ab".into(), 3)],
        added: vec![AddedToken { text: "bb".into(), id: 5, rstrip: true, ..AddedToken::default() }],
        ..Stages::default()
    };
    let encoder = encoder(&Vocabulary::new(tokens_of(&["a", "b", " "])), &stages)?;
    assert_eq!(encoder.encode_with_offsets("bb  ab")?, (vec![5, 0, 1], vec![0..4, 4..5, 5..6]));
    assert_eq!(encoder.allow(&["ab"])?.encode("bb  ab")?, [5, 3]);
    assert_eq!(encoder.decode([5, 3])?, b"bbab");
    assert!(matches!(encoder.decode([4]), Err(Error::UnknownId(4))));
    Ok(())
}

#[test]
fn a_token_that_is_given_twice_is_refused_however_many_there_are() {
    for count in [3, 20_000] {
        let tokens: Vec<_> = (0..count).chain([1]).map(|number| number.to_string()).collect();
        let refusal = encoder(&Vocabulary::new(tokens_of(&tokens)), &Stages::default()).err();
        let expected = format!("ids 1 and {count} are the same token");
        assert_eq!(refusal.map(|error| error.to_string()), Some(expected));
    }
}

const RANKS: &str = "\u{FEFF}Yg== 3\r\n\r\nYQ==\t0\r= 1\n";
const ENTRIES: &str = r#"["61", null, "62", [0, 2], [3, 3], null]"#;
const VOCAB: &str = r#"{"a": 0, "\u0120": 1, "Ġa": 2, "<s>": 3, "<|unused 4|>": 4, "aa": 5}"#;
const MERGES: &str = r#"["a a", "Ġ a", ["a", "a"]]"#;

fn read_spelled(vocab: &[u8], merges: &[u8]) -> Result<(Tokens, Vec<Pair>), FileFault> {
    SpelledTokens::read(vocab, merges)?.ordinary(Spelling::ByteLevel, &[("<s>".into(), 3)], &[])
}

/// A table with no token wherever the text is `-`.
fn with_gaps(tokens: &[&str]) -> Tokens {
    tokens.iter().map(|&token| (token != "-").then_some(token.as_bytes())).collect()
}

#[test]
fn each_kind_of_file_is_read() -> Result<(), FileFault> {
    assert_eq!(files::read_ranks(RANKS.as_bytes())?, with_gaps(&["a", "", "-", "b"]));
    let tokens = files::read_entries(ENTRIES.as_bytes())?;
    assert_eq!(tokens, with_gaps(&["a", "-", "b", "ab", "abab"]));
    assert_eq!(tokens.halves(), [(3, (0, 2)), (4, (3, 3))]);
    assert_eq!(files::write_entries(&tokens), r#"["61",null,"62",[0,2],[3,3]]"#);
    assert_eq!(files::read_pairs(b"[[0, 2]]", &tokens)?, [(0, 2)]);
    let (tokens, listed) = read_spelled(VOCAB.as_bytes(), MERGES.as_bytes())?;
    assert_eq!(tokens, with_gaps(&["a", " ", " a", "-", "-", "aa"]));
    assert_eq!(listed, [(1, 0), (0, 0)]);
    Ok(())
}

#[test]
fn a_damaged_file_is_refused_with_the_place_of_the_fault() {
    let fault = |text: &str| Some(FileFault::Damaged(text.into()));
    let line = "line 2 is not a token in base64 and an id";
    assert_eq!(files::read_ranks(b"YQ== 0\r\nYg 1").err(), fault(line));
    assert_eq!(files::read_ranks(b"YQ== 0\nYg== 0").err(), fault("two tokens have the id 0"));
    let entry = "token 1 is neither hex nor the ids of two earlier tokens";
    for entries in [r#"["61", [0, 1]]"#, r#"["61", "6"]"#, r#"["61", [0, 0, 0]]"#] {
        assert_eq!(files::read_entries(entries.as_bytes()).err(), fault(entry));
    }
    let merges = |json: &str| read_spelled(VOCAB.as_bytes(), json.as_bytes()).err();
    assert_eq!(merges(r#"["a a", "a a a"]"#), fault("merge 2 is not a pair of tokens"));
    assert_eq!(merges(r#"["a b"]"#), fault("a merge needs 'b', which is not in the vocabulary"));
    assert_eq!(merges("null"), fault("it has no list of merges"));
}

#[test]
fn a_small_file_cannot_ask_for_much_memory() {
    let too_high = Some(FileFault::IdTooHigh(4_000_000_000));
    assert_eq!(files::read_ranks(b"YQ== 4000000000").err(), too_high);
    assert_eq!(read_spelled(br#"{"a": 4000000000}"#, b"[]").err(), too_high);
    let doublings: String = (0..100).map(|id| format!(",[{id},{id}]")).collect();
    let refusal = files::read_entries(format!(r#"["61"{doublings}]"#).as_bytes()).err();
    assert_eq!(refusal, Some(FileFault::Damaged("its tokens add up to more than 4 GiB".into())));
}

#[test]
fn a_file_with_random_damage_is_refused_or_gives_a_working_encoder() {
    let mut random = Rng::with_seed(7);
    let mut damage = |file: &str| {
        let mut bytes = file.as_bytes().to_vec();
        let at = random.usize(..bytes.len());
        match random.u8(..4) {
            0 => bytes.truncate(at),
            1 => bytes[at] = random.u8(..),
            2 => bytes[at] = bytes[random.usize(..bytes.len())],
            _ => {}
        }
        bytes
    };
    let mut working = 0;
    for _ in 0..2000 {
        let read = [
            files::read_ranks(&damage(RANKS)).map(|tokens| (tokens, None)),
            files::read_entries(&damage(ENTRIES)).map(|tokens| (tokens, None)),
            read_spelled(&damage(VOCAB), &damage(MERGES))
                .map(|(tokens, listed)| (tokens, Some(listed.into()))),
        ];
        for (tokens, listed) in read.into_iter().flatten() {
            let vocabulary = Vocabulary { listed, ..Vocabulary::new(tokens) };
            if let Ok(encoder) = encoder(&vocabulary, &Stages::default())
                && let Ok(ids) = encoder.encode("aaa")
            {
                assert_eq!(encoder.decode(ids).ok().as_deref(), Some(&b"aaa"[..]));
                working += 1;
            }
        }
    }
    assert!(working > 1000);
}
