//! Probability tables in CSV and `.markov` files.

use crate::support::get_repository_path;
use crate::support::temp_dir::{CommandOutput, TempProject};

/// Writes a table to the file `name`, and renders a script that logs 300 draws from it.
fn render_draws(name: &str, content: impl AsRef<[u8]>) -> CommandOutput {
    let (table_type, draw_method) =
        if name.ends_with(".csv") { ("ProbVector", "Step") } else { ("MarkovMatrix<integer>", "ChooseNext") };
    let source = format!(
        r#"soundobject {{
            {table_type} t = "{name}";
            event Init() {{ while (true) {{ Print(t.{draw_method}()); next = 1::ms; }} }}
        }}"#
    );
    let project = TempProject::new();
    project.write_file(name, content).write_file("a.gaf", source).run_hearken("render a.gaf --duration 300ms --log -")
}

#[test]
fn every_csv_dialect_gives_the_same_draws() {
    let expected = render_draws("a.csv", "0,0,0\n0.5,0.125,0.375\n0,1,0\n").assert_success().stdout;
    let dialects: [&[u8]; 7] = [
        b"Drums\n\nstep,kick,snare,rest\n1/16,,,\n2/16,50%,12.5 %,37.5%\n3/16,,100%,\n",
        b"\xef\xbb\xbfsep=;\r\n0;0;0\r\n\r\n0,5;0,125;0,375\r\n0;1;0\r\n;;\r\n",
        b"pas;b\xe9;caisse;rien\n1;0;0;0\n2;0,5;0,125;0,375\n3;0;1;0",
        b"\t36\t38\trest\t\nJan-16\t0\t0\t0\t\nFeb-16\t.5\t1.25E-1\t0.375\t\nMar-16\t0\t1\t0\t\n",
        b"\"0\",\"0\",\"0\"\n\"0,5\",\"0,125\",\"0,375\"\n\"0\",\"1\",\"0\"\n",
        b",,,\n,kick,snare,rest\n,0,0,0\n,4,1,3\n,0,7\n",
        b" 0 , 0 , 0 \r0.5,0.125,0.375\r0,1,0",
    ];
    for content in dialects {
        let actual = render_draws("a.csv", content).assert_success().stdout;
        assert!(actual == expected, "the draws differ for {:?}", String::from_utf8_lossy(content));
    }
}

#[test]
fn invalid_or_ambiguous_csv_reports_the_cell() {
    for (content, expected) in [
        ("0.5,o.25,0.25\n0,0.5,0.5", "a.csv:1: cell B1, \"o.25\", is not a number"),
        ("0.5,0.5\n\n\nx,1", "cell A4"),
        ("a;b\n1,250;3", "cell A2, \"1,250\", may have a decimal comma"),
        ("1,4,4\n2,3,5\n3,1,1", "cell A2, \"2\", may be a weight or the row's number"),
        ("0.5,0.5,\n1,0,", "cell C1"),
        ("one,1,0\ntwo,0,1\nTotal,1,1", "cell A3"),
        ("1,0\n1,-1", "cell B2"),
        ("one,1,0\ntwo,0,1\nend", "cell A3"),
        ("", "no rows"),
    ] {
        render_draws("a.csv", content).assert_failure(expected);
    }
}

#[test]
fn invalid_markov_file_reports_the_line_and_the_cause() {
    for (content, expected) in [
        ("markov 2 pitches", "version 2"),
        ("markov 1 pitches\n// a comment\nC4 -> H4", "a.markov:3: `H4`"),
        ("markov 1 chords\nAm -> F:-1", "needs a weight"),
        ("markov 1 pitches\nC4 D4", "a.markov:2"),
    ] {
        render_draws("a.markov", content).assert_failure(expected);
    }
}

#[test]
fn markov_file_gives_the_same_draws_with_any_line_ending() {
    let text = "markov 1 chords\n// A comment.\nAm -> Dm:3 E7:1.5\nDm -> E7\nE7 -> Am\n";
    let expected = render_draws("a.markov", text).assert_success().stdout;
    for line_ending in ["\r", "\r\n"] {
        assert!(render_draws("a.markov", text.replace('\n', line_ending)).assert_success().stdout == expected);
    }
}

#[test]
fn version_1_markov_file_loads() {
    let project = TempProject::new();
    project.write_file("a.markov", std::fs::read(get_repository_path("tests/fixtures/version-1.markov")).unwrap());
    let mut fixture = project.create_engine(
        r#"MarkovMatrix<integer> chain = "a.markov";
        event Init() { chain.SetInput(C4); for (integer i = 0; i < 5; i++) { Print(chain.ChooseNext()); } }"#,
    );
    fixture.render_left(0.01);
    assert_eq!(fixture.get_prints(), ["64", "67", "72", "60", "64"]);
}
