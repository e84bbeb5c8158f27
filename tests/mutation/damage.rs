//! Seeded damage to a sample.

use fastrand::Rng;

/// Apart by `¦`.
const PIECES: &str = "\n¦\n¦\n\n¦\r¦\r\n¦ ¦  ¦    ¦\t¦\u{a0}¦\u{200b}¦\u{feff}¦\u{2028}¦\u{85}¦\u{202e}¦\u{9b}¦\u{307}¦\0¦\x1b¦\x1b[32m¦\x1b]0;¦\
    İ¦汉¦“¦”¦’¦–¦•¦：¦# ¦## ¦- ¦* ¦1. ¦> ¦[ ] ¦[x] ¦**¦~~¦`¦```\n¦<!--¦-->¦<div>\n¦---\n¦===\n¦|¦:¦(¦)¦ (takim: ¦\\¦\"¦'¦\"\"\"¦{¦}¦[¦]¦,¦\
    \\u001b¦\\r¦\\ud800¦null¦0¦-1¦12¦9999¦18446744073709551615¦1e999";

pub fn damaged(samples: &[Vec<u8>], random: &mut Rng) -> Vec<u8> {
    let pieces = Vec::from_iter(PIECES.split('¦'));
    let mut bytes = samples[random.usize(..samples.len())].clone();
    for _ in 0..random.usize(1..6) {
        let mut at = random.usize(..=bytes.len());
        if random.bool() {
            at = bytes[..at].iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
        }
        let longest = [0, 0, 2, 30][random.usize(..4)];
        let cut = at..bytes.len().min(at + random.usize(..=longest));
        let other = &samples[random.usize(..samples.len())];
        let new = match random.u8(..12) {
            0 => &[random.u8(..)][..],
            1 => &[],
            2..5 => random.choice(Vec::from_iter(other.split_inclusive(|byte| *byte == b'\n'))).unwrap_or_default(),
            _ => pieces[random.usize(..pieces.len())].as_bytes(),
        };
        bytes.splice(cut, new.iter().copied());
    }
    if random.u8(..10) > 0 {
        return bytes;
    }
    let mut bytes = utf16(&String::from_utf8_lossy(&bytes));
    let at = random.usize(2..=bytes.len());
    bytes.splice(at..at, [&[][..], &[0], &[0, 0xd8]][random.usize(..3)].iter().copied());
    bytes
}

/// As Windows saves it.
pub fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}
