use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;

/// How alike a typo is to what was meant, at least, by Jaro-Winkler.
const LIKENESS: f64 = 0.8;
const CHOICES_LISTED: usize = 30;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Problem {
    pub file: PathBuf,
    pub line: Option<usize>,
    pub message: String,
    pub hint: Option<String>,
}

#[derive(Debug, Default)]
pub struct Problems(pub Vec<Problem>);

impl Problems {
    pub fn in_file(file: &Path, complaint: impl Into<Complaint>) -> Self {
        let Complaint { message, hint } = complaint.into();
        Self(vec![Problem { file: file.to_owned(), line: None, message, hint }])
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for Problem { file, line, message, hint } in &self.0 {
            let line = line.map(|line| format!(":{line}")).unwrap_or_default();
            writeln!(f, "{}{line}: {message}", file.display())?;
            hint.iter().try_for_each(|hint| writeln!(f, "  hint: {hint}"))?;
        }
        write!(f, "{} found", crate::text::count(self.0.len(), "problem"))
    }
}

/// What is wrong with a value, in words that follow its key.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Complaint {
    pub message: String,
    pub hint: Option<String>,
}

impl Complaint {
    pub fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { message: message.into(), hint: Some(hint.into()) }
    }

    /// With the choice that `given` is nearest to as its hint, or else all of them.
    pub fn not_among<'a>(message: impl Into<String>, given: &str, choices: impl IntoIterator<Item = &'a str>) -> Self {
        let (given, choices): (_, Vec<_>) = (given.to_lowercase(), choices.into_iter().collect());
        let likeness = choices.iter().map(|choice| (strsim::jaro_winkler(&given, &choice.to_lowercase()), choice));
        let hint = match likeness.max_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((likeness, nearest)) if likeness >= LIKENESS => format!("did you mean `{nearest}`?"),
            Some(_) if choices.len() > CHOICES_LISTED => {
                format!("the choices are {}, …", choices[..CHOICES_LISTED].join(", "))
            }
            Some(_) => format!("the choices are {}", choices.join(", ")),
            None => "none is defined".into(),
        };
        Self::new(message, hint)
    }
}

impl<T: Into<String>> From<T> for Complaint {
    fn from(message: T) -> Self {
        Self { message: message.into(), hint: None }
    }
}
