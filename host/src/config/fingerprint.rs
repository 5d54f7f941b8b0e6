//! What tells whether two nodes would decide alike.

use sha2::{Digest, Sha256};

use super::Files;
use super::read::{Node, Table};
use crate::text::short_digest;

/// A digest of every value but those that are each node's own. How the values are spread over files, the order of keys,
/// and whether a value is written out or comes from a variable make no difference.
pub(super) fn fingerprint(files: &Files) -> String {
    let (mut values, mut roots) = (Vec::new(), files.roots());
    let rules: Vec<_> = roots.iter_mut().filter_map(|root| root.get("rules")).flat_map(|rules| rules.items()).collect();
    gather_list(&["rules".into()], &rules, &mut values);
    roots.into_iter().for_each(|root| gather_table(&[], root, &mut values));
    values.sort();
    short_digest(serde_json::to_vec(&values).expect("text is plain data"))
}

/// The keys that lead to a value, and the value.
type Leaf = (Vec<String>, String);

fn gather_table(path: &[String], mut table: Table<'_>, values: &mut Vec<Leaf>) {
    for (key, node) in table.rest() {
        let path = [path, &[key.to_owned()]].concat();
        match path.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["include"]
            | ["server", "listen" | "data_dir" | "cache_dir" | "external_url" | "store" | "node"]
            | ["admin", "heartbeat" | "heartbeat_every"] => {}
            ["plugins", _, "path"] => {
                let wasm = node.path().and_then(|file| std::fs::read(file).ok()).unwrap_or_default();
                values.push((path, format!("{:?}", Sha256::digest(wasm).as_slice())));
            }
            _ => gather(path, &node, values),
        }
    }
}

fn gather_list(path: &[String], items: &[Node<'_>], values: &mut Vec<Leaf>) {
    if let [only] = items {
        return gather(path.to_vec(), only, values);
    }
    values.push((path.to_vec(), format!("[{}]", items.len())));
    for (place, item) in items.iter().enumerate() {
        gather([path, &[place.to_string()]].concat(), item, values);
    }
}

fn gather(path: Vec<String>, node: &Node<'_>, values: &mut Vec<Leaf>) {
    if node.is_list() {
        gather_list(&path, &node.items(), values);
    } else if let Some(table) = node.is_table().then(|| node.table()).flatten() {
        gather_table(&path, table, values);
    } else {
        values.push((path, node.string().unwrap_or_default()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const USUAL: &str = "[server]\ntimezone = 'UTC'\n[plugins.p]\npath = 'one'\n[tokens.t]\nsecret = 's'\n\
        [[rules]]\nname = 'a'\nstreak = 3\non = ['failed']\n[[rules]]\nname = 'b'\n";

    fn of(main: &str) -> String {
        let folder = tempfile::tempdir().unwrap();
        let others = [("one", "1"), ("same", "1"), ("two", "2"), ("key", "s\n"), ("b.toml", "[[rules]]\nname = 'b'")];
        for (name, text) in others.into_iter().chain([("main.toml", main)]) {
            std::fs::write(folder.path().join(name), text).unwrap();
        }
        fingerprint(&Files::read(&folder.path().join("main.toml"), &Default::default()).unwrap())
    }

    #[test]
    fn only_what_changes_a_decision_changes_the_fingerprint() {
        for (from, to, is_alike) in [
            ("[server]", "# A comment\r\n[server]\nlisten = 'x'\nnode = 'b'\nexternal_url = 'y'\ndata_dir = 'z'", true),
            ("streak = 3\non = ['failed']", "on = 'failed'\nstreak = '3'", true),
            ("'s'", "'${file:key}'", true),
            ("'one'", "'same'", true),
            ("'one'", "'two'", false),
            ("'s'", "'other'", false),
            ("'UTC'", "'Asia/Tokyo'", false),
            ("streak = 3", "streak = 4", false),
            ("on = ['failed']\n[[rules]]", "[[rules]]\non = ['failed']", false),
        ] {
            assert_eq!(of(&USUAL.replace(from, to)) == of(USUAL), is_alike, "{to}");
        }
        assert_eq!(of(&format!("include = 'b.toml'\n{}", USUAL.replace("[[rules]]\nname = 'b'", ""))), of(USUAL));
    }
}
