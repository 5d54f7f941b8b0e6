//! Each dataset's fields, for the host to compare with those it saw before.

use std::collections::HashSet;

use runbell_sdk::Pairs;
use runbell_sdk::source::{DatasetSchema, Report};

use crate::event::{RunEvent, facets};
use crate::lenient::Scalar;

/// Dotted names and a run's labels are repeated, so a small request could fill the plugin's memory and lose its reports.
const REQUEST_BYTES: usize = 32 << 20;
/// What a pair of strings costs beyond its text.
const PAIR_BYTES: usize = 64;

facets! {
    "camelCase";

    /// Read whole or not at all, as a field that was left out would be told as dropped.
    pub struct Facet<'a> {
        fields: Vec<Field<'a>>,
    }

    struct Field<'a> {
        name: Scalar<'a>,
        r#type: Scalar<'a>,
        fields: Option<Vec<Field<'a>>>,
    }
}

/// Those of one request.
#[derive(Default)]
pub struct Schemas {
    pub list: Vec<DatasetSchema>,
    bytes: usize,
}

impl Schemas {
    /// `run` is the event's own report.
    pub fn add(&mut self, event: &RunEvent<'_>, run: &Report) {
        let mut seen = HashSet::new();
        for dataset in event.datasets() {
            let mut lists = dataset.facets().into_iter().map(|facets| &facets.schema.fields);
            let Some((nested, table)) = lists.find(|fields| !fields.is_empty()).zip(dataset.name()) else { continue };
            let mut fields = Vec::new();
            if seen.insert((dataset.namespace(), table.clone()))
                && self.flatten("", nested, &mut fields).and_then(|()| self.spend(context_bytes(run))).is_some()
            {
                self.list.push(DatasetSchema {
                    job: run.job.clone(),
                    env: run.env.clone(),
                    run: run.run.clone(),
                    time: run.time.clone(),
                    workflow: run.workflow.clone(),
                    owner: run.owner.clone(),
                    labels: run.labels.clone(),
                    node: dataset.namespace().into_owned(),
                    table: table.into_owned(),
                    fields,
                    extras: Vec::new(),
                });
            }
        }
    }

    /// Lists each field before its children. Gives `None` if one has no name, or there is no room.
    fn flatten(&mut self, prefix: &str, fields: &[Field<'_>], flat: &mut Pairs) -> Option<()> {
        for field in fields {
            let (name, kind) = ([prefix, &field.name.text()?].concat(), field.r#type.string().unwrap_or_default());
            self.spend(name.len() + kind.len() + PAIR_BYTES)?;
            let children = field.fields.as_deref().map(|children| (format!("{name}."), children));
            flat.push((name, kind));
            if let Some((prefix, children)) = children {
                self.flatten(&prefix, children, flat)?;
            }
        }
        Some(())
    }

    fn spend(&mut self, bytes: usize) -> Option<()> {
        self.bytes = self.bytes.saturating_add(bytes);
        (self.bytes <= REQUEST_BYTES).then_some(())
    }
}

/// What each schema repeats of its run.
fn context_bytes(run: &Report) -> usize {
    let names = [&run.env, &run.run, &run.time, &run.workflow, &run.owner].into_iter().flatten().chain([&run.job]);
    let labels = run.labels.iter().map(|(key, value)| key.len() + value.len());
    names.map(String::len).chain(labels).map(|bytes| bytes + PAIR_BYTES).sum()
}
