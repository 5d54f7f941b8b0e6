use axum::http::{HeaderMap, StatusCode, header};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::Problem;
use crate::access::{Scope, Token};
use crate::live::Front;

pub(super) fn authorize<'a>(front: &'a Front, headers: &HeaderMap, scope: Scope) -> Result<&'a Token, Problem> {
    let unauthorized = |detail| Problem::new(StatusCode::UNAUTHORIZED, detail);
    let given =
        headers.get(header::AUTHORIZATION).and_then(|value| str::from_utf8(value.as_bytes()).ok()?.split_once(' '));
    let token = match given {
        Some((scheme, secret)) if scheme.eq_ignore_ascii_case("bearer") => front.tokens.find(secret.trim().as_bytes()),
        Some((scheme, encoded)) if scheme.eq_ignore_ascii_case("basic") => {
            let login = BASE64_STANDARD.decode(encoded.trim()).unwrap_or_default();
            login.splitn(2, |byte| *byte == b':').nth(1).and_then(|password| front.tokens.find(password))
        }
        _ => return Err(unauthorized("send a token, as `Authorization: Bearer <token>` or as a Basic password")),
    };
    let token = token.ok_or_else(|| unauthorized("the token is not known"))?;
    if token.allows(scope) {
        return Ok(token);
    }
    Err(Problem::new(StatusCode::FORBIDDEN, format!("the token \"{}\" lacks the scope `{}`", token.name, scope.name())))
}
