//! Importing flat folders and sheets, and importing them again.

use rlrc::folders;
use serde_json::{Value, json};

use crate::people::photo_file;
use crate::support::faces::{self, A, B, C, D};
use crate::support::{Daemon, shared, text};

/// Imports a sheet with these bytes. Returns whether that succeeded, and all that it printed.
fn import(daemon: &Daemon, sheet: impl AsRef<[u8]>, flags: &[&str]) -> (bool, String) {
    std::fs::write(daemon.path("staff.csv"), sheet).unwrap();
    let output = daemon.run(&[&["import", text(&daemon.path("staff.csv"))], flags].concat());
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn listed(daemon: &Daemon, key: &str) -> Value {
    daemon.json(&["subjects", "list"]).iter().map(|row| row[key].clone()).collect()
}

fn changes(daemon: &Daemon) -> Vec<Value> {
    daemon.json(&["audit"])
}

#[tokio::test]
async fn a_flat_folder_names_each_person_after_their_file() {
    let daemon = Daemon::start();
    let folder = daemon.path("badges");
    std::fs::create_dir_all(folder.join("#recycle")).unwrap();
    for (name, person) in [("J. R. Ewing.JPG", A), ("Bo.jpg", B), ("#recycle/Cy.jpg", C), ("._Bo.jpg", D)] {
        std::fs::write(folder.join(name), faces::photo(person, 1)).unwrap();
    }
    daemon.json(&["import", text(&folder)]);
    assert_eq!(listed(&daemon, "name"), json!(["Bo", "J. R. Ewing"]));
}

#[tokio::test]
async fn a_sheet_imported_again_changes_only_what_changed() {
    let daemon = Daemon::start();
    let [a, a2, b, c, d] =
        [(A, 1), (A, 2), (B, 1), (C, 1), (D, 1)].map(|(person, photo)| photo_file(&daemon, person, photo));
    daemon.json(&["enroll", "Cy", &c]);
    let sheet = format!(
        "\u{feff}Staff;;\r\n\r\nID;Name;Photo;Team\r\n007;John Smith;{A}-1.jpg;Sales\r\n8;John Smith;{b};IT\r\n9;Cy;{c};\r\n"
    );

    let before = changes(&daemon);
    let (ok, printed) = import(&daemon, &sheet, &["--dry-run"]);
    assert!(
        ok && printed.contains("Would add 2 samples. People: 2 new, 1 updated, 0 unchanged"),
        "{printed}"
    );
    assert_eq!(changes(&daemon), before);
    assert_eq!(
        import(&daemon, &sheet, &[]),
        (true, "Added 2 samples. People: 2 new, 1 updated, 0 unchanged\n".into())
    );
    assert_eq!(listed(&daemon, "name"), json!(["Cy", "John Smith", "John Smith"]));
    assert_eq!(listed(&daemon, "external_id")[0], "9");
    let before = changes(&daemon);
    assert_eq!(
        import(&daemon, &sheet, &[]),
        (true, "Added 0 samples. People: 0 new, 0 updated, 3 unchanged\n".into())
    );
    assert_eq!(changes(&daemon), before);

    let sheet = format!(
        "id,name,photo,team,expires\n007,John Jones,{a},,2999-01-01\n007,John Jones,{a2}\n8,Dee,{d},HR\n\n,,{c}\n\
         10,Eve,gone.jpg\n11,Old,{d},,2001-01-01\n9,Cy,{c}\n"
    );
    let (ok, printed) = import(&daemon, &sheet, &[]);
    assert!(!ok && printed.contains("0 new, 1 updated, 1 unchanged, 1 expired"), "{printed}");
    let failures = printed.lines().filter_map(|line| line.strip_prefix("FAILED line ")?.split(':').next());
    assert!(failures.eq(["4", "6", "7"]), "{printed}");
    // The id 8 came with another face, so its own face must not get the new name.
    assert_eq!(listed(&daemon, "name"), json!(["Cy", "John Jones", "John Smith"]));
    assert_eq!(listed(&daemon, "external_id"), json!(["9", "007", "8"]));
    assert_eq!(listed(&daemon, "metadata"), json!([{}, {}, { "team": "IT" }]));
    assert!(listed(&daemon, "samples") == json!([1, 2, 1]) && listed(&daemon, "expires")[1].is_string());
}

#[tokio::test]
async fn a_namesake_does_not_take_over_someone_who_has_no_id() {
    let daemon = Daemon::start();
    daemon.enroll("Ann", A).await;
    assert!(import(&daemon, format!("id,name,photo\n1,Ann,{}\n", photo_file(&daemon, B, 1)), &[]).0);
    assert_eq!(listed(&daemon, "external_id"), json!([null, "1"]));
}

#[tokio::test]
async fn a_sheet_in_an_old_character_set_is_never_guessed_at() {
    let daemon = Daemon::start();
    let sheet = [b"name,photo\nS\xf8ren,", photo_file(&daemon, A, 1).as_bytes()].concat();
    let (ok, printed) = import(&daemon, &sheet, &[]);
    assert!(!ok && printed.contains("line 2") && printed.contains("--encoding"), "{printed}");
    assert!(import(&daemon, &sheet, &["--encoding", "windows-1252"]).0);
    assert_eq!(listed(&daemon, "name"), json!(["Søren"]));
}

#[tokio::test]
#[ignore = "needs ../shared"]
async fn a_sheet_of_lfw_people_imports_in_one_command_and_then_changes_nothing() {
    let people = folders::people(&shared("data/lfw/enroll")).unwrap();
    assert_eq!(people.len(), 147);
    let as_excel_saves = |delimiter: &str| {
        let mut sheet = format!("\u{feff}{}\r\n", ["ID", "Name", "Photo", "Team"].join(delimiter));
        for (number, person) in people.iter().enumerate() {
            let photo = folders::files(&person.folder).unwrap().remove(0);
            sheet += &[&format!("{number:04}"), &person.name, text(&photo), "\"Sales, East; West\"\r\n"]
                .join(delimiter);
        }
        sheet
    };
    for delimiters in [[",", ";"], [";", ","]] {
        let daemon = Daemon::start();
        let (ok, printed) = import(&daemon, as_excel_saves(delimiters[0]), &["--face", "center"]);
        assert!(ok && printed.contains("147 new"), "{printed}");
        assert_eq!(daemon.json(&["subjects", "show", &people[7].name])[0]["external_id"], "0007");
        let before = changes(&daemon);
        let (ok, printed) = import(&daemon, as_excel_saves(delimiters[1]), &["--face", "center"]);
        assert!(ok && printed.contains("147 unchanged") && changes(&daemon) == before, "{printed}");
    }
}
