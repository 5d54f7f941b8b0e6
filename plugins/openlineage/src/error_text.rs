//! An error for a small screen: the cause first, then the few stack frames nearest to it.

/// Frames kept of each exception in a chain.
const FRAMES: usize = 3;

const PYTHON_HEADER: &str = "Traceback (most recent call last):";

pub fn compose(message: Option<&str>, stack_trace: Option<&str>) -> Option<String> {
    let Some(trace) = stack_trace.map(str::trim_end) else {
        return message.map(|message| message.trim().to_owned());
    };
    let message = message.map(str::trim);
    let (cause, rest) = match exception(trace) {
        // The trace has the same words, and the exception's type before them.
        Some((exception, rest)) if message.is_none_or(|message| exception.contains(message)) => (exception, rest),
        _ => (message.unwrap_or_default(), trace),
    };
    Some(format!("{cause}\n\n{}", abridge(rest)).trim().to_owned())
}

/// Splits the exception's own text from the rest: Python puts it after the last frame, the JVM before the first.
fn exception(trace: &str) -> Option<(&str, &str)> {
    if let Some(last_frame) = trace.rfind("\n  File \"").filter(|_| trace.contains(PYTHON_HEADER)) {
        let mut line_starts = trace[last_frame..].match_indices('\n').map(|(at, _)| last_frame + at + 1);
        let (rest, exception) = trace.split_at(line_starts.find(|&at| !trace[at..].starts_with(' '))?);
        return Some((exception, rest));
    }
    Some(trace.split_at(trace.find("\n\tat ")?)).map(|(exception, rest)| (exception, &rest[1..]))
}

/// Shortens each run of frames, and keeps every line between them: those name the chained causes.
fn abridge(trace: &str) -> String {
    let is_underline = |line: &str| line.contains('^') && line.chars().all(|c| matches!(c, ' ' | '^' | '~'));
    let is_indented = |line: &str| line.starts_with([' ', '\t']);
    let lines: Vec<_> = trace.lines().filter(|line| !is_underline(line)).collect();
    let blocks = lines.chunk_by(|a, b| is_indented(a) == is_indented(b));
    blocks.map(abridge_block).collect::<Vec<_>>().join("\n")
}

fn abridge_block(lines: &[&str]) -> String {
    let frames = |opening| (0..lines.len()).filter(move |&at| lines[at].starts_with(opening));
    // Python lists the innermost frame last, the JVM first.
    let python: Vec<_> = frames("  File \"").collect();
    if python.len() > FRAMES {
        return format!("  ...\n{}", lines[python[python.len() - FRAMES]..].join("\n"));
    }
    match frames("\tat ").nth(FRAMES) {
        Some(end) => format!("{}\n\t...", lines[..end].join("\n")),
        None => lines.join("\n"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_python_trace_keeps_its_innermost_frames_and_its_chain() {
        let frame = |name| format!("  File \"{name}.py\", line 1, in {name}\n    {name}()\n");
        let [a, b, c, d] = ["a", "b", "c", "d"].map(frame);
        let chain = format!("{PYTHON_HEADER}\n{a}OSError: deadlock\n\nDuring handling, another occurred:\n\n");
        let trace = format!("{chain}{PYTHON_HEADER}\n{a}{b}    ~~^^^\n{c}{d}LoadError: gave up\n  on orders\n");
        assert_eq!(
            compose(Some("gave up\n  on orders"), Some(&trace)).unwrap(),
            format!("LoadError: gave up\n  on orders\n\n{chain}{PYTHON_HEADER}\n  ...\n{b}{c}{}", d.trim_end())
        );
    }

    #[test]
    fn a_jvm_trace_keeps_its_first_frames_and_its_causes() {
        let trace = "SparkException: aborted\n\tat a\n\tat b\n\tat c\n\tat d\nCaused by: IOException: full\n\tat e\n";
        assert_eq!(
            compose(Some("aborted"), Some(trace)).unwrap(),
            "SparkException: aborted\n\n\tat a\n\tat b\n\tat c\n\t...\nCaused by: IOException: full\n\tat e"
        );
    }

    #[test]
    fn either_part_may_be_missing_or_of_an_unknown_form() {
        let python = "Traceback (most recent call last):\n  File \"a.py\", line 1\nTimeoutError";
        let cases = [
            (None, None, None),
            (Some(" boom\n"), None, Some("boom")),
            (None, Some("step 3\n  of 4"), Some("step 3\n  of 4")),
            (Some("boom"), Some("step 3"), Some("boom\n\nstep 3")),
            (Some("boom"), Some("Error: other\n\tat a"), Some("boom\n\nError: other\n\tat a")),
            (None, Some(python), Some("TimeoutError\n\nTraceback (most recent call last):\n  File \"a.py\", line 1")),
        ];
        for (message, trace, expected) in cases {
            assert_eq!(compose(message, trace).as_deref(), expected);
        }
    }
}
