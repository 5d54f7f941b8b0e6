//! `[tokens.NAME]`

use runbell_engine::policy::Directory;
use secrecy::ExposeSecret;

use super::read::{Complaint, Table, values};
use super::users;
use crate::access::{Scope, Token};

/// Without `people`, a token's user is not looked up.
pub(super) fn read(tables: Vec<(&str, Table<'_>)>, people: Option<&Directory>) -> Vec<Token> {
    let mut tokens: Vec<Token> = Vec::new();
    for (name, mut table) in tables {
        let secret = table.require("secret").and_then(|node| {
            node.parse(|secret| match tokens.iter().find(|other| other.secret.expose_secret() == secret) {
                Some(other) => Err(Complaint::new(
                    format!("is the same as that of the token \"{}\"", other.name),
                    "give each its own",
                )),
                None if secret.is_empty() => Err("is empty".into()),
                None if secret.contains(char::is_control) => Err("must be one line of text".into()),
                None => Ok(secret.into()),
            })
        });
        // Without `scopes` a token can do the least that is of use.
        let scopes = table
            .read("scopes", |node| node.some(|scope| scope.choice(&Scope::ALL.map(|scope| (scope.name(), scope)))));
        let (scopes, env) = (scopes.unwrap_or_else(|| vec![Scope::Send]), table.read("env", values::name));
        let user = table.read("user", |node| Some(users::named(node, people?)?.name.clone()));
        table.finish();
        tokens.extend(secret.map(|secret| Token { name: name.to_owned(), secret, scopes, env, user }));
    }
    tokens
}
