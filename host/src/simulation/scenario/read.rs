use std::path::Path;

use jiff::civil::{Date, Time};
use runbell_engine::event::read_events;
use runbell_engine::{JobBook, Moment, Switch};
use serde_json::Value;

use super::compare::Expected;
use super::{AUTHOR, Scenario, Step};
use crate::config::read::{Complaint, Document, Node, Table, Variables, values};
use crate::config::{self, Config, Files, Problems};
use crate::silence::SilenceRequest;

/// The day of a time that names none, unless the scenario has a `date`. It is a Monday.
const USUAL_DATE: Date = Date::constant(2027, 1, 4);

/// Calls `each` with one scenario at a time, since each has its own plugins. It stops at the first that has a problem.
pub fn read_file(path: &Path, mut each: impl FnMut(Scenario)) -> Result<(), Problems> {
    let mut document = Document::read(path)?;
    let env = document.root().read("env", |node| Some(node.table()?.rest())).unwrap_or_default();
    let variables: Variables =
        env.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value.string()?))).collect();
    document.variables = variables;

    let mut root = document.root();
    root.get("env");
    let (shared, scenarios) = (root.get("config"), root.require("scenario"));
    root.finish();
    let own = |table: &Table<'_>| table.peek("config").is_some();
    let tables = scenarios.and_then(|node| node.some(Node::table)).unwrap_or_default();
    let beside = document.folder().join("runbell.toml");
    let files = match &shared {
        Some(node) if node.is_table() => Files::default(),
        Some(node) => node.path().map_or(Ok(Files::default()), |path| Files::read(&path, &document.variables))?,
        None if !beside.exists() && tables.iter().all(own) => Files::default(),
        None => Files::read(&beside, &document.variables)?,
    };
    let check = || {
        let mut problems = files.check().err().unwrap_or_default();
        problems.0.extend(document.problems());
        if problems.0.is_empty() { Ok(()) } else { Err(problems) }
    };
    check()?;

    for mut table in tables {
        let inline = shared.iter().filter(|node| node.is_table()).cloned().chain(table.get("config"));
        let inline = inline.map(|node| node.table()).collect::<Option<_>>();
        let scenario =
            inline.and_then(|inline| Config::assemble(&files, inline)).and_then(|config| scenario(table, config));
        check()?;
        scenario.into_iter().for_each(&mut each);
    }
    Ok(())
}

fn scenario(mut table: Table<'_>, config: Config) -> Option<Scenario> {
    let name = table.require("name").and_then(|node| values::name(&node));
    let date =
        table.read("date", |node| node.parse(|text| text.parse().map_err(|_| "must be a date, like 2027-01-31")));
    let reader = Reader { date: date.unwrap_or(USUAL_DATE), jobs: &config.policy.jobs };
    let steps = table.require("steps").and_then(|node| node.list(|step| reader.step(step.table()?)));
    let expected =
        table.require("expect").and_then(|node| node.list(|message| Some(reader.expected(message.table()?))));
    let from = table.read("from", |node| reader.time(node));
    let (until, place) = (table.read("until", |node| reader.time(node)), table.place());
    table.finish();
    Some(Scenario { name: name?, place, steps: steps?, from, until, expected: expected?, config })
}

struct Reader<'a> {
    date: Date,
    jobs: &'a JobBook,
}

impl Reader<'_> {
    fn time(&self, node: &Node<'_>) -> Option<Moment> {
        let complaint = || {
            Complaint::new(
                format!("cannot be {}", node.quoted()),
                "write it like \"10:00\", \"10:00:09.999\" or \"2027-01-05 07:00\"",
            )
        };
        let whole = |text: &str| Moment::parse(text, || self.jobs.server_zone()).ok();
        node.parse(|text| self.time_of_day(text).or_else(|| whole(text)).ok_or_else(complaint))
    }

    fn time_of_day(&self, text: &str) -> Option<Moment> {
        let time = Time::strptime("%H:%M", text).or_else(|_| Time::strptime("%H:%M:%S%.f", text)).ok()?;
        self.jobs.server_zone().to_timestamp(self.date.to_datetime(time)).ok().map(Moment::from)
    }

    /// The table as the API would take it: each of `times` that is only a time of day gets the scenario's date.
    fn request(&self, table: &mut Table<'_>, times: [&str; 2]) -> Option<Value> {
        let mut request = config::json(table)?;
        for key in times {
            if let Some(time) = request[key].as_str().and_then(|text| self.time_of_day(text)) {
                request[key] = time.to_string().into();
            }
        }
        Some(request)
    }

    fn step(&self, mut table: Table<'_>) -> Option<(Moment, Step)> {
        let at = self.time(&table.require("at")?)?;
        let step = if let Some(node) = table.get("silence") {
            let request =
                serde_json::from_value::<SilenceRequest>(self.request(&mut node.table()?, ["from", "until"])?)
                    .map_err(|error| error.to_string());
            let silence = request.and_then(|mut request| {
                let author = request.author.take().unwrap_or_else(|| AUTHOR.into());
                request.settle(author, self.jobs.server_zone(), at)
            });
            Step::Silence(silence.map_err(|cause| node.complain(format!("is not valid: {cause}"))).ok()?.into())
        } else if let Some(node) = table.get("end_silences") {
            node.choice(&[("true", ())]).map(|()| Step::EndSilences)?
        } else if let Some(node) = table.get("ack") {
            Step::Acknowledge { job: values::name(&node)?, env: table.read("env", values::name) }
        } else if let Some(node) = table.get("switch_off") {
            Step::Switch(switch(&node)?, false)
        } else if let Some(node) = table.get("switch_on") {
            Step::Switch(switch(&node)?, true)
        } else {
            return self.event(table, at).map(|step| (at, step));
        };
        table.finish();
        Some((at, step))
    }

    fn event(&self, mut table: Table<'_>, at: Moment) -> Option<Step> {
        let why = words(&mut table, "why");
        let drafts = read_events(&self.request(&mut table, ["time", "started_at"])?.to_string(), 1)
            .map_err(|error| error.to_string());
        let event =
            drafts.and_then(|mut drafts| drafts.remove(0).settle(self.jobs, at).map_err(|error| error.to_string()));
        Some(Step::Event(event.map_err(|cause| table.complain(cause.trim_start_matches("item 0: "))).ok()?.into(), why))
    }

    fn expected(&self, mut table: Table<'_>) -> Expected {
        let expected = Expected {
            place: table.place(),
            at: table.read("at", |node| self.time(node)),
            rule: table.read("rule", values::name),
            channel: table.read("channel", values::name),
            kind: table.read("kind", values::kind).map(|kind| kind.to_string()),
            job: table.read("job", values::name),
            from: table.read("from", values::name),
            to: table.read("to", |node| node.list(values::name)),
            title: words(&mut table, "title"),
            body: words(&mut table, "body"),
            lacks: words(&mut table, "lacks"),
        };
        table.finish();
        expected
    }
}

fn words(table: &mut Table<'_>, key: &'static str) -> Vec<String> {
    table.read(key, |node| node.list(Node::string)).unwrap_or_default()
}

/// "notifications", or a scope and a name: "job etl.orders".
fn switch(node: &Node<'_>) -> Option<Switch> {
    node.parse(|text| {
        let (scope, name) = text.split_once(' ').map_or((text, None), |(scope, name)| (scope, Some(name.trim())));
        let hint = "write \"notifications\", \"environment NAME\", \"job NAME\" or \"rule NAME\"";
        Switch::new(scope, name)
            .filter(|switch| *switch != Switch::Delivery)
            .ok_or_else(|| Complaint::new(format!("cannot be {}", node.quoted()), hint))
    })
}
