use super::*;
use crate::formatter::testing::{self, JOB, URL};
use crate::testing::attempt;
use crate::{Fact, Link};

/// The title and the plain text as HTML, which grows when escaped, in at most `limit` bytes.
fn fitted(notice: &Notice, attempt: &Attempt, limit: usize) -> Result<String> {
    fit(notice, attempt, Bounds::CHAT, |content| {
        Some(text::html(&format!("{}\n{}", content.title, content.plain_text()))).filter(|html| html.len() <= limit)
    })
}

#[test]
fn a_message_that_fits_is_rendered_once_and_whole() {
    let mut renders = 0;
    let text = fit(&testing::failure(), &attempt(), Bounds::CHAT, |content| {
        renders += 1;
        Some(content.plain_text())
    });
    let facts = "Job: sales.load_warehouse\nEnvironment: prod";
    assert_eq!(text.unwrap(), format!("{facts}\n\nwarehouse refused the connection\n\nOpen run: {URL}"));
    assert_eq!(renders, 1);
}

#[test]
fn empty_parts_are_filled_in_or_left_out() {
    let mut notice = testing::saying(" ");
    notice.message.links.push(Link { label: String::new(), url: "https://a.test".into() });
    notice.message.links.push(Link { label: "Run".into(), url: "javascript:alert(1)".into() });
    let links = "Details: https://example.test/\nDetails: https://a.test";
    assert_eq!(fitted(&notice, &attempt(), 1000).unwrap(), format!("{JOB} failed\n{links}"));
}

#[test]
fn a_long_trace_keeps_its_ends_though_its_bytes_would_fit() {
    let mut notice = testing::failure();
    notice.message.excerpt = format!("Traceback\n{}KeyError: id", "f\n".repeat(1000));
    let text = fitted(&notice, &attempt(), 100_000).unwrap();
    let frames = "f\n".repeat(18);
    assert!(text.contains(&format!("\nTraceback\n{frames}…\n{frames}KeyError: id\n")), "{text}");
    assert!(text.ends_with("\n\nMessage truncated to fit."), "{text}");
}

#[test]
fn the_note_names_a_job_that_the_title_does_not() {
    let chinese = Attempt { language: "zh".into(), ..attempt() };
    let text = fitted(&testing::saying(&"错".repeat(2000)), &chinese, 4096).unwrap();
    assert!(text.ends_with("消息过长，已截断。任务：sales.load_warehouse"), "{text}");
}

#[test]
fn a_link_is_given_up_only_when_it_cannot_fit() {
    let long = format!("https://a.test/{}", "x".repeat(3000));
    let mut notice = testing::failure();
    notice.message.excerpt = "e".repeat(3000);
    notice.message.links.insert(0, Link { label: "Log".into(), url: long.clone() });
    assert!(fitted(&notice, &attempt(), 4096).unwrap().contains(&long));

    let text = fitted(&notice, &attempt(), 2048).unwrap();
    assert!(!text.contains("a.test") && text.contains(&text::html(URL)), "{text}");
    assert!(text.len() > 2040, "the room it leaves is used");
}

#[test]
fn a_limit_that_nothing_meets_is_an_error() {
    let error = fitted(&testing::failure(), &attempt(), 10).unwrap_err();
    assert_eq!(error.to_string(), "even the shortest form of the message is too long");
}

#[test]
fn any_message_fits_and_keeps_its_job_and_link() {
    fn noise(rng: &mut fastrand::Rng, doublings: u32) -> String {
        let pieces = ["a", "word ", "\n", "错", "🔥", "<", "&", "\"", "e\u{301}", "\r\n", "\x1b[0m"];
        let pieces = &pieces[rng.usize(..pieces.len())..];
        let count = 1 << rng.u32(..doublings);
        (0..rng.usize(..=count)).map(|_| pieces[rng.usize(..pieces.len())]).collect()
    }

    for seed in 0..300 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let mut notice = testing::failure();
        let message = &mut notice.message;
        message.title = noise(rng, 12) + JOB;
        message.body = noise(rng, 14);
        message.excerpt = format!("first{}last", noise(rng, 14));
        let facts = 1 << rng.u32(..8);
        message.facts = (1..facts).map(|_| Fact { label: noise(rng, 7), value: noise(rng, 9) }).collect();
        message.links.push(Link { label: noise(rng, 9), url: format!("https://a.test/{}", noise(rng, 13)) });
        let limit = rng.usize(2048..20_000);

        let text = fitted(&notice, &attempt(), limit).unwrap();
        assert!(text.len() <= limit, "seed {seed}");
        for kept in [JOB, &text::html(URL), "first", "last"] {
            assert!(text.contains(kept), "seed {seed} lost {kept}");
        }
        assert!(!text.contains('…') || text.contains("Message truncated"), "seed {seed}");
    }
}
