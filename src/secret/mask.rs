//! The secret values of one environment: finding them, and taking them out of text and files.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use memchr::memmem;

use super::credential_files::read_credential_values;
use super::shapes::find_shapes;
use super::{KNOWN, SHAPES, is_secret, passwords};

/// Shorter values are too likely to stand in ordinary text.
const SHORTEST: usize = 8;
/// So much of a secret's start is masked too, where the rest gave way to `…`.
const SHORTEST_START: usize = 12;
const SHORTEST_PIECE: usize = 20;
const CHUNK: usize = 1 << 20;
/// The overlap of two chunks, which holds the longest private key.
const MIN_OVERLAP: usize = 16 << 10;
/// Longer than any token's shape.
const MAX_TOKEN_LENGTH: usize = 512;
/// Fills the rest of a value's place in a file.
const PAD: u8 = b'*';

#[derive(Clone, Default)]
pub struct Mask(Vec<Secret>);

#[derive(Clone)]
struct Secret {
    /// `$VARIABLE`, or the path of a credential file.
    name: String,
    value: String,
    /// A piece of the value or another spelling, which is masked but rejects no work.
    is_derived: bool,
}

impl Secret {
    /// A password such as `postgres` is also a word that code has every reason to hold, and a key may name its file.
    fn is_ordinary(&self) -> bool {
        (self.value.len() < 16 && self.value.bytes().all(|byte| byte.is_ascii_lowercase()))
            || (self.value.starts_with('/') && Path::new(&self.value).exists())
    }

    fn places<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = Range<usize>> + 'a {
        let value = self.value.as_bytes();
        memmem::find_iter(text, &value[..value.len().min(SHORTEST_START)]).filter_map(move |start| {
            let length = text[start..].iter().zip(value).take_while(|(seen, own)| seen == own).count();
            (length == value.len() || text[start + length..].starts_with("…".as_bytes()))
                .then_some(start..start + length)
        })
    }
}

impl Mask {
    pub fn of(variables: &BTreeMap<String, String>) -> Self {
        Self::of_all(variables)
    }

    /// Of an environment, of its user's credential files, and of files such as `.env`.
    pub fn with_files(variables: &BTreeMap<String, String>, files: &[PathBuf]) -> Self {
        Self::of_all(variables.iter().chain(super::env_files(files).iter().flatten())).with_credential_files(variables)
    }

    /// Adds the values in the credential files of the user whose environment is `variables`.
    #[must_use]
    pub fn with_credential_files(self, variables: &BTreeMap<String, String>) -> Self {
        self.with_values(read_credential_values(variables))
    }

    /// Adds the tokens in what a credential helper printed, which is a bare token or JSON.
    #[must_use]
    pub fn with_helper_outputs(self, outputs: &[String]) -> Self {
        let words = outputs.iter().flat_map(|output| output.split(|c: char| c.is_whitespace() || c == '"'));
        let tokens = words.filter(|word| word.len() >= 16 && !word.contains(':'));
        self.with_values(tokens.map(|token| ("a helper's key".to_owned(), token.to_owned())))
    }

    fn with_values(mut self, values: impl IntoIterator<Item = (String, String)>) -> Self {
        for (name, value) in values {
            let secret = Secret { name, value, is_derived: false };
            let is_known = self.0.iter().any(|known| known.value == secret.value && !known.is_derived);
            if secret.value.len() >= SHORTEST && !secret.is_ordinary() && !is_known {
                self.0.push(secret);
            }
        }
        self
    }

    /// Of several environments, in which one name may have several values.
    pub fn of_all<'a>(variables: impl IntoIterator<Item = (&'a String, &'a String)>) -> Self {
        let mut secrets = BTreeMap::new();
        for (name, value) in variables.into_iter().filter(|(name, value)| is_secret(name, value)) {
            let json = serde_json::Value::from(value.as_str()).to_string();
            // A line of a key, or the token after `Bearer`.
            let pieces = value.split(|c: char| c.is_whitespace() || "\"',;\\".contains(c));
            let pieces = pieces.filter(|it| it.len() >= SHORTEST_PIECE && it.contains(|c: char| c.is_ascii_digit()));
            let derived = pieces.chain([&json[1..json.len() - 1]]).map(|value| (value, true));
            let own = passwords(value).chain([value.trim()]).map(|value| (value, false));
            for (value, is_derived) in own.chain(derived).filter(|(value, _)| value.len() >= SHORTEST) {
                let secret = Secret { name: format!("${name}"), value: value.to_owned(), is_derived };
                let known = secrets.entry(value.to_owned()).or_insert(secret);
                known.is_derived &= is_derived;
            }
        }
        Self(secrets.into_values().collect())
    }

    /// Less the values that may stand in a text by chance. For text that is acted on, and not only read.
    #[must_use]
    pub fn distinctive(mut self) -> Self {
        self.0.retain(|secret| !secret.is_ordinary());
        self
    }

    /// Where secrets and known token shapes stand, in order and apart, each with its name.
    fn places(&self, text: &[u8]) -> Vec<(Range<usize>, &str)> {
        let all = self.0.iter().flat_map(|secret| secret.places(text).map(|place| (place, secret.name.as_str())));
        // The sort is stable, so a value's name wins over its shape's.
        let mut places: Vec<_> = all.collect();
        places.extend(find_shapes(text));
        places.sort_by_key(|(place, _)| (place.start, std::cmp::Reverse(place.end)));
        places.dedup_by(|(next, _), (last, _)| {
            let overlaps = next.start < last.end;
            last.end = if overlaps { last.end.max(next.end) } else { last.end };
            overlaps
        });
        places
    }

    /// The variable or the credential file of a value in `text`. Shapes do not count.
    pub fn name_in(&self, text: &str) -> Option<&str> {
        let secret = self.0.iter().find(|secret| secret.places(text.as_bytes()).next().is_some())?;
        Some(secret.name.trim_start_matches('$'))
    }

    /// `text` with each value replaced by its variable's name.
    pub fn apply<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let (places, text) = (self.places(text.as_bytes()), Cow::Borrowed(text));
        if places.is_empty() {
            return unpadded(text);
        }
        let (mut masked, mut done) = (String::new(), 0);
        for (place, name) in places {
            masked.extend([&text[done..place.start], "[", name, "]"]);
            done = text.ceil_char_boundary(place.end);
        }
        unpadded(Cow::Owned(masked + &text[done..]))
    }

    /// Masks a file from `from` on. Every byte keeps its offset, since consoles may be reading it.
    pub fn scrub(&self, path: &Path, mut from: u64) -> io::Result<()> {
        let longest = self.0.iter().map(|secret| secret.value.len() + "…".len()).fold(MIN_OVERLAP, usize::max);
        let (file, mut window) = (File::options().read(true).write(true).open(path)?, vec![0; CHUNK + longest]);
        while let read @ 1.. = file.read_at(&mut window, from)? {
            // What starts in the overlap is the next window's, which sees all of it, but not a private key's header.
            let is_complete = |range: &Range<usize>| {
                range.start < CHUNK || read < window.len() || range.end + MAX_TOKEN_LENGTH < read
            };
            for (place, name) in self.places(&window[..read]).into_iter().filter(|(place, _)| is_complete(place)) {
                file.write_all_at(&label(name, place.len()), from + place.start as u64)?;
            }
            from += CHUNK as u64;
        }
        Ok(())
    }

    /// Masks a piece of a stream as `scrub` would, and says how much of it no later byte can make part of a secret.
    pub fn scrub_piece(&self, piece: &mut [u8]) -> usize {
        for (place, name) in self.places(piece) {
            piece[place.clone()].copy_from_slice(&label(name, place.len()));
        }
        let begun = |secret: &Secret| {
            let value = secret.value.as_bytes();
            (piece.len().saturating_sub(value.len())..piece.len()).find(|start| value.starts_with(&piece[*start..]))
        };
        self.0.iter().filter_map(begun).min().unwrap_or(piece.len())
    }

    /// For text that leaves the machine: as `apply`, and nothing after a private key's header is kept.
    pub fn apply_with_shapes(&self, text: &str) -> String {
        let masked = KNOWN.iter().fold(self.apply(text).as_bytes().to_vec(), |text, (what, shape)| {
            shape.replace_all(&text, format!("[{what}]").as_bytes()).into_owned()
        });
        let masked = String::from_utf8_lossy(&masked);
        // Only the start of a private key has a shape, so nothing after it is kept.
        let key = format!("[{}]", SHAPES[0].0);
        masked.split_inclusive(&key).next().unwrap_or_default().to_owned()
    }

    /// What kind of secret `new` holds, unless `old` held the very same.
    pub fn find_new(&self, new: &[u8], old: impl Fn(&[u8]) -> bool) -> Option<String> {
        let holds = |value: &[u8]| memmem::find(new, value).is_some() && !old(value);
        let own = self.0.iter().find(|it| !it.is_derived && holds(it.value.as_bytes()) && !it.is_ordinary());
        own.map(|secret| {
            if secret.name.starts_with('$') {
                format!("the value of {}", secret.name)
            } else {
                format!("a value from {}", secret.name)
            }
        })
        .or_else(|| {
            let known = KNOWN.iter().find(|(_, shape)| shape.find_iter(new).any(|found| !old(found.as_bytes())));
            known.map(|(what, _)| (*what).to_owned())
        })
    }
}

/// Takes the place of a value of this length.
fn label(name: &str, length: usize) -> Vec<u8> {
    let mut label = Some(format!("[{name}]")).filter(|it| it.len() <= length).unwrap_or_default().into_bytes();
    label.resize(length, PAD);
    label
}

/// Without what `scrub` put after a name.
fn unpadded(text: Cow<'_, str>) -> Cow<'_, str> {
    if memmem::find(text.as_bytes(), &[b']', PAD]).is_none() {
        return text;
    }
    let after_name = |part: &str| match part.split_once(']') {
        Some((name, rest)) if name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') => {
            format!("[${name}]{}", rest.trim_start_matches(char::from(PAD)))
        }
        _ => format!("[${part}"),
    };
    let mut parts = text.split("[$");
    let whole: String = parts.next().map(str::to_owned).into_iter().chain(parts.map(after_name)).collect();
    if whole.len() == text.len() { text } else { Cow::Owned(whole) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mask(value: &str) -> Mask {
        Mask::of(&BTreeMap::from([("MY_KEY".into(), value.into())]))
    }

    #[test]
    fn a_secret_is_masked_in_pieces_in_json_and_cut_short() {
        let line = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASC";
        for (value, text, masked) in [
            ("postgres://me:hunter2-hunter2@db/app", "password hunter2-hunter2", "password [$MY_KEY]"),
            ("https://host/hook?id=1&token=hunter2-hunter2&a=b", "hunter2-hunter2", "[$MY_KEY]"),
            (&format!("-----BEGIN KEY-----\n{line}\n-----END KEY-----\n"), line, "[$MY_KEY]"),
            (r#"hun"ter\2-hunter2"#, r#"{"a":"hun\"ter\\2-hunter2"}"#, r#"{"a":"[$MY_KEY]"}"#),
            ("hunter2-hunter2-şifre", "a hunter2-hunter…", "a [$MY_KEY]…"),
            (
                "hunter2-hunter2-şifre",
                "hunter2-hunter is not it, nor is x[$i]",
                "hunter2-hunter is not it, nor is x[$i]",
            ),
        ] {
            assert_eq!(mask(value).apply(text), masked);
        }
    }

    #[test]
    fn a_file_is_scrubbed_across_chunks_and_keeps_its_length() {
        let (file, secret) = (tempfile::NamedTempFile::new().unwrap(), "hunter2-hunter2");
        for gap in [CHUNK - 20, CHUNK - 5, CHUNK] {
            let before = ".".repeat(gap);
            std::fs::write(&file, format!("{before}{secret} {secret}")).unwrap();
            mask(secret).scrub(file.path(), 0).unwrap();
            let scrubbed = std::fs::read_to_string(&file).unwrap();
            assert_eq!(&scrubbed[gap..], "[$MY_KEY]****** [$MY_KEY]******");
            assert_eq!(Mask::default().apply(&scrubbed[gap..]), "[$MY_KEY] [$MY_KEY]");
        }
    }

    #[test]
    fn a_stream_holds_back_what_may_become_a_secret() {
        let mut piece = *b"a hunter2-hunter2 b hunter2-h";
        let settled = mask("hunter2-hunter2").scrub_piece(&mut piece);
        assert_eq!(&piece[..settled], b"a [$MY_KEY]****** b ");
    }

    #[test]
    fn a_word_or_a_files_name_is_no_distinctive_secret() {
        for value in ["postgres", "/dev/null"] {
            assert_eq!((mask(value).name_in(value), mask(value).distinctive().name_in(value)), (Some("MY_KEY"), None));
        }
    }
}
