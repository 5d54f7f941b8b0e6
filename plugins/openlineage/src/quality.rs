//! Failed quality assertions, as dirty data.

use std::borrow::Cow;
use std::collections::BTreeMap;

use runbell_sdk::source::Report;
use runbell_sdk::{DirtyRows, text};

use crate::dataset::Dataset;
use crate::event::{RunEvent, facets};
use crate::lenient::{Lenient, Scalar};

/// These keep a report within the host's limit for an event. Beyond that it would refuse the whole request.
const MOST_LISTED: usize = 500;
const NAME_BYTES: usize = 256;

/// In dbt, Great Expectations and Airflow's SQL checks.
const NULL_CHECKS: [&str; 3] = ["not_null", "expect_column_values_to_not_be_null", "null_check"];

facets! {
    "camelCase";

    pub struct Assertions<'a> {
        #[serde(rename = "_producer")]
        producer: Scalar<'a>,
        assertions: Vec<Lenient<Assertion<'a>>>,
    }

    struct Assertion<'a> {
        assertion: Scalar<'a>,
        name: Scalar<'a>,
        column: Scalar<'a>,
        success: Scalar<'a>,
        expected: Scalar<'a>,
        actual: Scalar<'a>,
    }

    struct Metrics<'a> {
        column_metrics: BTreeMap<String, Lenient<ColumnMetrics<'a>>>,
    }

    struct ColumnMetrics<'a> {
        null_count: Scalar<'a>,
    }
}

/// An event's failed assertions: bad rows by the dataset's namespace and name, and then by reason.
pub struct Failures<'a>(BTreeMap<(Cow<'a, str>, Cow<'a, str>), BTreeMap<String, u64>>);

impl<'a> Failures<'a> {
    pub fn of(event: &RunEvent<'a>) -> Option<Self> {
        let by_dbt = event.job_facets.job_type.integration.reads("DBT");
        let mut failures = Self(BTreeMap::new());
        event.datasets().for_each(|dataset| failures.add(dataset, by_dbt));
        (!failures.0.is_empty()).then_some(failures)
    }

    fn add(&mut self, dataset: &Dataset<'a>, by_dbt: bool) {
        for facet in dataset.facets().map(|facets| &facets.data_quality_assertions) {
            let mut failed = facet.assertions.iter().filter(|assertion| assertion.success.reads("false")).peekable();
            if failed.peek().is_none() {
                continue;
            }
            let by_dbt = by_dbt || facet.producer.text().is_some_and(|url| url.contains("/integration/dbt"));
            let metrics = dataset.facets().map(|facets| facets.data_quality_metrics.read::<Metrics>());
            let counts = self.0.entry((dataset.namespace(), dataset.name().unwrap_or_default())).or_default();
            for assertion in failed {
                // One that is given twice, as under both `facets` and `inputFacets`, counts once.
                let count = counts.entry(assertion.reason()).or_insert(1);
                *count = assertion.bad_rows(by_dbt, &metrics).unwrap_or(0).max(*count);
            }
        }
    }

    /// `run` is the event's own report.
    pub fn report(&self, run_id: &str, run: &Report) -> Report {
        Report {
            id: Some(format!("{run_id}/dirty_data/{:016x}", self.fingerprint())),
            kind: "dirty_data".into(),
            dirty: self.rows(),
            // How the run ended is for its own report to tell.
            message: None,
            errors: Vec::new(),
            manual: None,
            will_retry: Some(false),
            ..run.clone()
        }
    }

    fn rows(&self) -> Vec<DirtyRows> {
        let all = self.0.iter().flat_map(|((_, name), counts)| counts.iter().map(move |entry| (name, entry)));
        let mut all = all.map(|(name, (reason, &count))| DirtyRows {
            reason: reason.clone(),
            count,
            object: (!name.is_empty()).then(|| text::head(name, NAME_BYTES).into_owned()),
        });
        let mut rows: Vec<_> = all.by_ref().take(MOST_LISTED).collect();
        let rest = all.map(|rows| rows.count).reduce(u64::saturating_add);
        rows.extend(rest.map(|count| DirtyRows { reason: "other failed assertions".into(), count, object: None }));
        rows
    }

    /// FNV-1a of what failed, without time or counts, so that a later event of the run which repeats it is a duplicate.
    fn fingerprint(&self) -> u64 {
        let words = self.0.iter().flat_map(|((namespace, name), counts)| {
            [&**namespace, name].into_iter().chain(counts.keys().map(String::as_str))
        });
        let bytes = words.flat_map(|word| word.bytes().chain([0xff]));
        bytes.fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x0100_0000_01b3))
    }
}

impl Assertion<'_> {
    /// Such as `not_null on amount`. A name of its own tells it from others of its kind.
    fn reason(&self) -> String {
        let kind = self.assertion.text().or_else(|| self.name.text()).unwrap_or("assertion".into());
        let column = self.column.text().map(|column| format!(" on {column}")).unwrap_or_default();
        let name = self.name.text().filter(|name| *name != kind).map(|name| format!(" ({name})")).unwrap_or_default();
        text::head(&format!("{kind}{column}{name}"), NAME_BYTES).into_owned()
    }

    /// `actual` is whatever was measured, such as a table's size, so only some assertions make it a count of bad rows.
    fn bad_rows(&self, by_dbt: bool, metrics: &[Metrics<'_>]) -> Option<u64> {
        let checks_nulls = NULL_CHECKS.iter().any(|name| self.assertion.reads(name));
        let counts_rows = by_dbt || checks_nulls && self.expected.parse() == Some(0_u64);
        self.actual.parse().filter(|_| counts_rows).or_else(|| {
            let column = self.column.text().filter(|_| checks_nulls)?;
            metrics.iter().find_map(|metrics| metrics.column_metrics.get(&*column)?.null_count.parse())
        })
    }
}
