//! Addresses, and a rule's `to`.

use runbell_delivery::transport::{Mailbox, parse_mailbox};
use runbell_engine::{Recipient, To};

use super::read::{Complaint, Node};

pub(super) fn sender(node: &Node<'_>) -> Option<Mailbox> {
    let complaint = || {
        Complaint::new(
            format!("is not a mail address: {}", node.quoted()),
            "write it like \"Runbell <bell@example.test>\"",
        )
    };
    node.parse(|text| parse_mailbox(text).ok_or_else(complaint))
}

pub(super) fn to(node: &Node<'_>) -> Option<To> {
    node.parse(|text| {
        if text.eq_ignore_ascii_case("all") {
            return Ok(To::All);
        }
        if text.contains("{{") || text.contains("{%") {
            return Err(Complaint::new(
                format!("has a placeholder: {}", node.quoted()),
                "event text never chooses who is told; name them",
            ));
        }
        let mailbox = parse_mailbox(text).map(|Mailbox { name, email }| Recipient {
            name,
            email: Some(email.to_string()),
            ..Recipient::default()
        });
        let literal = mailbox.or_else(|| Some(Recipient { phone: Some(phone(text)?), ..Recipient::default() }));
        literal.map(To::Literal).ok_or_else(|| {
            let hint = "give each apart: [\"ana@example.test\", \"+8613800000000\"]; \"all\" mentions a whole room";
            Complaint::new(format!("has {}, which is not one mail address or phone number", node.quoted()), hint)
        })
    })
}

/// Without the spaces and marks that people write into a number.
fn phone(text: &str) -> Option<String> {
    let number = text.replace([' ', '-', '(', ')', '.'], "");
    let digits = number.strip_prefix('+').unwrap_or(&number);
    ((5..=15).contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_digit())).then_some(number)
}
