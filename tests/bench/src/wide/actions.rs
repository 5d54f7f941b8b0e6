//! Channels that do something, and the command that makes a program a job.

use std::time::Instant;

use anyhow::{Context, ensure};
use runbell_mocks::servers::Postgres;

use super::cases::Figures;
use super::channels::{ensure_all_in, through};
use super::figure::Figure;
use super::made;
use super::site::{FAILURES_RULE, Site};

pub async fn command(site: &mut Site<'_>) -> Figures {
    let settings = r#"type = 'command'
argv = ['sh', '-c', 'echo "$1" >> told', 'sh', '{{ run }}']"#;
    let (_server, figures) = through(site, settings, "").await?;
    ensure_all_in(site, "told").map(|()| figures)
}

pub async fn database(site: &mut Site<'_>) -> Figures {
    let postgres = Postgres::start().context("install PostgreSQL, or pass --skip database")?;
    postgres.query("create table told (run text primary key, job text, error text)");
    let statement = "insert into told values ('{{ run }}', '{{ job }}', '{{ message }}')";
    let settings = format!("type = 'database'\nurl = '{}'\nstatement = \"{statement}\"", postgres.url());
    let (_server, figures) = through(site, &settings, "").await?;
    let rows = postgres.query("select count(*) from told");
    ensure!(rows.trim().parse() == Ok(site.made.failures), "the table has {rows} of {}", site.made.failures);
    Ok(figures)
}

pub async fn wrapped(site: &mut Site<'_>) -> Figures {
    let _server = site.serve(&(site.webhook() + FAILURES_RULE)).await?;
    let started = Instant::now();
    for index in 0..site.size {
        site.command(&["run", &made::job(index), "--spool", "spool", "--", "true"]).await?;
    }
    site.until("decisions_total", "", 2 * site.size).await?;
    Ok(vec![Figure::time("one after another", started.elapsed()).per(site.size)])
}
