//! Rules that were made through the API. They are kept in the store, and are in force beside those of the file.

use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};
use parking_lot::Mutex;
use runbell_engine::policy::Rule;
use runbell_engine::{Alert, Moment, Policy, Topic};
use runbell_store::{Folder, Note, Page, Reader, Result, Shelf};
use serde::{Deserialize, Serialize};

use crate::config::read::Problem;
use crate::config::{Definition, read_definition};
use crate::plugins::{Catalog, RulePlugins};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StoredRule {
    pub name: String,
    /// JSON text.
    definition: String,
    pub author: String,
    pub changed_at: Moment,
}

fn all_rules() -> Folder {
    Shelf::Rules.folder("")
}

/// Its one note changes whenever a rule does, which saves a node reading them all to find out.
fn edition() -> Folder {
    Shelf::Rules.folder("edition")
}

fn notes(store: &dyn Reader) -> Result<Vec<Note>> {
    store.notes(all_rules(), Page { before: None, limit: u32::MAX as usize })
}

fn item(name: &str) -> u64 {
    Shelf::Rules.folder(name).number
}

impl StoredRule {
    pub fn new(name: String, definition: &Definition, author: String, changed_at: Moment) -> Self {
        Self { name, definition: serde_json::json!(definition).to_string(), author, changed_at }
    }

    pub fn definition(&self) -> Definition {
        serde_json::from_str(&self.definition).unwrap_or_default()
    }

    /// By name.
    pub fn all(store: &dyn Reader) -> Result<Vec<Self>> {
        let mut all = notes(store)?.iter().map(Note::read).collect::<Result<Vec<Self>>>()?;
        all.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(all)
    }

    pub fn named(store: &dyn Reader, name: &str) -> Result<Option<Self>> {
        let notes = store.notes(all_rules(), Page { before: item(name).checked_add(1), limit: 1 })?;
        Ok(notes.first().map(Note::read::<Self>).transpose()?.filter(|found| found.name == name))
    }

    /// What to keep in order to store `rule` under `name`, or with None to remove what is there.
    pub fn change(name: &str, rule: Option<&Self>) -> Vec<Note> {
        let removal = Note { folder: all_rules(), item: item(name), value: None };
        let note = rule.map_or(removal, |rule| Note::new(all_rules(), item(name), rule));
        vec![note, Note::new(edition(), 0, &getrandom::u64().unwrap_or(crate::clock::now().0.unsigned_abs()))]
    }

    pub fn compile(
        &self,
        file: &Policy,
        catalog: &Mutex<Catalog>,
        plugins: &mut RulePlugins,
    ) -> std::result::Result<Rule, Vec<Problem>> {
        read_definition(&self.definition(), file, &mut catalog.lock(), plugins)
    }
}

/// The stored rules as the pipeline has compiled them, against one configuration.
pub struct Compiled {
    file: Arc<Policy>,
    catalog: Arc<Mutex<Catalog>>,
    edition: Option<u64>,
    /// By the bytes of their notes, so that one change reads and compiles one rule. None for one that the
    /// configuration no longer allows.
    rules: HashMap<Option<Vec<u8>>, Option<Arc<Rule>>>,
}

impl Compiled {
    pub fn new(file: Arc<Policy>, catalog: Arc<Mutex<Catalog>>) -> Self {
        Self { file, catalog, edition: None, rules: HashMap::default() }
    }

    /// If the store's have changed, gives the policy with them in it, and an alert for each that cannot be used.
    pub fn refresh(
        &mut self,
        store: &dyn Reader,
        plugins: &mut RulePlugins,
    ) -> Result<Option<(Arc<Policy>, Vec<Alert>)>> {
        let edition = store.note(edition())?;
        if edition == self.edition {
            return Ok(None);
        }
        let notes = notes(store)?;
        let (mut current, mut alerts) = (HashMap::with_capacity(notes.len()), Vec::new());
        for note in notes {
            let rule = match self.rules.get(&note.value) {
                Some(known) => known.clone(),
                None => self.compile(&note.read()?, plugins).map_err(|alert| alerts.push(alert)).ok(),
            };
            current.insert(note.value, rule);
        }
        (self.rules, self.edition) = (current, edition);
        let mut stored: Vec<_> = self.rules.values().flatten().cloned().collect();
        stored.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        Ok(Some((self.file.with_rules([self.file.rules.all(), &stored].concat()).into(), alerts)))
    }

    fn compile(&self, stored: &StoredRule, plugins: &mut RulePlugins) -> std::result::Result<Arc<Rule>, Alert> {
        stored.compile(&self.file, &self.catalog, plugins).map(Arc::new).map_err(|problems| {
            let why = crate::config::Problems(problems).to_string();
            tracing::error!(
                rule = stored.name,
                why,
                "a stored rule does not fit the configuration, and is not in force"
            );
            Alert::new(Topic::RuleUnusable, &stored.name, why)
        })
    }
}
