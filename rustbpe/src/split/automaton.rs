//! Runs a GPT-style regex without backtracking, which is several times faster.
//!
//! Only two things in such a regex need a backtracking engine. A possessive repeat is made plain
//! where giving characters back could never help. And `\s+(?!\S)` becomes two patterns: `\s+$`,
//! and `\s+\s` with its last character taken off again.

use std::ops::Range;

use fancy_regex::{Assertion, Expr, LookAround};
use regex_automata::meta::{Cache, Config, Regex};
use regex_automata::{Anchored, Input};
use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Look};

use crate::Result;
use crate::threads::Spares;

/// Room for the states that text in many scripts leads to. Each thread grows its own as needed.
const CACHE_BYTES: usize = 16 << 20;

pub(super) struct Automaton {
    regex: Regex,
    /// For each pattern, whether its last character was only looked at.
    looks_ahead: Vec<bool>,
    caches: Spares<Box<Cache>>,
}

impl std::fmt::Debug for Automaton {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Automaton").finish_non_exhaustive()
    }
}

impl Automaton {
    /// Compiles a regex. Returns None if it needs backtracking, or can match the empty text.
    pub fn new(pattern: &str) -> Option<Self> {
        let whole = Expr::parse_tree(pattern).ok()?.expr;
        let alternatives = match &whole {
            Expr::Alt(alternatives) if !is_plain(&whole) => &alternatives[..],
            _ => std::slice::from_ref(&whole),
        };
        let (mut patterns, mut looks_ahead) = (Vec::new(), Vec::new());
        for alternative in alternatives {
            let items = match alternative {
                Expr::Concat(items) => &items[..],
                only => std::slice::from_ref(only),
            };
            if let [run, Expr::LookAround(next, LookAround::LookAheadNeg)] = items {
                // A greedy run tries its longest match first, so the end of the text goes first.
                greedy_run(run).filter(|&(_, fewest)| fewest > 0)?;
                let (run, mut allowed) = (translate(run)?, characters(next)?);
                allowed.negate();
                for (last, looks) in
                    [(Hir::look(Look::End), false), (Hir::class(Class::Unicode(allowed)), true)]
                {
                    patterns.push(Hir::concat(vec![run.clone(), last]));
                    looks_ahead.push(looks);
                }
            } else {
                let plain = (0..items.len()).map(|index| without_possessive(&items[index..]));
                patterns.push(translate(&Expr::Concat(plain.collect::<Option<_>>()?))?);
                looks_ahead.push(false);
            }
        }
        if patterns.iter().any(|pattern| pattern.properties().minimum_len() == Some(0)) {
            return None;
        }
        let config = Config::new().hybrid_cache_capacity(CACHE_BYTES);
        let regex = Regex::builder().configure(config).build_many_from_hir(&patterns).ok()?;
        Some(Self { regex, looks_ahead, caches: Spares::default() })
    }

    pub fn for_each_match(
        &self,
        text: &str,
        mut found: impl FnMut(Range<usize>) -> Result<()>,
    ) -> Result<()> {
        let create = || Ok(Box::new(self.regex.create_cache()));
        self.caches.lend(create, |cache| {
            let mut at = 0;
            while let Some(word) = self.next_match(cache, text, at) {
                at = word.end;
                found(word)?;
            }
            Ok(())
        })
    }

    #[inline]
    fn next_match(&self, cache: &mut Cache, text: &str, at: usize) -> Option<Range<usize>> {
        // A match nearly always begins right here, and then no search for its start is needed.
        let rest = Input::new(text).range(at..);
        let here = self.regex.search_half_with(cache, &rest.clone().anchored(Anchored::Yes));
        let (mut word, pattern) = match here {
            Some(end) => (at..end.offset(), end.pattern()),
            None => self.regex.search_with(cache, &rest).map(|far| (far.range(), far.pattern()))?,
        };
        if self.looks_ahead[pattern] {
            word.end -= text[..word.end].chars().next_back()?.len_utf8();
        }
        Some(word)
    }
}

/// The first of `items`, made greedy if it is possessive. None if that could change a match.
fn without_possessive(items: &[Expr]) -> Option<Expr> {
    let (Expr::AtomicGroup(run), rest) = items.split_first()? else {
        return items.first().cloned();
    };
    let (mut taken, _) = greedy_run(run)?;
    let repeat = |item: &Expr| match item {
        Expr::AtomicGroup(inner) => greedy_run(inner),
        _ => greedy_run(item).or_else(|| Some((characters(item)?, 1))),
    };
    let cannot_fail = rest.iter().all(|item| matches!(repeat(item), Some((_, 0))));
    let cannot_use_them = match rest.first().map(|next| (next, repeat(next))) {
        Some((Expr::Assertion(Assertion::EndText), _)) => true,
        Some((_, Some((needed, 1..)))) => {
            taken.intersect(&needed);
            taken.ranges().is_empty()
        }
        _ => false,
    };
    (cannot_fail || cannot_use_them).then(|| Expr::clone(run))
}

/// For a greedy repeat of single characters: which ones, and the fewest that it takes.
fn greedy_run(expr: &Expr) -> Option<(ClassUnicode, usize)> {
    match expr {
        Expr::Repeat { child, lo, greedy: true, .. } => Some((characters(child)?, *lo)),
        _ => None,
    }
}

/// What `expr` matches, if that is always one character.
pub(super) fn characters(expr: &Expr) -> Option<ClassUnicode> {
    match translate(expr)?.into_kind() {
        HirKind::Class(Class::Unicode(class)) => Some(class),
        HirKind::Literal(literal) => {
            let only: char = str::from_utf8(&literal.0).ok()?.parse().ok()?;
            Some(ClassUnicode::new([ClassUnicodeRange::new(only, only)]))
        }
        _ => None,
    }
}

fn translate(expr: &Expr) -> Option<Hir> {
    let mut spelled = String::new();
    is_plain(expr).then(|| expr.to_str(&mut spelled, 0))?;
    regex_syntax::parse(&spelled).ok()
}

/// Whether the expression needs no backtracking as it stands.
fn is_plain(expr: &Expr) -> bool {
    match expr {
        Expr::Empty | Expr::Any { .. } | Expr::Literal { .. } | Expr::Delegate { .. } => true,
        Expr::Assertion(kind) => matches!(kind, Assertion::StartText | Assertion::EndText),
        Expr::Concat(children) | Expr::Alt(children) => children.iter().all(is_plain),
        Expr::Group(child) | Expr::Repeat { child, .. } => is_plain(child),
        _ => false,
    }
}
