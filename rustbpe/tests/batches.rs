//! Reading documents, and applying limits to them.
#![allow(clippy::unwrap_used)]

use fastrand::Rng;
use rustbpe::*;
use serde_json::json;

fn texts(batch: &Batch) -> Vec<String> {
    batch.documents().map(|text| String::from_utf8(text.to_vec()).unwrap()).collect()
}

fn random_text(random: &mut Rng) -> String {
    let kinds = ['a', 'b', 'c', ' ', ' ', '\n', '"', '\\', '/', '\u{1}', '}', ']', 'é', '一', '😀'];
    (0..random.usize(..70)).map(|_| random.choice(kinds).unwrap()).collect()
}

/// As Python's `json.dumps` writes it.
fn escape_non_ascii(json: &str) -> String {
    let escape = |unit: u16| {
        if unit < 0x80 { char::from(unit as u8).into() } else { format!("\\u{unit:04x}") }
    };
    json.encode_utf16().map(escape).collect()
}

fn fault_of<T>(result: Result<T>) -> (TextFault, Place) {
    match result {
        Err(Error::Text(fault, place)) => (fault, place),
        _ => panic!("the text was accepted"),
    }
}

#[test]
fn text_is_cut_at_separators() {
    let read = |text: &'static str| {
        texts(&Batch::from_text(text, b"<>", OnError::Fail, false, false).unwrap())
    };
    assert_eq!(read("a<><>b\r\n<>"), ["a", "", "b\r\n"]);
    assert_eq!(read("a<>b"), ["a", "b"]);
    assert!(read("").is_empty());
}

#[test]
fn invalid_bytes_are_replaced_dropped_or_refused() {
    let read = |on_error| Batch::from_text(b"ok|a\xFFb\xE4\xB8", b"|", on_error, false, false);
    let place = Place { document: 1, offset: 4 };
    let replaced = read(OnError::Replace).unwrap();
    assert_eq!(texts(&replaced), ["ok", "a\u{FFFD}b\u{FFFD}"]);
    assert_eq!(
        (replaced.faults.repaired, replaced.faults.first_repair, replaced.chars()),
        (2, Some(place), 6)
    );
    assert_eq!(texts(&read(OnError::Skip).unwrap()), ["ok", "ab"]);
    assert_eq!(fault_of(read(OnError::Fail)), (TextFault::Utf8, place));
}

#[test]
fn json_reads_as_serde_wrote_it_wherever_it_is_cut() {
    let mut random = Rng::with_seed(1);
    for round in 0..200 {
        let expected: Vec<_> = (0..4).map(|_| random_text(&mut random)).collect();
        let mut record = |text: &String| {
            let other = random_text(&mut random);
            let json =
                json!({"a": [{"text": other}, -1.5e9, null], "text": text, "z": other}).to_string();
            if round % 2 == 0 { json } else { escape_non_ascii(&json) }
        };
        let records: Vec<_> = expected.iter().map(&mut record).collect();
        let lines = records.join("\r\n");
        assert_eq!(
            texts(&Batch::from_json_lines(lines.as_bytes(), &[&["text"]], OnError::Fail).unwrap()),
            expected
        );

        let array = (records.join(" ,\n") + "]").into_bytes();
        for cut in 0..array.len() {
            let (head, taken) =
                Batch::from_json(&array[..cut], &[&["text"]], OnError::Fail).unwrap();
            let (rest, more) =
                Batch::from_json(&array[taken..], &[&["text"]], OnError::Fail).unwrap();
            assert_eq!([texts(&head), texts(&rest)].concat(), expected);
            assert_eq!(&array[taken + more..], b"]");
        }
    }
}

#[test]
fn json_faults_are_counted_or_placed() {
    let lines = b"{\"text\": null}\n{}\n\n\"bare\"\n{\"text\": \"a\\udbc0\\u0062\"}\n";
    let batch = Batch::from_json_lines(lines, &[&["text"]], OnError::Replace).unwrap();
    assert_eq!(texts(&batch), ["bare", "a\u{FFFD}b"]);
    assert_eq!(
        (batch.faults.nulls, batch.faults.first_repair),
        (2, Some(Place { document: 1, offset: 26 }))
    );

    for bad in
        [r#"{"text": 5}"#, r#"{"text": "a"#, r#"{"text": "\q"}"#, "[1]", r#""a" "b""#, r#"{"a" 1}"#]
    {
        let lines = format!("\"x\"\n{bad}\n\"y\"");
        let read = |on_error| Batch::from_json_lines(lines.as_bytes(), &[&["text"]], on_error);
        assert_eq!(fault_of(read(OnError::Replace)).1, Place { document: 1, offset: 4 }, "{bad}");
        let skipped = read(OnError::Skip).unwrap();
        assert_eq!((texts(&skipped), skipped.faults.malformed), (vec!["x".into(), "y".into()], 1));
    }
}

#[test]
fn json_paths_reach_into_objects_and_lists() {
    let lines =
        br#"{"b": "x", "a": {"t": ["y", null, {"value": "no", "content": [{"text": "z"}]}]}}
{"a": {"t": []}, "b": "w"}"#;
    let batch = Batch::from_json_lines(lines, &[&["a", "t"], &["b"]], OnError::Fail).unwrap();
    assert_eq!(texts(&batch), ["y\nz", "x", "w"]);
    assert_eq!((batch.faults.nulls, batch.origin_of(2)), (1, Some(81)));

    let deep = format!(r#"{{"text": {}"a"{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    assert!(Batch::from_json_lines(deep.as_bytes(), &[&["text"]], OnError::Fail).is_err());
}

/// The documents that `limits` let in, when the text comes in batches of about `batch_bytes`.
fn admitted(documents: &[String], limits: Limits, batch_bytes: usize) -> (Vec<String>, Totals) {
    let splitter = Splitter::named("nanochat").unwrap();
    let mut budget = Budget::new(limits, splitter.clone());
    let (mut rest, mut kept, mut size) =
        (Batch::from_strings(documents), Vec::<String>::new(), batch_bytes);
    while !rest.is_empty() {
        let head;
        (head, rest) = rest.split_at(size, &splitter);
        size = if head.is_empty() { size * 2 } else { batch_bytes };
        let batch = budget.admit(&head);
        for (index, text) in texts(&batch).into_iter().enumerate() {
            match kept.last_mut() {
                Some(last) if index == 0 && batch.continues => *last += &text,
                _ => kept.push(text),
            }
        }
    }
    (kept, budget.totals())
}

#[test]
fn limits_cut_as_nanochat_does() {
    let documents = ["héllo wörld", "abc", "defgh", "never"].map(String::from);
    let (kept, totals) =
        admitted(&documents, Limits { doc_cap: 4, max_chars: 7, ..Limits::default() }, 999);
    // Landing exactly on the limit admits one more.
    assert_eq!(kept, ["héll", "abc", "defg"]);
    assert_eq!(
        (totals.chars, totals.bytes, totals.cropped_documents, totals.cropped_chars),
        (11, 12, 2, 8)
    );
    assert_eq!(
        admitted(&documents, Limits { max_bytes: 10, ..Limits::default() }, 999).0,
        ["héllo"]
    );
    assert_eq!(
        admitted(&documents, Limits { max_docs: 2, ..Limits::default() }, 999).0,
        documents[..2]
    );
}

#[test]
fn limits_do_not_depend_on_where_batches_end() {
    let mut random = Rng::with_seed(2);
    for _ in 0..3000 {
        let documents: Vec<_> = (0..6).map(|_| random_text(&mut random)).collect();
        let mut limit = |most| if random.bool() { random.u64(..most) } else { 0 };
        let limits = Limits {
            max_chars: limit(200),
            doc_cap: limit(50),
            max_docs: limit(7),
            max_bytes: limit(300),
        };
        let summary =
            |(kept, totals): (_, Totals)| (kept, totals.documents, totals.chars, totals.bytes);
        let whole = summary(admitted(&documents, limits, usize::MAX));
        assert_eq!(
            summary(admitted(&documents, limits, random.usize(1..40))),
            whole,
            "{limits:?} on {documents:?}"
        );
    }
}
