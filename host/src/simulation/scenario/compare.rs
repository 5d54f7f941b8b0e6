//! What was expected against what was sent. Each side must account for all of the other.

use jiff::tz::TimeZone;
use runbell_engine::Moment;

use super::clock;
use crate::simulation::Sent;

/// One message on one channel. What is left out may be anything.
#[derive(Default)]
pub(super) struct Expected {
    pub place: String,
    pub at: Option<Moment>,
    pub rule: Option<String>,
    pub channel: Option<String>,
    pub kind: Option<String>,
    pub job: Option<String>,
    pub from: Option<String>,
    /// All of them, in any order and letter case.
    pub to: Option<Vec<String>>,
    /// Words that the title has.
    pub title: Vec<String>,
    pub body: Vec<String>,
    /// Words that neither has.
    pub lacks: Vec<String>,
}

impl Expected {
    /// How `sent` falls short.
    fn objections(&self, sent: &Sent, zone: &TimeZone) -> Vec<String> {
        let mut found = Vec::new();
        found.extend(self.at.filter(|at| *at != sent.time).map(|_| format!("it goes at {}", clock(sent.time, zone))));
        let names = [&*sent.rule, &*sent.channel, &sent.kind, &sent.job, sent.from.as_deref().unwrap_or_default()];
        for ((key, wanted), actual) in self.names().into_iter().zip(names) {
            found.extend(wanted.filter(|wanted| *wanted != actual).map(|_| format!("its {key} is \"{actual}\"")));
        }
        found.extend(
            self.to.as_deref().filter(|to| as_set(to) != as_set(&sent.to)).map(|_| format!("it is to {:?}", sent.to)),
        );
        for (part, text, wanted) in [("title", &sent.title, &self.title), ("body", &sent.body, &self.body)] {
            found.extend(
                wanted
                    .iter()
                    .filter(|words| !text.contains(*words))
                    .map(|words| format!("its {part} lacks {words:?}, and is {text:?}")),
            );
            found.extend(
                self.lacks
                    .iter()
                    .filter(|words| text.contains(*words))
                    .map(|words| format!("its {part} has {words:?}")),
            );
        }
        found
    }

    fn names(&self) -> [(&str, Option<&str>); 5] {
        [
            ("rule", &self.rule),
            ("channel", &self.channel),
            ("kind", &self.kind),
            ("job", &self.job),
            ("from", &self.from),
        ]
        .map(|(key, value)| (key, value.as_deref()))
    }

    fn describe(&self, zone: &TimeZone) -> String {
        let named = self.names().into_iter().filter_map(|(key, value)| Some(format!("{key} {}", value?)));
        let parts: Vec<_> = self.at.map(|at| clock(at, zone)).into_iter().chain(named).collect();
        format!("{} ({})", if parts.is_empty() { "a message".into() } else { parts.join(", ") }, self.place)
    }
}

fn as_set(addresses: &[String]) -> Vec<String> {
    let mut set: Vec<_> = addresses.iter().map(|address| address.to_lowercase()).collect();
    set.sort();
    set
}

/// Lines as in a diff: `-` for what was expected and not sent, `+` for the reverse.
pub(super) fn differences(expected: &[Expected], sent: &[Sent], zone: &TimeZone) -> Vec<String> {
    let fits: Vec<Vec<bool>> =
        expected.iter().map(|one| sent.iter().map(|sent| one.objections(sent, zone).is_empty()).collect()).collect();
    let mut claimed_by = vec![None; sent.len()];
    let unmet: Vec<_> =
        (0..expected.len()).filter(|&one| !claim(one, &fits, &mut claimed_by, &mut vec![false; sent.len()])).collect();
    let extra: Vec<_> =
        sent.iter().zip(claimed_by).filter(|(_, claim)| claim.is_none()).map(|(sent, _)| sent).collect();

    let mut lines = Vec::new();
    for one in unmet.into_iter().map(|one| &expected[one]) {
        lines.push(format!("- expected {}", one.describe(zone)));
        let nearest = extra.iter().map(|sent| one.objections(sent, zone)).min_by_key(Vec::len);
        lines.extend(nearest.map(|objections| format!("    the nearest differs: {}", objections.join("; "))));
    }
    lines.extend(extra.iter().map(|sent| format!("+ sent     {} {}", clock(sent.time, zone), sent.summary())));
    lines
}

/// Finds a message for one expectation, moving earlier claims where that frees one: a loose expectation must not
/// take the only message that fits a strict one.
fn claim(one: usize, fits: &[Vec<bool>], claimed_by: &mut [Option<usize>], tried: &mut [bool]) -> bool {
    for message in (0..claimed_by.len()).filter(|&message| fits[one][message]) {
        if !std::mem::replace(&mut tried[message], true)
            && claimed_by[message].is_none_or(|other| claim(other, fits, claimed_by, tried))
        {
            claimed_by[message] = Some(one);
            return true;
        }
    }
    false
}
