//! Programs that need a workspace of their own, built as their users would build them.

use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::{env, fs};

use libloading::library_filename;

const RECIPE: &str = include_str!("../../../../../../docs/hot-reloading.md");

/// The tests share it, so that Keel is built once.
struct Project(PathBuf);

impl Project {
    fn new() -> Self {
        let keel = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(4).unwrap();
        let project = Self(Path::new(env!("CARGO_TARGET_TMPDIR")).join("reloading"));
        let facade = keel.join("crates/engine-facade");
        // As a member, the dynamic library would get a std of its own.
        let workspace = format!(
            "[workspace]\nresolver = '3'\nmembers = ['state', 'game', 'host', 'dynamic', 'script', 'mixed']\n\
             exclude = ['engine']\ndependencies.engine-facade.path = '{}'\n\
             [profile.dev]\ndebug = false\nincremental = false\n",
            facade.display()
        );
        project.write("Cargo.toml", &workspace);
        // This keeps the project on the versions that are already downloaded.
        project.write("Cargo.lock", &fs::read_to_string(keel.join("Cargo.lock")).unwrap());

        let keel = "[dependencies]\nengine-facade.workspace = true\n";
        let game = format!("{keel}state.path = '../state'\n");
        let loader = "libloading = '0.9'\n";
        let library = |kind: &str| format!("[lib]\ncrate-type = ['{kind}']\n");
        let on_engine = "[dependencies]\nengine.path = '../engine'\n".to_owned();
        let engine = format!("[dependencies]\nengine-facade.path = '{}'\n", facade.display());
        let packages = [
            ("state", "lib", keel.to_owned(), recipe(0)),
            ("game", "lib", game.clone() + &library("cdylib"), recipe(1)),
            ("host", "main", game + loader, recipe(2)),
            ("engine", "lib", library("dylib") + &engine, include_str!("dynamic/engine.rs")),
            (
                "script",
                "lib",
                on_engine.clone() + &library("cdylib"),
                include_str!("dynamic/script.rs"),
            ),
            ("dynamic", "main", on_engine + loader, include_str!("dynamic/game.rs")),
            ("mixed", "main", keel.to_owned() + loader, include_str!("dynamic/mixed.rs")),
        ];
        for (name, root, rest, source) in packages {
            let manifest = format!("[package]\nname = '{name}'\nedition = '2024'\n{rest}");
            project.write(&format!("{name}/Cargo.toml"), &manifest);
            project.write(&format!("{name}/src/{root}.rs"), source);
        }
        project
    }

    fn write(&self, path: &str, text: &str) {
        let path = self.0.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    fn cargo(&self, arguments: &str) -> Command {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.args(arguments.split(' ')).current_dir(&self.0);
        cargo.env("CARGO_TARGET_DIR", self.0.join("target"));
        cargo
    }
}

fn succeed(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// One of the page's blocks of code.
fn recipe(block: usize) -> &'static str {
    RECIPE.split("```rust").nth(1 + block).unwrap().split("```").next().unwrap()
}

static PROJECT: LazyLock<Project> = LazyLock::new(Project::new);

#[test]
fn the_recipe_runs_new_code_on_the_old_state() {
    const BUILD: &str = "build --offline -p game -p host";
    succeed(&mut PROJECT.cargo(BUILD));
    let mut host = Command::new(PROJECT.0.join("target/debug/host"));
    let mut host = host.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut keys = host.stdin.take().unwrap();
    let mut screen = BufReader::new(host.stdout.take().unwrap()).lines();
    let mut play = || {
        writeln!(keys).unwrap();
        screen.next().unwrap().unwrap()
    };

    assert_eq!(play(), r#"1 entries, the last: Some("imp 1 has 99 left")"#);
    assert_eq!(play(), r#"2 entries, the last: Some("imp 1 has 98 left")"#);
    for (damage, entries, left) in [(10, 3, 88), (20, 4, 68)] {
        let edited = recipe(1).replace("DAMAGE: u32 = 1", &format!("DAMAGE: u32 = {damage}"));
        PROJECT.write("game/src/lib.rs", &edited);
        succeed(&mut PROJECT.cargo(BUILD));
        assert_eq!(
            play(),
            format!(r#"{entries} entries, the last: Some("imp 1 has {left} left")"#)
        );
    }
    drop(keys);
    assert!(host.wait().unwrap().success());
}

#[test]
fn a_game_runs_with_its_engine_and_std_linked_dynamically() {
    let plugin = env::current_exe().unwrap().with_file_name(library_filename("test_reload"));
    succeed(&mut PROJECT.cargo("build --offline -p script"));
    succeed(PROJECT.cargo("run --offline -p dynamic").arg(plugin));
}

#[test]
fn a_library_whose_std_is_dynamic_stops_a_host_whose_std_is_not_with_a_message() {
    succeed(&mut PROJECT.cargo("build --offline -p script"));
    let output = PROJECT.cargo("run --offline -p mixed").output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(!output.status.success() && said.contains("link the library as its host"), "{said}");
}
