//! Names of people, galleries, cameras and tokens.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// The most characters in a name.
pub const LONGEST: usize = 256;

const APOSTROPHES: &str = "'`\u{2018}\u{2019}\u{2bb}\u{2bc}";

/// One line of any text, trimmed and composed (NFC), so that a name typed in two ways is one name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(Arc<str>);

/// Why some text is not a name. Each holds what the name was meant for, such as "camera id".
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum NameError {
    #[error("the {0} is empty")]
    Empty(&'static str),
    #[error("the {0} is longer than {LONGEST} characters")]
    TooLong(&'static str),
    #[error("the {0} holds the control character {1:?}")]
    Control(&'static str, char),
}

impl Name {
    /// Checks `text` for use as `what`.
    pub fn parse(what: &'static str, text: &str) -> Result<Self, NameError> {
        // A character composes from four at most, so nothing longer need be looked at.
        let name: String = text.trim().chars().take(4 * (LONGEST + 1)).nfc().collect();
        if name.is_empty() {
            Err(NameError::Empty(what))
        } else if name.chars().count() > LONGEST {
            Err(NameError::TooLong(what))
        } else if let Some(control) = name.chars().find(|c| c.is_control()) {
            Err(NameError::Control(what, control))
        } else {
            Ok(Self(name.into()))
        }
    }

    /// Like [`Name::parse`], for a field that may be left empty.
    pub fn optional(what: &'static str, text: &str) -> Result<Option<Self>, NameError> {
        (!text.is_empty()).then(|| Self::parse(what, text)).transpose()
    }

    /// A name that was checked before it was stored.
    pub fn stored(name: &str) -> Self {
        Self(name.into())
    }
}

/// `text` as people search for it and sort it: lower-case words with no accents or apostrophes. Latin letters
/// take their plain English spelling, so `Ł` is `l` and `ß` is `ss`. Other scripts keep their letters.
pub fn folded(text: &str) -> String {
    let mut folded = String::with_capacity(text.len());
    for c in text.nfkd().filter(|&c| !is_combining_mark(c) && !is_invisible(c) && !APOSTROPHES.contains(c)) {
        match c {
            _ if !c.is_alphanumeric() => folded.push(' '),
            '\u{c0}'..='\u{2af}' | '\u{1e00}'..='\u{1eff}' => {
                folded.push_str(&deunicode::deunicode_char(c).unwrap_or_default().to_lowercase());
            }
            _ => folded.extend(lower_case(c)),
        }
    }
    Vec::from_iter(folded.split_whitespace()).join(" ")
}

/// `text` without case, spaces or invisible characters. Names that agree in this are easily confused.
pub fn skeleton(text: &str) -> String {
    text.nfkc().filter(|&c| !c.is_whitespace() && !is_invisible(c)).flat_map(lower_case).collect()
}

/// By way of the capital, so that a letter with two small forms, such as the Greek sigma, gets one.
fn lower_case(c: char) -> impl Iterator<Item = char> {
    c.to_uppercase().flat_map(char::to_lowercase)
}

/// Whether `c` shows nothing: a soft hyphen, a joiner, a mark of direction, a filler or a variation selector.
fn is_invisible(c: char) -> bool {
    matches!(c, '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}'..='\u{1160}' | '\u{17b4}'..='\u{17b5}'
        | '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}'
        | '\u{2800}' | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{ffa0}' | '\u{e0000}'..='\u{e0fff}')
}

/// What someone typed to find a person: parts of the name, in any order.
pub struct Search {
    typed: Name,
    words: Vec<String>,
}

impl Search {
    /// The search for `typed`.
    pub fn new(typed: Name) -> Self {
        Self { words: folded(&typed).split_whitespace().map(str::to_owned).collect(), typed }
    }

    /// Whether it finds `name`, whose [`folded`] form is given too. Mere punctuation is sought as typed.
    pub fn finds(&self, name: &str, folded: &str) -> bool {
        if self.words.is_empty() {
            return name.contains(&*self.typed);
        }
        self.words.iter().all(|word| folded.contains(word))
    }

    /// The text as it was typed.
    pub fn typed(&self) -> &Name {
        &self.typed
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl std::borrow::Borrow<str> for Name {
    fn borrow(&self) -> &str {
        self
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn refuses_what_is_not_one_short_line() {
        assert_eq!(Name::parse("name", " \t"), Err(NameError::Empty("name")));
        assert_eq!(Name::parse("name", "a\nb"), Err(NameError::Control("name", '\n')));
        assert_eq!(Name::parse("name", &"李".repeat(LONGEST + 1)), Err(NameError::TooLong("name")));
        assert!(Name::parse("name", &"李".repeat(LONGEST)).is_ok());
    }

    #[test]
    fn search_ignores_case_and_accents() {
        assert_eq!(folded("SÁNCHEZ"), "sanchez");
        assert_eq!(folded(" Łukasz  O’Brien-Weiß 李雷"), "lukasz obrien weiss 李雷");
        assert_eq!(folded("ΟΔΟΣ"), folded("οδός"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_name_is_the_same_composed_decomposed_or_parsed_again(text in "\\PC{1,40}") {
            let name = Name::parse("name", &text);
            prop_assert_eq!(&name, &Name::parse("name", &text.nfd().collect::<String>()));
            if let Ok(name) = name {
                prop_assert_eq!(Name::parse("name", &name), Ok(name));
            }
        }
    }
}
