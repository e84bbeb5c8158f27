//! Whatever a log or a plan holds, and whatever is pressed, at any size.

use crossterm::event::{MouseButton, MouseEvent, MouseEventKind};
use fastrand::Rng;

use super::*;

const PARTS: &[&str] = &[
    "\n",
    "\n",
    "\r",
    "\r\n",
    "\t",
    " ",
    "word ",
    "error: ",
    "汉字",
    "ğüşİ",
    "e\u{301}",
    "\u{301}",
    "👩‍👩‍👧",
    "❤\u{fe0f}",
    "\u{202e}",
    "\u{9b}2J",
    "\u{10eeee}",
    "\x07",
    "\x08",
    "\x1b",
    "\x1b[",
    "\x1b[31;1m",
    "\x1b[38;2;1;2;3m",
    "\x1b[38;5m",
    "\x1b[0m",
    "\x1b[2J",
    "\x1b[K",
    "\x1b[65535C",
    "\x1b[65535G",
    "\x1b[?1049l",
    "\x1b[6n",
    "\x1b]0;title\x07",
    "\x1b]52;c;eA==\x07",
    "\x1bPq#0\x1b\\",
    "\x1b_Ga=d\x1b\\",
    "\x1bc",
    "\x1b(0",
    "\x0e",
    "              ",
];

fn bytes(random: &mut Rng, parts: usize) -> Vec<u8> {
    let part = |_| match random.u8(..100) {
        0 => random.choice(PARTS).unwrap().repeat(random.usize(..3000)).into_bytes(),
        1..20 => std::iter::repeat_with(|| random.u8(..)).take(6).collect(),
        _ => random.choice(PARTS).unwrap().as_bytes().to_vec(),
    };
    (0..parts).flat_map(part).collect()
}

/// Fails on anything but text and the few sequences that draw a frame.
struct Strict;

impl vte::Perform for Strict {
    fn print(&mut self, c: char) {
        assert!(!crate::text::is_control(c) && c != '\u{10eeee}', "printed {c:?}");
    }

    fn execute(&mut self, byte: u8) {
        panic!("control character {byte}");
    }

    fn csi_dispatch(&mut self, params: &vte::Params, private: &[u8], _: bool, action: char) {
        let is_cursor = private == b"?" && params.iter().eq([[25]]);
        assert!(is_cursor || private.is_empty() && "HJKSTmr".contains(action), "CSI {params:?} {action}");
    }

    fn esc_dispatch(&mut self, _: &[u8], _: bool, byte: u8) {
        panic!("ESC {byte}");
    }

    fn osc_dispatch(&mut self, params: &[&[u8]], _: bool) {
        panic!("OSC {params:?}");
    }

    fn hook(&mut self, _: &vte::Params, _: &[u8], _: bool, action: char) {
        panic!("DCS {action}");
    }
}

#[test]
fn promise_10_any_bytes_at_any_size_draw_only_text_and_leave_no_remains() {
    let keys: Vec<char> = "jjkkhlJKgG LDREBS1234\t\n\x1bzZtowvy,.enN/?!:arxfds+-[]<>F".chars().collect();
    for seed in 0..50 {
        println!("seed {seed}");
        let random = &mut Rng::with_seed(seed);
        let words = String::from_utf8_lossy(&bytes(random, 12)).into_owned();
        let mut bench = if seed % 5 == 0 { Bench::planned(&words) } else { Bench::running(&words) };
        if seed % 5 == 1 {
            bench.integrate("c", vec![Hold { cause: Cause::MergeRefused(words.clone()), tasks: Vec::new() }]);
        }
        bench.model.theme = Theme { colour: seed % 3 > 0, unicode: seed % 4 > 0 };
        (bench.model.checkout, bench.model.banner) = (words.clone(), Some(words.clone()));
        let mut log = Vec::new();
        for step in 0..60 {
            let (column, row) = (random.u16(..bench.area.width), random.u16(..bench.area.height));
            match if step == 0 { 0 } else { random.u8(..16) } {
                0..3 => {
                    log.truncate(if random.u8(..8) == 0 { log.len() / 3 } else { log.len() });
                    log.extend(bytes(random, if step == 0 { 400 } else { 20 }));
                    bench.write_log("sky", &log);
                }
                3 if random.bool() => bench.resize(random.u16(2..60), random.u16(2..20)),
                3 | 4 => bench.resize(random.u16(50..170), random.u16(14..50)),
                5 => bench.model.input(Input::Paste(words.clone())),
                6 => {
                    let kinds =
                        [MouseEventKind::ScrollUp, MouseEventKind::ScrollDown, MouseEventKind::Down(MouseButton::Left)];
                    let (kind, modifiers) = (random.choice(kinds).unwrap(), crossterm::event::KeyModifiers::NONE);
                    bench.model.input(Input::Mouse(MouseEvent { kind, column, row, modifiers }));
                }
                _ => drop(bench.keys(&random.choice(&keys).unwrap().to_string())),
            }
            let frame = bench.frame();
            vte::Parser::new().advance(&mut Strict, &frame);
            let frame = String::from_utf8(frame).unwrap();
            assert!(frame.matches('\x1b').count() == frame.matches("\x1b[").count());
            assert!(bench.model.theme.unicode || frame.is_ascii());
        }
        let patched = bench.text();
        bench.resize(bench.area.width, bench.area.height);
        patched.split('\n').zip(bench.text().split('\n')).for_each(|(patched, fresh)| assert_eq!(patched, fresh));
    }
}
