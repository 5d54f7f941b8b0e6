use super::*;

#[test]
fn the_index_finds_each_matching_pattern() {
    let mut index = PatternIndex::default();
    for text in ["*", "etl.*", "etl.orders", "*.orders", "etl.{orders,users}", "load[0]", "日报*", "team/*"] {
        index.insert(&Pattern::new(text).unwrap(), text);
    }
    for (name, expected) in [
        ("etl.orders", &["*", "*.orders", "etl.*", "etl.orders", "etl.{orders,users}"][..]),
        ("etl.", &["*", "etl.*"]),
        ("etl", &["*"]),
        ("ETL.users", &["*"]),
        ("load[0]", &["*", "load[0]"]),
        ("load0", &["*", "load[0]"]),
        ("日报.销售", &["*", "日报*"]),
        ("team/a/b.orders", &["*", "*.orders", "team/*"]),
    ] {
        let mut found: Vec<_> = index.find(name).copied().collect();
        found.sort_unstable();
        assert_eq!(found, expected, "{name}");
    }
}

/// Tries every way to give each piece its part of the name.
fn fits(pieces: &[&str], name: &str) -> bool {
    let Some((piece, rest)) = pieces.split_first() else { return name.is_empty() };
    let takes = |part: &str| match *piece {
        "*" => true,
        "?" => part.chars().count() == 1,
        "[a日]" => ["a", "日"].contains(&part),
        "[!é]" => part.chars().count() == 1 && part != "é",
        "{a,日报}" => ["a", "日报"].contains(&part),
        "\\*" => part == "*",
        literal => part == literal,
    };
    (0..=name.len()).filter_map(|at| name.split_at_checked(at)).any(|(part, after)| takes(part) && fits(rest, after))
}

#[test]
fn a_glob_matches_by_characters_and_the_index_agrees() {
    let (mut random, mut matched) = (fastrand::Rng::with_seed(1), 0);
    for _ in 0..400 {
        let all = ["a", ".", "é", "日", "*", "?", "[a日]", "[!é]", "{a,日报}", "\\*"];
        let pieces: Vec<_> = (0..random.usize(1..4)).map(|_| random.choice(all).unwrap()).collect();
        let (pattern, mut index) = (Pattern::new(&pieces.concat()).unwrap(), PatternIndex::default());
        index.insert(&pattern, ());
        for _ in 0..30 {
            let letters = ['a', '.', 'é', '日', '报', '*', '\n'];
            let name: String = (0..random.usize(..4)).map(|_| random.choice(letters).unwrap()).collect();
            let expected = fits(&pieces, &name) || name == pattern.text();
            assert_eq!(pattern.matches(&name), expected, "{pieces:?} on {name:?}");
            assert_eq!(index.find(&name).count(), usize::from(expected), "{pieces:?} on {name:?}");
            matched += usize::from(expected);
        }
    }
    assert!(matched > 500, "{matched}");
}

#[test]
fn a_crowded_index_finds_just_what_trying_each_pattern_finds() {
    let (mut random, mut matched) = (fastrand::Rng::with_seed(3), 0);
    let pieces = [
        "a",
        "b.",
        "日",
        "/",
        "*",
        "*",
        "**",
        "?",
        "[ab]",
        "[!a]",
        "[a-z]",
        "{a,b.}",
        "{a*,日}",
        "{,b}",
        "{a,{b,/}}",
        "\\?",
    ];
    let mut text =
        |parts: &[&str]| -> String { (0..random.usize(..6)).map(|_| *random.choice(parts).unwrap()).collect() };
    let (mut patterns, mut index) = (Vec::new(), PatternIndex::default());
    for text in (0..400).map(|_| text(&pieces)).chain(["{a,b}".repeat(8), format!("*{}?", "a".repeat(200))]) {
        patterns.push(Pattern::new(&text).unwrap());
        index.insert(&patterns[patterns.len() - 1], text);
    }
    let names: Vec<_> = (0..400).map(|_| text(&["a", "b", "b.", "日", "/", "?"])).collect();
    let long = ["ab".repeat(4), "a".repeat(300)];
    for name in names.iter().chain(&long).map(String::as_str).chain(patterns.iter().map(Pattern::text)) {
        let expected: Vec<_> = patterns.iter().filter(|pattern| pattern.matches(name)).map(Pattern::text).collect();
        assert_eq!(index.find(name).collect::<Vec<_>>(), expected, "{name}");
        matched += expected.len();
    }
    assert!(matched > 5000, "{matched}");
}

#[test]
fn globs_that_differ_anywhere_are_not_tried_on_each_others_names() {
    for (glob, name) in
        [("etl.*.t#", "etl.a.t7"), ("*.t#.*", "a.t7.b"), ("{t#,old#}.*", "old7.a"), ("[a-z]*_t#_??", "a_t7_eu")]
    {
        let mut index = PatternIndex::default();
        (0..300)
            .for_each(|number| index.insert(&Pattern::new(&glob.replace('#', &number.to_string())).unwrap(), number));
        assert_eq!(index.find(name).collect::<Vec<_>>(), [&7]);
        assert!(index.candidates(name).len() < 10, "{glob}");
    }
}

#[test]
fn any_text_is_refused_or_matches_itself() {
    let mut random = fastrand::Rng::with_seed(2);
    let marks: Vec<_> = "a日/*?[]!^-&~{},\\".chars().collect();
    let noise = (0..2000).map(|_| (0..random.usize(..8)).map(|_| random.choice(&marks).unwrap()).collect());
    for text in noise.chain(["{a,".repeat(300) + &"}".repeat(300)]) {
        match Pattern::new(&text) {
            Ok(pattern) => assert!(pattern.matches(&text), "{text}"),
            Err(error) => assert!(!error.to_string().is_empty()),
        }
    }
}
