//! The real command under another name, so that Cargo rebuilds it for these tests.

fn main() -> std::process::ExitCode {
    sparktenant::main()
}
