//! The signing key.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use runbell_sdk::formatter::{Signer, SigningSecret};

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(try_from = "SigningSecret")]
#[schemars(inline)]
pub struct Key(#[schemars(with = "SigningSecret")] Signer);

impl Key {
    pub fn sign(&self, id: &str, timestamp: &str, body: &[u8]) -> String {
        self.0.sign(&[id.as_bytes(), b".", timestamp.as_bytes(), b".", body])
    }
}

/// As in the specification's own libraries, the prefix is optional and the key is base64 either way.
impl TryFrom<SigningSecret> for Key {
    type Error = &'static str;

    fn try_from(secret: SigningSecret) -> Result<Self, Self::Error> {
        let secret = secret.expose();
        match STANDARD_PAD_INDIFFERENT.decode(secret.strip_prefix("whsec_").unwrap_or(secret)) {
            Ok(key) if !key.is_empty() => Ok(Self(Signer::new(&key))),
            // The decoder's own error quotes a byte of the secret.
            _ => Err("it must be `whsec_` and then a key in base64; \
                      make one with `echo whsec_$(openssl rand -base64 32)`, and give the receiver the same"),
        }
    }
}
