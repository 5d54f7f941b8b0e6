//! The rules that are in force: the file's, which a reload replaces, and the stored ones, which are edited here.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::http::StatusCode;
use runbell_engine::policy::Rule;
use runbell_engine::{Policy, Switch};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::problem::Finding;
use super::values::{globs, kinds};
use super::{Caller, List, Problem, Result, Time, blocking, not_among};
use crate::access::Scope;
use crate::clock;
use crate::config::{Definition, read_definition};
use crate::live::ReloadError;
use crate::pipeline::{EngineOrder, Order};
use crate::plugins::RulePlugins;
use crate::stored_rules::StoredRule;

const NAME_BYTES: usize = 200;
const DEFINITION_BYTES: usize = 64 << 10;

/// The positions that someone has set.
type Switched = foldhash::HashMap<Switch, bool>;

/// With a job, only the rules that cover it.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Coverage {
    pub job: Option<String>,
    pub group: Option<String>,
    pub workflow: Option<String>,
}

#[derive(Default, Serialize, JsonSchema)]
#[schemars(rename = "Rule")]
pub struct RuleView {
    pub name: Arc<str>,
    pub description: Option<String>,
    pub enabled: bool,
    pub jobs: Vec<String>,
    pub groups: Vec<String>,
    pub workflows: Vec<String>,
    pub envs: Vec<String>,
    pub on: Vec<String>,
    pub channels: Vec<Arc<str>>,
    /// None for a rule of the file, which cannot be edited.
    pub stored: Option<Stored>,
    /// It or one of its steps runs a command or a statement.
    #[serde(skip)]
    pub acts: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Stored {
    /// The keys of a `[[rules]]` table.
    pub definition: Definition,
    pub author: String,
    pub changed_at: Time,
    /// Why it is not in force, if the configuration has lost something that it needs.
    pub problems: Vec<Finding>,
}

#[derive(Serialize, JsonSchema)]
pub struct Reloaded {
    pub reloaded: bool,
    /// The keys whose change waits for a restart.
    pub needs_restart: Vec<&'static str>,
}

impl Caller {
    pub async fn rules(&self, Coverage { job, group, workflow }: Coverage) -> Result<List<RuleView>> {
        self.need(Scope::Read)?;
        let (policy, switched) = self.rule_book().await?;
        let stored = self.read(|store| Ok(StoredRule::all(store)?)).await?;
        let mut stored: BTreeMap<_, _> = stored.into_iter().map(|stored| (stored.name.clone(), stored)).collect();
        let rules: Vec<_> = match &job {
            Some(job) => policy.rules.covering(job, group.as_deref(), workflow.as_deref(), &policy.jobs).collect(),
            None => policy.rules.all().iter().map(Arc::as_ref).collect(),
        };
        let in_file = &self.front.policy.rules;
        let mut own = |rule: &Rule| in_file.named(&rule.name).is_none().then(|| stored.remove(&*rule.name)).flatten();
        let mut views: List<_> = rules.into_iter().map(|rule| view(rule, own(rule), &switched)).collect();
        for unusable in stored.into_values().filter(|_| job.is_none()) {
            views.items.push(self.stored_view(unusable, &switched).await?);
        }
        Ok(views)
    }

    pub async fn rule(&self, name: &str) -> Result<RuleView> {
        self.need(Scope::Read)?;
        let (policy, switched) = self.rule_book().await?;
        match (self.front.policy.rules.named(name), self.stored_rule(name).await?) {
            (Some(rule), _) => Ok(view(rule, None, &switched)),
            (None, Some(stored)) => self.stored_view(stored, &switched).await,
            (None, None) => Err(not_among("rule", name, policy.rules.all().iter().map(|rule| &*rule.name))),
        }
    }

    /// Adds a stored rule, or replaces it. It is in force when this returns.
    pub async fn put_rule(&self, name: &str, definition: Definition) -> Result<RuleView> {
        self.need(Scope::Operate)?;
        if self.front.policy.rules.named(name).is_some() {
            return Err(in_file(name));
        }
        let stored = StoredRule::new(name.to_owned(), &named(name, definition)?, self.token.author(None), clock::now());
        let (rule, _) = self.compile(stored.definition()).await?;
        self.may_use(rule.channels())?;
        self.may_replace(name).await?;
        self.live.pipeline.order(Order::Keep(StoredRule::change(name, Some(&stored)))).await?;
        tracing::info!(rule = name, by = stored.author, "a rule was saved");
        Ok(view(&rule, Some(stored), &self.rule_book().await?.1))
    }

    pub async fn delete_rule(&self, name: &str) -> Result<RuleView> {
        self.need(Scope::Operate)?;
        let is_in_file = self.front.policy.rules.named(name).is_some();
        let missing = || {
            if is_in_file {
                in_file(name)
            } else {
                Problem::new(StatusCode::NOT_FOUND, format!("there is no rule {name:?}"))
            }
        };
        let gone = self.stored_view(self.stored_rule(name).await?.ok_or_else(missing)?, &Switched::default()).await?;
        self.may_replace(name).await?;
        self.live.pipeline.order(Order::Keep(StoredRule::change(name, None))).await?;
        if !is_in_file {
            // A later rule of this name must not begin switched off.
            self.live.pipeline.order(EngineOrder::SetSwitch(Switch::Rule(name.to_owned()), None)).await?;
        }
        tracing::info!(rule = name, by = self.token.author(None), "a rule was deleted");
        Ok(gone)
    }

    pub fn may_edit(&self, rule: &RuleView) -> bool {
        rule.stored.is_some() && self.token.allows(if rule.acts { Scope::Admin } else { Scope::Operate })
    }

    async fn may_replace(&self, name: &str) -> Result<()> {
        self.may_use(self.policy().await?.rules.named(name).into_iter().flat_map(Rule::channels))
    }

    async fn rule_book(&self) -> Result<(Arc<Policy>, Switched)> {
        let look = self.live.pipeline.look(|engine| {
            (engine.policy().clone(), engine.switches().map(|(switch, set)| (switch.clone(), set.on)).collect())
        });
        Ok(look.await?)
    }

    async fn stored_rule(&self, name: &str) -> Result<Option<StoredRule>> {
        let name = name.to_owned();
        self.read(move |store| Ok(StoredRule::named(store, &name)?)).await
    }

    /// With plugins of its own, apart from those that the pipeline runs.
    pub(super) async fn compile(&self, definition: Definition) -> Result<(Rule, RulePlugins)> {
        let front = self.front.clone();
        blocking(move || {
            let mut plugins = RulePlugins { external_url: front.external_url.clone(), ..RulePlugins::default() };
            Ok((read_definition(&definition, &front.policy, &mut front.catalog.lock(), &mut plugins)?, plugins))
        })
        .await
    }

    async fn stored_view(&self, stored: StoredRule, switched: &Switched) -> Result<RuleView> {
        match self.compile(stored.definition()).await {
            Ok((rule, _)) => Ok(view(&rule, Some(stored), switched)),
            Err(refusal) if refusal.problems.is_empty() => Err(refusal),
            Err(refusal) => Ok(RuleView {
                name: stored.name.as_str().into(),
                stored: Some(Stored::new(stored, refusal.problems)),
                ..RuleView::default()
            }),
        }
    }

    pub async fn reload(&self) -> Result<Reloaded> {
        self.need(Scope::Admin)?;
        match self.live.clone().reload().await {
            Ok(needs_restart) => Ok(Reloaded { reloaded: true, needs_restart }),
            Err(ReloadError::Unavailable(error)) => Err(error.into()),
            Err(error) => Err(Problem::bad_request(format!("the old configuration keeps running:\n{error}"))),
        }
    }
}

/// The definition with `name` in it, which it may have already.
pub(super) fn named(name: &str, mut definition: Definition) -> Result<Definition> {
    if name.trim() != name || name.len() > NAME_BYTES || name.contains(char::is_control) {
        return Err(Problem::bad_request(format!(
            "a rule's name is one line of at most {NAME_BYTES} bytes, with no space at either end"
        )));
    }
    if definition.insert("name".into(), name.into()).is_some_and(|other| other != name && !other.is_null()) {
        return Err(Problem::bad_request(
            "`name` is not the one in the address; to rename a rule, add it anew and delete the old one",
        ));
    }
    if serde_json::json!(definition).to_string().len() > DEFINITION_BYTES {
        return Err(Problem::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("a rule may have at most {} KiB", DEFINITION_BYTES >> 10),
        ));
    }
    Ok(definition)
}

fn in_file(name: &str) -> Problem {
    Problem::new(
        StatusCode::CONFLICT,
        format!("the rule {name:?} is in the configuration; change it there, and reload"),
    )
}

fn view(rule: &Rule, stored: Option<StoredRule>, switched: &Switched) -> RuleView {
    RuleView {
        name: rule.name.clone(),
        description: rule.description.clone(),
        enabled: *switched.get(&Switch::Rule(rule.name.to_string())).unwrap_or(&rule.enabled),
        jobs: globs(&rule.jobs),
        groups: globs(&rule.groups),
        workflows: globs(&rule.workflows),
        envs: globs(&rule.envs),
        on: kinds(&rule.on),
        channels: rule.route.channels.iter().map(|channel| channel.name.clone()).collect(),
        acts: rule.channels().any(|channel| channel.acts),
        stored: stored.map(|stored| Stored::new(stored, Vec::new())),
    }
}

impl Stored {
    fn new(stored: StoredRule, problems: Vec<Finding>) -> Self {
        Self { definition: stored.definition(), author: stored.author, changed_at: Time(stored.changed_at), problems }
    }
}
