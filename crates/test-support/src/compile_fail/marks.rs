//! Compares the `//~` marks of a program with the errors that the compiler gave.

use super::compiler::Error;

struct Mark<'a> {
    line: usize,
    /// The code, and then the words.
    text: &'a str,
}

impl Mark<'_> {
    fn is_met_by(&self, error: &Error) -> bool {
        let mut words = self.text.split_whitespace();
        error.line == Some(self.line)
            && words.next() == Some(&error.code)
            && words.all(|word| error.explanation.contains(word))
    }
}

/// One line for each mark without an error, and for each error without a mark.
pub(crate) fn faults(source: &str, errors: &[Error]) -> Vec<String> {
    let marks = Vec::from_iter(source.lines().zip(1..).flat_map(|(source, line)| {
        source.split("//~").skip(1).map(move |text| Mark { line, text: text.trim() })
    }));
    let mut faults = Vec::new();
    if marks.is_empty() {
        faults.push("no line is marked with `//~` and an error's code".to_owned());
    }
    for mark in marks.iter().filter(|mark| !errors.iter().any(|error| mark.is_met_by(error))) {
        faults.push(format!("line {} did not give {}", mark.line, mark.text));
    }
    for error in errors.iter().filter(|error| !marks.iter().any(|mark| mark.is_met_by(error))) {
        let place = error.line.map_or("the library".to_owned(), |line| format!("line {line}"));
        faults.push(format!("{place} gave {}, which no mark expects", error.code));
    }
    faults
}

#[cfg(test)]
mod tests {
    use super::*;

    const PROGRAM: &str = "let rc = Rc::new(1);\nsend(rc); //~ E0277 Send\n";

    fn error(code: &str, line: Option<usize>, explanation: &str) -> Error {
        Error { code: code.into(), line, explanation: explanation.into(), ..Error::default() }
    }

    #[test]
    fn a_mark_is_met_on_its_own_line_and_not_in_the_library() {
        let faults_at = |line| faults(PROGRAM, &[error("E0277", line, "`Rc` is not `Send`")]);
        assert!(faults_at(Some(2)).is_empty());
        assert_eq!(faults_at(None)[1], "the library gave E0277, which no mark expects");
    }

    #[test]
    fn another_code_line_or_reason_is_a_fault() {
        for (code, line, reason) in [("E0425", 2, "Send"), ("E0277", 1, "Send"), ("E0277", 2, "Eq")]
        {
            let unexpected = format!("line {line} gave {code}, which no mark expects");
            assert_eq!(
                faults(PROGRAM, &[error(code, Some(line), reason)]),
                ["line 2 did not give E0277 Send", &unexpected]
            );
        }
    }

    #[test]
    fn a_program_that_compiles_is_a_fault_with_or_without_marks() {
        assert_eq!(faults(PROGRAM, &[]).len(), 1);
        assert_eq!(faults("fn main() {}", &[]).len(), 1);
    }
}
