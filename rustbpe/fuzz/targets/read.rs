//! The readers on any bytes: they never panic, and agree with serde and std on what those accept.
#![no_main]

use rustbpe::{ArrowStrings, Batch, Counter, CsvDialect, CsvRows, OnError, Splitter, Stop};
use serde_json::Value;

fn texts(batch: &Batch) -> Vec<&str> {
    batch.documents().map(|text| std::str::from_utf8(text).unwrap()).collect()
}

fn json(data: &[u8]) {
    texts(&Batch::from_json_lines(data, &[&["t"]], OnError::Skip).unwrap());
    let read = Batch::from_json(data, &[&["t"]], OnError::Replace);
    let Ok(record) = serde_json::from_slice::<Value>(data) else { return };
    match (record.get("t").unwrap_or(&record), read) {
        (Value::String(text), Ok((batch, _))) => assert_eq!(texts(&batch), [text]),
        // serde keeps the last of two equal keys, where a first one of another type is refused.
        (Value::String(_), Err(error)) => assert!(error.to_string().contains("not a string")),
        (Value::Array(_), Ok((batch, _))) => drop(texts(&batch)),
        (_, Ok((batch, _))) => assert!(batch.is_empty()),
        (_, Err(_)) => {}
    }
}

fn text(data: &[u8]) {
    let batch = Batch::from_text(data.to_vec(), b"||", OnError::Replace, false, true).unwrap();
    assert_eq!(texts(&batch), String::from_utf8_lossy(data).split("||").collect::<Vec<_>>());
}

fn arrow(data: &[u8]) {
    let (validity, large, rows) = (data.get(..1), data.len() % 2 == 0, data.len() / 16);
    let array = ArrowStrings { validity, offsets: data, large, first_row: 1, rows };
    if let Ok(batch) = Batch::from_arrow(data.to_vec(), array, OnError::Skip) {
        assert_eq!(texts(&batch).len() + batch.faults.nulls, rows);
    }
}

fn csv(data: &[u8]) {
    let dialect = CsvDialect { delimiter: b',', quoting: true, padded: data.len() % 2 == 0 };
    let rows = CsvRows::new(data, dialect, true);
    let (batch, progress) = Batch::from_csv(rows, &[true, false], &[1], OnError::Skip).unwrap();
    assert_eq!(texts(&batch).len() + batch.faults.nulls, progress.rows);
    assert_eq!(progress.bytes, data.len());
}

fn records(data: &[u8]) {
    let stop = Stop::default();
    let rewritten = |block: &[u8]| {
        let counter = Counter::new(Splitter::named("gpt2").unwrap(), 1, 0);
        counter.add_records(block, &stop).and_then(|()| counter.to_records(1, &stop))
    };
    if let Ok(blocks) = rewritten(data) {
        assert_eq!(rewritten(&blocks[0]).unwrap(), blocks);
    }
}

libfuzzer_sys::fuzz_target!(|data: &[u8]| match data {
    [0, rest @ ..] => text(rest),
    [1, rest @ ..] => arrow(rest),
    [2, rest @ ..] => records(rest),
    [3, rest @ ..] => csv(rest),
    _ => json(data),
});
