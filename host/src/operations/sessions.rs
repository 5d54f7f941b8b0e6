//! Standing in for a token, for a while.
//!
//! A key is random bytes, as many as the token's secret has, and the store keeps the two XORed. Neither says anything
//! of the secret without the other. Each use puts the secret together and looks it up like any other, so a key works on
//! every node, and only for as long as the configuration has that secret.

use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use runbell_engine::Moment;
use runbell_store::{Folder, Note, Page, Shelf};
use schemars::JsonSchema;
use secrecy::ExposeSecret;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{Caller, Problem, Result, blocking};
use crate::access::Scope;
use crate::clock;
use crate::live::Live;
use crate::pipeline::Order;

/// An id is its expiry with this many random bits after it, so the store keeps them in the order in which they end.
const RANDOM_BITS: u32 = 20;
/// A key to a short secret is still too long to guess.
const SPARE_BYTES: usize = 24;
const SWEPT_AT_ONCE: usize = 100;

#[derive(Clone, Copy)]
pub enum Pass {
    /// Kept in a cookie.
    Session,
    /// Put in a link, and exchanged for a session once.
    Ticket,
}

#[derive(Serialize, Deserialize)]
struct Kept {
    key_digest: [u8; 32],
    masked_secret: Vec<u8>,
    /// Who said that they hold a shared token.
    holder: Option<String>,
}

impl Pass {
    pub fn life(self) -> Duration {
        match self {
            Self::Session => Duration::from_hours(14 * 24),
            Self::Ticket => Duration::from_mins(15),
        }
    }

    fn folder(self) -> Folder {
        Shelf::Sessions.folder(match self {
            Self::Session => "sessions",
            Self::Ticket => "tickets",
        })
    }

    /// Gives its key.
    pub async fn issue(self, caller: &Caller, holder: Option<String>) -> Result<String> {
        caller.need(Scope::Read)?;
        let (secret, now, folder) = (caller.token.secret.expose_secret().as_bytes(), clock::now(), self.folder());
        let id = first_id_at(now + self.life()) | getrandom::u64().map_err(Problem::internal)? >> (64 - RANDOM_BITS);
        let key = [&id.to_be_bytes()[..], &random(secret.len() + SPARE_BYTES)?].concat();
        let kept = Kept { key_digest: Sha256::digest(&key).into(), masked_secret: mask(secret, &key), holder };

        let ended = Page { before: Some(first_id_at(now)), limit: SWEPT_AT_ONCE };
        let ended = caller.read(move |store| Ok(store.notes(folder, ended)?)).await?;
        let notes = ended.into_iter().map(|note| Note { value: None, ..note }).chain([Note::new(folder, id, &kept)]);
        caller.live.pipeline.order(Order::Keep(notes.collect())).await?;
        Ok(BASE64_URL_SAFE_NO_PAD.encode(key))
    }

    /// None if the key is wrong, has ended, or stands for a token that is no more.
    pub async fn show(self, live: &Arc<Live>, key: &str) -> Result<Option<Caller>> {
        let Some((id, key)) = unexpired(key, clock::now()) else { return Ok(None) };
        let store = live.pipeline.reader()?;
        let kept = blocking(move || Ok(store.note_at::<Kept>(self.folder(), id)?)).await?;
        let Some(kept) = kept.filter(|kept| kept.key_digest == <[u8; 32]>::from(Sha256::digest(&key))) else {
            return Ok(None);
        };
        let mut caller = Caller::holding(live, &mask(&kept.masked_secret, &key));
        if let Some((caller, holder)) = caller.as_mut().zip(kept.holder) {
            caller.token.name = format!("{holder} ({})", caller.token.name);
        }
        Ok(caller)
    }

    /// For a key that has been [shown](Self::show).
    pub async fn end(self, live: &Live, key: &str) -> Result<()> {
        let note = unexpired(key, clock::now()).map(|(item, _)| Note { folder: self.folder(), item, value: None });
        live.pipeline.order(Order::Keep(note.into_iter().collect())).await?;
        Ok(())
    }
}

#[derive(Serialize, JsonSchema)]
pub struct SignInLink {
    /// From the console's root. It works once, within 15 minutes.
    pub path: String,
}

impl Caller {
    /// It signs one browser in as this token.
    pub async fn sign_in_link(&self) -> Result<SignInLink> {
        Ok(SignInLink { path: format!("/sign-in?ticket={}", Pass::Ticket.issue(self, None).await?) })
    }

    pub fn holding(live: &Arc<Live>, secret: &[u8]) -> Option<Self> {
        let front = live.front();
        let token = front.tokens.find(secret)?.clone();
        Some(Self { live: live.clone(), front, token })
    }
}

pub fn random(count: usize) -> Result<Vec<u8>> {
    let mut bytes = vec![0; count];
    getrandom::fill(&mut bytes).map(|()| bytes).map_err(Problem::internal)
}

fn first_id_at(time: Moment) -> u64 {
    time.0.unsigned_abs() << RANDOM_BITS
}

fn unexpired(key: &str, now: Moment) -> Option<(u64, Vec<u8>)> {
    let key = BASE64_URL_SAFE_NO_PAD.decode(key).ok()?;
    let id = u64::try_from(i64::from_be_bytes(*key.first_chunk()?)).ok()?;
    (first_id_at(now)..i64::MAX as u64).contains(&id).then_some((id, key))
}

/// It is its own inverse. It uses the end of the key, which is all random.
fn mask(bytes: &[u8], key: &[u8]) -> Vec<u8> {
    bytes.iter().zip(key.iter().rev()).map(|(byte, pad)| byte ^ pad).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_ends_at_the_time_in_its_id() {
        let end = Moment(1_800_000_000_000);
        let key = BASE64_URL_SAFE_NO_PAD.encode([(first_id_at(end) | 77).to_be_bytes(), [9; 8]].concat());
        assert!(unexpired(&key, end).is_some());
        assert!(unexpired(&key, end + Duration::from_millis(1)).is_none());
    }
}
