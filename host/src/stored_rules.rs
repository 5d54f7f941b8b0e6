//! Rules that were made through the API. They are kept in the store, and are in force beside those of the file.

use std::collections::BTreeMap;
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

/// Rules fall into parts by the top bits of their items.
const PART_BITS: u32 = 6;
const PAGE_NOTES: usize = 32;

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

/// The same for each part, which saves reading the other parts' rules.
fn part_editions() -> Folder {
    Shelf::Rules.folder("part editions")
}

fn notes(store: &dyn Reader, folder: Folder) -> Result<Vec<Note>> {
    store.notes(folder, Page { before: None, limit: u32::MAX as usize })
}

fn notes_in_part(store: &dyn Reader, number: u64) -> Result<Vec<Note>> {
    let (mut found, mut before) = (Vec::new(), (number + 1).checked_mul(1 << (u64::BITS - PART_BITS)));
    loop {
        let (page, full) = (store.notes(all_rules(), Page { before, limit: PAGE_NOTES })?, found.len() + PAGE_NOTES);
        before = page.last().map(|note| note.item);
        found.extend(page.into_iter().filter(|note| part(note.item) == number));
        if found.len() < full {
            return Ok(found);
        }
    }
}

fn part(item: u64) -> u64 {
    item >> (u64::BITS - PART_BITS)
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
        let mut all = notes(store, all_rules())?.iter().map(Note::read).collect::<Result<Vec<Self>>>()?;
        all.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(all)
    }

    pub fn named(store: &dyn Reader, name: &str) -> Result<Option<Self>> {
        Ok(store.note_at::<Self>(all_rules(), item(name))?.filter(|found| found.name == name))
    }

    /// What to keep in order to store `rule` under `name`, or with None to remove what is there.
    pub fn change(name: &str, rule: Option<&Self>) -> Vec<Note> {
        let removal = Note { folder: all_rules(), item: item(name), value: None };
        let note = rule.map_or(removal, |rule| Note::new(all_rules(), item(name), rule));
        let stamp = getrandom::u64().unwrap_or(crate::clock::now().0.unsigned_abs());
        vec![note, Note::new(part_editions(), part(item(name)), &stamp), Note::new(edition(), 0, &stamp)]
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
    parts: HashMap<u64, Part>,
    in_force: BTreeMap<Arc<str>, Arc<Rule>>,
}

struct Part {
    edition: Option<u64>,
    /// By the bytes of their notes, so that one change compiles one rule. None for one that the configuration no
    /// longer allows.
    rules: HashMap<Option<Vec<u8>>, Option<Arc<Rule>>>,
}

impl Compiled {
    pub fn new(file: Arc<Policy>, catalog: Arc<Mutex<Catalog>>) -> Self {
        Self { file, catalog, edition: None, parts: HashMap::new(), in_force: BTreeMap::new() }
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
        let (editions, mut changed, mut alerts) = (notes(store, part_editions())?, Vec::new(), Vec::new());
        for number in 0..1 << PART_BITS {
            let edition = editions.iter().find(|note| note.item == number).map(Note::read).transpose()?;
            if self.parts.get(&number).is_none_or(|known| known.edition != edition) {
                changed.push((number, edition, notes_in_part(store, number)?));
            }
        }
        for (number, edition, notes) in changed {
            let (known, mut rules) = (self.parts.get(&number).map(|part| &part.rules), HashMap::new());
            for note in notes {
                let rule = match known.and_then(|known| known.get(&note.value)) {
                    Some(known) => known.clone(),
                    None => self.compile(&note.read()?, plugins).map_err(|alert| alerts.push(alert)).ok(),
                };
                rules.insert(note.value, rule);
            }
            for old in known.into_iter().flat_map(|known| known.values().flatten()) {
                self.in_force.remove(&old.name);
            }
            self.in_force.extend(rules.values().flatten().map(|rule| (rule.name.clone(), rule.clone())));
            self.parts.insert(number, Part { edition, rules });
        }
        self.edition = edition;
        let rules = self.file.rules.all().iter().chain(self.in_force.values()).cloned().collect();
        Ok(Some((self.file.with_rules(rules).into(), alerts)))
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
