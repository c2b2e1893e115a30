//! Goes through a long JSON list or object an entry at a time, borrowing its strings.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use super::MAX_VOCAB_SIZE;

/// Why a JSON list was not read to its end.
pub(super) enum ListFault {
    NotAList,
    /// The entry with this index has the wrong type, or was refused.
    Entry(usize),
    /// It has more entries than a tokenizer may have tokens or merges.
    TooLong,
}

/// Shows `accept` each entry of a JSON list, without holding them all. It may refuse one.
pub(super) fn for_each_entry<'a, T: Deserialize<'a>>(
    json: &'a [u8],
    accept: impl FnMut(T) -> Option<()>,
) -> Result<(), ListFault> {
    struct Entries<'f, T, F>(F, &'f mut ListFault, PhantomData<T>);

    impl<'a, T: Deserialize<'a>, F: FnMut(T) -> Option<()>> Visitor<'a> for Entries<'_, T, F> {
        type Value = ();

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("a list")
        }

        fn visit_seq<A: SeqAccess<'a>>(self, mut list: A) -> Result<(), A::Error> {
            let Self(mut accept, fault, _) = self;
            for index in 0..=MAX_VOCAB_SIZE {
                *fault = ListFault::Entry(index);
                let Some(entry) = list.next_element()? else { return Ok(()) };
                accept(entry).ok_or_else(|| A::Error::custom("refused"))?;
            }
            *fault = ListFault::TooLong;
            Err(A::Error::custom("too long"))
        }
    }

    let mut fault = ListFault::NotAList;
    let entries = Entries(accept, &mut fault, PhantomData);
    serde_json::Deserializer::from_slice(json).deserialize_seq(entries).map_err(|_| fault)
}

/// Shows `accept` each key of a JSON object with its value, until it returns false. Returns
/// whether the text was one whole object, and all of it was accepted.
pub(super) fn for_each_member<'a, T: Deserialize<'a>>(
    json: &'a [u8],
    accept: impl FnMut(Cow<'a, str>, T) -> bool,
) -> bool {
    struct Members<T, F>(F, PhantomData<T>);

    impl<'a, T: Deserialize<'a>, F: FnMut(Cow<'a, str>, T) -> bool> Visitor<'a> for Members<T, F> {
        type Value = ();

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("an object")
        }

        fn visit_map<A: MapAccess<'a>>(mut self, mut object: A) -> Result<(), A::Error> {
            while let Some((Text(key), value)) = object.next_entry()? {
                self.0(key, value).then_some(()).ok_or_else(|| A::Error::custom("refused"))?;
            }
            Ok(())
        }
    }

    let mut json = serde_json::Deserializer::from_slice(json);
    json.deserialize_map(Members(accept, PhantomData)).and_then(|()| json.end()).is_ok()
}

/// The keys of a JSON object, each with the JSON of its value. None if it is not valid.
pub fn json_fields(json: &[u8]) -> Option<Vec<(Cow<'_, str>, &[u8])>> {
    let mut fields = Vec::new();
    let is_valid = for_each_member(json, |key, value: &RawValue| {
        fields.push((key, value.get().as_bytes()));
        true
    });
    is_valid.then_some(fields)
}

/// A string, which is copied only if it has an escape.
pub(super) struct Text<'a>(pub Cow<'a, str>);

impl<'a> Deserialize<'a> for Text<'a> {
    fn deserialize<D: Deserializer<'a>>(json: D) -> Result<Self, D::Error> {
        match json.deserialize_str(EitherVisitor::<()>(PhantomData))? {
            TextOrPair::Text(text) => Ok(text),
            TextOrPair::Pair(..) => Err(D::Error::custom("not a string")),
        }
    }
}

/// A string, or a list of two values. serde's untagged enums would copy each entry first.
pub(super) enum TextOrPair<'a, T> {
    Text(Text<'a>),
    Pair(T, T),
}

impl<'a, T: Deserialize<'a>> Deserialize<'a> for TextOrPair<'a, T> {
    fn deserialize<D: Deserializer<'a>>(json: D) -> Result<Self, D::Error> {
        json.deserialize_any(EitherVisitor(PhantomData))
    }
}

struct EitherVisitor<T>(PhantomData<T>);

impl<'a, T: Deserialize<'a>> Visitor<'a> for EitherVisitor<T> {
    type Value = TextOrPair<'a, T>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a string or a pair")
    }

    fn visit_borrowed_str<E>(self, text: &'a str) -> Result<Self::Value, E> {
        Ok(TextOrPair::Text(Text(text.into())))
    }

    fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
        Ok(TextOrPair::Text(Text(text.to_owned().into())))
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let mut next = || list.next_element()?.ok_or_else(|| A::Error::custom("not a pair"));
        Ok(TextOrPair::Pair(next()?, next()?))
    }
}
