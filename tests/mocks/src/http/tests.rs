use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::*;
use crate::Reason;
use crate::services::tests::{payload, request};

fn send(mock: &Mock, service: Service, count: usize) {
    for _ in 0..count {
        mock.desk.lock().handle(request(service, payload(service, "Klaxon")));
    }
}

fn reasons(mock: &Mock) -> Vec<Reason> {
    mock.refusals().iter().map(|refusal| refusal.reason).collect()
}

#[tokio::test]
async fn each_service_throttles_until_its_clock_moves_on() {
    let cases = [
        (Service::DingTalk, 20, 600),
        (Service::Lark, 5, 1),
        (Service::WeCom, 20, 60),
        (Service::Teams, 25, 300),
        (Service::Slack, 5, 5),
    ];
    for (service, allowed, blocked_seconds) in cases {
        let mock = Mock::start(service).await;
        send(&mock, service, allowed + 1);
        for seconds in [blocked_seconds - 1, 1] {
            assert_eq!(mock.posts().len(), allowed, "{service:?}");
            mock.advance_clock(Duration::from_secs(seconds));
            send(&mock, service, 1);
        }
        assert_eq!((mock.posts().len(), reasons(&mock)), (allowed + 1, vec![Reason::Rate; 2]), "{service:?}");
    }
}

#[tokio::test]
async fn dingtalk_posts_a_msg_uuid_once() {
    let mock = Mock::start(Service::DingTalk).await;
    for uuid in ["a", "a", "b"] {
        let mut body = payload(Service::DingTalk, "Klaxon");
        body["msgUuid"] = uuid.into();
        mock.desk.lock().handle(request(Service::DingTalk, body));
    }
    assert_eq!((mock.posts().len(), reasons(&mock)), (2, vec![Reason::Duplicate]));
}

#[tokio::test]
async fn an_empty_post_must_state_its_length() {
    let mock = Mock::start(Service::Webhook).await;
    let mut empty = Request { body: Vec::new(), ..request(Service::Webhook, Value::Null) };
    mock.desk.lock().handle(empty.clone());
    empty.headers.insert("content-length", 0.into());
    mock.desk.lock().handle(empty);
    assert_eq!(reasons(&mock), [Reason::Shape, Reason::Signature]);
}

#[tokio::test]
async fn the_script_plays_out_on_the_wire() {
    let mock = Mock::start(Service::Slack).await;
    let post = async || {
        let mut stream = TcpStream::connect(mock.listener.address).await.unwrap();
        let head = "content-type: application/json\r\ncontent-length: 13\r\nconnection: close";
        let request = format!("POST {} HTTP/1.1\r\n{head}\r\n\r\n{{\"text\":\"hi\"}}", (mock.contract.target)());
        stream.write_all(request.as_bytes()).await.unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).await.unwrap();
        answer
    };
    mock.fail_next(Fault::AcceptThenDrop);
    mock.fail_always(Answer::new(503, "down").header("retry-after", "7"));
    assert_eq!(post().await, "");
    for _ in 0..2 {
        let answer = post().await;
        assert!(answer.starts_with("HTTP/1.1 503") && answer.contains("retry-after: 7"), "{answer}");
    }
    mock.recover();
    let (posts, answer) = tokio::join!(mock.wait_for(2), post());
    assert!(answer.ends_with("\r\n\r\nok"), "{answer}");
    assert_eq!((posts[1].text.as_str(), mock.requests().len()), ("hi", 4));
}
