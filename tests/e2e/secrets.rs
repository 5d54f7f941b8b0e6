//! No token, webhook address, signing secret or password is ever shown.

use runbell_mocks::{Answer, Service, SmtpFault, SmtpMock, Stage, URL_TOKEN};
use serde_json::json;

use crate::harness::*;

const TOKEN: &str = "api-token-71c4e0";
const STRANGERS_TOKEN: &str = "mistyped-token-71c4e0";
/// The mock's password, as it is and as AUTH PLAIN sends it.
const SMTP_ECHO: &str = "echo smtp-password-8d2b6e AGJlbGwAc210cC1wYXNzd29yZC04ZDJiNmU=";

fn secrets_of(services: &Services) -> Vec<&'static str> {
    assert_has(SMTP_ECHO, &[SmtpMock::PASSWORD]);
    // Without base64's padding, which an echo may have escaped.
    let signing = services.http.iter().filter_map(|(_, mock)| Some(mock.secret()?.trim_end_matches('=')));
    signing.chain(SMTP_ECHO.split(' ').skip(1)).chain([TOKEN, STRANGERS_TOKEN, URL_TOKEN]).collect()
}

fn with_token(config: &str) -> String {
    format!("{config}\n[tokens.root]\nsecret = '{TOKEN}'\nscopes = 'admin'\n")
}

/// All that a host says, at its most talkative and in both log formats, while it tries to tell of a failure.
async fn everything_said(config: &str) -> String {
    let mut said = String::new();
    for format in ["text", "json"] {
        let site =
            Site::new(&with_token(config)).with_env("RUNBELL_LOG", "trace").with_env("RUNBELL_LOG_FORMAT", format);
        let mut host = Host::start_in(site).await;
        let api = host.with_token(TOKEN);
        said += &api.attempted(&api.send(failure("etl", "disk full")).await).await.to_string();
        said += &api.get("/api/v1/deliveries").await.body;
        said += &host.with_token(STRANGERS_TOKEN).get(EVENTS).await.body;
        said += &api.get(&format!("/api/v1/nowhere?token={TOKEN}")).await.body;
        let exit = host.stop().await;
        said += &(exit.stdout + &exit.stderr);
    }
    said
}

#[tokio::test]
async fn nothing_leaks_from_a_send_or_a_dry_run() {
    for (settings, sign) in [("", "HTTP 200"), ("dry_run = true", "dry run")] {
        let services = Services::start().await;
        let said = everything_said(&services.config(settings, "")).await;
        assert_has(&said, &[sign, "DEBUG"]);
        assert_lacks(&said, &secrets_of(&services));
    }
}

#[tokio::test]
async fn nothing_leaks_when_a_service_echoes_it() {
    let shapes: [fn(String) -> Answer; 3] = [
        |echo| Answer::new(502, &format!("<html>{echo}</html>")),
        |echo| Answer::json(400, &json!({"errcode": 1, "errmsg": echo, "code": 1, "msg": echo})),
        // As PHP and some gateways write JSON.
        |echo| Answer::new(500, &json!({"error": echo}).to_string().replace('/', "\\/").replace('=', "\\u003d")),
    ];
    for shape in shapes {
        let services = Services::start().await;
        for (_, mock) in &services.http {
            mock.fail_always(shape(format!("echo {} {}", mock.secret().unwrap_or_default(), mock.url())));
        }
        services.smtp.fail_always(Stage::Auth, SmtpFault::Reply(535, SMTP_ECHO));
        let said = everything_said(&services.config("", "")).await;
        assert_has(&said, &["echo [secret]"]);
        assert_lacks(&said, &secrets_of(&services));
    }
}

#[tokio::test]
async fn nothing_leaks_when_a_service_cannot_be_reached() {
    let dead = DeadPort::reserve();
    let url = format!("http://bot:url-password@{}/hooks/{URL_TOKEN}?key={URL_TOKEN}", dead.address());
    let names = Service::ALL.map(Service::channel_type);
    let channels = names.map(|name| channel(name, &format!("type = '{name}'\nurl = '{url}'"))).concat();
    let said = everything_said(&(channels + &rule("all", &names, ""))).await;
    assert_has(&said, &["cannot connect"]);
    assert_lacks(&said, &[URL_TOKEN, "url-password", TOKEN]);
}

#[tokio::test]
async fn a_mistake_in_the_configuration_is_named_without_its_secret() {
    for mistake in [
        "[channels.a]\ntype = 'slack'\nurl = 'hooks.example.test/hush-hush'",
        "[channels.a]\ntype = 'slack'\nurl = 'ftp://hooks.example.test/hush-hush'",
        "[channels.a]\ntype = 'slack'\nurl = ['https://hooks.example.test/hush-hush']",
        "[channels.a]\ntype = 'slack'\nulr = 'https://hooks.example.test/hush-hush'",
        "[channels.a]\ntype = 'slack'\nurl = https://hooks.example.test/hush-hush",
        "[channels.a]\ntype = 'webhook'\nurl = 'https://hooks.example.test/'\nsecret = 'hush-hush!'",
        "[channels.a]\ntype = 'email'\nhost = 'smtp://bell:hush-hush@example.test'\nfrom = 'bell@example.test'",
        "[channels.a]\ntype = 'email'\nhost = 'example.test'\nfrom = 'bell@example.test'\npassword = 'hush-hush'",
        "[tokens.a]\nsecret = 'hush-hush'\n[tokens.b]\nsecret = 'hush-hush'",
        "[tokens.a]\nsecret = 'hush-hush${'",
        "[tokens.a]\nsecret = \"hush-hush",
        "[tokens]\na = 'hush-hush'",
    ] {
        let site = Site::new(mistake);
        for command in [&["check"][..], &["check", "--json"], &["serve"]] {
            let exit = site.run(command).await.with_code(1);
            let said = exit.stdout + &exit.stderr;
            assert_has(&said, &["runbell.toml"]);
            assert_lacks(&said, &["hush-hush"]);
        }
    }
}

#[tokio::test]
async fn the_admin_token_is_shown_neither_by_the_host_nor_by_its_commands() {
    let mut host = Host::start_in(Site::new("").with_env("RUNBELL_LOG", "debug")).await;
    let log = host.stop().await.stderr;
    assert_has(&log, &["admin.token"]);

    let dead = DeadPort::reserve();
    let url = format!("http://bot:url-password@{}", dead.address());
    let site = Site::empty().with_env("RUNBELL_TOKEN", &host.token).with_env("RUNBELL_URL", &url);
    let (error, help) =
        (site.run(&["send", "etl", "failed"]).await.failure(), site.run(&["send", "--help"]).await.success());
    assert_has(&error, &["cannot reach"]);
    assert_lacks(log + &error + &help, &[&host.token, "url-password"]);
}
