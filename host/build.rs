//! Builds the built-in plugins from source, and lists them and the SDK's files for `include_bytes!`.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use sha2::{Digest, Sha256};

const TARGET: &str = "wasm32-wasip2";

fn main() {
    let root = Path::new(&var("CARGO_MANIFEST_DIR")).parent().expect("the host is in a workspace").to_owned();
    for input in ["plugins", "sdk", "wit", "Cargo.toml", "Cargo.lock"] {
        println!("cargo::rerun-if-changed={}", root.join(input).display());
    }
    if let Err(message) = ensure_target()
        .and_then(|()| build_plugins(&root))
        .and_then(|()| list_sdk(&root).map_err(|error| format!("cannot list the SDK: {error}")))
    {
        println!("cargo::error={message}");
    }
}

fn var(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("cargo sets {name}"))
}

fn ensure_target() -> Result<(), String> {
    let libraries = Command::new(var("RUSTC")).args(["--print", "target-libdir", "--target", TARGET]).output();
    let installed = libraries.is_ok_and(|output| Path::new(String::from_utf8_lossy(&output.stdout).trim()).is_dir());
    if installed || Command::new("rustup").args(["target", "add", TARGET]).status().is_ok_and(|status| status.success())
    {
        return Ok(());
    }
    Err(format!("the plugins need Rust's WebAssembly target: run `rustup target add {TARGET}`"))
}

fn build_plugins(root: &Path) -> Result<(), String> {
    let folders = fs::read_dir(root.join("plugins")).map_err(|error| format!("cannot list the plugins: {error}"))?;
    let crates = folders.flatten().filter(|folder| folder.path().join("Cargo.toml").exists());
    let mut names: Vec<_> = crates.map(|folder| folder.file_name().to_string_lossy().into_owned()).collect();
    names.sort();

    // The outer cargo holds the lock on its own folder. OUT_DIR is target/PROFILE/build/PACKAGE/out, so this one
    // is target/plugins, which all profiles share.
    let out = PathBuf::from(var("OUT_DIR"));
    let target_dir = out.ancestors().nth(4).unwrap_or(&out).join("plugins");
    let mut cargo = Command::new(var("CARGO"));
    cargo
        .current_dir(root)
        .args(["build", "--locked", "--profile", "plugin", "--target", TARGET, "--target-dir"])
        .arg(&target_dir);
    cargo.args(names.iter().map(|name| format!("--package=runbell-plugin-{name}")));
    // These replace the flags of the host's build and of cargo's configuration. SIMD speeds up signatures.
    cargo.env("CARGO_ENCODED_RUSTFLAGS", "-Ctarget-feature=+simd128");
    // These are meant for the host's build, or for clippy.
    cargo.env_remove("RUSTC_WORKSPACE_WRAPPER").env_remove("CARGO_BUILD_BUILD_DIR");
    if !cargo.status().is_ok_and(|status| status.success()) {
        return Err("the built-in plugins did not build".into());
    }

    let mut list = String::from("&[");
    for name in &names {
        let wasm =
            target_dir.join(TARGET).join("plugin").join(format!("runbell_plugin_{}.wasm", name.replace('-', "_")));
        let bytes = fs::read(&wasm).map_err(|error| format!("cannot read {}: {error}", wasm.display()))?;
        let digest: String = Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect();
        let _ = writeln!(list, "BuiltIn {{ name: {name:?}, wasm: include_bytes!({wasm:?}), digest: {digest:?} }},");
    }
    fs::write(out.join("built_in.rs"), list + "]").map_err(|error| error.to_string())
}

/// What `runbell plugin new` writes into a project, by its path in the SDK's folder.
fn list_sdk(root: &Path) -> io::Result<()> {
    let (sdk, out) = (root.join("sdk"), PathBuf::from(var("OUT_DIR")));
    let manifest =
        standalone(&fs::read_to_string(sdk.join("Cargo.toml"))?, &fs::read_to_string(root.join("Cargo.toml"))?);
    let mut list = format!("&[(\"Cargo.toml\", {manifest:?}),\n");
    let mut paths = ["LICENSE-APACHE", "LICENSE-MIT", "src", "wit"].map(|name| sdk.join(name)).to_vec();
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(fs::read_dir(&path)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?);
            paths.sort();
        } else if path.parent() == Some(&sdk) || path.extension().is_some_and(|end| end == "rs" || end == "wit") {
            let _ = writeln!(list, "({:?}, include_str!({path:?})),", path.strip_prefix(&sdk).unwrap_or(&path));
        }
    }
    fs::write(out.join("sdk.rs"), list + "]")
}

/// Puts the workspace's own line in the place of each `KEY.workspace = true`, and leaves the lints behind.
fn standalone(manifest: &str, workspace: &str) -> String {
    let inherited =
        |key: &str| workspace.lines().find(|line| line.split_once(" = ").is_some_and(|(name, _)| name == key));
    let lines = manifest.lines().take_while(|line| *line != "[lints]");
    let lines = lines.map(|line| line.strip_suffix(".workspace = true").and_then(inherited).unwrap_or(line));
    lines.collect::<Vec<_>>().join("\n")
}
