//! Tells a test that rejected the code from a test that refers to something that does not exist.

use super::TestStatus;

/// Exception types that mean a missing module or symbol, in Python, JavaScript and the JVM.
const MISSING_SYMBOL_TYPES: [&str; 11] = [
    "ImportError",
    "ModuleNotFoundError",
    "NameError",
    "AttributeError",
    "FixtureLookupError",
    "ReferenceError",
    "NoSuchMethodError",
    "NoSuchMethodException",
    "NoSuchFieldError",
    "NoClassDefFoundError",
    "ClassNotFoundException",
];

/// Parts of a `TypeError` message that mean a missing function or a wrong signature.
const SIGNATURE_MESSAGES: [&str; 10] = [
    "is not a function",
    "is not a constructor",
    "unexpected keyword argument",
    "required positional argument",
    "required keyword-only argument",
    "positional argument but",
    "positional arguments but",
    "multiple values for argument",
    "takes no arguments",
    "takes no keyword arguments",
];

/// Parts of the message of a failed JavaScript import.
const IMPORT_MESSAGES: [&str; 4] =
    ["Cannot find module", "Cannot find package", "does not provide an export named", "Failed to load url"];

/// Returns the status of a test that failed with `message`, whose first line has the form `Type: text`.
pub(super) fn classify_failure(message: &str) -> TestStatus {
    let first_line = message.trim_start().lines().next().unwrap_or_default();
    let (qualified_type, text) = first_line.split_once(':').unwrap_or((first_line, ""));
    // Node.js appends the error code, as in `Error [ERR_MODULE_NOT_FOUND]`.
    let qualified_type = qualified_type.split(" [").next().unwrap_or_default();
    if qualified_type.contains(' ') {
        return TestStatus::Failed;
    }
    let contains_any = |parts: &[&str]| parts.iter().any(|part| text.contains(part));
    let is_missing_symbol = match qualified_type.rsplit('.').next().unwrap_or_default() {
        "TypeError" => contains_any(&SIGNATURE_MESSAGES),
        "Error" | "SyntaxError" => contains_any(&IMPORT_MESSAGES),
        // The code under test returned `None`, which is wrong behaviour and not a missing symbol.
        "AttributeError" if text.contains("'NoneType' object") => false,
        exception_type => MISSING_SYMBOL_TYPES.contains(&exception_type),
    };
    if is_missing_symbol { TestStatus::Errored } else { TestStatus::Failed }
}

#[cfg(test)]
mod tests {
    use super::{TestStatus, classify_failure};

    #[test]
    fn only_the_exception_type_and_its_own_message_make_a_test_errored() {
        for (message, expected) in [
            ("NameError: name 'x' is not defined", TestStatus::Errored),
            ("java.lang.NoSuchMethodError: 'int A.f()'", TestStatus::Errored),
            ("Error [ERR_MODULE_NOT_FOUND]: Cannot find package 'x'", TestStatus::Errored),
            ("TypeError: f() takes 1 positional argument but 2 were given", TestStatus::Errored),
            ("TypeError: unsupported operand type(s) for +: 'int' and 'str'", TestStatus::Failed),
            ("AttributeError: 'NoneType' object has no attribute 'x'", TestStatus::Failed),
            ("AssertionError: expected 'x is not a function'", TestStatus::Failed),
            ("assert error == errors.NameError", TestStatus::Failed),
            ("", TestStatus::Failed),
        ] {
            assert_eq!(classify_failure(message), expected, "{message}");
        }
    }
}
