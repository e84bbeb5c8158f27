//! TOML and JSON that went through a word processor, a web page or a chat.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{pattern, tidy};

/// Strings come first, so that the rest is found only between them. One that is never closed runs to the end.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?xmR)
          (?<string> """ (?s:\\.|[^\\])*? (?:"{3,5}|\\?\z) | ''' (?s:.)*? (?:'{3,5}|\z)
                   | " (?:\\.|[^"\\\n])* "? | ' [^'\n]* '? )
        | [“”„] (?<double> [^“”"\n]* ) [“”"]
        | [‘’] (?<single> [^‘’'\n]* ) [‘’']
        | (?<aside> \# .* | ^ [\ \t]* // .* | ^ ``` \w* [\ \t]* $ )
        | (?<truth> [=:] [\t\p{Zs}]* (?i-u:true|false) \b )
        | (?: \x1b\[[0-9;:]*[mK] | [\p{Zs}\p{Cf}--\x20] )"#,
    )
});

/// `text` with straight quotes round its strings, plain spaces between them, and no comments or Markdown fence. Each line
/// keeps its number, and valid TOML or JSON keeps its meaning.
pub fn retype(text: &str) -> String {
    let retyped = |token: &Captures| match ["string", "double", "single", "aside", "truth"].map(|it| token.name(it)) {
        [Some(string), ..] => string.as_str().to_owned(),
        [_, Some(inside), ..] => format!("\"{}\"", tidy(inside.as_str())),
        [.., Some(inside), _, _] => format!("'{}'", tidy(inside.as_str())),
        [.., Some(_), _] => String::new(),
        _ => tidy(&token[0]).to_ascii_lowercase(),
    };
    TOKEN.replace_all(text, retyped).into_owned()
}
