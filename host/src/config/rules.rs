//! `[[rules]]`

use foldhash::HashMap;
use runbell_delivery::Secrets;
use runbell_engine::{Audience, Channel, Condition, ConditionId, Kind, Rule, TemplateId, To};
use runbell_sandbox::World;
use serde_json::{Map, Value};

use super::channels::Channels;
use super::read::{Complaint, Node, Table, values};
use super::{plugins, recipients, settings};
use crate::plugins::{Catalog, JINJA, RulePlugins, Uses};

pub(super) fn read(
    tables: Vec<Table<'_>>,
    channels: &Channels,
    catalog: &mut Catalog,
    plugins: &mut RulePlugins,
) -> Vec<Rule> {
    if let Some(first) = tables.first() {
        plugins.built_in_text = jinja(&mut plugins.templates, catalog, &mut first.empty_like(), &[]).map(TemplateId);
    }
    let mut reader = RuleReader { channels, catalog, plugins, places: HashMap::default() };
    tables.into_iter().filter_map(|table| reader.rule(table)).collect()
}

struct RuleReader<'r, 'a> {
    channels: &'r Channels,
    catalog: &'r mut Catalog,
    plugins: &'r mut RulePlugins,
    /// Where each name was first used.
    places: HashMap<String, Node<'a>>,
}

impl<'a> RuleReader<'_, 'a> {
    fn rule(&mut self, mut table: Table<'a>) -> Option<Rule> {
        let name = table.require("name").and_then(|node| self.unique_name(node));
        table.call(name.as_ref().map_or_else(|| "rule".into(), |name| format!("rule \"{name}\"")));
        table.read("description", Node::text);
        let enabled = table.read("enabled", Node::flag).unwrap_or(true);
        let jobs = table.read("jobs", |node| node.list(values::pattern)).unwrap_or_default();
        let envs = table.read("envs", |node| node.list(values::pattern)).unwrap_or_default();
        let on = table.read("on", |node| node.some(kind)).unwrap_or_else(|| Rule::DEFAULT_ON.into());
        let conditions = self.conditions(&mut table);
        let template = self.template(&mut table);
        let channels = table
            .require("channels")
            .and_then(|node| distinct(&node, |node| self.channel(node), |channel| channel.name.to_string()));
        let to = match table.get("to") {
            Some(node) if !node.items().is_empty() => distinct(&node, recipients::to, recipient_key),
            _ => Some(Vec::new()),
        };
        if let (Some(channels), Some(to)) = (&channels, &to) {
            refuse_unreachable(&table, channels, to);
        }
        table.finish();
        Some(Rule { name: name?.into(), enabled, jobs, envs, on, conditions, channels: channels?, to: to?, template })
    }

    fn unique_name(&mut self, node: Node<'a>) -> Option<String> {
        let name = values::name(&node)?;
        if let Some(first) = self.places.get(&name) {
            node.complain(Complaint::new(
                format!("{} is taken by the rule at {}", node.quoted(), first.place()),
                "give each rule its own name",
            ));
        }
        self.places.entry(name.clone()).or_insert(node);
        Some(name)
    }

    fn channel(&self, node: &Node<'_>) -> Option<Channel> {
        let unknown = |name: &str| {
            Complaint::not_among(
                format!("has {}, which is not a channel", node.quoted()),
                name,
                self.channels.keys().map(String::as_str),
            )
        };
        node.parse(|name| self.channels.get(name).ok_or_else(|| unknown(name)))?
            .as_ref()
            .map(|channel| channel.deciding.clone())
    }

    fn conditions(&mut self, table: &mut Table<'a>) -> Vec<Condition> {
        let uses = &mut self.plugins.conditions;
        let when =
            table.get("when").and_then(|_| Some(("when".to_owned(), jinja(uses, self.catalog, table, &["when"])?)));
        let others = table.get("conditions").map(|node| node.items()).unwrap_or_default();
        let all = when.into_iter().chain(others.iter().filter_map(|node| plugin_use(node, uses, self.catalog)));
        all.map(|(name, number)| Condition { name, id: ConditionId(number) }).collect()
    }

    fn template(&mut self, table: &mut Table<'a>) -> Option<TemplateId> {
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

fn kind(node: &Node<'_>) -> Option<Kind> {
    let unknown = |error: runbell_engine::event::KindError| {
        Complaint::not_among(format!("has {}, which is not a kind", node.quoted()), &error.given, error.known)
    };
    node.parse(|text| Kind::any(text).map_err(unknown))
}

/// A list with something in it, and nothing twice.
fn distinct<T>(node: &Node<'_>, read: impl Fn(&Node<'_>) -> Option<T>, key: impl Fn(&T) -> String) -> Option<Vec<T>> {
    let mut seen = foldhash::HashSet::default();
    node.some(|item| {
        let value = read(item)?;
        if !seen.insert(key(&value)) {
            item.complain(Complaint::new(format!("has {} twice", item.quoted()), "remove one"));
        }
        Some(value)
    })
}

fn recipient_key(to: &To) -> String {
    match to {
        To::All => String::new(),
        To::Literal(recipient) => recipient
            .email
            .as_ref()
            .or(recipient.phone.as_ref())
            .map(|address| address.to_lowercase())
            .unwrap_or_default(),
    }
}

fn refuse_unreachable(table: &Table<'_>, channels: &[Channel], to: &[To]) {
    let reaches = |audience: Audience| {
        to.iter().any(|to| matches!(to, To::Literal(recipient) if audience.address(recipient).is_some()))
    };
    for channel in channels.iter().filter(|channel| channel.audience != Audience::Room && !reaches(channel.audience)) {
        let example = if channel.audience == Audience::Phone { "+8613800000000" } else { "ana@example.test" };
        let complaint = Complaint::new(
            format!("has \"{}\", but nobody to send to there", channel.name),
            format!("add to = [\"{example}\"]"),
        );
        table.peek("channels").iter().for_each(|node| node.complain(complaint.clone()));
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
