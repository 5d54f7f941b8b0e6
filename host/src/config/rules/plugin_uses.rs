//! A rule's conditions and template.

use runbell_delivery::Secrets;
use runbell_engine::policy::Condition;
use runbell_engine::{ConditionId, TemplateId};
use runbell_sandbox::World;
use serde_json::{Map, Value};

use crate::config::read::{Complaint, Node, Table, values};
use crate::config::{plugins, settings};
use crate::plugins::{Catalog, JINJA, RulePlugins, Uses};

const SUBJECT_CHARS: usize = 200;

pub(super) struct PluginUses<'a> {
    pub catalog: &'a mut Catalog,
    pub plugins: &'a mut RulePlugins,
}

impl PluginUses<'_> {
    /// A fault is reported at `table`.
    pub fn load_built_in_text(&mut self, table: &mut Table<'_>) {
        self.plugins.built_in_text = jinja(&mut self.plugins.templates, self.catalog, table, &[]).map(TemplateId);
    }

    pub fn conditions(&mut self, table: &mut Table<'_>) -> Vec<Condition> {
        let uses = &mut self.plugins.conditions;
        let when =
            table.get("when").and_then(|_| Some(("when".to_owned(), jinja(uses, self.catalog, table, &["when"])?)));
        let others = table.get("conditions").map(|node| node.items()).unwrap_or_default();
        let all = when.into_iter().chain(others.iter().filter_map(|node| plugin_use(node, uses, self.catalog)));
        all.map(|(name, number)| Condition { name, id: ConditionId(number) }).collect()
    }

    pub fn template(&mut self, table: &mut Table<'_>) -> Option<TemplateId> {
        // What an expression will give is not known yet, so only a title without any is measured.
        table.read("title", |node| {
            let literal = node.text().filter(|text| !text.contains("{{") && !text.contains("{%"))?;
            values::at_most(node, literal.chars().count(), SUBJECT_CHARS, "move the rest to `body`")
        });
        let uses = &mut self.plugins.templates;
        let number = match (table.get("template"), table.get("title").or(table.get("body"))) {
            (Some(_), Some(text)) => {
                text.complain(Complaint::new("cannot be used with `template`", "keep one of the two"));
                None
            }
            (Some(node), None) => plugin_use(&node, uses, self.catalog).map(|(_, number)| number),
            (None, Some(_)) => jinja(uses, self.catalog, table, &["title", "body"]),
            (None, None) => None,
        };
        number.map(TemplateId)
    }
}

/// A use of the built-in Jinja plugin, with those of `keys` that the rule has as its settings.
fn jinja<W: World>(uses: &mut Uses<W>, catalog: &mut Catalog, table: &mut Table<'_>, keys: &[&str]) -> Option<usize> {
    let given = keys.iter().filter_map(|key| Some((key, table.peek(key)?)));
    let settings: Option<Map<_, _>> =
        given.map(|(key, node)| Some((key.to_string(), Value::from(node.text()?)))).collect();
    let settings = Value::Object(settings?);
    let added = catalog
        .built_in(JINJA)
        .and_then(|plugin| uses.add(&plugin, |runner| settings::submit(runner, &settings, table, &Secrets::default())));
    added.map_err(|error| table.complain(format!("the built-in Jinja plugin cannot be used: {error}"))).ok()?
}

/// `{ plugin = "NAME", settings = { ... } }`.
fn plugin_use<W: World>(node: &Node<'_>, uses: &mut Uses<W>, catalog: &mut Catalog) -> Option<(String, usize)> {
    let mut entry = node.table()?;
    let name = entry.require("plugin");
    let mut given = entry.get("settings").map_or_else(|| Some(entry.empty_like()), |node| node.table())?;
    entry.finish();
    let name = name?;
    let plugin = plugins::named(&name, catalog, &[JINJA])?;
    let number = uses.add(&plugin, |runner| settings::configure(runner, &mut given, &mut Secrets::default()));
    Some((values::name(&name)?, number.map_err(|error| plugins::unusable(&name, &error)).ok()??))
}
