//! `fleetwarp::simulate`.

use super::*;

fn simulate(flags: &str) -> Result<fleetwarp::Simulated, String> {
    fleetwarp::simulate(flags.split_whitespace()).map_err(|error| error.to_string())
}

#[test]
fn it_returns_what_the_command_prints() {
    for (name, flags) in [
        ("run", "--num-requests 20 --warmup 1h --threads 2"),
        ("replay", "--trace docs/tutorial/trace.csv --horizon 5s --per-instance"),
    ] {
        let flags = format!("{FLEET} --num-instances 2 {flags}");
        let simulated = simulate(&flags).unwrap();
        let output = command(&format!("{name} {flags} --format json")).output().unwrap();
        let warnings = simulated.warnings.iter().map(|it| format!("warning: {it}\n"));
        assert_eq!(String::from_iter(warnings).as_bytes(), output.stderr);
        assert!(!simulated.warnings.is_empty());
        assert_eq!(simulated.json, stdout_of(output));
    }
}

#[test]
fn bad_input_and_flags_for_files_are_errors() {
    for flag in ["--num-instances 0", "--metrics-path metrics.json", "--help"] {
        let error = simulate(&format!("{FLEET} {flag}")).unwrap_err();
        assert!(error.contains(flag.split(' ').next().unwrap()), "{error}");
    }
}
