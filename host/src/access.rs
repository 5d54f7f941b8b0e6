//! Who may call the host. There is no open mode.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use foldhash::HashMap;
use runbell_engine::text::snippet;
use secrecy::{ExposeSecret, SecretString};
use sha2::{Digest, Sha256};

use crate::text;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    Send,
    Read,
    Operate,
    Admin,
}

impl Scope {
    pub const ALL: [Self; 4] = [Self::Send, Self::Read, Self::Operate, Self::Admin];

    pub fn name(self) -> &'static str {
        match self {
            Self::Send => "send",
            Self::Read => "read",
            Self::Operate => "operate",
            Self::Admin => "admin",
        }
    }
}

#[derive(Debug, Clone)]
pub struct Token {
    pub name: String,
    pub secret: SecretString,
    pub scopes: Vec<Scope>,
    /// Stamped on every event sent with it.
    pub env: Option<String>,
    pub user: Option<String>,
}

impl Token {
    /// Whom to record for a change. A shared token's holder can add their own name.
    pub fn author(&self, claimed: Option<&str>) -> String {
        match (&self.user, claimed.map(|name| snippet(name, 80)).filter(|name| !name.is_empty())) {
            (Some(user), _) => user.clone(),
            (None, Some(name)) => name,
            (None, None) => self.name.clone(),
        }
    }

    pub fn allows(&self, scope: Scope) -> bool {
        self.scopes.contains(&scope) || self.scopes.contains(&Scope::Admin)
    }
}

/// Tokens by the digest of their secret, so that the time of a look-up says nothing of the secret.
pub struct Tokens(HashMap<[u8; 32], Token>);

impl Tokens {
    pub fn new(tokens: Vec<Token>) -> Self {
        Self(tokens.into_iter().map(|token| (Sha256::digest(token.secret.expose_secret()).into(), token)).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn find(&self, secret: &[u8]) -> Option<&Token> {
        self.0.get(&<[u8; 32]>::from(Sha256::digest(secret)))
    }
}

/// Where a host with no configured token keeps its own.
pub fn admin_token_path(data_dir: &Path) -> PathBuf {
    data_dir.join("admin.token")
}

pub fn read_admin_token(data_dir: &Path) -> io::Result<Token> {
    let secret = text::read_file(&admin_token_path(data_dir))?;
    if secret.trim().is_empty() {
        return Err(io::Error::other("it is empty; delete it to get a new token"));
    }
    Ok(Token { name: "admin".into(), secret: secret.trim().into(), scopes: vec![Scope::Admin], env: None, user: None })
}

pub fn new_secret() -> io::Result<String> {
    let mut random = [0; 24];
    getrandom::fill(&mut random).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(format!("rb_{}", BASE64_URL_SAFE_NO_PAD.encode(random)))
}

pub fn read_or_make_admin_token(data_dir: &Path) -> io::Result<Token> {
    if !admin_token_path(data_dir).exists() {
        // A temporary file is private to its owner, and appears whole or not at all.
        let mut file = tempfile::NamedTempFile::new_in(data_dir)?;
        writeln!(file, "{}", new_secret()?)?;
        file.as_file().sync_all()?;
        file.persist(admin_token_path(data_dir))?;
    }
    read_admin_token(data_dir)
}
