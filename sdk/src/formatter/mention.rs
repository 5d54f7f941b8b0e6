//! Whom a chat message may mention.

use std::borrow::Cow;

use super::{Attempt, Recipient};

/// More would crowd out the message.
const MOST_MENTIONS: usize = 40;
const LONGEST_ID: usize = 64;
const LONGEST_PHONE: usize = 24;

impl Attempt {
    /// What `handle` makes of the first 40 recipients for whom it has anything, without repeats.
    pub fn mentions<'a, T: PartialEq>(&'a self, handle: impl FnMut(&'a Recipient) -> Option<T>) -> Vec<T> {
        let mut mentions = Vec::new();
        for mention in self.recipients.iter().filter_map(handle) {
            if mentions.len() < MOST_MENTIONS && !mentions.contains(&mention) {
                mentions.push(mention);
            }
        }
        mentions
    }

    /// The phone numbers of those who cannot be mentioned by id.
    pub fn phone_mentions(&self) -> Vec<Cow<'_, str>> {
        self.mentions(|person| person.mention_phone().filter(|_| person.mention_id().is_none()))
    }
}

impl Recipient {
    /// The id, if it is safe inside any service's mention markup and does not stand for the whole room.
    pub fn mention_id(&self) -> Option<&str> {
        self.id.as_deref().filter(|id| {
            id.len() <= LONGEST_ID
                && id.starts_with(|c: char| c.is_ascii_alphanumeric())
                && id.chars().all(|c| c.is_ascii_alphanumeric() || "_-.@".contains(c))
                && !id.eq_ignore_ascii_case("all")
        })
    }

    /// The phone number as DingTalk and WeCom know their members: one in mainland China has no country code.
    pub fn mention_phone(&self) -> Option<Cow<'_, str>> {
        let phone = self.phone.as_deref()?;
        let phone = phone.strip_prefix("+86").map_or(phone.into(), |local| Cow::from(local.replace([' ', '-'], "")));
        let digits = phone.strip_prefix('+').unwrap_or(&phone);
        let is_number =
            digits.starts_with(|c: char| c.is_ascii_digit()) && digits.chars().all(|c| c.is_ascii_digit() || c == '-');
        (is_number && phone.len() <= LONGEST_PHONE).then_some(phone)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formatter::testing::{by_id, by_phone, mentioning};

    #[test]
    fn an_id_that_could_break_out_is_left_out() {
        let ids = ["ou_1", "U1><!channel", "all", "@all", "", "a b", "ana.li@corp", "ou_1"];
        assert_eq!(mentioning(ids.map(by_id)).mentions(Recipient::mention_id), ["ou_1", "ana.li@corp"]);
    }

    #[test]
    fn a_mainland_number_loses_its_country_code() {
        let phones = ["+86 138-0000-0000", "13900000000", "+852-51234567", "@all", "+86"];
        let attempt = mentioning(phones.map(by_phone));
        assert_eq!(attempt.phone_mentions(), ["13800000000", "13900000000", "+852-51234567"]);
    }

    #[test]
    fn a_crowd_is_capped() {
        let attempt = mentioning((0..500).map(|n| by_id(&format!("u{n}"))));
        assert_eq!(attempt.mentions(Recipient::mention_id).last(), Some(&"u39"));
    }
}
