//! Words without their case and accents, to compare labels by and to name branches with.

use unicode_normalization::UnicodeNormalization;

const LONGEST: usize = 40;

/// In lower case and without accents, so that `KANIT`, `Kanıt` and `kanit` are equal.
pub fn fold(text: &str) -> String {
    // These have no accent that could come off.
    let plain = |c| [('ı', 'i'), ('ø', 'o'), ('ß', 's')].into_iter().find(|(own, _)| *own == c).map_or(c, |it| it.1);
    text.to_lowercase().nfd().filter(|c| !matches!(c, '\u{300}'..='\u{36f}')).map(plain).nfc().collect()
}

/// The start of `text`, as folded words joined by `-`. It may be empty.
pub fn slug(text: &str) -> String {
    let letters = fold(text);
    let words = Vec::from_iter(letters.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())).join("-");
    let cut = &words[..words.floor_char_boundary(LONGEST)];
    let is_whole = words[cut.len()..].chars().next().is_none_or(|next| next == '-');
    cut.rsplit_once('-').filter(|_| !is_whole).map_or(cut, |(whole, _)| whole).to_owned()
}
