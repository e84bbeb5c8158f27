//! Runs `go test -v` for the shim of `go`. The verbose output goes to a file, and the log keeps its usual short form.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitCode, Stdio};

pub const SUBCOMMAND: &str = "__go_test";

/// The most output of one package, or of one line, that is held in memory.
const MAX_BUFFER_BYTES: usize = 16 << 20;
/// The lines that `go test` prints only with `-v`.
const VERBOSE_PREFIXES: [&[u8]; 6] =
    [b"=== RUN ", b"=== PAUSE ", b"=== CONT ", b"=== NAME ", b"--- PASS: ", b"--- SKIP: "];

/// The arguments are the path of the verbose log, the capture mode, and the arguments of `go`.
///
/// Returns the exit code of `go`, or `None` if an argument is missing.
pub fn main(mut arguments: impl Iterator<Item = OsString>) -> Option<ExitCode> {
    let verbose_log = File::options().append(true).create(true).open(arguments.next()?);
    let is_keep_going = arguments.next()? == "keep_going";
    let mut arguments: Vec<OsString> = arguments.collect();
    let has_option = |names: &[&str]| contains_option(&arguments, names);
    let runs_tests = !has_option(&["c", "n", "list", "h", "help"]);
    let is_verbose = has_option(&["v", "test.v", "json"]);
    let should_condense = runs_tests && !is_verbose && !has_option(&["bench", "fuzz"]);
    if is_keep_going {
        arguments.retain(|argument| argument != "-failfast");
    }
    if runs_tests && !is_verbose {
        arguments.insert(find_first_option_index(&arguments), "-v".into());
    }
    let run = || -> io::Result<ExitCode> {
        let mut child = Command::new("go").args(arguments).stdout(Stdio::piped()).spawn()?;
        let verbose_log: Box<dyn Write> = match verbose_log {
            Ok(file) if runs_tests => Box::new(file),
            _ => Box::new(io::sink()),
        };
        if let Some(output) = child.stdout.take() {
            // If the reader of standard output has gone, `go` gets the same error and decides the exit code.
            let _ = filter_output(BufReader::new(output), io::stdout().lock(), verbose_log, should_condense);
        }
        let status = child.wait()?;
        let code = status.code().or(status.signal().map(|signal| 128 + signal));
        Ok(code.and_then(|code| u8::try_from(code).ok()).map_or(ExitCode::FAILURE, ExitCode::from))
    };
    Some(run().unwrap_or_else(|error| {
        eprintln!("takim: cannot run go: {error}");
        ExitCode::from(127)
    }))
}

/// Returns whether `arguments` or `GOFLAGS` has one of the options `names`, with a value other than `false`.
fn contains_option(arguments: &[OsString], names: &[&str]) -> bool {
    let default_options = std::env::var("GOFLAGS").unwrap_or_default();
    let own_options = arguments.iter().filter_map(|argument| argument.to_str()).take_while(|text| *text != "-args");
    own_options.chain(default_options.split_whitespace()).filter(|text| text.starts_with('-')).any(|option| {
        let (name, value) = option.split_once('=').unwrap_or((option, ""));
        names.contains(&name.trim_start_matches('-')) && value != "false"
    })
}

/// Returns the index after `test` and after `-C`, which Go accepts only as the first option.
fn find_first_option_index(arguments: &[OsString]) -> usize {
    let mut index = 0;
    let mut has_subcommand = false;
    loop {
        match arguments.get(index).and_then(|argument| argument.to_str()) {
            Some("-C") => index += 1,
            Some(option) if option.starts_with("-C=") => {}
            Some("test") if !has_subcommand => has_subcommand = true,
            _ => return index.min(arguments.len()),
        }
        index += 1;
    }
}

/// Appends to `verbose_log` one package at a time, so that concurrent runs do not interleave their tests.
fn filter_output(
    mut input: impl BufRead,
    mut output: impl Write,
    mut verbose_log: impl Write,
    should_condense: bool,
) -> io::Result<()> {
    let mut line = Vec::new();
    let mut verbose_lines = Vec::new();
    // The output of the tests of the current package, which is printed only if the package fails.
    let mut withheld_lines: Option<Vec<u8>> = None;
    while input.by_ref().take(MAX_BUFFER_BYTES as u64).read_until(b'\n', &mut line)? > 0 {
        verbose_lines.extend_from_slice(&line);
        let has_passed = line.starts_with(b"ok  \t");
        let should_flush = has_passed || line.starts_with(b"FAIL\t") || verbose_lines.len() > MAX_BUFFER_BYTES;
        if should_flush {
            // The verdict of the command matters more than its report.
            let _ = verbose_log.write_all(&std::mem::take(&mut verbose_lines));
            output.write_all(&withheld_lines.take().filter(|_| !has_passed).unwrap_or_default())?;
        }
        if should_condense && VERBOSE_PREFIXES.iter().any(|prefix| line.trim_ascii_start().starts_with(prefix)) {
            withheld_lines.get_or_insert_default();
        } else if let Some(withheld_lines) = &mut withheld_lines {
            withheld_lines.extend_from_slice(&line);
        } else {
            output.write_all(&line)?;
        }
        line.clear();
    }
    let _ = verbose_log.write_all(&verbose_lines);
    output.write_all(&withheld_lines.unwrap_or_default())?;
    output.flush()
}
