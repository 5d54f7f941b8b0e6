//! Jinja over an event: compiled and checked once, then run many times.
//!
//! This works on minijinja's instructions and not its `Template` and `Expression`, for three reasons: its operators
//! cannot be told what an absent value means, it finds an unknown filter only on reaching it, and it reserves 9 kB
//! for even the shortest expression, which thousands of rules cannot afford.

mod environment;
mod json;
mod names;
mod notice;
mod operators;
mod placeholder;
mod rewrite;
mod scope;

use minijinja::Value;
use minijinja::machinery::{self, CodeGenerator, Instruction};
use runbell_sdk::{Error, Result};
use serde::Deserialize;

pub use json::{JsonExpression, JsonScope};
pub use notice::{NoticeScope, NoticeText};
pub use placeholder::placeholders;
pub use scope::Scope;
use scope::Variable;

const SOURCE_NAME: &str = "rule";

/// An instruction, and the line of the source that it came from.
type Step<'source> = (Instruction<'source>, u16);
type Steps<'source> = Box<[Step<'source>]>;

self_cell::self_cell! {
    struct Code {
        owner: Box<str>,
        #[covariant]
        dependent: Steps,
    }
}

type Generate = for<'source> fn(&mut CodeGenerator<'source>, &'source str) -> std::result::Result<(), minijinja::Error>;

struct Program {
    code: Code,
    variables: Box<[Variable]>,
}

impl Program {
    /// With or without `{{ }}` around it.
    fn expression(source: &str, names: &[&'static str]) -> Result<Self> {
        let source = source.trim();
        let braced = source.strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}"));
        let source = braced.map_or(source, |inner| inner.trim_matches('-').trim());
        if source.is_empty() {
            return Err(Error::new("the expression is empty"));
        }
        Self::compile(source, names, |generator, source| {
            machinery::parse_expr(source).map(|expression| generator.compile_expr(&expression))
        })
    }

    fn text(source: &str, names: &[&'static str]) -> Result<Self> {
        Self::compile(source, names, |generator, source| {
            machinery::parse(source, SOURCE_NAME, Default::default()).map(|template| generator.compile_stmt(&template))
        })
    }

    /// `names` are the variables that it may read.
    fn compile(source: &str, names: &[&'static str], generate: Generate) -> Result<Self> {
        let code = Code::try_new(source.into(), |source| {
            let mut generator = CodeGenerator::new(SOURCE_NAME, source);
            generate(&mut generator, source).map_err(|error| explain(&error, source))?;
            let (instructions, _blocks) = generator.finish();
            let line = |at| instructions.get_line(at).and_then(|line| line.try_into().ok()).unwrap_or(1);
            let steps: Vec<Step> = (0..).map_while(|at| Some((instructions.get(at)?.clone(), line(at)))).collect();
            names::check(&steps, names).map_err(|(problem, line)| locate(problem, Some(line.into()), source))?;
            Ok::<_, Error>(rewrite::rewrite(steps, source))
        })?;
        let variables = Variable::read_by(code.borrow_dependent(), names);
        Ok(Self { code, variables })
    }

    fn run(&self, scope: &Scope, output: &mut String) -> Result<Value> {
        self.run_steps(self.code.borrow_dependent(), scope, output)
    }

    fn run_steps(&self, steps: &[Step<'_>], scope: &Scope, output: &mut String) -> Result<Value> {
        environment::run(steps.iter().cloned(), scope.0.clone(), output)
            .map_err(|error| explain(&error, self.code.borrow_owner()))
    }
}

fn explain(error: &minijinja::Error, source: &str) -> Error {
    let problem = match error.detail() {
        Some(detail) => format!("{}: {detail}", error.kind()),
        None => error.kind().to_string(),
    };
    locate(problem, error.line(), source)
}

fn locate(problem: String, line: Option<usize>, source: &str) -> Error {
    match line {
        Some(line) if source.trim_end().contains('\n') => Error::new(format!("line {line}: {problem}")),
        _ => Error::new(problem),
    }
}

/// An expression, with or without `{{ }}` around it.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Expression(Program);

impl TryFrom<String> for Expression {
    type Error = Error;

    fn try_from(source: String) -> Result<Self> {
        Program::expression(&source, &scope::IN_RULE).map(Self)
    }
}

impl Expression {
    pub fn source(&self) -> &str {
        self.0.code.borrow_owner()
    }

    pub fn variables(&self) -> &[Variable] {
        &self.0.variables
    }

    pub fn holds(&self, scope: &Scope) -> Result<bool> {
        Ok(self.0.run(scope, &mut String::new())?.is_true())
    }
}

/// Text with Jinja tags and `%placeholders%`.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Text(Program);

impl TryFrom<String> for Text {
    type Error = Error;

    fn try_from(source: String) -> Result<Self> {
        Program::text(&source, &scope::IN_RULE).map(Self)
    }
}

impl Text {
    pub fn variables(&self) -> &[Variable] {
        &self.0.variables
    }

    pub fn render(&self, scope: &Scope) -> Result<String> {
        let mut output = String::new();
        self.0.run(scope, &mut output)?;
        Ok(output)
    }
}

/// Starts an error with the setting at fault, as errors at load do.
pub fn blame(setting: &str) -> impl Fn(Error) -> Error {
    move |error| Error::new(format!("`{setting}`: {error}"))
}

/// Jinja allocates for every value, and the standard allocator for WebAssembly is slow.
#[cfg(target_family = "wasm")]
#[global_allocator]
static ALLOCATOR: talc::wasm::WasmDynamicTalc = talc::wasm::new_wasm_dynamic_allocator();
