//! Who is mentioned in a room, and whom a mail is from and to.

use runbell_mocks::{Mention, Mock, Service, SmtpMock, SmtpOptions};
use serde_json::json;

use crate::harness::*;

const USERS: &str = r#"
    [users.ana]
    email = "ana@example.test"
    ids = { slack = "U0ANA", lark = "ou_ana", wecom = "ana", dingtalk = "ding-ana", teams = "ana@corp.test" }
    [users.bo]
    email = "bo@example.test"
    roles = "dba"
    ids = { slack = "U0BO", lark = "ou_bo", wecom = "bo", dingtalk = "ding-bo", teams = "bo@corp.test" }
    [users.cy]
    phone = "+8613900000000"
    roles = "dba"
"#;

#[tokio::test]
async fn users_roles_phones_and_all_become_real_mentions() {
    let to = "to = ['user:ana', 'role:dba', 'owner', '+8613800000000', 'all']\n";
    for (service, expected) in [
        (Service::DingTalk, &["13800000000", "13900000000", "ding-ana", "ding-bo", "everyone"][..]),
        (Service::WeCom, &["13800000000", "13900000000", "ana", "bo", "everyone"]),
        (Service::Lark, &["everyone", "ou_ana", "ou_bo"]),
        (Service::Slack, &["U0ANA", "U0BO", "everyone"]),
        (Service::Teams, &["ana@corp.test", "bo@corp.test"]),
    ] {
        let mock = Mock::start(service).await;
        let host = Host::start(&one_rule(&mock, &[to, USERS].concat())).await;
        host.settle(json!({"job": "etl", "kind": "failed", "owner": "bo"})).await;
        let name = |mention| if let Mention::User(id) = mention { id } else { "everyone".into() };
        let mut mentioned: Vec<_> = mock.posts().into_iter().flat_map(|post| post.mentions).map(name).collect();
        mentioned.sort();
        assert_eq!(mentioned, expected, "{service:?}: {:?}", mock.refusals());
    }
}

#[tokio::test]
async fn a_rule_mails_each_person_once_from_its_own_sender() {
    let smtp = SmtpMock::start(SmtpOptions::default()).await;
    let own = "jobs = 'pay'\nto = ['role:dba', 'BO@example.test', 'user:ana']\nfrom = 'Finance <fin@example.test>'";
    let rules = rule("own", &["mail"], own) + &rule("usual", &["mail"], "jobs = 'etl'\nto = 'user:ana'");
    let host = Host::start(&(channel("mail", &smtp.channel_toml()) + &rules + USERS)).await;
    assert_has(last_reason(&host.settle(failure("pay", "disk full")).await), &["cy has no", "on file"]);
    host.settle(failure("etl", "disk full")).await;

    let [own, usual] = smtp.mails().try_into().unwrap();
    assert_eq!(own.to, ["bo@example.test", "ana@example.test"]);
    assert_has(own.header("from").unwrap(), &["Finance", "<fin@example.test>"]);
    assert_has(usual.header("from").unwrap(), &[SmtpMock::SENDER]);
}
